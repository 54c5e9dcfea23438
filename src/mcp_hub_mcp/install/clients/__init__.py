"""The MCP clients that we write for: a row of data each, and a dialect class where data is not enough."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from mcp_hub_mcp.install.clients.model import Client, System
from mcp_hub_mcp.install.clients.table import ROWS

__all__ = ["CLIENTS", "Client", "System", "client_at", "client_called", "this_system"]

CLIENTS: Mapping[str, Client] = {client.id: client for client in ROWS}


def client_called(name: str) -> Client | None:
    """The client with this id, or that gives this name in its handshake.

    Of two names in one, the first counts: Roo Code has said `roo-cline`, and Cursor `cursor-vscode`.
    """
    name = name[:200].strip().lower()
    if name in CLIENTS:
        return CLIENTS[name]
    positions = {row.id: match.start() for row in ROWS if (match := re.search(row.announces, name))}
    return CLIENTS[min(positions, key=positions.__getitem__)] if positions else None


def client_at(file: Path) -> Client | None:
    """The client that keeps its config at such a path. Of several, the one whose path agrees the furthest."""

    parts = file.absolute().parts

    def agreement(client: Client) -> int:
        """How many parts at the end of the path are those of one of this client's files."""
        endings = []
        for known in filter(None, (client.file, client.project_file, *client.other_files)):
            whole = Path(known.removeprefix("~/")).parts
            is_common_name = re.fullmatch(r"(mcp|settings|config)\.\w+", whole[-1])
            if not is_common_name:
                endings += [whole, whole[-1:]]
            elif len(whole) > 1:  # several clients use such a name, so its folder must agree too
                endings += [whole, whole[-2:]]
        return max((len(ending) for ending in endings if parts[-len(ending) :] == ending), default=0)

    best = max(ROWS, key=agreement)
    return best if agreement(best) else None


def this_system() -> System:
    systems: dict[str, System] = {"win32": "windows", "darwin": "macos"}
    return systems.get(sys.platform, "linux")
