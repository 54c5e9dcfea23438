"""Any other file that holds text (notes, source code, YAML, logs), and how the bytes of a text file are decoded.

docs/documents.md says where chardet's answer can be wrong.
"""

import chardet

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.model import MAX_FILE_BYTES, Section, UnreadableError

# Unicode, and what Windows saves around the world. With rarer candidates, short Western files are misread.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp949", "cp932", "gb18030", "big5hkscs", "euc_jis_2004"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
)


def sections(data: bytes) -> list[Section]:
    return [Section(decoded(data))]


def decoded(data: bytes) -> str:
    """A file's cleaned text. Raises `UnreadableError` if chardet takes it for binary data."""
    encoding = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise UnreadableError("skipped.binary")
    return cleaned(data.decode(encoding, errors="replace"))
