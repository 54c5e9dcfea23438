"""What the search and footprint benchmarks share: their options, and a real server in front of the mock Hub."""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import httpx2
import platformdirs
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from mcp_hub_mcp.settings import Settings

Record = dict[str, Any]

PROGRAM = str(Path(sys.executable).with_name("mcp-hub-mcp"))


def read_options(description: str | None) -> argparse.Namespace:
    return option_parser(description).parse_args()


def option_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of catalogs and query sets")
    parser.add_argument("--model", default=Settings.model_fields["embedding_model"].default)
    cache = platformdirs.user_cache_path("mcp-hub-mcp-benchmarks")
    parser.add_argument(
        "--cache",
        type=lambda path: Path(path).resolve(),  # the server runs in another folder
        default=cache,
        help="keeps the model and vectors between runs",
    )
    return parser


def read_catalog(file: Path) -> list[Record]:
    records: list[Record] = json.loads(file.read_bytes())
    return records


def read_queries(file: Path) -> list[Record]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@dataclass
class Served:
    """A running server, and a client that is connected to it."""

    client: Client
    url: str
    pid: int
    start_seconds: float  # from launch until /ready says that indexing is over

    async def search(self, query: str, **arguments: Any) -> Record:
        result = await self.client.call_tool("search_mcp_servers", {"query": query, **arguments})
        assert not result.is_error, result.content
        return dict(result.structured_content)


def server_environment(hub: str, model: str, cache: Path, **settings: str) -> dict[str, str]:
    """This process's environment, with the given settings in place of the developer's own.

    The catalog's history goes into the server's working folder, which should be a temporary one.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MCP_HUB_")}
    chosen = {
        "url": hub,
        "embedding_model": model,
        "cache_dir": cache,
        "data_dir": "catalog",
        "log_level": "warning",
        **settings,
    }
    return inherited | {f"MCP_HUB_{name.upper()}": str(value) for name, value in chosen.items()}


@asynccontextmanager
async def serving(
    hub: str, model: str, cache: Path, token: str = "", **settings: str
) -> AsyncIterator[Served]:
    """Starts a server over HTTP, and waits until it has indexed the catalog. The client sends `token`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = server_environment(hub, model, cache, **settings)
    command = [PROGRAM, "--host", "127.0.0.1", "--port", str(port)]
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:  # so that no .env is read
        process = await asyncio.create_subprocess_exec(
            *command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        try:
            await _wait_until_indexed(f"http://127.0.0.1:{port}", process)
            seconds = time.perf_counter() - started
            url = f"http://127.0.0.1:{port}/mcp"
            async with connected(url, token) as client:
                yield Served(client, url, process.pid, seconds)
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()


@asynccontextmanager
async def connected(url: str, token: str) -> AsyncIterator[Client]:
    headers = {"authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=300, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def _wait_until_indexed(origin: str, process: asyncio.subprocess.Process) -> None:
    async with httpx.AsyncClient(trust_env=False) as http:
        while process.returncode is None:
            with suppress(httpx.TransportError):
                report = (await http.get(f"{origin}/ready")).json()
                if report["embeddings"]["state"] == "failed":
                    sys.exit("The model could not be loaded.")
                if report["ready"] and not report["indexing"]:
                    return
            await asyncio.sleep(0.1)
    sys.exit("The server stopped before it was ready.")
