"""The latency of search_mcp_servers at the client, the time of a warm restart, and resident memory.

    python benchmarks/search_speed.py --data FOLDER

The large catalogs repeat the texts of catalog.json, so their vectors are real and few need embedding.
In the first table no query is asked twice.
Memory is the RSS of the server and its model's process; footprint.py says more.
"""

import argparse
import asyncio
import time
from itertools import cycle
from statistics import median, quantiles

import psutil

from benchmarks.search_server import Served, read_catalog, read_options, read_queries, serving
from mock_hub import MockHub, running

_ROUNDS = 3  # of the comparison with phrases


def resident_megabytes(pid: int) -> float:
    server = psutil.Process(pid)
    return sum(process.memory_info().rss for process in (server, *server.children(recursive=True))) / 1e6


async def print_row(name: str, served: Served, queries: list[str]) -> None:
    """Times the queries, and prints the row of a table."""
    await served.search("a first call, for which the client fetches the tool's schema")
    times = []
    for query in queries:
        started = time.perf_counter()
        await served.search(query)
        times.append((time.perf_counter() - started) * 1000)
    latency = f"{median(times):.0f} ms | {quantiles(times, n=20)[-1]:.0f} ms"
    memory = resident_megabytes(served.pid)
    print(f"| {name} | {latency} | {served.start_seconds:.1f} s | {memory:.0f} MB |", flush=True)


async def print_cost_of_phrases(served: Served, queries: list[str], phrases: list[list[str]]) -> None:
    """Times each query without phrases and with two, by turns, so that a busy machine slows both alike."""
    times: dict[str, list[float]] = {"No phrases": [], "Two phrases": []}
    for query, pair in zip(queries * _ROUNDS, cycle(phrases)):
        for name, given in zip(times, ([], pair), strict=True):
            started = time.perf_counter()
            await served.search(query, phrases=given)
            times[name].append((time.perf_counter() - started) * 1000)
    print("\n| Search | Median | p95 |\n|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {median(taken):.0f} ms | {quantiles(taken, n=20)[-1]:.0f} ms |")


async def main(options: argparse.Namespace) -> None:
    catalog = read_catalog(options.data / "catalog.json")
    files = ("model-tasks", "model-names", "model-noanswer", "public-livemcpbench")
    queries = [row["query"] for file in files for row in read_queries(options.data / f"{file}.jsonl")]
    tenfold = [record | {"id": id} for id, record in enumerate(catalog * 10, 1)]
    registry = [
        {
            "name": f"io.github.user{number}/server-{number}",
            "version": "1.0.0",
            "title": record["name"][:100],
            "description": (record["description"] or record["name"])[:100],
        }
        for number, record in zip(range(25_000), cycle(catalog), strict=False)
    ]
    runs = (
        (f"{len(catalog):,} servers", catalog, [], options.model),
        (f"{len(catalog):,} servers, no model", catalog, [], "none"),
        (f"{len(tenfold):,} servers", tenfold, [], options.model),
        (
            f"{len(catalog):,} servers and {len(registry):,} registry entries",
            catalog,
            registry,
            options.model,
        ),
    )
    print("| Catalog | Median | p95 | Warm restart | Memory |\n|---|---|---|---|---|")
    for name, servers, entries, model in runs:
        with running(MockHub(servers, registry=entries)) as hub:
            settings = {"registry_url": hub} if entries else {}
            async with serving(hub, model, options.cache, **settings):
                pass  # leaves the snapshot and the vectors on disk
            async with serving(hub, model, options.cache, **settings) as served:
                await print_row(name, served, queries)
    phrases = [row["phrases"] for row in read_queries(options.data / "model-inhouse.jsonl")]
    with running(MockHub(catalog)) as hub:
        async with serving(hub, options.model, options.cache, rate_limit="0") as served:
            await print_cost_of_phrases(served, queries, phrases)


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
