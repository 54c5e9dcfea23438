"""Runs the rules over each entry of a config, and puts the corrected one together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.install import adapting
from mcp_hub_mcp.install.checker.config_file import read_config_file
from mcp_hub_mcp.install.checker.report import Problem, Report
from mcp_hub_mcp.install.checker.rules import values as value_rules
from mcp_hub_mcp.install.checker.rules.listings import Comparison, Listings
from mcp_hub_mcp.install.checker.rules.spelling import TITLES, mended_settings, spelling_faults, type_faults
from mcp_hub_mcp.install.checker.rules.values import Surroundings, scrubbed
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.writer import Blank, write_entry, write_file
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import transport_suggested_by
from mcp_hub_mcp.launch.entries import Entry, read_entry
from mcp_hub_mcp.launch.faults import Fault, command_faults
from mcp_hub_mcp.launch.inputs import secrets_in
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError
from mcp_hub_mcp.redaction import MASK, clean
from mcp_hub_mcp.runtime.workers import check_deadline


@dataclass(frozen=True, slots=True)
class _Outcome:
    """Of checking one entry."""

    faults: list[Fault]
    fixed: Table | None = None
    server: Server | None = None
    new_blanks: tuple[Blank, ...] = ()
    new_prompts: tuple[Table, ...] = ()


def check(text: str, client: Client | None, listings: Listings, system: System | None = None) -> Report:
    """Without a `system`, what depends on one is not checked."""
    try:
        file = read_config_file(text, client)
    except ConfigSyntaxError as error:
        return Report(client, (Problem("error", str(error), line=error.line, column=error.column),))
    client = file.client
    entries = [entry_for(item.table, client) if isinstance(item.table, dict) else None for item in file.items]
    secrets = secrets_in([it.launch for it in entries if it], [item.name for item in file.items]).certain
    prompts = [_without_default_secret(prompt, secrets) for prompt in file.prompts]
    problems = [Problem(fault.severity, fault.message) for fault in file.faults]
    if prompts != file.prompts:
        problems.append(Problem("warning", "One of the `inputs` seems to hold a secret in clear."))

    fixed: dict[str, Table] = defaultdict(dict)  # for each project, and "" for the file's top level
    listed: list[tuple[str, Server | None]] = []
    blanks: list[Blank] = []
    for item, entry in zip(file.items, entries, strict=True):
        check_deadline()
        name = "server" if MASK in clean(item.name, 1000, secrets=secrets) else item.name
        ids = [str(prompt.get("id")) for prompt in prompts]
        around = Surroundings(name, client, system, ids, secrets, [blank.name for blank in blanks] + ids)
        if entry:
            outcome = _check_entry(item.table, entry, around, listings)
        else:
            outcome = _Outcome(
                [Fault("error", "The entry must be an object with a `command` or a URL; it is left out.")]
            )
        key = client.dialect.entry_key(name)
        if key != name:
            outcome.faults.append(
                Fault("error", f"{client.title} allows no spaces and only Latin letters in a server's name.")
            )
        while key in fixed[item.project]:
            key += "-2"
        if outcome.fixed is not None:
            fixed[item.project][key] = outcome.fixed
        problems += [Problem(fault.severity, fault.message, name) for fault in outcome.faults]
        listed.append((name, outcome.server))
        blanks += outcome.new_blanks
        prompts += [prompt for prompt in outcome.new_prompts if prompt["id"] not in ids]

    projects = {folder: {client.top_key: tables} for folder, tables in fixed.items() if folder}
    more = {"projects": projects} if projects else {}
    corrected = write_file(client, fixed[""], prompts, more) if any(fixed.values()) else ""
    problems = sorted(dict.fromkeys(problems), key=lambda problem: problem.severity)
    notes = [
        f"{it.server}: {it.message}" if it.server else it.message for it in problems if it.severity == "note"
    ]
    notes += dict.fromkeys(
        f"{blank.name}: {blank.how}" for blank in blanks if not blank.how.startswith("Replace")
    )
    if literals := dict.fromkeys(re.findall(r"<YOUR_\w+>", corrected)):
        notes.append(f"Replace {', '.join(literals)} with your own values.")
    return Report(
        client, tuple(it for it in problems if it.severity != "note"), corrected, tuple(notes), tuple(listed)
    )


def entry_for(table: Table, client: Client) -> Entry:
    """`table`, read with this client's own keys before any other spelling."""
    return read_entry(
        table, [client.key_for(field) for field in ("type", "url", "headers", "command", "env", "cwd")]
    )


def _check_entry(table: Table, entry: Entry, around: Surroundings, listings: Listings) -> _Outcome:
    client, launch = around.client, entry.launch
    settings, faults = mended_settings(entry, client)
    faults[:0] = spelling_faults(entry, client)
    kept = scrubbed(settings, around.secrets)
    if kept != settings or scrubbed(entry.type, around.secrets) != entry.type:
        faults.append(Fault("warning", "One of its other settings seems to hold a secret in clear."))
    if not launch.url and not launch.command:
        return _Outcome(faults, scrubbed(table, around.secrets))

    if entry.lacks_scheme:
        scheme = listings.scheme_for(launch.url)
        launch = replace(launch, url=f"{scheme}://{launch.url.partition('://')[2]}")
        faults.append(Fault("error", f"The URL has no scheme; it should start with {scheme}://."))
    comparison = listings.compare(around.name, launch)
    transport, why = _actual_transport(entry, client, comparison)
    launch = replace(launch, transport=transport)
    faults += _transport_faults(entry, launch, client, why)
    faults += value_rules.address_faults(launch)
    faults += command_faults(launch)
    faults += comparison.faults
    faults += value_rules.reference_faults(launch, around)
    faults += value_rules.content_faults(launch, around)
    faults += value_rules.system_faults(launch, around)
    if all(fault.severity == "note" for fault in faults):
        return _Outcome(faults, table, comparison.server)

    for fix in dict.fromkeys(fault.fix for fault in faults if fault.fix):
        launch = fix(launch)
    if adapting.needs_bridge(launch, client):
        launch = adapting.bridged(launch)
        launch = (
            adapting.through_cmd(launch)
            if around.system == "windows" and not client.finds_scripts
            else launch
        )
    written = write_entry(around.name, launch, client)
    new_blanks = tuple(
        it for it in written.blanks if all(it.name != known.name for known in entry.launch.inputs)
    )
    return _Outcome(faults, _merged(written.entry, kept), comparison.server, new_blanks, written.prompts)


def _actual_transport(entry: Entry, client: Client, comparison: Comparison) -> tuple[str, str]:
    """The transport that the server speaks, or "" if nothing tells, and the reason for thinking so."""
    launch = entry.launch
    if launch.command:
        return STDIO, "it has a command"
    if comparison.transport in TITLES:
        return comparison.transport, "the catalog says"
    if suggested := transport_suggested_by(launch.url):
        return suggested, "its URL shows"
    stated = (it for it in (launch.transport, client.transport_for(entry)) if it in (SSE, HTTP, WEBSOCKET))
    return next(stated, "" if HTTP in client.transports and not client.refuses_plain_http else HTTP), ""


def _transport_faults(entry: Entry, launch: Launch, client: Client, why: str) -> Iterator[Fault]:
    if launch.transport not in ("", *client.transports):
        yield Fault(
            "error", f"{client.title}'s config cannot name a server that speaks {TITLES[launch.transport]}."
        )
    elif adapting.needs_bridge(launch, client):
        yield Fault("error", f"{client.title} refuses a plain http:// address on another machine.")
    else:
        yield from type_faults(entry, client, launch.transport, why)


def _merged(entry: Table, settings: Table) -> Table:
    """The user's other settings win over our defaults. Where both have a list or a table, it holds both."""
    merged = entry | settings
    for key in entry.keys() & settings.keys():
        ours, theirs = entry[key], settings[key]
        if isinstance(ours, dict) and isinstance(theirs, dict):
            merged[key] = theirs | ours
        elif isinstance(ours, list) and isinstance(theirs, list):
            merged[key] = [*theirs, *(item for item in ours if item not in theirs)]
        elif key not in ("name", "enabled"):
            merged[key] = ours
    return merged


def _without_default_secret(prompt: Table, secrets: frozenset[str]) -> Table:
    """One of VS Code's `inputs`. Its default is the only place for a secret."""
    if "default" not in prompt:
        return prompt
    default = prompt["default"]
    is_secret = prompt.get("password") or scrubbed(default, secrets, str(prompt.get("id"))) != default
    return {key: value for key, value in prompt.items() if key != "default" or not is_secret}
