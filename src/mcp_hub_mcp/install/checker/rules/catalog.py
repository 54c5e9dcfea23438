"""Rules that hold an entry against the catalog's listing of the same server."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import parse_qsl

from mcp_hub_mcp.install.checker.listings import Likeness, ListingMatch, url_of
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.launch import PLACEHOLDER, Launch
from mcp_hub_mcp.launch.addresses import endpoint
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import ENV_FLAGS, values_of
from mcp_hub_mcp.runtime.phrases import Phrase
from mcp_hub_mcp.trust.warnings import status_warning


def catalog_faults(launch: Launch, match: ListingMatch | None) -> Iterator[Fault]:
    if match is None:
        return
    server = match.server
    title = Phrase("server %(id)d", id=server.id) if server.id is not None else quoted(server.name)
    if match.likeness is Likeness.NEAR_MISS:
        ours, theirs = quoted(invocation_of(launch).package), invocation_of(match.launch).package
        yield Fault(
            "warning",
            Phrase(
                "%(ours)s is not in the catalog, but is nearly `%(theirs)s`, of %(title)s. Is it a typo?",
                ours=ours,
                theirs=theirs,
                title=title,
            ),
        )
        return
    if not server.approved:
        if match.is_same_server:
            yield Fault(
                "error",
                Phrase(
                    "The catalog lists this as %(title)s, which is not approved: it is %(status)s.",
                    title=title,
                    status=server.status,
                ),
            )
        else:
            yield Fault(
                "warning",
                Phrase(
                    "The catalog has this name for %(title)s, which is not approved: it is %(status)s.",
                    title=title,
                    status=server.status,
                ),
            )
        return

    if match.is_same_server:
        if server.deprecated:
            reason = status_warning(server).removeprefix("deprecated by its publisher")
            yield Fault(
                "warning",
                Phrase(
                    "The catalog lists this as %(title)s, which is deprecated by its publisher%(reason)s.",
                    title=title,
                    reason=reason,
                ),
            )
        elif server.health == "unhealthy":
            yield Fault(
                "warning",
                Phrase(
                    "The catalog lists this as %(title)s, which failed its last health check.", title=title
                ),
            )
        if match.launch.standing == "conflicting":
            current = server.launches[0].url.partition("?")[0] or invocation_of(server.launches[0]).package
            yield Fault(
                "warning",
                Phrase(
                    "This may be out of date: the address field of %(title)s has %(current)s",
                    title=title,
                    current=current,
                ),
            )
        if match.launch not in server.launches:
            message = Phrase(
                "This is how %(title)s was accepted. Its listing has changed since, without the operator's approval.",
                title=title,
            )
            yield Fault("note", message)
        yield from _missing_values(launch, match.launch)
    if match.likeness in (Likeness.OTHER_ENDPOINT, Likeness.NAME_ONLY):
        address = url_of(match.launch).partition("?")[0]

        def moved(launch: Launch) -> Launch:
            return replace(launch, url=address + "".join(launch.url.partition("?")[1:]))

        message = Phrase(
            "The URL differs from the catalog's for %(title)s, which is %(address)s",
            title=title,
            address=address,
        )
        yield Fault("warning", message, moved if _may_move(launch, match) else None)


def listed_transport(launch: Launch, match: ListingMatch | None) -> str:
    """The transport at the entry's address, once corrected, if the catalog leaves no doubt of it."""
    if match is None or not match.server.approved:
        return ""
    will_move = _may_move(launch, match)
    address = endpoint(match.launch.url if will_move else launch.url)
    verified = match.server.evidence.verification
    if verified.state == "working" and endpoint(verified.url) == address:
        return verified.transport  # or a config that works would be corrected to a listing that is wrong
    if will_move:
        return match.launch.transport
    transports = {
        listed.transport for listed in match.server.launches if listed.url and endpoint(listed.url) == address
    }
    return transports.pop() if len(transports) == 1 else ""


def _may_move(launch: Launch, match: ListingMatch) -> bool:
    """Whether the URL may be changed to the listed one. The entry's token goes wherever its URL points."""
    if match.likeness is not Likeness.OTHER_ENDPOINT or not launch.url or not match.launch.url:
        return False
    is_downgrade = launch.url.startswith("https") and match.launch.url.startswith("http:")
    has_login_or_blank = "@" in launch.url or "${" in match.launch.url.partition("?")[0]
    return not is_downgrade and not has_login_or_blank


def _missing_values(launch: Launch, listed: Launch) -> Iterator[Fault]:
    """What the listing sets and the entry does not. None is added, as the server may get it in another way."""
    invocation = invocation_of(launch)
    if invocation.values("--env-file"):
        return
    present = {name.lower() for name in (*_named_values(launch), *invocation.values(*ENV_FLAGS))}
    for name, (kind, text) in _named_values(listed).items():
        if name.lower() in present:
            continue
        # A constant such as LOG_LEVEL=info is more likely the publisher's taste than a need.
        if PLACEHOLDER.search(text) or kind == "header" or "://" in text:
            yield Fault(
                "warning",
                Phrase(
                    "The listing has the %(kind)s `%(name)s`, which this entry lacks.", kind=kind, name=name
                ),
            )
        else:
            yield Fault(
                "note", Phrase("The listing also sets the %(kind)s `%(name)s`.", kind=kind, name=name)
            )


def _named_values(launch: Launch) -> dict[str, tuple[str, str]]:
    """The headers and URL parameters of a remote launch, or the variables of a local one: each kind and value."""
    url = url_of(launch)
    place, kind = ("header", Phrase("header")) if url else ("variable", Phrase("variable"))
    named = {value.name: (kind, value.text) for value in values_of(launch) if value.place == place}
    return named | {name: (Phrase("URL parameter"), text) for name, text in parse_qsl(url.partition("?")[2])}
