"""What people must know about a server, wherever it is offered: in a search, with a config, in a check."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.addresses import bridged_url
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.launch_changes import launch_difference, remote_address
from mcp_hub_mcp.trust.risks import launch_warnings, unpinned_package

CHANGE_WARNING_DAYS = 30

_LAUNCH_CHARS = 130  # twice this and the sentence around it fit a search result's warning


def warnings_about(server: Server) -> tuple[Message, ...]:
    """A sentence each, the gravest first. The publisher's own words stand in quotes."""
    warnings = list(_changed_launch(server))
    if server.evidence.imitates:
        warnings.append(server.evidence.imitates)
    if server.has_hidden_characters:
        warnings.append(Message("warning.hidden_characters"))
    if server.evidence.verification.has_hidden_characters:
        warnings.append(Message("warning.hidden_characters_in_tools"))
    warnings += _failed_verification(server)
    warnings += _from_its_listing(server)
    warnings += launch_warnings(server)
    return tuple(warnings)


def notes_about(server: Server) -> tuple[Message, ...]:
    """What is worth knowing, but too common for a warning."""
    if server.launches and (package := unpinned_package(server.launches[0])):
        return (Message("warning.unpinned", package=package),)
    return ()


def _changed_launch(server: Server) -> Iterator[Message]:
    changed_at = server.evidence.launch_changed_at
    if changed_at and datetime.now(UTC) - changed_at < timedelta(days=CHANGE_WARNING_DAYS):
        old, new = launch_difference(server.accepted_launches, server.launches, _LAUNCH_CHARS)
        yield Message(
            "warning.launch_changed",
            day=f"{changed_at:%Y-%m-%d}",
            old=_for_backticks(old),
            new=_for_backticks(new),
        )


def _failed_verification(server: Server) -> Iterator[Message]:
    found = server.evidence.verification
    reason = found.reason
    if found.is_down:
        yield Message("warning.down", time=f"{found.since:%Y-%m-%d %H:%M}", reason=reason)
    elif found.state in ("unreachable", "not_mcp"):
        yield Message("warning.did_not_work", time=f"{found.checked_at:%Y-%m-%d %H:%M}", reason=reason)
    elif found.state == "working":
        address = remote_address(server.launches)
        if address and address.transport not in ("", found.transport):
            yield Message("warning.other_transport", listed=address.transport, found=found.transport)


def _from_its_listing(server: Server) -> list[Message]:
    warnings: list[Message] = []
    if server.deprecated:
        warnings.append(Message("warning.deprecated", reason=deprecation_of(server)))
    elif server.health == "unhealthy":
        warnings.append(Message("warning.unhealthy"))
    if server.announcement:
        warnings.append(Message("warning.announcement", text=" ".join(server.announcement.split())))
    if conflicting := [launch for launch in server.launches if launch.standing == "conflicting"]:
        others = " and ".join(dict.fromkeys(map(_where, conflicting[:3])))
        warnings.append(
            Message("warning.listing_disagrees", address=_where(server.launches[0]), others=others)
        )
    elif rivals := _equally_likely(server):
        warnings.append(Message("warning.several_entries", labels=", ".join(rivals)))
    return warnings


def status_warning(server: Server) -> str:
    """What its source holds against it, as the end of a sentence."""
    if server.deprecated:
        return f"deprecated by its publisher{deprecation_of(server)}"
    return "failed its last health check" if server.health == "unhealthy" else ""


def deprecation_of(server: Server) -> str:
    """The publisher's reason, with the colon that leads to it."""
    return server.deprecation and f': "{" ".join(server.deprecation.split())}"'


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
