"""What an operator decides: which changes wait, approving exactly what was shown, and blocking."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from mcp_hub_mcp.access.audit import Entry
from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.trust.decision import LaunchChange, awaits_approval, block_of, label_of, launch_change
from mcp_hub_mcp.trust.model import Block, Server
from mcp_hub_mcp.trust.pins.definitions import MAX_NAME_CHARS
from mcp_hub_mcp.trust.pins.held import HeldTool
from mcp_hub_mcp.trust.view import View
from mcp_hub_mcp.usecases.resolve import id_or_name, resolve_approved
from mcp_hub_mcp.usecases.services import Services

MAX_REASON_CHARS = 200


@dataclass(frozen=True, slots=True)
class Waiting:
    """What is held of a server, as it is shown for approval. If its source is down, `notices` say so."""

    server: Server
    launch_change: LaunchChange | None
    tools: list[HeldTool]
    notices: tuple[Message, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.launch_change and not self.tools

    @property
    def since(self) -> datetime:
        """When the first of its changes was seen."""
        times = [tool.first_seen for tool in self.tools]
        return min([*times, self.launch_change.changed_at] if self.launch_change else times)

    @property
    def digest(self) -> str:
        """Differs whenever approving would accept something else."""
        launches = repr(self.server.launches) if self.launch_change else ""
        parts = [self.server.ref, launches, *sorted(tool.digest for tool in self.tools)]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()


async def all_waiting(services: Services) -> list[Waiting]:
    await services.catalog.browse()
    await services.catalog.require_history()
    return await waiting_in(services, services.catalog.view)


async def waiting_in(services: Services, view: View) -> list[Waiting]:
    """The queue, oldest first. A blocked server is not in it: that has been decided on.

    Each release of a registry's server changes its launch, so such a one counts only if the gateway has called it.
    """
    pinned = await services.pins.servers()
    changed = [it for it in filter(awaits_approval, view.servers) if it.needs_approval or it.ref in pinned]
    with_tools = [it for it in view.servers if pinned.get(it.ref)] if any(pinned.values()) else []
    servers = {server.ref: server for server in [*changed, *with_tools] if not block_of(server)}
    queue = [
        await _held_of(services, server) if pinned.get(ref) else Waiting(server, launch_change(server), [])
        for ref, server in servers.items()
    ]
    return sorted((it for it in queue if not it.is_empty), key=lambda it: it.since)


async def waiting_at(services: Services, wanted: str) -> Waiting:
    server, notices = await _as_recorded(services, wanted)
    return await _held_of(services, server, notices)


async def approve(services: Services, shown: Waiting, approver: Identity, reason: str = "") -> None:
    """Accepts what was `shown`, whatever the listing and the server have become since."""
    server, handle = shown.server, shown.server.handle
    detail = {"server_name": server.name} | ({"reason": _checked(reason)} if reason.strip() else {})
    entries = [
        Entry.now("approve", approver, handle, tool.name, digest=tool.digest, **detail)
        for tool in shown.tools
    ]
    steps = []
    if change := shown.launch_change:
        entries.append(
            Entry.now("approve", approver, handle, before=change.before, after=change.after, **detail)
        )
        steps.append(services.catalog.approving(server, approver.owner))
    if shown.tools:
        steps.append(services.pins.approving(server.ref, shown.tools, approver.owner))
    await services.store.write_together(*steps, services.audit.recording(*entries))
    await services.catalog.sync_history()
    if shown.tools:
        with suppress(ExpectedError):  # the approval is saved. This only brings the cache's copy up to date
            await services.pins.sync()


async def approve_if_unchanged(
    services: Services, wanted: str, digest: str, approver: Identity, reason: str = ""
) -> None:
    """For a page, which remembers only the `digest` of what it showed."""
    if isinstance(server_id := id_or_name(wanted), int):
        services.catalog.listings.forget(server_id)  # the cached record is the one that the page showed
    waiting = await waiting_at(services, wanted)
    if waiting.is_empty or waiting.digest != digest:
        raise CallerError("approval.changed_meanwhile", server=label_of(waiting.server))
    await approve(services, waiting, approver, reason)


async def block(services: Services, wanted: str, tool: str, reason: str, by: Identity) -> Server:
    """Blocks a server, or one `tool` of it, and gives the server. Blocking it again changes the reason."""
    if not (reason := _checked(reason)):
        raise CallerError("approval.needs_reason")
    server, _ = await _as_recorded(services, wanted)
    if tool != tool.strip() or len(tool) > MAX_NAME_CHARS or "*" in tool:
        raise CallerError("approval.bad_tool")
    await _save(services, server, Block(tool, reason, by.owner, time.time()), by)
    return server


async def unblock(services: Services, wanted: str, tool: str, by: Identity) -> Server:
    """Lifts a block, and gives the server. What has changed meanwhile then waits for approval."""
    server, _ = await _as_recorded(services, wanted)
    if not block_of(server, tool):
        code = "approval.tool_not_blocked" if tool else "approval.not_blocked"
        blocked = ", ".join(it.tool for it in server.blocks if it.tool)
        others = Message("approval.blocked_tools", tools=blocked) if blocked else ""
        raise CallerError(code, server=label_of(server), tool=tool[:MAX_NAME_CHARS], others=others)
    await _save(services, server, Block(tool, "", by.owner, time.time()), by)
    return server


async def _save(services: Services, server: Server, new: Block, by: Identity) -> None:
    detail = {"server_name": server.name} | ({"reason": new.reason} if new.reason else {})
    entry = Entry.now("block" if new.reason else "unblock", by, server.handle, new.tool, **detail)
    await services.store.write_together(
        services.catalog.blocking(server, new), services.audit.recording(entry)
    )
    await services.catalog.sync_history()


async def _as_recorded(services: Services, wanted: str) -> tuple[Server, tuple[Message, ...]]:
    """The server once the store has all that this process has seen of it, and notices of what is old."""
    if isinstance(server_id := id_or_name(wanted), int):
        notices = await services.catalog.load_one(server_id)
    else:
        _, notices = await services.catalog.load()
    details = await resolve_approved(services, wanted)
    if failure := await services.catalog.save_history():
        raise failure
    return await services.catalog.with_decision(details.server), notices


async def _held_of(services: Services, server: Server, notices: tuple[Message, ...] = ()) -> Waiting:
    tools = [tool for tool in await services.pins.held(server.ref) if not block_of(server, tool.name)]
    return Waiting(server, launch_change(server), tools, notices)


def _checked(reason: str) -> str:
    """A reason as one line of visible text."""
    if len(reason := " ".join(visible(reason.replace("\0", "")).split())) > MAX_REASON_CHARS:
        raise CallerError("approval.long_reason", limit=MAX_REASON_CHARS)
    return reason
