"""What people must know about a server, wherever it is offered: in a search, with a config, in a check."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.addresses import bridged_url
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.trust.decision import block_notice, block_of
from mcp_hub_mcp.trust.launch_changes import launch_difference
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.risks import download_risk, risks_of, unpinned_package

# Nobody approves a public registry's servers, and each release changes their launch. So that is news for a while only.
_RELEASE_WARNING = timedelta(days=30)
_LAUNCH_CHARS = 130  # twice this and the sentence around it fit a search result's warning


def warnings_about(server: Server, launch: Launch | None = None) -> tuple[Message, ...]:
    """The gravest first. Given the `launch` that is being offered, those about its other launches are left out."""
    warnings = [*map(block_notice, server.blocks), *_about_its_decision(server)]
    if server.imitates:
        warnings.append(server.imitates)
    if server.has_hidden_characters:
        warnings.append(Message("warning.hidden_characters"))
    if server.verification.has_hidden_characters:
        warnings.append(Message("warning.hidden_characters_in_tools"))
    if launch is None or (launch.url or bridged_url(launch)) == server.verification.url:
        warnings += _about_its_verification(server)
    warnings += _from_its_listing(server)
    warnings += risks_of(launch) if launch else _risks_of_all(server)
    warnings += download_risk(server.instructions)
    return tuple(dict.fromkeys(warnings))


def notes_about(server: Server, launch: Launch | None = None) -> tuple[Message, ...]:
    """What is worth knowing of `launch`, or else of its first, but too common for a warning."""
    launch = launch or next(iter(server.launches), None)
    package = launch and unpinned_package(launch)
    return (Message("warning.unpinned", package=package),) if package else ()


def status_warning(server: Server) -> Message | None:
    """The `warning` key of a result: that the server is blocked, deprecated or unhealthy, as the end of a sentence."""
    if block := block_of(server):
        return Message("warning.status_blocked", reason=inline(block.reason))
    if server.deprecated:
        return Message("warning.status_deprecated", reason=deprecation_of(server))
    return Message("warning.status_unhealthy") if server.health == "unhealthy" else None


def deprecation_of(server: Server) -> str:
    """The publisher's reason, with the colon that leads to it."""
    return server.deprecation and f': "{" ".join(server.deprecation.split())}"'


def _about_its_decision(server: Server) -> Iterator[Message]:
    decision = server.decision
    if decision.state == "unknown" and server.needs_approval:
        yield Message("warning.changes_unknown")
    if decision.changed_at and (
        server.needs_approval or datetime.now(UTC) - decision.changed_at < _RELEASE_WARNING
    ):
        old, new = map(
            _for_backticks, launch_difference(decision.accepted_launches, server.launches, _LAUNCH_CHARS)
        )
        yield Message("warning.launch_changed", day=decision.changed_at, old=old, new=new)


def _about_its_verification(server: Server) -> Iterator[Message]:
    found, address = server.verification, remote_address(server.launches)
    if found.is_down:
        yield Message("warning.down", time=found.since, reason=found.reason)
    elif found.has_failed:
        yield Message("warning.did_not_work", time=found.checked_at, reason=found.reason)
    elif found.state == "working" and address and address.transport not in ("", found.transport):
        yield Message("warning.other_transport", listed=address.transport, found=found.transport)


def _from_its_listing(server: Server) -> Iterator[Message]:
    if server.deprecated:
        yield Message("warning.deprecated", reason=deprecation_of(server))
    elif server.health == "unhealthy" and not server.verification.has_failed:  # that has its own warning
        yield Message("warning.unhealthy")
    if server.announcement:
        yield Message("warning.announcement", text=" ".join(server.announcement.split()))
    if conflicting := [launch for launch in server.launches if launch.standing == "conflicting"]:
        others = " and ".join(dict.fromkeys(map(_where, conflicting[:3])))
        yield Message("warning.listing_disagrees", address=_where(server.launches[0]), others=others)
    elif rivals := _equally_likely(server):
        yield Message("warning.several_entries", labels=", ".join(rivals))


def _risks_of_all(server: Server) -> Iterator[Message]:
    """A risk that only some of its launches have names those."""
    labels_by_risk: dict[Message, list[str]] = {}
    for launch in server.launches:
        for risk in risks_of(launch):
            labels_by_risk.setdefault(risk, []).append(f"`{_for_backticks(launch.label)}`")
    for risk, labels in labels_by_risk.items():
        is_of_all = len(labels) == len(server.launches)
        yield risk if is_of_all else Message("warning.of_some_launches", labels=", ".join(labels), risk=risk)


def _equally_likely(server: Server) -> list[str]:
    """The labels of the publisher's entries, if several are of one kind and nothing ranks them."""
    entries = [
        it for it in server.launches if it.standing == "main" and it.has_own_label and (it.url or it.command)
    ]
    alike = [it for it in entries if (it.transport, it.command) == (entries[0].transport, entries[0].command)]
    return [f"`{_for_backticks(launch.label)}`" for launch in alike] if len(alike) > 1 else []


def _for_backticks(text: str) -> str:
    """A backtick of the publisher's would end the quotation, and what follows it would read as our words."""
    return text.replace("`", "'")


def _where(launch: Launch) -> str:
    return (launch.url or bridged_url(launch))[:200] or f"`{_for_backticks(launch.command_line[:200])}`"
