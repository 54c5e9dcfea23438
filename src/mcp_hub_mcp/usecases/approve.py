"""Shows an operator what is held of a server, and accepts exactly that."""

from dataclasses import dataclass

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.decision import LaunchChange, launch_change
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.pins.held import HeldTool
from mcp_hub_mcp.usecases.resolve import resolve_approved
from mcp_hub_mcp.usecases.services import Services


@dataclass(frozen=True, slots=True)
class Waiting:
    """What is held of a server, as it is shown for approval. If its source is down, `notices` say so."""

    server: Server
    launch_change: LaunchChange | None
    tools: list[HeldTool]
    notices: tuple[Message, ...]

    @property
    def is_empty(self) -> bool:
        return not self.launch_change and not self.tools


async def waiting_at(services: Services, wanted: str) -> Waiting:
    _, notices = await services.catalog.load()
    details = await resolve_approved(services, wanted)
    if failure := await services.catalog.save_history():
        raise failure
    server = await services.catalog.with_decision(details.server)
    return Waiting(server, launch_change(server), await services.pins.held(server.ref), notices)


async def approve(services: Services, shown: Waiting, approver: str) -> None:
    """Accepts what was `shown`, whatever the listing and the server have become since."""
    await services.pins.approve(shown.server.ref, shown.tools, approver)
    if shown.launch_change:
        await services.catalog.approve(shown.server, approver)
