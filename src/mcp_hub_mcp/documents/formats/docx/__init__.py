"""Word documents. The library anydoc reads their structure: numbering, tables, text boxes, equations and charts.

`simplifying` first rewrites the markup that anydoc would pass over, and `rendering` writes its result as Markdown.
Last, the result is compared with the file, so that text which was lost on the way is reported.
"""

import re
from collections.abc import Iterable, Iterator

import anydoc
from lxml import etree

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.docx.numbering import (
    keep_check_marks,
    mark_scripts,
    share_counters,
    with_scripts,
)
from mcp_hub_mcp.documents.formats.docx.rendering import markdown_of
from mcp_hub_mcp.documents.formats.docx.simplifying import simplify
from mcp_hub_mcp.documents.formats.docx.xml import NAMESPACE, Styles, W, text_of
from mcp_hub_mcp.documents.formats.markdown import by_heading
from mcp_hub_mcp.documents.formats.office import Parts, parse_xml, text_parts, unread_parts, zipped
from mcp_hub_mcp.documents.model import Section, UnreadableError
from mcp_hub_mcp.messages import Message

_STRICT_NAMESPACE = b"http://purl.oclc.org/ooxml/wordprocessingml/main"
_NOT_A_LETTER = re.compile(r"[^\w\n]+")


def sections(data: bytes) -> Iterator[Section | Message]:
    parts = text_parts(data)
    yield from unread_parts(parts)
    trees = _word_trees(parts)

    def roots(*tags: str) -> list[etree._Element]:
        return [root for root in trees.values() if root.tag.removeprefix(W) in tags]

    body, margins = roots("document", "footnotes", "endnotes"), roots("hdr", "ftr")
    styles = Styles(roots("styles"))
    for root in body + margins:
        yield from simplify(root, styles)
    for numbering in roots("numbering"):
        share_counters(numbering, body, styles)
        keep_check_marks(numbering)
        mark_scripts(numbering)
    text = with_scripts(_converted(parts | {name: etree.tostring(root) for name, root in trees.items()}))
    if not _holds_all(text, (run.text or "" for root in body for run in root.iter(f"{W}t"))):
        yield Message("unread.some_text")
    yield from by_heading(cleaned(text))
    yield Section(cleaned(_margin_text(margins)), "Page headers and footers")


def equation_text(equation: etree._Element) -> str:
    """An Office equation as LaTeX. PowerPoint writes them as Word does, so it goes into a document of its own."""
    paragraph = b"<p>%b</p>" % etree.tostring(equation, with_tail=False)
    document = b'<document xmlns="%b"><body>%b</body></document>' % (NAMESPACE.encode(), paragraph)
    return _converted({"word/document.xml": document})


def _word_trees(parts: Parts) -> dict[str, etree._Element]:
    """The parts in Word's own markup, by name. The glossary is a second document, of templates for new text."""
    trees = {}
    for name, content in parts.items():
        content = content.replace(_STRICT_NAMESPACE, NAMESPACE.encode())
        if NAMESPACE.encode() in content and "/glossary/" not in name:
            trees[name] = parse_xml(content)
    return trees


def _converted(parts: Parts) -> str:
    try:
        return markdown_of(anydoc.to_document(zipped(parts).getvalue(), "docx"))
    except anydoc.ResourceLimitError:
        raise UnreadableError("skipped.too_large_to_parse") from None


def _holds_all(text: str, pieces: Iterable[str]) -> bool:
    """Whether the letters and digits of each piece stand in `text`."""
    letters = _NOT_A_LETTER.sub("", text).replace("\n", "")
    position = 0
    for piece in _NOT_A_LETTER.sub("", "\n".join(pieces)).split():
        # Most pieces follow the one before, so looking there first keeps this linear.
        found = letters.find(piece, position, position + len(piece) + 1000)
        position = found if found >= 0 else letters.find(piece)
        if position < 0:
            return False
        position += len(piece)
    return True


def _margin_text(margins: list[etree._Element]) -> str:
    """Each line of the page headers and footers once, except for bare page numbers."""
    lines = (text_of(paragraph).strip() for root in margins for paragraph in root.iter(f"{W}p"))
    return "\n".join(dict.fromkeys(line for line in lines if any(map(str.isalpha, line))))
