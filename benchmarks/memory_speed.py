"""How long the memory tools take in a large store, as the SDK's client sees it over HTTP.

    python benchmarks/memory_speed.py --data FOLDER

The texts are LoCoMo's turns, repeated, and their vectors are random. Queries are embedded by the real model.
With BENCHMARK_DATABASE_URL set, the store is that PostgreSQL database, which must be empty.
"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.memory_server import acting_as, serving
from benchmarks.search_server import Record, read_options, read_queries
from mcp_hub_mcp.memory import passages, writes
from mcp_hub_mcp.memory.model import Value, timestamp
from mcp_hub_mcp.memory.schema import open_store
from mcp_hub_mcp.search import Embedder, digest_of
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Transaction

SIZES = (10_000, 100_000)


def fill(transaction: Transaction, size: int, turns: list[Record], embedder: Embedder) -> None:
    """Gives one owner `size` memories, with random vectors."""
    assert embedder.scale
    owner, common, noise = f"token:{size}", embedder.scale.mean_vector, np.random.default_rng(0)
    values = {
        f"{n}": [Value(f"{turns[n % len(turns)]['text']} ({n})", {"batch": n % 1000}, timestamp())]
        for n in range(size)
    }
    writes.replace_histories(transaction, owner, values)
    rows = []
    for revision, (key, [value]) in enumerate(values.items(), 1):
        for text in passages.embedding_texts(key, value.content):
            vector = common + noise.standard_normal(len(common), np.float32) / 30
            data = (vector / np.linalg.norm(vector)).tobytes()
            rows.append((revision, writes.Vector(embedder.identity, digest_of(text), data)))
    writes.add_vectors(transaction, owner, rows)


def resident_megabytes(pid: int) -> int:
    """A process's resident memory. It works on Linux only."""
    pages = int(Path(f"/proc/{pid}/statm").read_text(encoding="ascii").split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") >> 20


async def measure(options: argparse.Namespace, size: int, folder: Path) -> list[str]:
    """The cells of the table's row for a store of one size."""
    queries = [row["query"] for row in read_queries(options.data / "locomo-turns.queries.jsonl")]
    turns = read_queries(options.data / "locomo-turns.corpus.jsonl")
    url = os.environ.get("BENCHMARK_DATABASE_URL")
    settings = Settings(_env_file=None, RAG_CONTEXT_DATA_DIR=folder / "memories", database_url=url)
    async with Embedder(options.model, options.cache) as embedder, open_store(settings) as store:
        await embedder.until("ready", "failed")
        await store.write(fill, size, turns, embedder)

    calls = [
        ("getContext", [{"query": query} for query in queries[:300]]),
        ("getContext", [{"query": query, "metadata": {"batch": n}} for n, query in enumerate(queries[:100])]),
        ("setContext", [{"key": f"new-{n}", "content": turns[n]["text"]} for n in range(100)]),
        ("deleteContext", [{"key": f"new-{n}"} for n in range(20)]),
    ]
    with serving(folder, options.model, options.cache, [str(size)], MCP_HUB_DATABASE_URL=url) as server:
        await asyncio.to_thread(server.until_indexed)
        before = resident_megabytes(server.process.pid)
        async with acting_as(server, str(size)) as owner:
            await owner.keys("hello")
            cells = [f"{owner.seconds:.1f} s", f"{resident_megabytes(server.process.pid) - before} MB"]
            for tool, each in calls:
                seconds = []
                for arguments in each:
                    await owner.call(tool, **arguments)
                    seconds.append(owner.seconds)
                cells.append(" / ".join(f"{it * 1000:.0f}" for it in np.quantile(seconds, [0.5, 0.95])))
    return cells


async def main(options: argparse.Namespace) -> None:
    print("Median / p95 in ms.\n")
    print(
        "| Memories | First search | Index | getContext | with a 0.1% filter | setContext | deleteContext |"
    )
    print("|---|---|---|---|---|---|---|")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {size:,} | {' | '.join(await measure(options, size, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
