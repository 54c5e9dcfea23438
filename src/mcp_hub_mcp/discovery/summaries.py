"""A description's summary: its first real sentence, as plain text.

Many descriptions are a pasted README, which opens with a title, a logo, badges and a row of links.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import dropwhile
from typing import TYPE_CHECKING, NamedTuple

from mcp_hub_mcp.text import shortened

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

SUMMARY_CHARS = 200

_READ_CHARS = 4000  # of a description; room for two dozen badges
_MIN_SENTENCE_WORDS = 3
# A Chinese or Japanese word is about two characters long.
_WORD = re.compile(r"[぀-鿿]{2}|[^\W\d_]+")
_MARKUP = re.compile(r"[\n#*_`<\[&\\]|^[>+-]")
_ADDRESS = re.compile(r"https?://\S+")
# [![text][image]][link] is no image to the parser, since the two are defined at the end, past what is read.
_BADGE_BY_REFERENCE = re.compile(r"\[?!\[[^][]*\]\[[^][]*\](?:\]\[[^][]*\]|\]\([^()]*\))?")
_ALERT = re.compile(r"\[![A-Z]+\]")  # opens an aside on GitHub, such as [!NOTE]
_LINK_TAG = re.compile(r"<(/?)a\b", re.IGNORECASE)
# One word in angle brackets is a placeholder, such as <token>, unless it is a tag that READMEs use.
_PLACEHOLDER = re.compile(
    r"<(?!(?:[abipsu]|br|hr|em|strong|code|kbd|su[bp]|span|div|center"
    r"|picture|details|summary|[uo]l|li|table|t[rdh])>)[\w-]+>"
)
_HTML_HEADING = re.compile(r"<h[1-6]\b[^<>]*>[^<]*", re.IGNORECASE)
# A full stop ends no sentence before a small letter, nor after an initial or an abbreviation such as "e.g.".
_SENTENCE_END = re.compile(r"(?<!\b[A-Za-z])(?<!\bvs)[.!?][\"”’)]?(?= [^a-z])|[。！？]")


class _Line(NamedTuple):
    """A line of a paragraph, without its images and tags."""

    text: str
    outside_links: str  # the part of the text that is in no link


def summary_of(description: str, limit: int = SUMMARY_CHARS) -> str:
    """The first sentence that is no title, badge, link or code, in at most `limit` characters."""
    return shortened(_first_sentence(description[:_READ_CHARS].strip()), limit)


@lru_cache(maxsize=2000)
def _first_sentence(description: str) -> str:
    text = " ".join((_first_prose(description) if _MARKUP.search(description) else description).split())
    for end in _SENTENCE_END.finditer(text):
        if _is_sentence(text[: end.end()]):
            return text[: end.end()]
    return text


def _first_prose(markdown: str) -> str:
    """The first paragraph from its first line of prose on. Failing that, the first text of any kind."""
    first_text = ""
    for is_paragraph, lines in _blocks(_BADGE_BY_REFERENCE.sub("", markdown)):
        prose = list(dropwhile(_is_decoration, lines))
        if (
            is_paragraph
            and not _ALERT.match(lines[0].text)
            and _is_sentence(" ".join(line.outside_links for line in prose))
        ):
            return " ".join(line.text for line in prose)
        first_text = first_text or " ".join(line.text for line in lines).strip()
    return first_text


def _blocks(markdown: str) -> Iterator[tuple[bool, list[_Line]]]:
    """Each block of text: whether it is a paragraph, as opposed to a heading or a table's cell, and its lines."""
    previous_type = ""
    for token in _parser().parse(markdown):
        if token.type == "html_block":
            (inline,) = _parser().parseInline(_HTML_HEADING.sub("", token.content))
            yield True, list(_lines(inline.children or ()))
        elif token.type == "inline":
            yield previous_type == "paragraph_open", list(_lines(token.children or ()))
        previous_type = token.type


def _lines(tokens: Sequence["Token"]) -> Iterator[_Line]:
    text = outside_links = ""
    in_link = False
    for token in tokens:
        is_html = token.type == "html_inline"
        if token.type in ("softbreak", "hardbreak"):
            yield _Line(text, outside_links)
            text = outside_links = ""
        elif token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
        elif is_html and (tag := _LINK_TAG.match(token.content)):
            in_link = not tag[1]
        elif token.type in ("text", "code_inline") or (is_html and _PLACEHOLDER.fullmatch(token.content)):
            text += token.content
            if not in_link:
                outside_links += token.content
    yield _Line(text, outside_links)


def _is_decoration(line: _Line) -> bool:
    """Whether a line is a row of badges or of links."""
    has_links = line.text != line.outside_links
    return not line.text.strip() or (has_links and not _is_sentence(line.outside_links))


def _is_sentence(text: str) -> bool:
    return len(_WORD.findall(_ADDRESS.sub("", text))) >= _MIN_SENTENCE_WORDS


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # on first use, since listing the tools does not need it

    return MarkdownIt("commonmark").enable("table")
