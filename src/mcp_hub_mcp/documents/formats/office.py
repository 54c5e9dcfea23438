"""The ZIP archive that holds a DOCX, XLSX or PPTX file, checked before a parser opens it."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO

from lxml import etree

from mcp_hub_mcp.documents.model import MAX_FILE_BYTES, UnreadableError
from mcp_hub_mcp.messages import Message

Parts = dict[str, bytes]  # an archive's files, by name

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # what Office wraps an encrypted file in, and what its old formats are
_ENCRYPTED_FLAG = 0x1
_MAX_PARTS = 20_000
# Office uses no others, and `zipfile` cannot stop the others at a given size.
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# A part says what it contains by the types of its relationships. These types are content that no parser reads.
_RELATIONSHIP_TYPE = re.compile(rb"""\bType=["'][^"']*/(\w+)["']""")
_UNREAD_TYPES = {
    b"image": Message("unread.pictures"),
    **dict.fromkeys(
        (b"oleObject", b"package", b"aFChunk", b"subDocument", b"video", b"audio", b"control"),
        Message("unread.embedded_files"),
    ),
    b"chartEx": Message("unread.charts"),
}
_COMMENT = re.compile(rb"<(?:\w+:)?(?:comment|cm|threadedComment) ")
# Not the pictures of templates and bullets, nor the workbook behind a chart.
_NO_CONTENT = re.compile("slideLayout|slideMaster|notesMaster|theme|numbering|chart|vmlDrawing|^_rels/")


def text_parts(data: bytes) -> Parts:
    """The archive's parts, of bounded size. Those that are not XML are emptied."""
    if data.startswith(_COMPOUND_FILE):
        raise UnreadableError("skipped.encrypted_or_old")
    parts = {}
    with zipfile.ZipFile(BytesIO(data)) as archive:
        _check_parts(archive.infolist())
        for name in dict.fromkeys(archive.namelist()):
            part = archive.getinfo(name)
            with archive.open(part) as stream:
                # With a size, so that a part which understates its own is not unpacked any further.
                parts[name] = stream.read(part.file_size) if _is_xml(part) else b""
    return parts


def zipped(parts: Parts) -> BytesIO:
    """The parts as an archive again, which is what the parsers take."""
    file = BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file


def parse_xml(content: bytes) -> etree._Element:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, remove_comments=True))


def unread_parts(parts: Parts) -> Iterator[Message]:
    """A note for the pictures, embedded files and comments that the archive holds."""
    for name, content in parts.items():
        if name.endswith(".rels") and not _NO_CONTENT.search(name):
            kinds = _RELATIONSHIP_TYPE.findall(content)
            yield from (_UNREAD_TYPES[kind] for kind in kinds if kind in _UNREAD_TYPES)
        elif "comment" in name.lower() and _COMMENT.search(content):
            yield Message("unread.comments")


def _check_parts(parts: list[zipfile.ZipInfo]) -> None:
    if len(parts) > _MAX_PARTS:
        raise UnreadableError("skipped.too_many_parts", limit=_MAX_PARTS)
    if any(part.flag_bits & _ENCRYPTED_FLAG for part in parts):
        raise UnreadableError("skipped.encrypted")
    if any(part.compress_type not in _COMPRESSIONS for part in parts):
        raise UnreadableError("skipped.odd_compression")
    if sum(part.file_size for part in parts if _is_xml(part)) > MAX_FILE_BYTES:
        raise UnreadableError("skipped.too_large_unpacked", limit=MAX_FILE_BYTES // 10**6)


def _is_xml(part: zipfile.ZipInfo) -> bool:
    return part.filename.lower().endswith((".xml", ".rels", ".psmdcp"))  # .NET's name for the properties
