"""The search_mcp_servers tool: a page of the servers that fit a need or a name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, field_validator

from mcp_hub_mcp.catalog.view import server_filter
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolkit.text import inline
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, ServerSummary, next_offset, page_text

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
    def _require_visible_text(cls, query: str) -> str:
        if not (query := visible(query.replace("\0", " ")).strip()):
            raise ValueError("it is empty. Say what the server should do, or browse with list_mcp_servers")
        return query


class MatchedServer(ServerSummary):
    matched_tools: tuple[str, ...]

    def lines_with_tools(self) -> str:
        if not self.matched_tools:
            return self.lines()
        return f"{self.lines()}\n  Matching tools: {inline(', '.join(self.matched_tools))}"


class Matches(Result):
    servers: tuple[MatchedServer, ...]
    nearest_only: bool
    next_offset: int | None
    about: str

    def render(self) -> str:
        if not self.servers:
            heading = "No servers to show."
        elif self.nearest_only:
            heading = "Nearest entries:"
        else:
            heading = "Best matches first:"
        return page_text(heading, [server.lines_with_tools() for server in self.servers], self.next_offset)


@tool(
    "Search servers",
    "Find MCP servers in the catalog for a need, by meaning and keywords over names, descriptions, tags and tools. "
    "Best first. One query may hold several needs. Follow with get_mcp_server_details.",
)
async def search_mcp_servers(catalog: Catalog, arguments: SearchArguments, caller: Caller) -> Matches:
    found = await catalog.search(arguments.query, server_filter(tag=arguments.tag))
    hits = found.hits[arguments.offset : arguments.offset + arguments.limit]
    page = [MatchedServer.of(hit.server, matched_tools=hit.matched_tools) for hit in hits]
    notices = found.notices
    if not found.hits:
        notices += ("Nothing matched. Try other words, or see the tags in get_catalog_overview.",)
    elif found.nearest_only:
        notices += ("Nothing in the catalog fits well. These are only the nearest entries.",)

    def page_of(count: int) -> Matches:
        cut = f"The page was cut to {count} of {len(found.hits):,} servers to fit the size limit."
        return Matches(
            servers=tuple(page[:count]),
            nearest_only=found.nearest_only,
            next_offset=next_offset(arguments.offset, count, len(found.hits)),
            about=UNTRUSTED,
            notices=(*notices, cut) if count < len(page) else notices,
        )

    return fit(page_of, len(page))
