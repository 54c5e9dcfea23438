"""Any other file that holds text: notes, source code, YAML, JSON, logs."""

from mcp_hub_mcp.documents.decoding import decoded
from mcp_hub_mcp.documents.model import Section


def sections(data: bytes) -> list[Section]:
    return [Section(decoded(data))]
