"""Checks one entry: runs every rule over it, and applies the fixes that they offer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mcp_hub_mcp.install import adapting
from mcp_hub_mcp.install.checker.config_file import FileEntry
from mcp_hub_mcp.install.checker.listings import Likeness, ListingIndex, url_of
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.checker.rules import values as value_rules
from mcp_hub_mcp.install.checker.rules.catalog import catalog_faults, listed_transport
from mcp_hub_mcp.install.checker.rules.spelling import (
    TITLES,
    mended_settings,
    spelling_faults,
    type_faults,
    whole_file_faults,
)
from mcp_hub_mcp.install.checker.rules.values import Surroundings, scrubbed
from mcp_hub_mcp.install.clients import Client
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.writer import Blank, write_entry
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import transport_suggested_by
from mcp_hub_mcp.launch.entries import ConfigEntry, missing_key
from mcp_hub_mcp.launch.faults import Fault, command_faults
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.decision import EntryState, state_of_entry
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.urls import parse_url


@dataclass(frozen=True, slots=True)
class CheckedEntry:
    faults: list[Fault]
    corrected: Table | None = None  # None if nothing of it can be kept
    server: Server | None = None  # the catalog's listing of it
    new_blanks: tuple[Blank, ...] = ()  # what the correction asks the user to supply
    prompts: tuple[Table, ...] = ()
    state: EntryState = "not_listed"


def check_entry(item: FileEntry, around: Surroundings, listings: ListingIndex) -> CheckedEntry:
    if not isinstance(item.table, dict):
        key = missing_key(item.table)
        if not key:
            return CheckedEntry(
                [
                    Fault("error", Message("check.not_an_object")),
                    *whole_file_faults(item.read(around.client), around.client),
                ]
            )
        checked = check_entry(replace(item, table={key: item.table}), around, listings)
        return replace(checked, faults=[Fault("error", Message("check.only_text", key=key)), *checked.faults])
    client = around.client
    entry = item.read(client)
    settings, setting_faults = mended_settings(entry, client)
    faults = [*spelling_faults(entry, client), *setting_faults, *whole_file_faults(entry, client)]
    safe_settings = scrubbed(settings, around.secrets)
    if safe_settings != settings or scrubbed(entry.type, around.secrets) != entry.type:
        faults.append(Fault("warning", Message("check.secret_in_setting")))
    launch = entry.launch
    if not launch.url and not launch.command:
        safe_table = scrubbed(item.table, around.secrets)
        if safe_table != item.table:
            faults.append(Fault("warning", Message("check.secret_in_setting")))
        return CheckedEntry(faults, safe_table)

    if entry.lacks_scheme:
        scheme = listings.scheme_for(launch.url)
        launch = replace(launch, url=str(parse_url(launch.url)._replace(scheme=scheme)))
        faults.append(Fault("error", Message("check.no_scheme", scheme=scheme)))
    match = listings.match(around.name, launch)
    if match is None and (handle := listings.handle_in(url_of(launch))):
        faults.append(Fault("error", Message("check.unknown_at_gateway", handle=quoted(handle))))
    server = match.server if match and match.is_same_server else None
    state = state_of_entry(server, has_earlier_launch=bool(match and match.likeness is Likeness.EARLIER))
    kept = (client.transport_for(entry) or launch.transport) if around.keeps_transport else ""
    transport, reason = _actual_transport(entry, client, kept or listed_transport(launch, match))
    launch = replace(launch, transport=transport)
    transport_faults = list(_transport_faults(entry, launch, client, reason))
    faults += [
        *transport_faults,
        *value_rules.address_faults(launch),
        *value_rules.header_faults(launch),
        *command_faults(launch),
        *value_rules.process_faults(launch, client),
        *catalog_faults(launch, match, listings),
        *value_rules.reference_faults(launch, around),
        *value_rules.content_faults(launch, around),
        *value_rules.character_faults(launch),
        *value_rules.system_faults(launch, around),
    ]
    if all(fault.severity == "note" for fault in faults):
        return CheckedEntry(faults, item.table, server, state=state)

    written = write_entry(around.name, _fixed(launch, faults, around), client)
    already_supplied = {known.name for known in entry.launch.inputs}
    new_blanks = tuple(blank for blank in written.blanks if blank.name not in already_supplied)
    table = _with_settings(written.table, safe_settings)
    faults += [
        Fault("warning", Message("check.key_left_out", key=quoted(key)))
        for key, value in safe_settings.items()
        if not isinstance(value, dict | list) and table[key] != value
    ]
    is_type_sound = (
        entry.keys.get("type") == "type" and not transport_faults and scrubbed(entry.type, ()) == entry.type
    )
    if is_type_sound and "type" not in table:  # the client needs none, so we write none
        table = {"type": entry.type} | table
    return CheckedEntry(faults, table, server, new_blanks, written.prompts, state)


def _actual_transport(entry: ConfigEntry, client: Client, listed: str) -> tuple[str, Message | None]:
    """The transport that the server speaks, or "" if nothing tells, and our reason for thinking so."""
    launch = entry.launch
    if launch.command:
        return STDIO, Message("check.because_command")
    if listed in TITLES:
        return listed, Message("check.because_catalog")
    if suggested := transport_suggested_by(launch.url):
        return suggested, Message("check.because_url")
    for stated in (launch.transport, client.transport_for(entry)):
        if stated in (SSE, HTTP, WEBSOCKET):
            return stated, Message("check.because_entry")
    # mcp-remote must be told a transport, so one is guessed for a client that may need it.
    may_need_a_bridge = HTTP not in client.transports or client.refuses_plain_http
    return (HTTP if may_need_a_bridge else ""), None


def _transport_faults(
    entry: ConfigEntry, launch: Launch, client: Client, reason: Message | None
) -> Iterator[Fault]:
    if launch.transport not in ("", *client.transports):
        title = TITLES[launch.transport]
        yield Fault("error", Message("check.needs_bridge", client=client.title, title=title))
    elif adapting.needs_bridge(launch, client):
        yield Fault("error", Message("check.plain_http_refused", client=client.title))
    else:
        yield from type_faults(entry, client, launch.transport, reason)


def _fixed(launch: Launch, faults: list[Fault], around: Surroundings) -> Launch:
    for fix in dict.fromkeys(fault.fix for fault in faults if fault.fix):  # several faults may share one
        launch = fix(launch)
    if adapting.needs_bridge(launch, around.client):
        launch = adapting.bridged(launch)
        if around.system == "windows" and not around.client.finds_scripts:
            launch = adapting.through_cmd(launch)
    return launch


def _with_settings(table: Table, settings: Table) -> Table:
    """The entry that we wrote, with the user's other settings put back."""
    merged = table | settings
    for key in table.keys() & settings.keys():
        ours, theirs = table[key], settings[key]
        if isinstance(ours, dict) and isinstance(theirs, dict):
            merged[key] = theirs | ours
        elif isinstance(ours, list) and isinstance(theirs, list):
            merged[key] = [*theirs, *(item for item in ours if item not in theirs)]
        elif key not in ("name", "enabled"):  # for these two, ours is only a default
            merged[key] = ours
    return merged
