"""The memory of the server and its child processes, with the default model and 1,097 servers. Linux only.

    python benchmarks/footprint.py --data FOLDER

RSS counts a page once for each process that maps it. PSS divides it among them, so it adds up over copies.
Neither counts the system's file cache. Each figure is taken after the evaluation's queries have been answered.
The exit code is 1 if one server's RSS is above the limit.

The cold index deletes the vectors in --cache and embeds 11,000 texts, which takes minutes.
"""

import argparse
import asyncio
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import NamedTuple

import psutil
from mcp import Client, StdioServerParameters

from benchmarks.search_server import (
    PROGRAM,
    option_parser,
    read_catalog,
    read_queries,
    server_environment,
    serving,
)
from mock_hub import MockHub, running

LIMIT_MB = 450
# RSS before the vocabulary and the word table were left on disk.
BASELINE_HTTP_MB = 621
BASELINE_STDIO_MB = 568
STDIO_COPIES = 3
START_SECONDS = 300


class Memory(NamedTuple):
    """In megabytes."""

    rss: float
    pss: float


def memory_of(servers: Sequence[psutil.Process]) -> Memory:
    """The total of the servers and all their descendants."""
    children = [child for server in servers for child in server.children(recursive=True)]
    usages = [process.memory_full_info() for process in (*servers, *children)]
    return Memory(sum(usage.rss for usage in usages) / 1e6, sum(usage.pss for usage in usages) / 1e6)


async def measure_http(hub: str, options: argparse.Namespace, queries: Sequence[str]) -> Memory:
    async with serving(hub, options.model, options.cache) as served:
        for query in queries:
            await served.search(query)
        return memory_of([psutil.Process(served.pid)])


async def measure_stdio(hub: str, options: argparse.Namespace, queries: Sequence[str]) -> Memory:
    """The total of several copies that run at once on one cache, as under several clients."""
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())  # so that no .env is read
        env = server_environment(hub, options.model, options.cache)
        command = StdioServerParameters(command=PROGRAM, args=["--stdio"], env=env, cwd=folder)
        for _ in range(STDIO_COPIES):
            client = await stack.enter_async_context(Client(command))
            await wait_until_indexed(client, queries[0])
            for query in queries:
                await client.call_tool("search_mcp_servers", {"query": query})
        servers = psutil.Process().children()
        assert len(servers) == STDIO_COPIES
        return memory_of(servers)


async def wait_until_indexed(client: Client, query: str) -> None:
    """Over stdio there is no /ready, but a search says so for as long as it ranks by keywords only."""
    async with asyncio.timeout(START_SECONDS):
        while True:
            result = await client.call_tool("search_mcp_servers", {"query": query})
            if not result.is_error and "keywords only" not in result.model_dump_json():
                return
            await asyncio.sleep(0.5)


def print_row(name: str, memory: Memory, baseline: int) -> None:
    print(f"| {name} | {memory.rss:,.0f} MB | {memory.pss:,.0f} MB | {baseline:,} MB |", flush=True)


async def main(options: argparse.Namespace) -> int:
    catalog = read_catalog(options.data / "catalog.json")
    queries = [row["query"] for row in read_queries(options.data / "model-tasks.jsonl")]
    starts = ["after a warm start"]
    if not options.skip_cold:
        (options.cache / "vectors.sqlite3").unlink(missing_ok=True)
        starts.insert(0, "after a cold index")

    print(f"| {len(catalog):,} servers | RSS | PSS | Baseline RSS |\n|---|--:|--:|--:|")
    largest = 0.0
    with running(MockHub(catalog)) as hub:
        for start in starts:
            memory = await measure_http(hub, options, queries)
            print_row(f"One server, {start}", memory, BASELINE_HTTP_MB)
            largest = max(largest, memory.rss)
        total = await measure_stdio(hub, options, queries)
    each = Memory(total.rss / STDIO_COPIES, total.pss / STDIO_COPIES)
    print_row(f"{STDIO_COPIES} stdio copies, together", total, STDIO_COPIES * BASELINE_STDIO_MB)
    print_row(f"{STDIO_COPIES} stdio copies, each", each, BASELINE_STDIO_MB)

    largest = max(largest, each.rss)
    print(f"\nThe largest server takes {largest:.0f} MB. The limit is {LIMIT_MB} MB.")
    return 1 if largest > LIMIT_MB else 0


if __name__ == "__main__":
    parser = option_parser(__doc__)
    parser.add_argument("--skip-cold", action="store_true", help="keep the vectors of an earlier run")
    sys.exit(asyncio.run(main(parser.parse_args())))
