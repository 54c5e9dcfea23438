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

Search = Callable[[str], Awaitable[list[int]]]


def documents(catalog: list[Record]) -> list[tuple[int, str]]:
    """The texts that the product embeds, each with its server's id."""
    found = []
    for record in catalog:
        tools = tuple(Operation(tool["name"], tool["description"] or "") for tool in record["tools"])
        description, tags = record["description"] or "", tuple(record["tags"] or ())
        server = Server("hub", record["name"], description=description, tags=tags, tools=tools)
        found += [(record["id"], text) for text in entry_of(server, 0).passages]
    return found


def substring(catalog: list[Record]) -> Search:
    async def search(query: str) -> list[int]:
        fields = {it["id"]: (it["name"], it["description"] or "", *(it["tags"] or ())) for it in catalog}
        return [id for id, texts in fields.items() if any(query.lower() in text.lower() for text in texts)]

    return search


def bm25(catalog: list[Record]) -> Search:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE texts USING fts5(id UNINDEXED, text, tokenize='porter unicode61')")
    database.executemany("INSERT INTO texts VALUES (?, ?)", documents(catalog))

    async def search(query: str) -> list[int]:
        terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query) if keywords_of(word)) or '""'
        rows = database.execute("SELECT id FROM texts WHERE text MATCH ? ORDER BY rank", (terms,))
        return list(dict.fromkeys(id for (id,) in rows))

    return search


async def cosine(catalog: list[Record], embedder: Embedder) -> Search:
    async def vector_of(text: str) -> np.ndarray:
        vectors = await embedder.embed([text])
        assert vectors is not None
        return vectors[0]

    ids, rows = [], []
    for id, text in documents(catalog):
        stored = (await embedder.cache.load(embedder.identity, [digest_of(text)])).get(digest_of(text))
        ids.append(id)
        rows.append(np.frombuffer(stored, "<f4") if stored else await vector_of(text))
    matrix = np.array(rows)

    async def search(query: str) -> list[int]:
        return list(dict.fromkeys(ids[row] for row in np.argsort(-(matrix @ await vector_of(query)))))

    return search


def through_the_tool(served: Served) -> Search:
    async def search(query: str) -> list[int]:
        return [server["id"] for server in (await served.search(query))["servers"]]

    return search


async def scores(search: Search, rows: Sequence[Record]) -> str:
    """Recall@5 over the groups of which one server each is needed (with one group, Hit@5), and MRR@10."""
    recalls, reciprocals = [], []
    for row in rows:
        rankings = [await search(query) for query in row.get("queries", [row["query"]])]
        top = [id for id in dict.fromkeys(chain(*zip_longest(*rankings))) if id is not None][:10]
        recalls.append(mean(not set(top[:5]).isdisjoint(ids) for ids in row.get("groups", [row["relevant"]])))
        reciprocals.append(next((1 / place for place, id in enumerate(top, 1) if id in row["relevant"]), 0))
    return f"{mean(recalls):.2f} / {mean(reciprocals):.2f}"


def two_needs(tasks: list[Record]) -> list[Record]:
    chance = random.Random(0)
    pairs = [chance.sample(tasks, 2) for _ in range(60)]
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
    tasks, by_name, unanswerable, live, metatool = (read_queries(options.data / f"{n}.jsonl") for n in names)
    english = [row for row in tasks if row["lang"] == "en"]
    sets = {
        "catalog.json": {
            "English tasks": english,
            "Korean tasks": [row for row in tasks if row["lang"] == "ko"],
            "Japanese and Chinese tasks": [row for row in tasks if row["lang"] in ("ja", "zh")],
            "Names": by_name,
            "Two English tasks in one request": two_needs(english),
        },
        "catalog-livemcpbench.json": {
            "LiveMCPBench questions": live,
            "LiveMCPBench steps": [row | {"queries": row["steps"]} for row in live],
        },
        "catalog-metatool.json": {"MetaTool": metatool},
    }
    flagged = defaultdict(list)
    print("| Set | Hub substring | BM25 | Embedding only | This server |\n|---|---|---|---|---|")
    for file, its_sets in sets.items():
        catalog = read_catalog(options.data / file)
        with running(MockHub(catalog)) as hub:
            async with (
                serving(hub, options.model, options.cache) as served,
                Embedder(options.model, options.cache) as embedder,
            ):
                await embedder.until("ready", "failed")
                baselines = substring(catalog), bm25(catalog), await cosine(catalog, embedder)
                for name, rows in its_sets.items():
                    cells = [await scores(search, rows) for search in (*baselines, through_the_tool(served))]
                    print(f"| {name} ({len(rows)}) | {' | '.join(cells)} |", flush=True)
                verdicts = {
                    "catalog.json": {"No answer": unanswerable, "Tasks": tasks, "Names": by_name},
                    "catalog-livemcpbench.json": {"LiveMCPBench questions": live},
                }
                for name, rows in verdicts.get(file, its_sets).items():
                    flagged[name] += [(await served.search(row["query"]))["nearest_only"] for row in rows]
    print("\n| Queries | Answered with only the nearest entries |\n|---|---|")
    for name, flags in flagged.items():
        print(f"| {name} | {sum(flags)} of {len(flags)} |")


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
