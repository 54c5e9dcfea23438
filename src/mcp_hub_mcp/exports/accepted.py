"""What may be exported: the Hub's approved servers, each with the launches that were accepted for it.

A registry's servers are never exported, since nobody at the company has reviewed them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from mcp_hub_mcp.catalog.model import Server, Verification
from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.trust.view import View

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.mirror import Mirror
    from mcp_hub_mcp.catalog.service import Catalog


def hub_mirror(catalog: "Catalog") -> "Mirror":
    """The copy of the source whose servers have ids."""
    for mirror in catalog.mirrors.values():
        if mirror.source.record_api:
            return mirror
    raise OperatorError("Only the Hub's approved servers are exported, and there is no Hub. Set MCP_HUB_URL.")


async def view_with_hub(catalog: "Catalog") -> View:
    """The catalog, from the last snapshot if the Hub is down. Without one it fails, whatever other sources have."""
    hub = hub_mirror(catalog)
    view, _ = await catalog.browse()
    if hub.snapshot is None:
        raise UpstreamError(hub.why_unavailable())
    return view


def approved_in(view: View) -> list[Server]:
    return [server for server in view.by_id.values() if server.approved]


def has_history(server: Server) -> bool:
    """Whether we know which of its launches are accepted."""
    return server.evidence.accepted_launches is not None


def as_accepted(server: Server) -> Server:
    """`server` as if its owner had never changed its launches, so that nothing made from it names the new ones."""
    evidence = server.evidence
    if evidence.launch_changed_at:  # what was verified is then the new address
        evidence = replace(evidence, launch_changed_at=None, verification=Verification())
    return replace(server, launches=server.accepted_launches, evidence=evidence)
