"""How often search_mcp_servers finds the right server, beside three baselines.

    python benchmarks/search_quality.py --data FOLDER

docs/benchmarks.md describes the folder's files. The first run embeds 11,000 texts.
"""

import argparse
import asyncio
import random
import re
import sqlite3
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain, zip_longest
from statistics import mean

import numpy as np

from benchmarks.search_server import Record, Served, read_catalog, read_options, read_queries, serving
from mcp_hub_mcp.catalog.model import Operation, Server
from mcp_hub_mcp.catalog.search.servers import entry_of
from mcp_hub_mcp.search import Embedder, digest_of, keywords_of
from mock_hub import MockHub, running

Search = Callable[[str], Awaitable[list[int]]]  # from a query to server ids, best first


def embedded_texts(catalog: list[Record]) -> list[tuple[int, str]]:
    """The texts that the product embeds, each with its server's id."""
    found = []
    for record in catalog:
        tools = tuple(Operation(tool["name"], tool["description"] or "") for tool in record["tools"])
        description, tags = record["description"] or "", tuple(record["tags"] or ())
        server = Server("hub", record["name"], description=description, tags=tags, tools=tools)
        found += [(record["id"], text) for text in entry_of(server, 0).passages]
    return found


def substring_search(catalog: list[Record]) -> Search:
    """The Hub's own search: the whole query must occur in a name, description or tag."""

    async def search(query: str) -> list[int]:
        fields = {it["id"]: (it["name"], it["description"] or "", *(it["tags"] or ())) for it in catalog}
        return [id for id, texts in fields.items() if any(query.lower() in text.lower() for text in texts)]

    return search


def bm25_search(catalog: list[Record]) -> Search:
    """SQLite's full-text search, for any of the query's keywords."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE texts USING fts5(id UNINDEXED, text, tokenize='porter unicode61')")
    database.executemany("INSERT INTO texts VALUES (?, ?)", embedded_texts(catalog))

    async def search(query: str) -> list[int]:
        terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query) if keywords_of(word)) or '""'
        rows = database.execute("SELECT id FROM texts WHERE text MATCH ? ORDER BY rank", (terms,))
        return list(dict.fromkeys(id for (id,) in rows))

    return search


async def cosine_search(catalog: list[Record], embedder: Embedder) -> Search:
    """The product's model alone: a server ranks by the cosine of its nearest text."""

    async def vector_of(text: str) -> np.ndarray:
        vectors = await embedder.embed([text])
        assert vectors is not None
        return vectors[0]

    ids, rows = [], []
    for id, text in embedded_texts(catalog):
        stored = (await embedder.cache.load(embedder.identity, [digest_of(text)])).get(digest_of(text))
        ids.append(id)
        rows.append(np.frombuffer(stored, "<f4") if stored else await vector_of(text))
    matrix = np.array(rows)

    async def search(query: str) -> list[int]:
        return list(dict.fromkeys(ids[row] for row in np.argsort(-(matrix @ await vector_of(query)))))

    return search


def product_search(served: Served) -> Search:
    """The search_mcp_servers tool."""

    async def search(query: str) -> list[int]:
        return [server["id"] for server in (await served.search(query))["servers"]]

    return search


async def recall_and_mrr(search: Search, rows: Sequence[Record]) -> str:
    """Recall@5 over the groups of which one server each is needed (with one group, Hit@5), and MRR@10."""
    recalls, reciprocal_ranks = [], []
    for row in rows:
        rankings = [await search(query) for query in row.get("queries", [row["query"]])]
        # A row with several queries takes from their rankings by turns.
        interleaved = (id for id in chain(*zip_longest(*rankings)) if id is not None)
        top = list(dict.fromkeys(interleaved))[:10]
        groups = row.get("groups", [row["relevant"]])
        recalls.append(mean(any(id in group for id in top[:5]) for group in groups))
        relevant_places = [place for place, id in enumerate(top, 1) if id in row["relevant"]]
        reciprocal_ranks.append(1 / relevant_places[0] if relevant_places else 0)
    return f"{mean(recalls):.2f} / {mean(reciprocal_ranks):.2f}"


def two_task_queries(tasks: list[Record]) -> list[Record]:
    """Random pairs of tasks joined by "and". An answer needs a server for each."""
    rng = random.Random(0)
    pairs = [rng.sample(tasks, 2) for _ in range(60)]
    return [
        {
            "query": f"{first['query']} and {second['query']}",
            "relevant": first["relevant"] + second["relevant"],
            "groups": [first["relevant"], second["relevant"]],
        }
        for first, second in pairs
    ]


async def main(options: argparse.Namespace) -> None:
    names = ("model-tasks", "model-names", "model-noanswer", "public-livemcpbench", "public-metatool")
    tasks, by_name, unanswerable, livemcpbench, metatool = (
        read_queries(options.data / f"{n}.jsonl") for n in names
    )
    english = [row for row in tasks if row["lang"] == "en"]
    sets = {
        "catalog.json": {
            "English tasks": english,
            "Korean tasks": [row for row in tasks if row["lang"] == "ko"],
            "Japanese and Chinese tasks": [row for row in tasks if row["lang"] in ("ja", "zh")],
            "Names": by_name,
            "Two English tasks in one request": two_task_queries(english),
        },
        "catalog-livemcpbench.json": {
            "LiveMCPBench questions": livemcpbench,
            "LiveMCPBench steps": [row | {"queries": row["steps"]} for row in livemcpbench],
        },
        "catalog-metatool.json": {"MetaTool": metatool},
    }
    nearest_only = defaultdict(list)
    print("| Set | Hub substring | BM25 | Embedding only | This server |\n|---|---|---|---|---|")
    for file, query_sets in sets.items():
        catalog = read_catalog(options.data / file)
        with running(MockHub(catalog)) as hub:
            async with (
                serving(hub, options.model, options.cache) as served,
                Embedder(options.model, options.cache) as embedder,
            ):
                await embedder.until("ready", "failed")
                baselines = (
                    substring_search(catalog),
                    bm25_search(catalog),
                    await cosine_search(catalog, embedder),
                )
                for name, rows in query_sets.items():
                    cells = [
                        await recall_and_mrr(search, rows) for search in (*baselines, product_search(served))
                    ]
                    print(f"| {name} ({len(rows)}) | {' | '.join(cells)} |", flush=True)
                nearest_only_sets = {
                    "catalog.json": {"No answer": unanswerable, "Tasks": tasks, "Names": by_name},
                    "catalog-livemcpbench.json": {"LiveMCPBench questions": livemcpbench},
                }
                for name, rows in nearest_only_sets.get(file, query_sets).items():
                    nearest_only[name] += [
                        (await served.search(row["query"]))["nearest_only"] for row in rows
                    ]
    print("\n| Queries | Answered with only the nearest entries |\n|---|---|")
    for name, flags in nearest_only.items():
        print(f"| {name} | {sum(flags)} of {len(flags)} |")


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
