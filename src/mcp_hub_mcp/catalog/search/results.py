"""What a search of the catalog returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_hub_mcp.catalog.model import Server


@dataclass(frozen=True, slots=True)
class ServerHit:
    """A server that was found, and the names of those of its tools that fit the query."""

    server: Server
    matched_tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SearchResults:
    """The hits of one search, best first."""

    hits: Sequence[ServerHit]
    nearest_only: bool = False  # nothing fits well, and these are only the least bad
    notices: tuple[str, ...] = ()
