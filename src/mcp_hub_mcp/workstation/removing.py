"""Takes an entry out of a client's file."""

from collections.abc import Collection
from pathlib import Path

from mcp_hub_mcp.workstation.backups import Backups
from mcp_hub_mcp.workstation.changes import Change
from mcp_hub_mcp.workstation.client_file import ClientFile


def removal(file: ClientFile, name: str, data_folder: Path) -> Change:
    """If only what `add` made for its entries would be left, the file becomes what it was before."""
    remainder = without_entries(file, [name]).content or b""
    original = Backups(data_folder, file.place.path).original_of(remainder)
    return Change(file, ClientFile(file.place, original.content), remainder)


def without_entries(file: ClientFile, names: Collection[str]) -> ClientFile:
    for name in names:  # one at a time, so that only what lies within each entry goes with it
        servers = file.servers()
        for entry in [entry for entry in servers if entry.name == name]:
            servers.remove(entry)
        file = file.with_servers(servers)
    return file
