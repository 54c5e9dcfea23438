"""`status --json`: what is installed on this machine, for device management to collect.

It is made from the entries as they were sent to be checked, so it cannot hold the value of a variable or header.
"""

import socket
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from mcp_hub_mcp import __version__
from mcp_hub_mcp.install import this_system
from mcp_hub_mcp.install.checker.listings import url_of
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import values_of
from mcp_hub_mcp.urls import parse_url
from mcp_hub_mcp.workstation.status import CheckedEntry, CheckedFile
from mcp_hub_mcp.workstation.withholding import printable


def inventory(files: Sequence[CheckedFile], catalog: str, project: Path) -> dict[str, Any]:
    entries = [(file, entry) for file in files for entry in file.entries]
    return {
        "version": __version__,
        "checked_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": socket.gethostname(),
        "os": this_system(),
        "project": str(project),
        "catalog": catalog,
        "ok": all(file.is_in_order for file in files),
        "notices": list(dict.fromkeys(notice for _, entry in entries for notice in entry.notices)),
        "files": [
            _where(file) | {"read": file.file is not None, "problems": [it._asdict() for it in file.problems]}
            for file in files
        ],
        "entries": [_where(file) | _entry(entry) for file, entry in entries],
    }


def _where(file: CheckedFile) -> dict[str, Any]:
    return {"file": str(file.place.path), "client": file.place.client.id, "scope": file.place.scope}


def _entry(entry: CheckedEntry) -> dict[str, Any]:
    launch, values = entry.launch, values_of(entry.launch)
    invocation, url = invocation_of(launch), parse_url(url_of(launch))
    return {
        "name": entry.name,
        "state": entry.state,
        "server_id": entry.listing.get("id"),
        "server_name": entry.listing.get("name"),
        # No more of the address or the command than tells what it is: the rest may hold a secret that we missed.
        "origin": printable(f"{url.scheme}://{url.host_and_port}") if url.scheme else None,
        "program": printable(PureWindowsPath(launch.command).name) or None,
        "package": printable(invocation.package) or None if invocation.runner.registry else None,
        "variables": [printable(it.name) for it in values if it.place == "variable"],
        "headers": [printable(it.name) for it in values if it.place == "header"],
        "problems": [problem._asdict() for problem in entry.problems],
        "warnings": entry.warnings,
    }
