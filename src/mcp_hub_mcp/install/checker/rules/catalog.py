"""Rules that hold an entry against the catalog's listing of the same server."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl

from mcp_hub_mcp.install.checker.listings import Likeness, ListingIndex, ListingMatch, url_of
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, Launch
from mcp_hub_mcp.launch.addresses import endpoint
from mcp_hub_mcp.launch.faults import Fault, with_options
from mcp_hub_mcp.launch.runners import INDEX_FLAGS, invocation_of
from mcp_hub_mcp.launch.values import ENV_FLAGS, values_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.decision import accepted_launches, block_notice, block_of
from mcp_hub_mcp.trust.warnings import deprecation_of
from mcp_hub_mcp.urls import parse_url

_NAMES_AN_INDEX = re.compile("index|registry", re.IGNORECASE)  # UV_INDEX_URL, npm_config_registry


def catalog_faults(launch: Launch, match: ListingMatch | None, listings: ListingIndex) -> Iterator[Fault]:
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
        for block in server.blocks:
            notice = Message("check.blocked", title=title, notice=block_notice(block))
            yield Fault("warning" if block.tool else "error", notice)
        if server.deprecated:
            yield Fault("warning", Message("check.deprecated", title=title, reason=deprecation_of(server)))
        elif server.health == "unhealthy":
            yield Fault("warning", Message("check.unhealthy", title=title))
        if match.likeness is Likeness.GATEWAY:
            return
        if not block_of(server) and (address := listings.required_url(server)):
            # Not corrected, since the entry's credentials are the listed server's, and must not go to the gateway.
            yield Fault("warning", Message("check.only_through_gateway", title=title, address=address))
        if match.likeness is Likeness.EARLIER:
            yield from _replaced(launch, match, title)
            return
        if match.launch.standing == "conflicting":
            current = server.launches[0].url.partition("?")[0] or invocation_of(server.launches[0]).package
            yield Fault("warning", Message("check.out_of_date", title=title, current=current))
        if match.launch not in server.launches:
            message = Message("check.as_accepted", title=title)
            yield Fault("note", message)
        yield from _missing_values(launch, match.launch)
        yield from _missing_index(launch, match)
    if match.likeness is Likeness.NAME_ONLY or (
        match.likeness is Likeness.OTHER_ENDPOINT and not _is_guess(match)
    ):
        address = url_of(match.launch).partition("?")[0]

        def moved(launch: Launch) -> Launch:
            return replace(launch, url=address + "".join(launch.url.partition("?")[1:]))

        message = Message("check.other_url", title=title, address=address)
        yield Fault("warning", message, moved if _may_move(launch, match) else None)


def listed_transport(launch: Launch, match: ListingMatch | None) -> str:
    """The transport at the entry's address, once corrected, if the catalog leaves no doubt of it."""
    if match is None or not match.server.approved:
        return ""
    if match.likeness is Likeness.GATEWAY:
        return HTTP
    destination = _destination(launch, match)
    address = endpoint(url_of(destination) if destination else launch.url)
    verified = match.server.verification
    if verified.state == "working" and endpoint(verified.url) == address:
        return verified.transport  # or a config that works would be corrected to a listing that is wrong
    if destination and destination.url:
        return destination.transport
    transports = {
        listed.transport for listed in match.server.launches if listed.url and endpoint(listed.url) == address
    }
    return transports.pop() if len(transports) == 1 else ""


def _destination(launch: Launch, match: ListingMatch) -> Launch | None:
    """The listed launch to whose address the entry is corrected, if it is."""
    if match.likeness is not Likeness.EARLIER:
        return match.launch if _may_move(launch, match) else None
    successor = _successor(match)
    address = url_of(successor).partition("?")[0] if successor else ""
    return successor if url_of(launch) and address and "${" not in address else None


def _successor(match: ListingMatch) -> Launch | None:
    """The accepted launch that took the place of an earlier one: one of the same kind, if there is any."""
    earlier = match.launch

    def difference(launch: Launch) -> tuple[bool, ...]:
        is_other_kind = bool(url_of(launch)) != bool(url_of(earlier))
        is_other_entry = not earlier.has_own_label or launch.label != earlier.label
        return is_other_kind, launch.standing == "conflicting", is_other_entry, launch.standing != "main"

    return min(accepted_launches(match.server), key=difference, default=None)


def _replaced(launch: Launch, match: ListingMatch, title: Message | str) -> Iterator[Fault]:
    """An entry with an earlier launch. An address is corrected, but a command has too much of the user's in it."""
    successor = _successor(match)
    if successor is None:
        yield Fault("warning", Message("check.no_longer_listed", title=title))
        return
    fix = partial(_moved, match.launch, successor) if _destination(launch, match) else None
    address = url_of(successor).partition("?")[0] or quoted(successor.command_line)
    yield Fault("warning", Message("check.moved", title=title, address=address), fix)


def _moved(earlier: Launch, successor: Launch, launch: Launch) -> Launch:
    """`launch` at the successor's address, with the user's own login and parameters."""
    old, new = parse_url(url_of(launch)), parse_url(url_of(successor))
    were_listed = parse_url(url_of(earlier)).query.split("&")
    own = [pair for pair in old.query.split("&") if pair and pair not in were_listed]
    own_names = {pair.partition("=")[0] for pair in own}
    listed = [
        it for it in new.query.split("&") if it and "${" not in it and it.partition("=")[0] not in own_names
    ]
    url = str(new._replace(login=old.login, query="&".join([*listed, *own])))
    if launch.url:
        return replace(launch, url=url)
    args = [url if arg == url_of(launch) else arg for arg in launch.args]
    if forced := {SSE: "sse-only", HTTP: "http-only"}.get(successor.transport):  # mcp-remote's `--transport`
        args = [forced if arg in ("sse-only", "http-only") else arg for arg in args]
    return replace(launch, args=tuple(args))


def _is_guess(match: ListingMatch) -> bool:
    """Whether the listed address had no scheme and was never seen to work, so that the user's may be the right one."""
    return match.launch.lacks_scheme and match.server.verification.state != "working"


def _may_move(launch: Launch, match: ListingMatch) -> bool:
    """Whether the URL may be changed to the listed one. The entry's token goes wherever its URL points."""
    if (
        match.likeness is not Likeness.OTHER_ENDPOINT
        or _is_guess(match)
        or not launch.url
        or not match.launch.url
    ):
        return False
    is_downgrade = (parse_url(launch.url).scheme, parse_url(match.launch.url).scheme) == ("https", "http")
    has_login_or_blank = "@" in launch.url or "${" in match.launch.url.partition("?")[0]
    return match.launch in accepted_launches(match.server) and not is_downgrade and not has_login_or_blank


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
        if "://" in text and not PLACEHOLDER.search(text):
            yield Fault("warning", Message("check.missing_value", kind=kind, name=f"{name}={text}"))
        elif PLACEHOLDER.search(text) or kind.code == "check.header":
            yield Fault("warning", Message("check.missing_value", kind=kind, name=name))
        else:
            yield Fault("note", Message("check.unset_constant", kind=kind, name=name))


def _missing_index(launch: Launch, match: ListingMatch) -> Iterator[Fault]:
    """Without the listing's own index, the runner fetches whichever public package has the name."""
    ours, theirs = invocation_of(launch), invocation_of(match.launch)
    if not ours.runner.registry or ours.runner.is_container:
        return
    given = " ".join(launch.strings)
    missing = [
        option
        for option in theirs.options
        if option.flag in INDEX_FLAGS and option.value and parse_url(option.value).host_and_port not in given
    ]
    words = tuple(word for option in missing for word in (option.flag, option.value))
    is_sure = (
        ours.program == theirs.program
        and not ours.values(*INDEX_FLAGS)  # another one may be the user's mirror
        and not any(_NAMES_AN_INDEX.search(name) for name in launch.env)
        and "${" not in "".join(words)
        and match.launch in accepted_launches(match.server)
    )
    fix = partial(with_options, words) if is_sure else None
    for option in missing:
        yield Fault("warning", Message("check.missing_index", address=option.value), fix)


def _named_values(launch: Launch) -> dict[str, tuple[Message, str]]:
    """The headers and URL parameters of a remote launch, or the variables of a local one: each kind and value."""
    url = url_of(launch)
    place, kind = ("header", Message("check.header")) if url else ("variable", Message("check.variable"))
    named = {value.name: (kind, value.text) for value in values_of(launch) if value.place == place}
    return named | {
        name: (Message("check.url_parameter"), text) for name, text in parse_qsl(parse_url(url).query)
    }
