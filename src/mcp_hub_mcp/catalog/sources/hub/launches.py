"""Finds the launches in a Hub record, whose `server_url`, `config` and description may each tell another story.

The address field (`server_url`) is what the Hub's form asks for and its page shows, so it wins a disagreement.
The config adds what the field cannot say, such as headers. The description counts only where there is no config.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import Any

from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, STDIO, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import (
    endpoint,
    host_of,
    is_loopback_url,
    transport_named,
    transport_suggested_by,
    with_scheme,
)
from mcp_hub_mcp.launch.command_lines import entry_in_line, is_installer
from mcp_hub_mcp.launch.entries import TOP_KEYS, is_entry, read_entry
from mcp_hub_mcp.launch.faults import bridged_url
from mcp_hub_mcp.launch.inputs import secrets_in, variable_name
from mcp_hub_mcp.launch.published import MAX_LAUNCH_CHARS, MAX_LAUNCHES, labelled, published
from mcp_hub_mcp.launch.runners import SHELL_OPERATORS, invocation_of, is_runner
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError, parse
from mcp_hub_mcp.launch.values import expandable_variables, values_of
from mcp_hub_mcp.redaction import clean, visible

_MAX_ENTRIES = 4 * MAX_LAUNCHES
_MAX_ENTRY_CHARS = 10_000  # more than a launch may keep, since a long key becomes a short placeholder
_MAX_TOTAL_CHARS = 3 * _MAX_ENTRY_CHARS
_MAX_PROSE_CHARS = 100_000  # as much of a description as is kept

# In a description, a config is a client's add command, or starts at its top key, or is an entry in a fence.
_ADD_COMMAND = re.compile(r"\b[a-z-]{1,20} (?:mcp add|--add-mcp)(?:[^\n`\\]|\\\n?){1,2000}+")
_CONFIG_START = re.compile(
    r"""(?:\{\s{0,80})?"(?:mcpServers|servers|context_servers|mcp)"\s{0,9}:|\[mcp_servers\.|^mcpServers:"""
    r"""|(?<=\n)(?:\{\s{0,80})?(?:"[\w.-]{1,80}"\s{0,9}:\s{0,9}\{\s{0,80})?"(?:command|type)"\s{0,9}:""",
    re.MULTILINE,
)
_NOT_FOR_EVERYONE = re.compile(
    r"(?<![a-z])(?:dev|test|stag(?:e|ing)|stg|qa|sandbox|old|legacy)(?![a-z])|개발"
)


@dataclass(frozen=True, slots=True)
class Reading:
    launches: tuple[Launch, ...]  # best first, and free of secrets
    secrets: frozenset[str]  # what was taken out of them, to be hidden in the record's prose too
    instructions: str  # what the publisher gave in place of a launch; not yet masked


def read_launches(record: Mapping[str, Any], name: str, accounts: Collection[str] = ()) -> Reading:
    """`accounts` are the names of the record's owner, in lower case."""
    declared = transport_named(record.get("protocol"))
    field = record.get("server_url")
    field = visible(field, _MAX_ENTRY_CHARS).strip() if isinstance(field, str) else ""
    listed = _field_launch(field, declared)
    configured = _read_all(_tables(record.get("config")), declared)
    found = [*configured, *filter(None, [listed])]
    if not any(launch.url or launch.command for launch in configured) and isinstance(
        record.get("description"), str
    ):
        described = _read_all(_tables_in_prose(record["description"][:_MAX_PROSE_CHARS]), declared)
        found += described
        configured += [replace(launch, from_description=True) for launch in described]

    def is_usable(launch: Launch) -> bool:
        # An owner who had no address to give often repeats the repository's.
        is_repository = launch.url.rstrip("/") == str(record.get("github_link")).rstrip("/")
        if launch.url:
            return bool(transport_suggested_by(launch.url)) or not is_repository
        return not is_installer(launch) and not SHELL_OPERATORS & set(launch.command.split())

    listed = listed if listed and is_usable(listed) else None
    launches = _reconciled(listed, list(filter(is_usable, configured)), name, declared)
    certain, possible = secrets_in(found, [name])
    kept: list[Launch] = []
    for launch in launches:
        label = " ".join(clean(launch.label, 80, secrets=certain).split())
        server = next(
            filter(variable_name, (clean(name, 80, secrets=certain), label, _site_name(launch.url))), ""
        )
        launch = published(replace(launch, label=label, inputs=()), server, accounts, certain)
        if launch.size <= MAX_LAUNCH_CHARS and launch not in kept:
            kept.append(launch)
    unusable = [] if listed or with_scheme(field) else [field]
    unusable += [" ".join((it.command, *it.args)) for it in configured if it.command and not is_usable(it)]
    return Reading(
        labelled(kept[:MAX_LAUNCHES]), certain | possible, "\n".join(dict.fromkeys(unusable)).strip()
    )


def _reconciled(listed: Launch | None, configured: list[Launch], name: str, declared: str) -> list[Launch]:
    """The launches of the address field and of the config as one list, best first."""
    if listed and (additions := [it for it in configured if not it.url and not it.command]):
        headers = additions[0].headers if listed.url else {}
        listed = replace(listed, headers=headers, env=listed.env | additions[0].env if listed.command else {})
    entries = _own_entries_first([it for it in configured if it.url or it.command], name)
    if listed and listed.url:
        entries = _around_address(listed, entries)
    elif listed:
        entries = _around_command(listed, entries)

    def rank(launch: Launch) -> tuple[bool, ...]:
        is_other_kind = (launch.transport == STDIO) != (declared == STDIO)
        return launch.standing != "main", is_other_kind, is_loopback_url(launch.url)

    return sorted(entries, key=rank)


def _around_address(listed: Launch, entries: list[Launch]) -> list[Launch]:
    remotes = [_as_remote(it) for it in entries if it.url or bridged_url(it)]
    same = [it for it in remotes if endpoint(it.url) == endpoint(listed.url)]
    own = [it for it in remotes if it.standing == "main" and not it.from_description]
    # A field that holds a bare origin, or the publisher's own machine, says less than the config does.
    is_origin = endpoint(listed.url).count("/") == 2 and any(
        host_of(it.url) == host_of(listed.url) for it in own
    )
    if not same and (is_origin or (is_loopback_url(listed.url) and own)):
        return [*entries, replace(listed, standing="other")]
    main = listed
    if source := next(iter(same or own), None):
        query = "" if "?" in listed.url else "".join(source.url.partition("?")[1:])
        transport = source.transport if same and source.transport else listed.transport
        main = replace(source, transport=transport, url=listed.url + query, standing="main")
        main = replace(main, headers=listed.headers | source.headers, label=source.label if same else "")
    others = []
    for launch in entries:
        remote = _as_remote(launch)
        if remote.url and not same and remote in own:
            others.append(replace(launch, standing="conflicting"))
        elif not (launch.url and remote == source) and not (launch.from_description and remote not in same):
            others.append(replace(launch, standing="other") if remote.url else launch)
    return [main, *others]


def _around_command(listed: Launch, entries: list[Launch]) -> list[Launch]:
    wanted = invocation_of(listed)
    same = [it for it in entries if it.command and _what_runs(it) == _what_runs(listed)]
    entries = [it for it in entries if it in same or not it.from_description]
    if same:
        first = min(same, key=lambda launch: launch.args != listed.args)
        others = [replace(it, standing="other") if it.command else it for it in entries if it is not first]
        return [replace(first, env=listed.env | first.env, standing="main"), *others]
    own = [it for it in entries if it.command and it.standing == "main"]
    rivals = [
        it for it in own if wanted.package and invocation_of(it).runner.registry == wanted.runner.registry
    ]
    if rivals:  # the package was renamed, and one of the two was not brought up to date
        others = [replace(it, standing="conflicting") if it in rivals else it for it in entries]
        return [replace(listed, env=rivals[0].env | listed.env), *others]
    return [*entries, replace(listed, standing="other") if own else listed]


def _own_entries_first(entries: list[Launch], name: str) -> list[Launch]:
    """Some owners paste their whole file, with other servers and their test set-ups. The labels tell."""

    def comparable(text: str) -> str:
        return re.sub(r"mcp|server|remote|local|docker|npx|uvx|stdio|http|\bsse\b|[\W_]", "", text.lower())

    def is_named_alike(launch: Launch) -> bool:
        label, server = comparable(launch.label), comparable(name)
        return bool(label and server) and (label in server or server in label)

    if any(map(is_named_alike, entries)):
        entries = [
            it if is_named_alike(it) or not comparable(it.label) else replace(it, standing="other")
            for it in entries
        ]
    for_testing = [it for it in entries if _NOT_FOR_EVERYONE.search(it.label.lower())]
    if any(it.standing == "main" and it not in for_testing for it in entries):
        entries = [replace(it, standing="other") if it in for_testing else it for it in entries]
    return sorted(entries, key=lambda launch: launch.standing != "main")


def _what_runs(launch: Launch) -> str:
    invocation = invocation_of(launch)
    return invocation.package or re.split(r"[/\\]", invocation.operand)[-1] or invocation.program


def _as_remote(launch: Launch) -> Launch:
    """The address and headers of a launch that goes through a bridge. Any other launch, as it is."""
    if not (url := bridged_url(launch)):
        return launch
    env = expandable_variables(launch)
    headers = {
        value.name: PLACEHOLDER.sub(lambda variable: env.get(variable[1]) or variable[0], value.text)
        for value in values_of(launch)
        if value.place == "header"
    }
    return replace(launch, transport="", url=url, headers=headers, command="", args=(), env={}, cwd="")


def _field_launch(text: str, declared: str) -> Launch | None:
    url = with_scheme(text)
    if url and (declared != STDIO or (url == text and transport_suggested_by(url))):
        return _with_transport(Launch("", url=url), declared)
    # Owners of stdio servers put their repository or their host here.
    if text.startswith("git@") or (url and (re.search("[:/]", text) or is_loopback_url(url))):
        return None
    tables = (
        _tables_in_prose("\n" + text)
        if text.startswith(("{", '"'))
        else iter([("", entry_in_line(text) or {})])
    )
    for launch in _read_all(tables, declared):
        if launch.url or (launch.command and (declared == STDIO or is_runner(launch.command))):
            return launch
    return None


def _read_all(tables: Iterator[tuple[str, Mapping[str, Any]]], declared: str) -> list[Launch]:
    launches = []
    for label, table in islice(tables, _MAX_ENTRIES):
        if len(str(table)) <= _MAX_ENTRY_CHARS:
            launch = replace(read_entry(table).launch, label=label)
            # The example that the Hub's form shows, submitted as it was.
            is_form_hint = (label, launch.command, launch.args) == ("example", "python", ("server.py",))
            if not is_form_hint and (not launch.url or with_scheme(launch.url)):
                launches.append(_with_transport(launch, declared) if launch.url else launch)
    sizes = accumulate(launch.size for launch in launches)
    return [launch for launch, total in zip(launches, sizes, strict=True) if total <= _MAX_TOTAL_CHARS]


def _with_transport(launch: Launch, declared: str) -> Launch:
    """By the entry's own word, else the record's, else the address."""
    scheme, suggested = launch.url.partition("://")[0].lower(), transport_suggested_by(launch.url)
    if scheme not in ("http", "https"):
        return replace(launch, transport=WEBSOCKET if suggested == WEBSOCKET else scheme[:20])
    stated = next((name for name in (launch.transport, declared) if name not in ("", STDIO)), "")
    # Many write "http" for anything that is not stdio, and no Streamable HTTP server sits at /sse unawares.
    is_loose = suggested == SSE and stated == HTTP
    return replace(launch, transport=SSE if is_loose else stated or suggested or HTTP)


def _tables(node: object, label: str = "", depth: int = 0) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each entry in a config of any shape, with its key. One may hold only headers or variables."""
    if isinstance(node, list) and depth < 5:
        for item in node[:100]:
            name = item.get("name") if isinstance(item, Mapping) else None
            yield from _tables(item, name if isinstance(name, str) else label, depth + 1)
    elif isinstance(node, Mapping) and depth < 5:
        is_one = is_entry(node) or any(isinstance(node.get(key), Mapping) for key in ("env", "headers"))
        if is_one:
            yield label, node
        for key, value in islice(node.items(), 100):
            if key in TOP_KEYS or not is_one:
                yield from _tables(value, label if key in TOP_KEYS else str(key), depth + 1)


def _tables_in_prose(text: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    read_to = 0
    for start in islice(_CONFIG_START.finditer(text), 4 * _MAX_ENTRIES):
        if start.start() >= read_to:
            block = _block_at(text[start.start() : start.start() + _MAX_ENTRY_CHARS])
            read_to = start.start() + len(block)
            with suppress(ConfigSyntaxError):
                for label, table in _tables(parse(block).value):
                    # Without a top key or a transport, a table with a `url` is as likely some tool's reply.
                    launch = read_entry(table).launch
                    is_declared = launch.transport in (HTTP, SSE) or any(key in start[0] for key in TOP_KEYS)
                    if (launch.command and "args" in table) or (is_entry(table) and is_declared):
                        yield label, table
    for line in islice(_ADD_COMMAND.finditer(text), _MAX_ENTRIES):
        if entry := entry_in_line(line[0]):
            yield "", entry


def _block_at(text: str) -> str:
    """The config that `text` starts with: to its closing brace, or to the end of its fence."""
    text, depth = text.partition("```")[0], 0
    for token in re.finditer(r'"(?:[^"\\\n]|\\.)*+"?|[{}]', text) if text.startswith(("{", '"')) else ():
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] == "}" and depth <= 0:
            return text[: token.end() if depth == 0 else token.start()]
    return text


def _site_name(url: str) -> str:
    host = re.match(r"(?:mcp\.|www\.|api\.)?([a-z][\w-]*)", host_of(url))
    return host[1] if host else ""
