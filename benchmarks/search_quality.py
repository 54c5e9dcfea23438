"""How often search_mcp_servers finds the right server, beside three baselines, where its replies stop, and what
phrases gain.

    python benchmarks/search_quality.py --data FOLDER

docs/contributing/benchmarks.md describes the folder's files. The first run embeds 11,000 texts.
"""

import argparse
import asyncio
import random
import re
import sqlite3
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.search_server import Record, Served, read_catalog, read_options, read_queries, serving
from benchmarks.search_unanswerable import UNANSWERABLE
from mcp_hub_mcp.catalog.model import Operation
from mcp_hub_mcp.discovery.search.servers import entry_of
from mcp_hub_mcp.search import Embedder, digest_of, keywords_of
from mcp_hub_mcp.trust.model import Server
from mock_hub import MockHub, running

Search = Callable[[str], Awaitable[list[int]]]  # from a query to server ids, best first


def server_of(record: Record) -> Server:
    """A record of the catalog, with the fields that search reads."""
    return Server(
        "hub",
        record["name"],
        record["id"],
        description=record["description"] or "",
        tags=tuple(record["tags"] or ()),
        tools=tuple(Operation(tool["name"], tool["description"] or "") for tool in record["tools"]),
    )


def embedded_texts(catalog: list[Record]) -> list[tuple[int, str]]:
    """The texts that the product embeds, each with its server's id."""
    return [(record["id"], text) for record in catalog for text in entry_of(server_of(record), 0).passages]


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
        return [server["id"] for server in (await served.search(query, limit=10))["servers"]]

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
            "parts": [first, second],
            "relevant": first["relevant"] + second["relevant"],
            "groups": [first["relevant"], second["relevant"]],
        }
        for first, second in pairs
    ]


def query_sets(folder: Path) -> dict[str, dict[str, list[Record]]]:
    """The sets of labelled queries by name, under the file of the catalog that they are asked of."""
    names = ("model-tasks", "model-names", "model-noanswer", "public-livemcpbench", "public-metatool")
    phrases = {row["query"]: row for row in read_queries(folder / "model-phrases.jsonl")}
    tasks, by_name, unanswerable, livemcpbench, metatool = (
        [row | phrases.get(row["query"], {}) for row in read_queries(folder / f"{name}.jsonl")]
        for name in names
    )
    in_house = read_queries(folder / "model-inhouse.jsonl")
    english = [row for row in tasks if row["lang"] == "en"]
    return {
        "catalog.json": {
            "English tasks": english,
            "Korean tasks": [row for row in tasks if row["lang"] == "ko"],
            "Japanese and Chinese tasks": [row for row in tasks if row["lang"] in ("ja", "zh")],
            "Names": by_name,
            "Two English tasks in one request": two_task_queries(english),
            "No answer": unanswerable,
            "No answer, further queries": [{"query": query, "relevant": []} for query in UNANSWERABLE],
        },
        "catalog-livemcpbench.json": {
            "LiveMCPBench questions": livemcpbench,
            "LiveMCPBench steps": [row | {"queries": row["steps"]} for row in livemcpbench],
        },
        "catalog-metatool.json": {"MetaTool": metatool},
        "catalog-inhouse.json": {
            "In-house": [row for row in in_house if row["relevant"]],
            "In-house, no answer": [row for row in in_house if not row["relevant"]],
        },
    }


async def default_replies(served: Served, rows: Sequence[Record]) -> list[str]:
    """The cells that describe the replies to calls with no `limit`."""
    results = [await served.client.call_tool("search_mcp_servers", {"query": row["query"]}) for row in rows]
    replies = [result.structured_content for result in results]
    holds_a_right_one = [
        any(server["id"] in row["relevant"] for server in reply["servers"])
        for row, reply in zip(rows, replies, strict=True)
    ]
    return [
        f"{mean(len(reply['servers']) for reply in replies):.1f}",
        f"{mean(len(result.content[0].text) for result in results):,.0f}",
        f"{mean(holds_a_right_one):.2f}" if rows[0]["relevant"] else "",
        f"{sum(reply['nearest_only'] for reply in replies)} of {len(rows)}",
    ]


def rows_with_phrases(rows: Sequence[Record]) -> list[Record]:
    return [row for row in rows if "phrases" in row and "queries" not in row]


def first_and_top_five(rankings: Sequence[Sequence[int]], rows: Sequence[Record]) -> str:
    """Hit@1, and Recall@5 as in `recall_and_mrr`."""
    firsts, recalls = [], []
    for ids, row in zip(rankings, rows, strict=True):
        firsts.append(any(id in row["relevant"] for id in ids[:1]))
        recalls.append(
            mean(any(id in group for id in ids[:5]) for group in row.get("groups", [row["relevant"]]))
        )
    return f"{mean(firsts):.2f} / {mean(recalls):.2f}"


async def phrase_cells(served: Served, rows: Sequence[Record]) -> list[str]:
    """The ranking without the rows' phrases and with them, and how many replies they mark `nearest_only`."""
    cells = []
    for with_phrases in (False, True):
        replies = [
            await served.search(row["query"], phrases=row["phrases"] if with_phrases else [], limit=5)
            for row in rows
        ]
        rankings = [[server["id"] for server in reply["servers"]] for reply in replies]
        cells.append(first_and_top_five(rankings, rows) if rows[0]["relevant"] else "")
    return [*cells, f"{sum(reply['nearest_only'] for reply in replies)} of {len(rows)}"]


async def main(options: argparse.Namespace) -> None:
    replies, with_phrases = {}, {}
    print("| Set | Hub substring | BM25 | Embedding only | This server |\n|---|---|---|---|---|")
    for file, rows_by_name in query_sets(options.data).items():
        catalog = read_catalog(options.data / file)
        with running(MockHub(catalog)) as hub:
            async with (
                serving(hub, options.model, options.cache) as served,
                Embedder(options.model, options.cache) as embedder,
            ):
                await embedder.until("ready", "failed")
                searches = (
                    substring_search(catalog),
                    bm25_search(catalog),
                    await cosine_search(catalog, embedder),
                    product_search(served),
                )
                for name, rows in rows_by_name.items():
                    if rows[0]["relevant"]:
                        cells = [await recall_and_mrr(search, rows) for search in searches]
                        print(f"| {name} ({len(rows)}) | {' | '.join(cells)} |", flush=True)
                    if "queries" not in rows[0]:
                        replies[name] = await default_replies(served, rows)
                    if phrased := rows_with_phrases(rows):
                        with_phrases[name] = await phrase_cells(served, phrased)
    print("\n| Set | Servers | Characters | Holds a right server | Marked `nearest_only` |")
    print("|---|--:|--:|--:|--:|")
    for name, cells in replies.items():
        print(f"| {name} | {' | '.join(cells)} |")
    print(
        "\n| Set | The request alone | With phrases | Marked `nearest_only`, with phrases |\n|---|---|---|--:|"
    )
    for name, cells in with_phrases.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
