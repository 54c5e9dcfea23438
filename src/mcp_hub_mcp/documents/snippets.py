"""Finds the configuration and code that stand inside a text for people, by how they are written."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

# A fence may be indented in a list, or quoted. One that is never closed runs to the end.
_CODE_BLOCK = re.compile(
    r"^[ \t>]*+(?:[-*+] |\d+[.)] )?(?P<fence>`{3,}+|~{3,}+)[ \t{.]*+(?P<language>\w*+)[^`\n]*+\n"
    r"(?P<code>(?s:.*?))(?:^[ \t>]*+(?P=fence)[`~]*+$|\Z)",
    re.MULTILINE,
)
_NO_LANGUAGE = {"text", "txt", "plain", "plaintext", "none"}
_INDENTED = re.compile(r"(?:\A|(?<=\n\n))(?:^(?: {4}|\t).*+\n?)++", re.MULTILINE)
_PARAGRAPH = re.compile(r"(?:^.++\n?)++", re.MULTILINE)

# name = anything, and name: with one word, a quoted text or nothing after it
_SETTING = (
    r"""[ \t]*+(?:- |[#;] ?)?(?:export |set |ENV )?["']?[\w$.-]++["']?[ \t]*+"""
    r"""(?:=.*+|:(?:[ \t]*+(?:["'\[{].*+|\S*+(?:[ \t]++#.*+)?)))$"""
)
_A_SETTING = re.compile(_SETTING)
# Word puts an empty line between any two. `Password: …`, with a capital, is a label for people.
_SETTINGS = re.compile(
    rf"(?:^(?![ \t-]*+(?:[A-Z][a-z]++|[^\0-~]++):){_SETTING}\n{{0,2}}+){{2,}}+", re.MULTILINE
)
# No real key is shorter. A manual's example mostly is.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s]{60,}+(?:-----END [A-Z0-9 ]++-----)?"
)

_WORD = r"[^\W\d_]++[,'’-]?[^\W\d_]*+"
_SENTENCE = re.compile(
    rf"(?<!\S)(?:(?![A-Z]{{2}}){_WORD} ){{5}}{_WORD}"  # more words in a row than a statement has
    rf"|^(?=.*[.!?]$).*?(?<!\S)(?:{_WORD} ){{2}}|[。다요]\.?$"
    rf"|^[ \t*•-]*+(?:{_WORD} )++{_WORD}[:：]"  # Guest network password: …
)
# Either, as its neighbours are: `password: ask Ann`, and `requirepass quokka`
_ONLY_WORDS = re.compile(rf"[ \t*•-]*+(?:[\w.-]++[:：] ++\S++ .*+|(?:{_WORD}[:.]? ?)++)")


class Snippet(NamedTuple):
    start: int
    end: int
    language: str = ""  # as a code block names it


def snippets_in_formatted_text(text: str) -> Iterator[Snippet]:
    """The code blocks in Markdown, which other formats are turned into, and any settings pasted without one."""
    for block in _CODE_BLOCK.finditer(text):
        language = block["language"].lower()
        yield Snippet(*block.span("code"), "" if language in _NO_LANGUAGE else language)
    prose = _CODE_BLOCK.sub(lambda block: "\n" * len(block[0]), text)
    for indented in _INDENTED.finditer(prose):
        yield from _snippets_in_paragraph(indented)
    for pattern in (_SETTINGS, _PRIVATE_KEY):
        yield from (Snippet(*pasted.span()) for pasted in pattern.finditer(prose))


def snippets_in_plain_text(text: str) -> Iterator[Snippet]:
    """All that is not written in sentences, since plain text has no way to mark code."""
    for paragraph in _PARAGRAPH.finditer(text):
        yield from _snippets_in_paragraph(paragraph)


def _snippets_in_paragraph(paragraph: re.Match[str]) -> Iterator[Snippet]:
    lines = paragraph[0].rstrip("\n").split("\n")
    verdicts = [_is_code(line) for line in lines]
    is_mostly_code = verdicts.count(True) >= max(verdicts.count(False), 1)
    position = paragraph.start()
    judged = zip(lines, verdicts, strict=True)
    for is_code, run in groupby(judged, lambda each: is_mostly_code if each[1] is None else each[1]):
        start, position = position, position + sum(len(line) + 1 for line, _ in run)
        if is_code:
            yield Snippet(start, position - 1)


def _is_code(line: str) -> bool | None:
    """None if the line alone does not tell."""
    if _A_SETTING.match(line) or line.endswith(("';", '";', ");", "{")):
        return True
    if _SENTENCE.search(line.partition(" # ")[0].partition(" // ")[0]):
        return False
    return None if _ONLY_WORDS.fullmatch(line) else True
