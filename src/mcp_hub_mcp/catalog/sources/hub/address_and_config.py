"""Makes one list of a listing's launches, from an address field and a config that may disagree.

    server_url   https://wiki.example/mcp
    config       {"wiki":     {"url": "https://old.example/mcp", "headers": {"X-Team": "a"}},
                  "wiki-dev": {"url": "https://dev.example/mcp"}}

    main         https://wiki.example/mcp, with the X-Team header
    conflicting  https://old.example/mcp
    other        https://dev.example/mcp

The address field (`server_url`) is what the Hub's form asks for and its page shows, so it usually wins, and the
config adds what the field cannot say, such as headers. The field loses if it holds only a loopback address, a bare
origin, or a command unrelated to the config's. A launch that loses is kept, and its `standing` says why it lost.
Only an unrelated launch that was found in the description is dropped.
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

_GENERIC_WORDS = re.compile(r"mcp|server|remote|local|docker|npx|uvx|stdio|http|\bsse\b|[\W_]")


def merged_launches(
    field_launch: Launch | None, configured: list[Launch], names: Collection[str], protocol: str
) -> list[Launch]:
    """All the launches, best first. `names` are the listing's own and its repository's."""
    entries = _with_others_demoted([launch for launch in configured if launch.url or launch.command], names)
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
        return (
            launch.standing != "main",
            is_of_other_kind,
            bool(launch.url) and parse_url(launch.url).is_local,
        )

    return sorted(entries, key=rank)


def _with_others_demoted(entries: list[Launch], names: Collection[str]) -> list[Launch]:
    """Demotes the entries whose labels show that they are for another server or for testing.

    Some owners paste their whole file. In the listing "Wiki MCP", `wiki` stays main, unlike `github` and `wiki-dev`.
    """
    if len(entries) < 2:
        return entries
    own_names = set(filter(None, map(_without_generic_words, names)))

    def named_like_the_server(name_of: Callable[[Launch], str]) -> list[Launch]:
        """The entries with the server's very name or, failing that, with a part of it."""
        named = [(launch, word) for launch in entries if (word := _without_generic_words(name_of(launch)))]
        exact = [launch for launch, word in named if word in own_names]
        return exact or [
            launch for launch, word in named if any(word in it or it in word for it in own_names)
        ]

    by_label = named_like_the_server(lambda launch: launch.label)
    by_package = named_like_the_server(lambda launch: invocation_of(launch).package)

    def is_for_another_server(launch: Launch) -> bool:
        another_entry_fits = bool(by_label or (by_package and launch.command))
        return (
            another_entry_fits
            and bool(_without_generic_words(launch.label))
            and launch not in by_label + by_package
        )

    entries = [_demoted(launch) if is_for_another_server(launch) else launch for launch in entries]
    for_testing = [launch for launch in entries if is_for_testing(launch.label)]
    if any(launch.standing == "main" and launch not in for_testing for launch in entries):
        entries = [_demoted(launch) if launch in for_testing else launch for launch in entries]
    return sorted(entries, key=lambda launch: launch.standing != "main")


def _without_generic_words(name: str) -> str:
    """What identifies a server in a name: `wiki` for both "Wiki MCP Server" and `wiki-docker`."""
    return _GENERIC_WORDS.sub("", name.lower())


def _merged_with_address(field_launch: Launch, entries: list[Launch]) -> list[Launch]:
    """The field's address comes first, with the headers of the entry at that address, or else of a conflicting one."""
    remotes = [remote for remote in map(_without_bridge, entries) if remote.url]
    at_same_address = [remote for remote in remotes if _is_same_address(remote.url, field_launch.url)]
    # Of several configs in a description, any may be another server's.
    of_this_server = [
        it for it in remotes if it.standing == "main" and (not it.from_description or len(entries) == 1)
    ]
    conflicting = [] if at_same_address else of_this_server
    if conflicting and _is_loopback_or_bare_origin(field_launch, conflicting):
        return [*entries, _demoted(field_launch)]

    main = field_launch
    if header_source := next(iter(at_same_address or conflicting), None):
        address, query = parse_url(main.url), parse_url(header_source.url).query
        main = replace(
            main,
            url=str(address._replace(query=query)) if query and not address.query else main.url,
            headers=main.headers | header_source.headers,
            from_description=header_source.from_description and bool(header_source.headers),
        )
    if at_same_address:
        entry = at_same_address[0]
        main = replace(main, label=entry.label, transport=entry.transport or main.transport)

    others = []
    for launch in entries:
        remote = _without_bridge(launch)
        is_merged = bool(at_same_address) and launch == at_same_address[0]
        is_unrelated = launch.from_description and remote not in at_same_address
        if remote in conflicting:
            others.append(replace(launch, standing="conflicting"))
        elif not is_merged and not is_unrelated:
            others.append(_demoted(launch) if remote.url else launch)
    return [main, *others]


def _is_same_address(url: str, other: str) -> bool:
    """`?team=a` and `?team=b` differ. A parameter that one URL lacks, or a secret or a fill-in, is ignored."""
    ours, theirs = (dict(parse_qsl(parse_url(it).query)) for it in (url, other))
    differing = [key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]]
    plain = [key for key in differing if classify(key, ours[key]) is classify(key, theirs[key]) is Kind.PLAIN]
    return endpoint(url) == endpoint(other) and not plain


def _is_loopback_or_bare_origin(field_launch: Launch, conflicting: list[Launch]) -> bool:
    """Whether it is like `http://localhost:8000`, or `https://wiki.example` beside `https://wiki.example/mcp`."""
    address = parse_url(field_launch.url)
    hosts = {parse_url(other.url).host_and_port.lower() for other in conflicting}
    return address.is_local or (not address.path.strip("/") and address.host_and_port.lower() in hosts)


def _merged_with_command(field_launch: Launch, entries: list[Launch]) -> list[Launch]:
    """An entry with the field's package, version and arguments comes first, since it has the variables too."""
    package, wanted = _package_or_script(field_launch), _version_and_arguments(field_launch)
    same = [launch for launch in entries if launch.command and _package_or_script(launch) == package]
    entries = [launch for launch in entries if launch in same or not launch.from_description]
    if agreeing := [launch for launch in same if wanted <= _version_and_arguments(launch)]:
        main = min(agreeing, key=lambda launch: launch.args != field_launch.args)
        others = [_demoted(launch) if launch.command else launch for launch in entries if launch is not main]
        return [replace(main, env=field_launch.env | main.env, standing="main"), *others]

    # The package or its arguments were changed, and only one of the two was brought up to date.
    commands = [launch for launch in entries if launch.command and launch.standing == "main"]
    registry = invocation_of(field_launch).runner.registry
    conflicting = same or [
        it for it in commands if registry and invocation_of(it).runner.registry == registry
    ]
    if conflicting:
        others = [
            replace(launch, standing="conflicting") if launch in conflicting else launch for launch in entries
        ]
        return [
            replace(field_launch, env=conflicting[0].env | field_launch.env, cwd=conflicting[0].cwd),
            *others,
        ]
    return [*entries, _demoted(field_launch) if commands else field_launch]


def _version_and_arguments(launch: Launch) -> set[str]:
    """What makes two commands for one server differ: a pinned version, and its plain arguments."""
    invocation = invocation_of(launch)
    settings = {
        value.text for value in values_of(launch) if value.place == "argument" and not value.findings()
    }
    version = re.search(r"(?<=.)(?:@|==|:)(?!latest$)([\w.-]+)$", invocation.operand)
    return settings | {version[1]} if invocation.package and version else settings


def _package_or_script(launch: Launch) -> str:
    """Its package, or else its script's file name, or else its program."""
    invocation = invocation_of(launch)
    return invocation.package or re.split(r"[/\\]", invocation.operand)[-1] or invocation.program


def _without_bridge(launch: Launch) -> Launch:
    """For a bridge such as `npx mcp-remote URL`, its address and headers. Any other launch, as it is."""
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


def _demoted(launch: Launch) -> Launch:
    """No longer given by default, but only when asked for by its label."""
    return replace(launch, standing="other")
