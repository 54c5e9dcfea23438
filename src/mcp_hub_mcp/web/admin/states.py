"""The list of every server with its state, to filter by that state or by a name."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Literal, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.access.rules import Rules
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.trust.decision import block_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.usecases.approve import all_waiting
from mcp_hub_mcp.usecases.resolve import MAX_NAME_CHARS
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.catalog.selection import page_asked_for
from mcp_hub_mcp.web.frame import Frame

# `pending` is a registry's server with a new release, which is not in the queue unless the gateway has called it.
State = Literal["accepted", "waiting", "pending", "blocked", "unknown"]

_FILTERS = ("accepted", "waiting", "blocked", "failing", "restricted")
_PAGE_SIZE = 50

_FILTERING = ThreadPool("filtering servers")


class Row(NamedTuple):
    server: Server
    state: State
    filters: set[str]  # those that it passes


class StatesPage:
    def __init__(self, frame: Frame, services: Services) -> None:
        self._frame = frame
        self._services = services

    async def show(self, request: Request) -> Response:
        services, params = self._services, request.query_params
        query = params.get("q", "")[:MAX_NAME_CHARS].strip()
        chosen = params.get("state") if params.get("state") in _FILTERS else None
        in_queue = {waiting.server.ref for waiting in await all_waiting(services)}
        servers = services.catalog.view.ordered("name", descending=False)
        rows = await _FILTERING.run(_rows, servers, query, in_queue, services.access.rules)
        counts = Counter(name for row in rows for name in row.filters)
        shown = [row for row in rows if chosen in row.filters] if chosen else rows
        page = page_asked_for(request, _PAGE_SIZE, len(shown))
        values = {"query": query, "chosen": chosen, "counts": counts, "total": len(rows), "page": page}
        return self._frame.render(request, "admin/servers.html", rows=page.slice(shown), **values)


def state_of(server: Server, *, is_in_queue: bool) -> State:
    if block_of(server):
        return "blocked"
    return "waiting" if is_in_queue else server.decision.state


def _rows(servers: Sequence[Server], query: str, in_queue: Container[str], rules: Rules) -> list[Row]:
    """The servers that have `query` as their id, or within their name or author."""
    rows, wanted = [], folded(query)
    for server in servers:
        if wanted and query != server.handle:
            texts = (server.name, server.title, server.author, server.author_username)
            if wanted not in folded(" ".join(texts)):
                continue
        state = state_of(server, is_in_queue=server.ref in in_queue)
        filters: set[str] = {state}
        if server.blocks:  # of a single tool too
            filters.add("blocked")
        if server.verification.has_failed or server.health == "unhealthy":
            filters.add("failing")
        if rules.restricts(server.handle):
            filters.add("restricted")
        rows.append(Row(server, state, filters))
    return rows
