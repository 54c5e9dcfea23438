"""What a caller is shown of the tools that only a running server names.

A listing is public, since the Hub shows it to everyone. What verification found at the server is not: it may let
only us connect. So a tool that the listing lacks is shown only to those whom the access rules let use it.
"""

from collections.abc import Sequence
from dataclasses import replace

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.discovery.search.results import ServerHit
from mcp_hub_mcp.trust.model import Change, Server, ServerDetails
from mcp_hub_mcp.usecases.services import Services

_OF_TOOLS = ("tools_added", "tools_removed")


def visible_details(services: Services, caller: Identity, details: ServerDetails) -> ServerDetails:
    """Where a tool is hidden, so are the differences and the changes that may name it."""
    server, found = details.server, details.server.verification
    if not (hidden := _hidden_tools(services, caller, server)):
        return details
    found = replace(found, tools=tuple(it for it in found.tools if it.name not in hidden), differences=())
    changes = tuple(it for it in details.changes if it.kind not in _OF_TOOLS)
    return replace(details, server=replace(server, verification=found), changes=changes)


def visible_hit(services: Services, caller: Identity, hit: ServerHit) -> ServerHit:
    hidden = _hidden_tools(services, caller, hit.server) if hit.matched_tools else ()
    return (
        replace(hit, matched_tools=tuple(it for it in hit.matched_tools if it not in hidden))
        if hidden
        else hit
    )


def visible_changes(services: Services, caller: Identity, changes: Sequence[Change]) -> list[Change]:
    view = services.catalog.view
    changed = {(it.server_id, it.server_name) for it in changes if it.kind in _OF_TOOLS}
    hiding = {
        (server_id, name)
        for server_id, name in changed
        for server in (view.named(name) if server_id is None else [view.by_id.get(server_id)])
        if server and _hidden_tools(services, caller, server)
    }
    return [it for it in changes if it.kind not in _OF_TOOLS or (it.server_id, it.server_name) not in hiding]


def _hidden_tools(services: Services, caller: Identity, server: Server) -> set[str]:
    access = services.access
    if services.gateway is None or not access.rules.restricts(server.handle):
        return set()
    unlisted = {it.name for it in server.verification.tools} - {it.name for it in server.tools}
    return {name for name in unlisted if not access.decide(caller, server, name).is_allowed}
