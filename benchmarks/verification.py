"""How long verifying 500 servers takes when 100 of them hang, and what that does to search meanwhile.

    python -m benchmarks.verification --data FOLDER

The first 500 servers of catalog.json get addresses on loopback. Four in five answer with the tools that they list,
and every fifth accepts the connection and says nothing. Searches are sent one after another, first to a server that
verifies nothing and then to one that is verifying.
"""

import argparse
import asyncio
import json
import multiprocessing
import sqlite3
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, closing
from itertools import cycle
from statistics import median, quantiles

import psutil
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from benchmarks.search_server import Record, Served, read_catalog, read_options, read_queries, serving
from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mock_hub import MockHub, running

SERVERS = 500
HANGS_EVERY = 5
PAUSE_SECONDS = 0.05  # between two searches


def listed_servers(catalog: list[Record]) -> Starlette:
    async def answer(request: Request) -> Response:
        number = request.path_params["number"]
        message = json.loads(await request.body() or "{}")
        if number % HANGS_EVERY == 0:
            await asyncio.Event().wait()
        if "id" not in message:
            return Response(status_code=202 if message else 405)
        if message["method"] == "initialize":
            info = {"name": "sample", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        else:
            tools = [
                {
                    "name": tool["name"],
                    "description": tool["description"] or "",
                    "inputSchema": {"type": "object"},
                }
                for tool in catalog[number]["tools"]
            ]
            result = {"tools": tools}
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": result})

    return Starlette(routes=[Route("/{number:int}/mcp", answer, methods=["GET", "POST"])])


def serve_hub_and_servers(catalog: list[Record], addresses: "multiprocessing.Queue[str]") -> None:
    """Runs in a process of its own, so that it does not slow down the client that takes the times."""
    with ExitStack() as stack:
        origin = stack.enter_context(running(listed_servers(catalog)))
        for number, record in enumerate(catalog[:SERVERS]):
            record |= {"protocol": "streamable-http", "server_url": f"{origin}/{number}/mcp", "config": None}
        addresses.put(stack.enter_context(running(MockHub(catalog))))
        time.sleep(3600)


async def search_times(
    served: Served, queries: Iterator[str], is_done: Callable[[int], Awaitable[bool]]
) -> list[float]:
    await served.search("a first call, for which the client fetches the tool's schema")
    times: list[float] = []
    while not await is_done(len(times)):
        started = time.perf_counter()
        await served.search(f"{next(queries)} {len(times)}")  # the number keeps it out of any cache
        times.append((time.perf_counter() - started) * 1000)
        await asyncio.sleep(PAUSE_SECONDS)
    return times


def saved_states(folder: str) -> dict[str, int]:
    """How many servers have each state. The metrics would count a server again each time that it is retried."""
    query = "SELECT json_extract(verification, '$.state'), COUNT(*) FROM catalog_verifications GROUP BY 1"
    with closing(sqlite3.connect(f"{folder}/{CATALOG_STORE.file_name}")) as store:
        return dict(store.execute(query))


def p95(times: list[float]) -> float:
    return quantiles(times, n=20)[-1]


def latency(times: list[float]) -> str:
    return f"median {median(times):.0f} ms, p95 {p95(times):.0f} ms, of {len(times)} searches"


async def measure(options: argparse.Namespace, hub: str) -> None:
    queries = cycle(row["query"] for row in read_queries(options.data / "model-tasks.jsonl"))

    async def has_enough(count: int) -> bool:
        return count >= 300

    async with serving(hub, options.model, options.cache) as served:
        idle = await search_times(served, queries, has_enough)
        print("Idle:", latency(idle), flush=True)

    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        settings = {"connect_hosts": "127.0.0.1", "data_dir": folder}
        async with serving(hub, options.model, options.cache, **settings) as served:
            server = psutil.Process(served.pid)
            states: dict[str, int] = {}

            async def all_are_checked(count: int) -> bool:
                if count % 10 == 0:
                    states.update(saved_states(folder))
                return sum(states.values()) >= SERVERS

            times = await search_times(served, queries, all_are_checked)
            seconds = time.perf_counter() - started
            print("Verifying:", latency(times))
            print(f"{states} in {seconds:.0f} s from the server's launch")
            print(f"The server's own memory: {server.memory_info().rss / 1e6:.0f} MB")
    if seconds > 120 or p95(times) > 2 * p95(idle):
        sys.exit("Missed the target: two minutes, and twice the idle p95.")


def main(options: argparse.Namespace) -> None:
    addresses: multiprocessing.Queue[str] = multiprocessing.Queue()
    catalog = read_catalog(options.data / "catalog.json")
    others = multiprocessing.Process(target=serve_hub_and_servers, args=(catalog, addresses), daemon=True)
    others.start()
    asyncio.run(measure(options, addresses.get()))


if __name__ == "__main__":
    main(read_options(__doc__))
