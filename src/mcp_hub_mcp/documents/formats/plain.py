"""Any other file that holds text (notes, source code, YAML, logs), and how the bytes of a text file are decoded."""

import chardet

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.model import MAX_FILE_BYTES, Section, UnreadableError
from mcp_hub_mcp.messages import Message

# Unicode, and what Windows saves around the world. With rarer candidates, short Western files are misread.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp949", "cp932", "gb18030", "big5hkscs", "euc_jis_2004"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
)


def sections(data: bytes) -> list[Section | Message]:
    text, notes = decoded(data)
    return [*notes, Section(text)]


def decoded(data: bytes) -> tuple[str, list[Message]]:
    """A file's cleaned text, and its `encoding_notes`. Raises `UnreadableError` if chardet takes it for binary data."""
    encoding = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise UnreadableError("skipped.binary")
    return cleaned(data.decode(encoding, errors="replace")), encoding_notes(encoding, data)


def encoding_notes(encoding: str, data: bytes) -> list[Message]:
    """Names an encoding that is not Unicode, since nothing can prove that it was the right one."""
    if encoding.lower().startswith("utf") or data.isascii():
        return []
    return [Message("unread.not_unicode", encoding=encoding)]
