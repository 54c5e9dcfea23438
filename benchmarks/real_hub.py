"""A mock Hub with any number of real records, and this or another checkout's server in front of it."""

import compileall
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

import httpx

from mock_hub.state import register, sample_user
from tests.support.product import PATIENCE, environment, eventually, free_port, is_listening, process

Record = dict[str, Any]

_OWNERS = 200


def real_servers(folder: Path, size: int) -> list[Record]:
    """The servers of catalog.json, and copies of them until there are `size`.

    A copy has a mark of its own in its name, its config and every description, so that no cache of texts gains
    from it. Only the names of tools and parameters repeat.
    """
    records = json.loads((folder / "catalog.json").read_bytes())
    copies = (_marked(record, f"v{round_}") if round_ else record for round_ in count() for record in records)
    return [
        record | {"id": number, "owner_id": number % _OWNERS}
        for number, record in enumerate(islice(copies, size), 1)
    ]


def _marked(record: Record, mark: str) -> Record:
    def described(item: Record) -> Record:
        parts = {key: list(map(described, item[key])) for key in ("tools", "parameters") if item.get(key)}
        return (
            item
            | parts
            | ({"description": f"{item['description']} {mark}"} if item.get("description") else {})
        )

    def marked_entry(entry: Record) -> Record:
        if entry.get("url"):
            return entry | {"url": entry["url"].replace("://", f"://{mark}.", 1)}
        args = entry.get("args") or []
        return entry | {"args": [it if it.startswith("-") or it == "run" else f"{it}-{mark}" for it in args]}

    copy = described(record) | {"name": f"{record['name']} {mark}"}
    if entries := (record.get("config") or {}).get("mcpServers"):
        copy["config"] = {"mcpServers": {name: marked_entry(entry) for name, entry in entries.items()}}
    return copy


@contextmanager
def hub_of(servers: list[Record], folder: Path) -> Iterator[str]:
    """Runs a mock Hub in a process of its own, and gives its URL.

    Four servers in five are someone's favourite, and every third has two reviews.
    """
    state = register(servers)
    users = [sample_user(number, f"user{number}", f"User {number}") for number in range(_OWNERS)]
    review = {"content": "Works well, though the first call is slow.", "rating": 4, "is_deleted": False}
    review |= {"created_at": "2025-12-01T10:00:00Z", "updated_at": None}
    reviewed = [(key, user) for key in state.servers if key % 3 == 0 for user in (1, 2)]
    tables = {
        "users": users,
        "servers": [server | {"favorites_count": key * 7 % 5} for key, server in state.servers.items()],
        "comments": [
            review | {"id": number, "mcp_server_id": key, "user_id": user}
            for number, (key, user) in enumerate(reviewed, 1)
        ],
    }
    port, data = free_port(), folder / "hub.json"
    data.write_text(json.dumps(tables), encoding="utf-8")
    command = [sys.executable, "-m", "mock_hub", "--port", port, "--data", data]
    with process(command, stdout=subprocess.DEVNULL):
        eventually(lambda: is_listening(port), 3 * PATIENCE)
        yield f"http://127.0.0.1:{port}"


def environment_of(checkout: Path, folder: Path, **settings: object) -> dict[str, str]:
    """For `python -m mcp_hub_mcp` to run the code of `checkout`, with no model and its data in `folder`."""
    code = folder / "code"
    if not code.exists():  # a compiled copy, as an installed program is
        compileall.compile_dir(shutil.copytree(checkout / "src", code), quiet=1)
    return dict(environment(folder, PYTHONPATH=code, **settings))


@contextmanager
def server_of(checkout: Path, folder: Path, **settings: object) -> Iterator[tuple[int, int]]:
    """Runs a server until it has indexed the catalog, and gives its process id and port."""
    port = free_port()
    env = environment_of(checkout, folder, PORT=port, HOST="127.0.0.1", MCP_HUB_LOG_LEVEL="error", **settings)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        process([sys.executable, "-m", "mcp_hub_mcp"], env=env, cwd=folder, **quiet) as server,
        httpx.Client(trust_env=False, timeout=PATIENCE) as http,
    ):
        while True:
            assert server.poll() is None, f"The server of {checkout} has stopped."
            with suppress(httpx.TransportError):
                report = http.get(f"http://127.0.0.1:{port}/ready").json()
                if report["ready"] and not report["indexing"]:
                    break
            time.sleep(0.25)
        yield server.pid, port
