"""Makes one list of a listing's launches, from an address field and a config that may disagree.

The address field (`server_url`) is what the Hub's form asks for and its page shows, so it wins. The config adds
what the field cannot say, such as headers. A launch that loses is kept, with a standing that says why.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from urllib.parse import parse_qsl

from mcp_hub_mcp.catalog.sources.hub.config_search import is_for_testing
from mcp_hub_mcp.launch import PLACEHOLDER, STDIO, Launch
from mcp_hub_mcp.launch.addresses import endpoint, host_of, is_loopback_url
from mcp_hub_mcp.launch.faults import bridged_url
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import expandable_variables, values_of
from mcp_hub_mcp.redaction import classify

_SAYS_NOTHING_OF_WHICH_SERVER = re.compile(r"mcp|server|remote|local|docker|npx|uvx|stdio|http|\bsse\b|[\W_]")


def reconciled(
    field: Launch | None, configured: list[Launch], names: Collection[str], protocol: str
) -> list[Launch]:
    """All the launches, best first. `names` are the listing's own and its repository's."""
    entries = _ranked_by_label([launch for launch in configured if launch.url or launch.command], names)
    additions = next((launch for launch in configured if not launch.url and not launch.command), Launch(""))
    if field and field.url:
        entries = _around_address(replace(field, headers=field.headers | additions.headers), entries)
    elif field:
        entries = _around_command(replace(field, env=field.env | additions.env), entries)

    def rank(launch: Launch) -> tuple[bool, ...]:
        is_of_other_kind = (launch.transport == STDIO) != (protocol == STDIO)
        return launch.standing != "main", is_of_other_kind, is_loopback_url(launch.url)

    return sorted(entries, key=rank)


def _ranked_by_label(entries: list[Launch], names: Collection[str]) -> list[Launch]:
    """Some owners paste their whole file, with other servers and their test set-ups. The labels tell."""
    servers = [server for name in names if (server := _distinctive(name))]

    def is_like_the_server(text: str) -> bool:
        word = _distinctive(text)
        return bool(word) and any(word in server or server in word for server in servers)

    by_label = [launch for launch in entries if is_like_the_server(launch.label)]
    by_package = [launch for launch in entries if is_like_the_server(invocation_of(launch).package)]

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


def _around_address(field: Launch, entries: list[Launch]) -> list[Launch]:
    """The field's address comes first, with the headers of the entry that is, or was, for the same server."""
    remotes = [remote for remote in map(_unbridged, entries) if remote.url]
    same = [remote for remote in remotes if _is_same_address(remote.url, field.url)]
    # A description may also show configs of other servers, unless it has just the one.
    own = [it for it in remotes if it.standing == "main" and (not it.from_description or len(entries) == 1)]
    rivals = [] if same else own
    if rivals and _says_less(field, rivals):
        return [*entries, _as_other(field)]

    main, donor = field, next(iter(same or rivals), None)
    if donor:
        main = replace(
            field,
            url=field.url if "?" in field.url else field.url + "".join(donor.url.partition("?")[1:]),
            headers=field.headers | donor.headers,
            from_description=donor.from_description and bool(donor.headers),
        )
    if same:
        main = replace(main, label=same[0].label, transport=same[0].transport or field.transport)

    others = []
    for launch in entries:
        remote = _unbridged(launch)
        is_merged = bool(same) and launch == same[0]
        is_unrelated = launch.from_description and remote not in same
        if remote in rivals:
            others.append(replace(launch, standing="conflicting"))
        elif not is_merged and not is_unrelated:
            others.append(_as_other(launch) if remote.url else launch)
    return [main, *others]


def _is_same_address(url: str, other: str) -> bool:
    """A parameter that only one of them has, or that holds a key or a blank, makes no difference."""
    ours, theirs = (dict(parse_qsl(it.partition("?")[2])) for it in (url, other))
    differing = [key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]]
    plain = [key for key in differing if not classify(key, ours[key]) and not classify(key, theirs[key])]
    return endpoint(url) == endpoint(other) and not plain


def _says_less(field: Launch, rivals: list[Launch]) -> bool:
    """Whether the field holds only the publisher's own machine, or the origin of an address in the config."""
    has_path = endpoint(field.url).count("/") > 2
    is_origin = not has_path and any(host_of(rival.url) == host_of(field.url) for rival in rivals)
    return is_origin or is_loopback_url(field.url)


def _around_command(field: Launch, entries: list[Launch]) -> list[Launch]:
    """An entry that says all that the field says comes first, since it has the variables too."""
    same = [launch for launch in entries if launch.command and _what_runs(launch) == _what_runs(field)]
    entries = [launch for launch in entries if launch in same or not launch.from_description]
    if agreeing := [launch for launch in same if _settings_of(field) <= _settings_of(launch)]:
        main = min(agreeing, key=lambda launch: launch.args != field.args)
        others = [_as_other(launch) if launch.command else launch for launch in entries if launch is not main]
        return [replace(main, env=field.env | main.env, standing="main"), *others]

    # The package or its arguments were changed, and only one of the two was brought up to date.
    commands = [launch for launch in entries if launch.command and launch.standing == "main"]
    registry = invocation_of(field).runner.registry
    rivals = same or [it for it in commands if registry and invocation_of(it).runner.registry == registry]
    if rivals:
        others = [
            replace(launch, standing="conflicting") if launch in rivals else launch for launch in entries
        ]
        return [replace(field, env=rivals[0].env | field.env, cwd=rivals[0].cwd), *others]
    return [*entries, _as_other(field) if commands else field]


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
