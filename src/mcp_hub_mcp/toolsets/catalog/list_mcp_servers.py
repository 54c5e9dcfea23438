from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mcp_hub_mcp.catalog.view import Sort, matching
from mcp_hub_mcp.runtime.workers import Lane
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolkit.text import counted
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, Summary, next_offset, page_text

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.service import Catalog

_FILTERS = Lane("filtering the catalog")


class ListArguments(Arguments):
    sort: Sort = "favorites"
    order: Literal["asc", "desc"] | None = Field(None, description="Default: desc, but asc for name")
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    tag: str = Field("", max_length=200)
    category: str = Field("", max_length=200)
    author: str = Field("", max_length=200, description="Display name or username")


class Listed(Summary):
    created_at: str = ""


class Listing(Result):
    servers: tuple[Listed, ...]
    total: int
    next_offset: int | None
    about: str

    def render(self) -> str:
        items = [server.lines(server.created_at and f"added {server.created_at}") for server in self.servers]
        return page_text(
            f"Showing {len(items)} of {counted(self.total, 'approved server')}.", items, self.next_offset
        )


@tool(
    "List servers",
    "List the catalog's approved MCP servers by popularity, date or name, optionally filtered. "
    "To find one for a task, use search_mcp_servers. Pass next_offset as offset for the next page.",
)
async def list_mcp_servers(catalog: Catalog, arguments: ListArguments, caller: Caller) -> Listing:
    view, notices = await catalog.browse()
    descending = arguments.order == "desc" if arguments.order else arguments.sort != "name"
    servers = view.ordered(arguments.sort, descending=descending)
    if keep := matching(arguments.tag, arguments.category, arguments.author):
        servers = await _FILTERS.run(list, filter(keep, servers))
        if not servers:
            notices += (
                "No server has all of those. get_catalog_overview lists tags, categories and authors.",
            )
    page = [
        Listed.of(server, created_at=server.created_at.date().isoformat() if server.created_at else "")
        for server in servers[arguments.offset : arguments.offset + arguments.limit]
    ]

    def listing(count: int) -> Listing:
        cut = f"The page was cut to {count} servers to fit the size limit."
        return Listing(
            servers=tuple(page[:count]),
            total=len(servers),
            next_offset=next_offset(arguments.offset, count, len(servers)),
            about=UNTRUSTED,
            notices=notices + (cut,) * (count < len(page)),
        )

    return fit(listing, len(page))
