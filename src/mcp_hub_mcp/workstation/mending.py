"""Corrects what is wrong with a client's file as a whole: servers outside its list, and commas that it refuses."""

from collections.abc import Collection
from contextlib import suppress

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install.checker.config_file import read_config_file
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.launch.entries import is_entry
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.workstation.client_file import ClientFile
from mcp_hub_mcp.workstation.editing import NotEditableError, jsonc

_BOM = "\ufeff"


def faults_of(file: ClientFile) -> list[Fault]:
    """Those of the file as a whole, such as comments where the client allows none."""
    try:
        faults = read_config_file(file.text, file.client, as_meant=True).faults
    except (CallerError, ConfigSyntaxError):  # it is empty, or beyond the checker's limits
        return []
    return [it for it in faults if it.severity != "note" and it.message.code != "check.no_servers"]


def mended(file: ClientFile, others_keys: Collection[str]) -> ClientFile:
    """`others_keys` are the top keys of the other clients that read this file. Their servers stay where they are."""
    client = file.client
    commas = Message("check.does_not_accept", client=client.title, refused=Message("check.trailing_commas"))
    faults = faults_of(file)
    if not faults:
        return file
    if Fault("error", commas) in faults:
        file = ClientFile(file.place, jsonc.without_trailing_commas(file.text).encode())

    servers = file.servers()
    misplaced = _misplaced_entries(file, others_keys)
    wrong_key = next((key for key, value in servers.document.items() if misplaced and value == misplaced), "")
    with suppress(CallerError):
        if wrong_key and client.top_key not in servers.document:
            servers.document[client.top_key] = servers.document.pop(wrong_key)
            return file.with_servers(servers)
        if misplaced and client.format == "json":
            servers.document.setdefault(client.top_key, {})
            return _with_entries_moved(file.with_servers(servers), misplaced)
    return file


def _misplaced_entries(file: ClientFile, others_keys: Collection[str]) -> Table:
    """The servers that the checker finds and the client does not."""
    try:
        meant = read_config_file(file.text, file.client, as_meant=True).entries
    except (CallerError, ConfigSyntaxError):
        return {}
    servers = file.servers()
    of_others = {entry.name for entry in servers if entry.under[0] in others_keys}
    return {
        it.name: it.table
        for it in meant
        if is_entry(it.table) and not it.project and it.name not in of_others and not servers.named(it.name)
    }


def _with_entries_moved(file: ClientFile, entries: Table) -> ClientFile:
    servers = file.servers()
    listed = servers.document[file.client.top_key]
    if not isinstance(listed, dict) or is_entry(listed):
        return file
    bom, text = _BOM if file.text.startswith(_BOM) else "", file.text.removeprefix(_BOM)
    for name, table in entries.items():
        with suppress(NotEditableError):  # the checker made its name up, as for the first of two namesakes
            text = jsonc.moved(text, name, table, servers.usual_list)
    return ClientFile(file.place, (bom + text).encode())
