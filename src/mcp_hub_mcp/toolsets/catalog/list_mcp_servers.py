"""The list_mcp_servers tool: a page of the approved servers, sorted and filtered."""

from typing import Literal

from pydantic import Field

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, ServerSummary, next_offset, page_text
from mcp_hub_mcp.trust.view import Sort, server_filter
from mcp_hub_mcp.usecases.services import Services

_FILTERING = ThreadPool("filtering the catalog")


class ListArguments(Arguments):
    sort: Sort = "favorites"
    order: Literal["asc", "desc"] | None = Field(None, description="Default: desc, but asc for name")
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    tag: str = Field("", max_length=200)
    category: str = Field("", max_length=200)
    author: str = Field("", max_length=200, description="Display name or username")


class ListedServer(ServerSummary):
    created_at: str = ""


class ListedServers(Result):
    servers: tuple[ListedServer, ...]
    total: int
    next_offset: int | None
    about: str

    def render(self) -> str:
        items = [
            server.lines(f"added {server.created_at}" if server.created_at else "") for server in self.servers
        ]
        heading = f"Showing {len(items)} of {counted(self.total, 'approved server')}."
        return page_text(heading, items, self.next_offset, self.servers)


@tool(
    "List servers",
    "List the catalog's approved MCP servers by popularity, date or name, optionally filtered. "
    "To find one for a task, use search_mcp_servers. Pass next_offset as offset for the next page.",
)
async def list_mcp_servers(services: Services, arguments: ListArguments, caller: Caller) -> ListedServers:
    view, notices = await services.catalog.browse()
    default_order = "asc" if arguments.sort == "name" else "desc"
    order = arguments.order or default_order
    servers = view.ordered(arguments.sort, descending=order == "desc")
    if keep := server_filter(arguments.tag, arguments.category, arguments.author, view.usernames):
        servers = await _FILTERING.run(list, filter(keep, servers))
        if not servers:
            notices += (Message("result.no_server_has_all"),)
    page = [
        ListedServer.of(server, created_at=server.created_at.date().isoformat() if server.created_at else "")
        for server in servers[arguments.offset : arguments.offset + arguments.limit]
    ]

    def page_of(count: int) -> ListedServers:
        cut = Message("result.page_cut", count=count)
        return ListedServers(
            servers=tuple(page[:count]),
            total=len(servers),
            next_offset=next_offset(arguments.offset, count, len(servers)),
            about=UNTRUSTED,
            notices=(*notices, cut) if count < len(page) else notices,
        )

    return fit(page_of, len(page))
