"""A call to a listed server's tool, as a caller asks for it."""

from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.trust.model import Server


@dataclass(frozen=True, slots=True)
class Call:
    """A call to forward. With `read_only`, any other kind of tool is refused."""

    server: Server
    tool: str
    arguments: dict[str, Any]
    read_only: bool
