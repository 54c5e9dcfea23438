"""The ZIP archive that holds a DOCX, XLSX or PPTX file, checked before a parser opens it."""

import zipfile
from collections.abc import Callable
from io import BytesIO

from mcp_hub_mcp.documents.model import MAX_FILE_BYTES, UnreadableError

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # what Office wraps an encrypted file in, and what its old formats are
_ENCRYPTED_FLAG = 0x1
_MAX_PARTS = 20_000
# Office uses no others, and `zipfile` cannot stop the others at a given size.
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def text_parts(data: bytes, rewrite: Callable[[bytes], bytes] = bytes) -> BytesIO:
    """A copy of the archive, of bounded size. XML parts pass through `rewrite`, and all others are emptied."""
    if data.startswith(_COMPOUND_FILE):
        raise UnreadableError("skipped.encrypted_or_old")
    copy = BytesIO()
    with zipfile.ZipFile(BytesIO(data)) as archive, zipfile.ZipFile(copy, "w") as target:
        _check_parts(archive.infolist())
        for name in dict.fromkeys(archive.namelist()):
            part = archive.getinfo(name)
            with archive.open(part) as stream:
                # With a size, so that a part which understates its own is not unpacked any further.
                content = stream.read(part.file_size) if _is_xml(part) else b""
            target.writestr(name, rewrite(content))
    return copy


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
