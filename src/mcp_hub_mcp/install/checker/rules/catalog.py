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
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.warnings import deprecation_of
from mcp_hub_mcp.urls import parse_url


def catalog_faults(launch: Launch, match: ListingMatch | None) -> Iterator[Fault]:
    if match is None:
        return
    server = match.server
    title = Message("check.server_id", id=server.id) if server.id is not None else quoted(server.name)
    if match.likeness is Likeness.NEAR_MISS:
        ours, theirs = quoted(invocation_of(launch).package), invocation_of(match.launch).package
        yield Fault("warning", Message("check.near_miss", ours=ours, theirs=theirs, title=title))
        return
    if not server.approved:
        if match.is_same_server:
            yield Fault("error", Message("check.not_approved", title=title, status=server.status))
        else:
            yield Fault("warning", Message("check.name_not_approved", title=title, status=server.status))
        return

    if match.is_same_server:
        if server.deprecated:
            yield Fault("warning", Message("check.deprecated", title=title, reason=deprecation_of(server)))
        elif server.health == "unhealthy":
            yield Fault("warning", Message("check.unhealthy", title=title))
        if match.launch.standing == "conflicting":
            current = server.launches[0].url.partition("?")[0] or invocation_of(server.launches[0]).package
            yield Fault("warning", Message("check.out_of_date", title=title, current=current))
        if match.launch not in server.launches:
            message = Message("check.as_accepted", title=title)
            yield Fault("note", message)
        yield from _missing_values(launch, match.launch)
    if match.likeness in (Likeness.OTHER_ENDPOINT, Likeness.NAME_ONLY):
        address = url_of(match.launch).partition("?")[0]

        def moved(launch: Launch) -> Launch:
            return replace(launch, url=address + "".join(launch.url.partition("?")[1:]))

        message = Message("check.other_url", title=title, address=address)
        yield Fault("warning", message, moved if _may_move(launch, match) else None)


def listed_transport(launch: Launch, match: ListingMatch | None) -> str:
    """The transport at the entry's address, once corrected, if the catalog leaves no doubt of it."""
    if match is None or not match.server.approved:
        return ""
    will_move = _may_move(launch, match)
    address = endpoint(match.launch.url if will_move else launch.url)
    verified = match.server.verification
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
    is_downgrade = (parse_url(launch.url).scheme, parse_url(match.launch.url).scheme) == ("https", "http")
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
        if PLACEHOLDER.search(text) or kind.code == "check.header" or "://" in text:
            yield Fault("warning", Message("check.missing_value", kind=kind, name=name))
        else:
            yield Fault("note", Message("check.unset_constant", kind=kind, name=name))


def _named_values(launch: Launch) -> dict[str, tuple[Message, str]]:
    """The headers and URL parameters of a remote launch, or the variables of a local one: each kind and value."""
    url = url_of(launch)
    place, kind = ("header", Message("check.header")) if url else ("variable", Message("check.variable"))
    named = {value.name: (kind, value.text) for value in values_of(launch) if value.place == place}
    return named | {
        name: (Message("check.url_parameter"), text) for name, text in parse_qsl(parse_url(url).query)
    }
