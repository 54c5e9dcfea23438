"""What a server's `Decision` and blocks mean for each use of it. Nothing outside this package works that out again.

            accepted    pending                     unknown                     blocked
offered     as listed   as listed, with a warning   as listed, with a warning   not at all   `as_offered`
exported    as listed   the accepted launches       not at all                  not at all   `as_accepted`
called      as listed   not at all                  not at all                  not at all   `launches_to_call`
"""

from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from mcp_hub_mcp.errors import CallerError, OperatorError
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import inline, with_id
from mcp_hub_mcp.trust.launch_changes import described
from mcp_hub_mcp.trust.model import Block, Decision, Server, Verification

# What the catalog says of an entry in someone's config, or of a launch that is offered for one.
EntryState = Literal["approved", "moved", "awaiting_approval", "withdrawn", "not_listed", "unknown"]


class HeldError(OperatorError):
    """A launch or a tool is not the one that was accepted."""

    outcome = "held"


class BlockedError(OperatorError):
    """The operator has blocked a server or a tool."""

    outcome = "blocked"


class LaunchChange(NamedTuple):
    """An edit that awaits approval, with a line for each launch."""

    changed_at: datetime
    before: list[str]
    after: list[str]


def launch_change(server: Server) -> LaunchChange | None:
    decision = server.decision
    if decision.changed_at is None:
        return None
    before, after = (
        [described(it) for it in launches] for launches in (decision.accepted_launches, server.launches)
    )
    return LaunchChange(decision.changed_at, before, after)


def awaits_approval(server: Server) -> bool:
    return server.decision.state == "pending"


def block_of(server: Server, tool: str = "") -> Block | None:
    """The block on this one tool or, without `tool`, on the whole server."""
    return next((block for block in server.blocks if block.tool == tool), None)


def block_notice(block: Block) -> Message:
    day, reason = block.time, inline(block.reason)
    if block.tool:
        return Message("warning.tool_blocked", tool=inline(block.tool), day=day, reason=reason)
    return Message("warning.blocked", day=day, reason=reason)


def require_unblocked(server: Server, tool: str = "") -> None:
    if server.blocks and (block := block_of(server) or block_of(server, tool)):
        raise BlockedError("trust.blocked", server=label_of(server), notice=block_notice(block))


def as_offered(server: Server) -> Server:
    """`server` as a config may be made of it. Of a blocked one, nothing is left that says how to run it."""
    return replace(server, launches=(), instructions="", description="") if block_of(server) else server


def launches_to_call(server: Server) -> tuple[Launch, ...]:
    """Raises an `ExpectedError` that says why there are none.

    An owner who has moved a server may have given up its old address, so that is not called either.
    """
    if not server.approved:
        raise CallerError("trust.not_approved", server=label_of(server))
    require_unblocked(server)
    if server.decision.state == "pending":
        raise HeldError("trust.launch_held", server=label_of(server), advice=who_can_approve(server))
    if server.decision.state == "unknown":
        raise OperatorError("trust.not_recorded", server=label_of(server))
    return server.decision.accepted_launches


def as_accepted(server: Server) -> Server | None:
    """`server` as if its owner had never changed its launches. None if it is blocked, or if those are not known."""
    decision = server.decision
    if block_of(server):
        return None
    if decision.state != "pending":
        return server if decision.state == "accepted" else None
    launches = decision.accepted_launches
    # What we verified is the new address.
    health = "unknown" if server.verification.checked_at else server.health
    return replace(
        server,
        launches=launches,
        decision=Decision("accepted", launches),
        verification=Verification(),
        health=health,
    )


def launches_in_use(server: Server) -> tuple[Launch, ...]:
    """Every launch that people's configs may have for it: the listed ones, and then any accepted before those."""
    return server.launches + (server.decision.accepted_launches if awaits_approval(server) else ())


def accepted_launches(server: Server) -> tuple[Launch, ...]:
    """The launches to which someone's config may be changed. None if that is not known."""
    accepted = as_accepted(server) if server.approved else None
    return accepted.launches if accepted else ()


def state_of_offer(server: Server, label: str) -> EntryState:
    """Of the listed launch with this label. An edit to one launch leaves the server's others approved."""
    if server.decision.state == "unknown":
        return "unknown"
    is_accepted = any(it.label == label and it in server.decision.accepted_launches for it in server.launches)
    return "awaiting_approval" if awaits_approval(server) and not is_accepted else "approved"


def state_of_entry(server: Server | None, *, has_earlier_launch: bool = False) -> EntryState:
    """Of an entry that was recognised as `server`. Where a change waits, both its sides count as awaiting approval."""
    if server is None:
        return "not_listed"
    if block_of(server):
        return "withdrawn"
    if not server.approved:
        return "awaiting_approval" if server.status == "pending" else "withdrawn"
    if server.decision.state == "unknown":
        return "unknown"
    if has_earlier_launch:
        return "moved"
    return "awaiting_approval" if awaits_approval(server) else "approved"


def label_of(server: Server) -> str:
    """How a refusal names a server: `"Wiki" (id 12)`."""
    return with_id(f'"{inline(server.name)}"', server.id)


def who_can_approve(server: Server) -> Message:
    return Message("trust.who_can_approve", server=inline(server.handle))
