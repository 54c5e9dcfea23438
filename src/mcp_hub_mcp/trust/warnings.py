"""What people must know about a server, wherever it is offered: in a search, with a config, in a check."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.faults import bridged_url
from mcp_hub_mcp.runtime.phrases import Phrase
from mcp_hub_mcp.trust.launch_changes import launch_difference, remote_address
from mcp_hub_mcp.trust.risks import launch_warnings, unpinned_package

CHANGE_WARNING_DAYS = 30

_LAUNCH_CHARS = 130  # twice this and the sentence around it fit a search result's warning


def warnings_about(server: Server) -> tuple[str, ...]:
    """A sentence each, the gravest first. The publisher's own words stand in quotes."""
    warnings = list(_changed_launch(server))
    if server.evidence.imitates:
        warnings.append(server.evidence.imitates)
    if server.has_hidden_characters:
        warnings.append(
            Phrase("Its listing holds hidden characters, which were removed from what is shown here.")
        )
    if server.evidence.verification.has_hidden_characters:
        warnings.append(
            Phrase(
                "The tools of the running server hold hidden characters, which a client passes on to its model."
            )
        )
    warnings += _failed_verification(server)
    warnings += _from_its_listing(server)
    warnings += launch_warnings(server)
    return tuple(warnings)


def notes_about(server: Server) -> tuple[str, ...]:
    """What is worth knowing, but too common for a warning."""
    if server.launches and (package := unpinned_package(server.launches[0])):
        return (
            Phrase(
                "`%(package)s` is not pinned to one version, so what it runs can change unseen.",
                package=package,
            ),
        )
    return ()


def _changed_launch(server: Server) -> Iterator[str]:
    changed_at = server.evidence.launch_changed_at
    if changed_at and datetime.now(UTC) - changed_at < timedelta(days=CHANGE_WARNING_DAYS):
        old, new = launch_difference(server.accepted_launches, server.launches, _LAUNCH_CHARS)
        yield Phrase(
            "Its launch changed on %(day)s from `%(old)s` to `%(new)s`, without the operator's approval.",
            day=f"{changed_at:%Y-%m-%d}",
            old=_for_backticks(old),
            new=_for_backticks(new),
        )


def _failed_verification(server: Server) -> Iterator[str]:
    found = server.evidence.verification
    reason = Phrase.restored(found.reason)
    if found.is_down:
        yield Phrase(
            "It has been unreachable since %(time)s UTC: %(reason)s.",
            time=f"{found.since:%Y-%m-%d %H:%M}",
            reason=reason,
        )
    elif found.state in ("unreachable", "not_mcp"):
        yield Phrase(
            "It did not work when we connected at %(time)s UTC: %(reason)s.",
            time=f"{found.checked_at:%Y-%m-%d %H:%M}",
            reason=reason,
        )
    elif found.state == "working":
        address = remote_address(server.launches)
        if address and address.transport not in ("", found.transport):
            yield Phrase(
                "It is listed as %(listed)s, but works only as %(found)s: use that transport.",
                listed=address.transport,
                found=found.transport,
            )


def _from_its_listing(server: Server) -> list[str]:
    warnings: list[str] = []
    if server.deprecated:
        warnings.append(
            Phrase("This server is deprecated by its publisher%(reason)s.", reason=_deprecation(server))
        )
    elif server.health == "unhealthy":
        warnings.append(Phrase("This server failed its last health check."))
    if server.announcement:
        warnings.append(
            Phrase('Its publisher announces: "%(text)s"', text=" ".join(server.announcement.split()))
        )
    if conflicting := [launch for launch in server.launches if launch.standing == "conflicting"]:
        others = " and ".join(dict.fromkeys(map(_where, conflicting[:3])))
        warnings.append(
            Phrase(
                "Its listing disagrees with itself: the address field has %(address)s, "
                "which is given by default, but the config has %(others)s.",
                address=_where(server.launches[0]),
                others=others,
            )
        )
    elif rivals := _equally_likely(server):
        warnings.append(
            Phrase(
                "Its listing does not say which of these is meant for you: %(labels)s.",
                labels=", ".join(rivals),
            )
        )
    return warnings


def status_warning(server: Server) -> str:
    """What its source holds against it, as the end of a sentence."""
    if server.deprecated:
        return f"deprecated by its publisher{_deprecation(server)}"
    return "failed its last health check" if server.health == "unhealthy" else ""


def _deprecation(server: Server) -> str:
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
