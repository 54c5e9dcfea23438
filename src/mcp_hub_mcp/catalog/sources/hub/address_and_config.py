"""Makes one list of a listing's launches, from an address field and a config that may disagree.

The address field (`server_url`) is what the Hub's form asks for and its page shows, so it usually wins, and the
config adds what it cannot say, such as headers. The field loses if it holds only a loopback address, a bare origin,
or a command unrelated to the config's. A launch that loses is kept, with a standing that says why, unless it is an
unrelated one from the description.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from urllib.parse import parse_qsl

from mcp_hub_mcp.catalog.sources.hub.config_search import is_for_testing
from mcp_hub_mcp.launch import PLACEHOLDER, STDIO, Launch
from mcp_hub_mcp.launch.addresses import bridged_url, endpoint
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import expandable_variables, values_of
from mcp_hub_mcp.redaction import Kind, classify
from mcp_hub_mcp.urls import parse_url

_SAYS_NOTHING_OF_WHICH_SERVER = re.compile(r"mcp|server|remote|local|docker|npx|uvx|stdio|http|\bsse\b|[\W_]")


def reconciled(
    field_launch: Launch | None, configured: list[Launch], names: Collection[str], protocol: str
) -> list[Launch]:
    """All the launches, best first. `names` are the listing's own and its repository's."""
    entries = _ranked_by_label([launch for launch in configured if launch.url or launch.command], names)
    # An entry with only headers or variables belongs to the address field.
    extras = next((launch for launch in configured if not launch.url and not launch.command), Launch(""))
    if field_launch and field_launch.url:
        entries = _merged_with_address(
            replace(field_launch, headers=field_launch.headers | extras.headers), entries
        )
    elif field_launch:
        entries = _merged_with_command(replace(field_launch, env=field_launch.env | extras.env), entries)

    def rank(launch: Launch) -> tuple[bool, ...]:
        is_of_other_kind = (launch.transport == STDIO) != (protocol == STDIO)
        return launch.standing != "main", is_of_other_kind, parse_url(launch.url).is_local

    return sorted(entries, key=rank)


def _ranked_by_label(entries: list[Launch], names: Collection[str]) -> list[Launch]:
    """Some owners paste their whole file, with other servers and their test set-ups. The labels tell."""
    servers = [server for name in names if (server := _distinctive(name))]

    def named_like_the_server(name_of: Callable[[Launch], str]) -> list[Launch]:
        """The entries with the server's very name or, failing that, with a part of it."""
        named = [(launch, word) for launch in entries if (word := _distinctive(name_of(launch)))]
        exact = [launch for launch, word in named if word in servers]
        return exact or [launch for launch, word in named if any(word in it or it in word for it in servers)]

    by_label = named_like_the_server(lambda launch: launch.label)
    by_package = named_like_the_server(lambda launch: invocation_of(launch).package)

    def is_another_servers(launch: Launch) -> bool:
        has_a_rival = bool(by_label or (by_package and launch.command))
        return has_a_rival and bool(_distinctive(launch.label)) and launch not in by_label + by_package

    entries = [_as_other(launch) if is_another_servers(launch) else launch for launch in entries]
    for_testing = [launch for launch in entries if is_for_testing(launch.label)]
    if any(launch.standing == "main" and launch not in for_testing for launch in entries):
        entries = [_as_other(launch) if launch in for_testing else launch for launch in entries]
    return sorted(entries, key=lambda launch: launch.standing != "main")


def _distinctive(name: str) -> str:
    return _SAYS_NOTHING_OF_WHICH_SERVER.sub("", name.lower())


def _merged_with_address(field_launch: Launch, entries: list[Launch]) -> list[Launch]:
    """The field's address comes first, with the headers of the entry that is, or was, for the same server."""
    remotes = [remote for remote in map(_unbridged, entries) if remote.url]
    at_same_address = [remote for remote in remotes if _is_same_address(remote.url, field_launch.url)]
    # A description may also show configs of other servers, unless it has just the one.
    of_this_server = [
        it for it in remotes if it.standing == "main" and (not it.from_description or len(entries) == 1)
    ]
    at_other_address = [] if at_same_address else of_this_server
    if at_other_address and _says_less(field_launch, at_other_address):
        return [*entries, _as_other(field_launch)]

    main = field_launch
    if header_source := next(iter(at_same_address or at_other_address), None):
        query = "" if "?" in main.url else "".join(header_source.url.partition("?")[1:])
        main = replace(
            main,
            url=main.url + query,
            headers=main.headers | header_source.headers,
            from_description=header_source.from_description and bool(header_source.headers),
        )
    if at_same_address:
        entry = at_same_address[0]
        main = replace(main, label=entry.label, transport=entry.transport or main.transport)

    others = []
    for launch in entries:
        remote = _unbridged(launch)
        is_merged = bool(at_same_address) and launch == at_same_address[0]
        is_unrelated = launch.from_description and remote not in at_same_address
        if remote in at_other_address:
            others.append(replace(launch, standing="conflicting"))
        elif not is_merged and not is_unrelated:
            others.append(_as_other(launch) if remote.url else launch)
    return [main, *others]


def _is_same_address(url: str, other: str) -> bool:
    """Parameters count only if both URLs have them, and both values are plain."""
    ours, theirs = (dict(parse_qsl(it.partition("?")[2])) for it in (url, other))
    differing = [key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]]
    plain = [key for key in differing if classify(key, ours[key]) is classify(key, theirs[key]) is Kind.PLAIN]
    return endpoint(url) == endpoint(other) and not plain


def _says_less(field_launch: Launch, rivals: list[Launch]) -> bool:
    """Whether the field holds only the publisher's own machine, or the origin of an address in the config."""
    has_path = endpoint(field_launch.url).count("/") > 2  # two belong to the scheme
    is_origin = not has_path and any(
        parse_url(rival.url).host_and_port.lower() == parse_url(field_launch.url).host_and_port.lower()
        for rival in rivals
    )
    return is_origin or parse_url(field_launch.url).is_local


def _merged_with_command(field_launch: Launch, entries: list[Launch]) -> list[Launch]:
    """An entry that says all that the field says comes first, since it has the variables too."""
    same = [launch for launch in entries if launch.command and _what_runs(launch) == _what_runs(field_launch)]
    entries = [launch for launch in entries if launch in same or not launch.from_description]
    if agreeing := [launch for launch in same if _settings_of(field_launch) <= _settings_of(launch)]:
        main = min(agreeing, key=lambda launch: launch.args != field_launch.args)
        others = [_as_other(launch) if launch.command else launch for launch in entries if launch is not main]
        return [replace(main, env=field_launch.env | main.env, standing="main"), *others]

    # The package or its arguments were changed, and only one of the two was brought up to date.
    commands = [launch for launch in entries if launch.command and launch.standing == "main"]
    registry = invocation_of(field_launch).runner.registry
    rivals = same or [it for it in commands if registry and invocation_of(it).runner.registry == registry]
    if rivals:
        others = [
            replace(launch, standing="conflicting") if launch in rivals else launch for launch in entries
        ]
        return [replace(field_launch, env=rivals[0].env | field_launch.env, cwd=rivals[0].cwd), *others]
    return [*entries, _as_other(field_launch) if commands else field_launch]


def _settings_of(launch: Launch) -> set[str]:
    """What makes two commands for one server differ: a pinned version, and its plain arguments."""
    invocation = invocation_of(launch)
    settings = {
        value.text for value in values_of(launch) if value.place == "argument" and not value.findings()
    }
    version = re.search(r"(?<=.)(?:@|==|:)(?!latest$)([\w.-]+)$", invocation.operand)
    return settings | {version[1]} if invocation.package and version else settings


def _what_runs(launch: Launch) -> str:
    """Its package, or else its script's file name, or else its program."""
    invocation = invocation_of(launch)
    return invocation.package or re.split(r"[/\\]", invocation.operand)[-1] or invocation.program


def _unbridged(launch: Launch) -> Launch:
    """The address and headers of a launch that goes through a bridge. Any other launch, as it is."""
    url = bridged_url(launch)
    if not url:
        return launch
    env = expandable_variables(launch)
    headers = {
        value.name: PLACEHOLDER.sub(lambda variable: env.get(variable[1]) or variable[0], value.text)
        for value in values_of(launch)
        if value.place == "header"
    }
    # How supergateway and mcp-proxy take a bearer token.
    options = {value.name: value.text for value in values_of(launch)}
    if tokens := [options[name] for name in ("--oauth2Bearer", "API_ACCESS_TOKEN") if name in options]:
        headers.setdefault("Authorization", f"Bearer {tokens[0] or '<your token>'}")
    return replace(launch, transport="", url=url, headers=headers, command="", args=(), env={}, cwd="")


def _as_other(launch: Launch) -> Launch:
    return replace(launch, standing="other")
