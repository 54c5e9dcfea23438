"""A registry of 25,000 entries beside the Hub's catalog: the first copy, searches, a restart, and memory.

    python benchmarks/registry_scale.py --data FOLDER

Names, packages and remotes are generated. Titles and descriptions repeat those of catalog.json, so vectors
are real and few need embedding; run it twice to leave even those out. The mock is a process of its own and
adds no network delay. No query is asked twice. Memory is that of the server and its model's process.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

import httpx
from mcp import Client

from benchmarks.search_server import Record, Served, read_catalog, read_options, read_queries
from benchmarks.search_speed import resident_megabytes

ENTRIES = 25_000


def entry(number: int, record: Record) -> Record:
    slug = "-".join(filter(str.isalnum, record["name"].lower().encode("ascii", "ignore").decode().split()))
    key = {"name": f"SERVICE_{number}_API_KEY", "description": "From your account page", "isSecret": True}
    package = {
        "registryType": "npm",
        "identifier": f"@user{number}/{slug}-mcp",
        "version": "1.0.0",
        "transport": {"type": "stdio"},
        "environmentVariables": [
            key | {"isRequired": True},
            {"name": "LOG_LEVEL", "description": "Verbosity"},
        ],
    }
    return {
        "name": f"io.github.user{number}/{slug[:60]}-mcp{number}",
        "version": "1.0.0",
        "title": record["name"][:100],
        "description": (record["description"] or record["name"])[:100],
        "repository": {"url": f"https://git.example.com/user{number}/{slug}", "source": "gitlab"},
        "packages": [package],
        "remotes": [{"type": "streamable-http", "url": f"https://s{number}.example.com/mcp"}] * (number % 2),
    }


@asynccontextmanager
async def started(
    module: str, *args: object, folder: str, **settings: object
) -> AsyncIterator[tuple[httpx.AsyncClient, int, float]]:
    """A client of the new process once it listens, its pid, and when it was launched."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not name.startswith("MCP_HUB_")}
    env |= {f"MCP_HUB_{name.upper()}": str(value) for name, value in settings.items()}
    command = map(str, (sys.executable, "-m", module, "--host", "127.0.0.1", "--port", port, *args))
    launched = time.perf_counter()
    process = await asyncio.create_subprocess_exec(*command, env=env, cwd=folder, stdout=subprocess.DEVNULL)
    try:
        async with httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60
        ) as http:
            while True:
                if process.returncode is not None:
                    sys.exit(f"{module} stopped before it was ready.")
                with suppress(httpx.TransportError):
                    await http.get("/health")
                    break
                await asyncio.sleep(0.05)
            yield http, process.pid, launched
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def until(http: httpx.AsyncClient, reached: Callable[[Record], object], health: list[float]) -> float:
    """When /ready reached a state. Meanwhile /health is timed."""
    while not reached(report := (await http.get("/ready")).json()):
        if report["embeddings"]["state"] == "failed" or report["sources"]["registry"]["state"] == "down":
            sys.exit(f"Something failed: {report}")
        for _ in range(4):
            health.append((await http.get("/health")).elapsed.total_seconds() * 1000)
            await asyncio.sleep(0.05)
    return time.perf_counter()


def spread(times: list[float]) -> str:
    return f"median {median(times):.0f} ms, p95 {quantiles(times, n=20)[-1]:.0f} ms, most {max(times):.0f} ms"


async def main(options: argparse.Namespace, folder: str) -> None:
    catalog_file = (options.data / "catalog.json").resolve()
    files = ("model-tasks", "model-names", "model-noanswer", "public-livemcpbench")
    queries = [row["query"] for file in files for row in read_queries(options.data / f"{file}.jsonl")]
    entries = [entry(*pair) for pair in enumerate(islice(cycle(read_catalog(catalog_file)), ENTRIES))]
    (registry_file := Path(folder, "registry.json")).write_text(json.dumps(entries), encoding="utf-8")

    def show(figure: str, value: str) -> None:
        print(f"| {figure} | {value} |", flush=True)

    print("| Figure | Measured |\n|---|---|")
    async with started(
        "mock_hub", "--data", catalog_file, "--registry", registry_file, folder=folder
    ) as mock:
        url = str(mock[0].base_url)  # its port is a new one, so the first start finds no snapshot
        settings = {"url": url, "registry_url": url, "embedding_model": options.model}
        settings |= {"cache_dir": options.cache, "data_dir": folder, "log_level": "warning", "folder": folder}
        health: list[float] = []
        async with started("mcp_hub_mcp", **settings) as (http, pid, launched):
            for figure, reached in {
                "Launch to the first registry results": lambda it: it["sources"]["registry"].get("servers"),
                "Launch to a complete copy": lambda it: it["sources"]["registry"]["state"] == "ok",
                "Launch to the end of indexing": lambda it: not it["indexing"],
            }.items():
                show(figure, f"{await until(http, reached, health) - launched:.1f} s")
            assert (await http.get("/ready")).json()["sources"]["registry"]["servers"] == ENTRIES
            show("`/health` meanwhile", spread(health))
            show("Memory after the first copy", f"{resident_megabytes(pid):.0f} MB")

        async with started("mcp_hub_mcp", **settings) as (http, pid, launched):
            show("Warm restart", f"{await until(http, lambda it: not it['indexing'], []) - launched:.1f} s")
            async with Client(str(http.base_url.join("/mcp"))) as client:
                served, times = Served(client, "", pid, 0), []
                await served.search("a first call, for which the client fetches the tool's schema")
                for query in queries:
                    asked = time.perf_counter()
                    await served.search(query)
                    times.append((time.perf_counter() - asked) * 1000)
            show(f"Search, {len(queries)} queries", spread(times))
            show("Memory after a restart", f"{resident_megabytes(pid):.0f} MB")


if __name__ == "__main__":
    given = read_options(__doc__)
    snapshots = given.cache / "snapshots"
    earlier = set(snapshots.glob("*"))
    with tempfile.TemporaryDirectory() as scratch:  # also the working folder, so that no .env is read
        asyncio.run(main(given, scratch))
    for snapshot in set(snapshots.glob("*")) - earlier:  # no later run has this mock's address
        snapshot.unlink()
