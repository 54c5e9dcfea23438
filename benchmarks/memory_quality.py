"""How often getContext recalls the right memory, beside cosine search with MiniLM, and what 0.7 lets through.

    python benchmarks/memory_quality.py --data FOLDER

docs/contributing/benchmarks.md describes the folder's files. The first run stores and embeds 19,000 memories.
"""

import argparse
import asyncio
import random
from collections.abc import Sequence
from statistics import mean

import numpy as np

from benchmarks.memory_notes import NOTES, PERSONAL
from benchmarks.memory_server import Owner, acting_as, serving
from benchmarks.search_server import Record, read_options, read_queries
from mcp_hub_mcp.search import Embedder, digest_of

BASELINE = "sentence-transformers/all-MiniLM-L6-v2"
SETS = ("locomo-turns", "locomo-facts")
SIZES = (2, 24, 250, 2500, 8000)


def recall(found: Sequence[str], row: Record) -> float:
    """The share of a query's relevant memories that were found."""
    return len(set(found) & set(row["relevant"])) / len(row["relevant"])


async def store(owner: Owner, memories: Sequence[Sequence[str]]) -> None:
    """Stores the memories, unless an earlier run did."""
    if (await owner.call("listContext", limit=1))["total"] != len(memories):
        for key, content, *_ in memories:
            await owner.call("setContext", key=key, content=content)


async def vectors(embedder: Embedder, rows: Sequence[str]) -> np.ndarray:
    """The texts' vectors, from the cache where it has them."""
    texts = {digest_of(text): text for text in rows}
    known = dict(await embedder.cache.load(embedder.identity, list(texts)))
    new = {digest: await embedder.embed([text]) for digest, text in texts.items() if digest not in known}
    made = {digest: vector.tobytes() for digest, vector in new.items() if vector is not None}
    await embedder.cache.save(embedder.identity, made)
    known |= made
    return np.array([np.frombuffer(known[digest_of(text)], "<f4") for text in rows])


async def baseline(embedder: Embedder, memories: list[Record], rows: list[Record]) -> list[list[float]]:
    """Each query's recall by plain cosine search, with no threshold and at 0.7."""
    queries = await vectors(embedder, [row["query"] for row in rows])
    cosines = queries @ (await vectors(embedder, [memory["text"] for memory in memories])).T
    return [
        [
            recall([memories[at]["id"] for at in np.argsort(-line)[:5] if line[at] >= threshold], row)
            for threshold in (-1, 0.7)
        ]
        for row, line in zip(rows, cosines, strict=True)
    ]


async def answered(owner: Owner, queries: Sequence[str]) -> list[bool]:
    """For each query, whether any memory reaches 0.7."""
    return [bool(await owner.keys(query, threshold=0.7)) for query in queries]


async def main(options: argparse.Namespace) -> None:
    def read(name: str) -> list[Record]:
        return read_queries(options.data / f"{name}.jsonl")

    corpora = {name: read(f"{name}.corpus") for name in SETS}
    scopes = sorted({memory["scope"] for memory in corpora[SETS[0]]})
    unrelated = [row["query"] for row in read("xquad-en.queries")[::3]]
    owners = [*(f"{name}-{scope}" for name in SETS for scope in scopes), *(f"notes-{size}" for size in SIZES)]
    owners.append("personal")
    with serving(options.cache / "memory-quality", options.model, options.cache, owners) as server:
        await asyncio.to_thread(server.until_indexed)
        print("| Set | MiniLM cosine | at 0.7 | This server | at 0.7 | Unrelated queries answered at 0.7 |")
        print("|---|---|---|---|---|---|")
        async with Embedder(BASELINE, options.cache) as embedder:
            await embedder.until("ready", "failed")
            for name, corpus in corpora.items():
                theirs, ours, false_hits = [], [], []
                for turn, scope in enumerate(scopes):
                    memories = [memory for memory in corpus if memory["scope"] == scope]
                    rows = [row for row in read(f"{name}.queries") if row["scope"] == scope]
                    theirs += await baseline(embedder, memories, rows)
                    async with acting_as(server, f"{name}-{scope}") as owner:
                        await store(owner, [(memory["id"], memory["text"]) for memory in memories])
                        for row in rows:
                            found = [
                                await owner.keys(row["query"], threshold=threshold)
                                for threshold in (None, 0.7)
                            ]
                            ours.append([recall(keys, row) for keys in found])
                        false_hits += await answered(owner, unrelated[turn :: len(scopes)])
                cells = " | ".join(f"{it:.3f}" for it in (*np.mean(theirs, axis=0), *np.mean(ours, axis=0)))
                print(f"| {name} ({len(ours)}) | {cells} | {mean(false_hits):.0%} |", flush=True)

        others = [(memory["id"], memory["text"]) for corpus in corpora.values() for memory in corpus]
        random.Random(0).shuffle(others)
        print("\n| Memories | Note found | at 0.7 | Unrelated queries answered at 0.7 |\n|---|---|---|---|")
        for size in SIZES:
            async with acting_as(server, f"notes-{size}") as owner:
                await store(owner, [*NOTES, *others][:size])
                asked = [(key, query) for key, _, *queries in NOTES[:size] for query in queries]
                hits = [
                    sum([key in await owner.keys(query, threshold=threshold) for key, query in asked])
                    for threshold in (None, 0.7)
                ]
                cells = " | ".join(f"{count} of {len(asked)}" for count in hits)
                print(f"| {size:,} | {cells} | {mean(await answered(owner, unrelated)):.0%} |", flush=True)

        async with acting_as(server, "personal") as owner:
            await store(owner, PERSONAL)
            found = {key: await owner.keys(query, threshold=0.7) for key, _, query in PERSONAL}
        right = sum(key in keys for key, keys in found.items())
        wrong = sum(map(len, found.values())) - right
        print(f"\nAt 0.7, {len(found)} questions about the user: {right} right notes and {wrong} others.")


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
