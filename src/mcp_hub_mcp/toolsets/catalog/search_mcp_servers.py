from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, field_validator

from mcp_hub_mcp.catalog.view import matching
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolkit.text import inline
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, Summary, next_offset, page_text

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.service import Catalog

MAX_QUERY_CHARS = 4000


class SearchArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"keyword": "query", "q": "query"}

    query: str = Field(
        max_length=MAX_QUERY_CHARS, description="The task in plain words, in any language, or a name"
    )
    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    tag: str = Field("", max_length=200)

    @field_validator("query")
    @classmethod
    def _says_something(cls, query: str) -> str:
        if not (query := visible(query.replace("\0", " ")).strip()):
            raise ValueError("it is empty. Say what the server should do, or browse with list_mcp_servers")
        return query


class Match(Summary):
    matched_tools: tuple[str, ...]


class Matches(Result):
    servers: tuple[Match, ...]
    nearest_only: bool
    next_offset: int | None
    about: str

    def render(self) -> str:
        items = [
            server.lines()
            + (f"\n  Matching tools: {inline(', '.join(server.matched_tools))}" * bool(server.matched_tools))
            for server in self.servers
        ]
        heading = "Nearest entries:" if self.nearest_only else "Best matches first:"
        return page_text(heading if items else "No servers to show.", items, self.next_offset)


@tool(
    "Search servers",
    "Find MCP servers in the catalog for a need, by meaning and keywords over names, descriptions, tags and tools. "
    "Best first. One query may hold several needs. Follow with get_mcp_server_details.",
)
async def search_mcp_servers(catalog: Catalog, arguments: SearchArguments, caller: Caller) -> Matches:
    found = await catalog.search(arguments.query, matching(tag=arguments.tag))
    hits = found.hits[arguments.offset : arguments.offset + arguments.limit]
    page = [Match.of(hit.server, matched_tools=hit.matched_tools) for hit in hits]
    notices = found.notices
    if not found.hits:
        notices += ("Nothing matched. Try other words, or see the tags in get_catalog_overview.",)
    elif found.nearest_only:
        notices += ("Nothing in the catalog fits well. These are only the nearest entries.",)

    def matches(count: int) -> Matches:
        cut = f"The page was cut to {count} of {len(found.hits):,} servers to fit the size limit."
        return Matches(
            servers=tuple(page[:count]),
            nearest_only=found.nearest_only,
            next_offset=next_offset(arguments.offset, count, len(found.hits)),
            about=UNTRUSTED,
            notices=notices + (cut,) * (count < len(page)),
        )

    return fit(matches, len(page))
