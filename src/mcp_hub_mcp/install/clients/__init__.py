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
    found = [(match.start(), row) for row in ROWS if (match := re.search(row.announces, name))]
    return CLIENTS.get(name) or min(found, key=lambda pair: pair[0], default=(0, None))[1]


def client_at(file: Path) -> Client | None:
    """The client that keeps its config at such a path. Of several, the one whose path agrees the furthest."""

    def agreement(client: Client) -> int:
        paths = [Path(it).parts for it in (client.file, client.project_file, *client.other_files) if it]
        paths = [tuple(part for part in parts if part != "~") for parts in paths]
        # Several clients use these names, so their folder must agree too.
        tails = [
            parts[-2:] if re.fullmatch(r"(mcp|settings|config)\.\w+", parts[-1]) else parts[-1:]
            for parts in paths
        ]
        tails = [tail for tail in (*paths, *tails) if tail != ("mcp.json",)]
        return max((len(tail) for tail in tails if file.absolute().parts[-len(tail) :] == tail), default=0)

    best = max(ROWS, key=agreement)
    return best if agreement(best) else None


def this_system() -> System:
    systems: dict[str, System] = {"win32": "windows", "darwin": "macos"}
    return systems.get(sys.platform, "linux")
