"""What each signal of the ranker gains: the quality benchmarks, run once more without it.

    python benchmarks/search_ablation.py catalog --data FOLDER     # or: phrases, memory, documents

It runs the product's search in this process, where a signal can be switched off, and embeds each query once.
"""

import argparse
import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.documents_quality import OFF_TOPIC
from benchmarks.documents_server import SETS as DOCUMENT_SETS
from benchmarks.documents_server import read_set
from benchmarks.memory_notes import NOTES as SAMPLE_NOTES
from benchmarks.memory_notes import PERSONAL
from benchmarks.memory_quality import SETS as MEMORY_SETS
from benchmarks.memory_quality import recall
from benchmarks.search_quality import (
    first_and_top_five,
    query_sets,
    recall_and_mrr,
    rows_with_phrases,
    server_of,
)
from benchmarks.search_server import Record, option_parser, read_catalog, read_queries
from mcp_hub_mcp.discovery.search import needs
from mcp_hub_mcp.discovery.search.names import NameIndex, NameMatches
from mcp_hub_mcp.discovery.search.servers import CatalogSearch
from mcp_hub_mcp.discovery.search.sounds import SoundIndex
from mcp_hub_mcp.documents import search as documents
from mcp_hub_mcp.documents.chunking import document_of
from mcp_hub_mcp.documents.formats import markdown
from mcp_hub_mcp.memory import passages
from mcp_hub_mcp.search import (
    LISTINGS,
    NOTES,
    PROSE,
    RELEVANT,
    Embedder,
    Entry,
    Floats,
    Index,
    Query,
    digest_of,
)
from mcp_hub_mcp.search.keywords import KeywordIndex
from mcp_hub_mcp.search.ranking import rank
from mcp_hub_mcp.search.scoring import Style
from mcp_hub_mcp.search.text import query_terms

Switch = AbstractContextManager[Any]  # while it is entered, a signal is off
Measure = Callable[[], Awaitable[dict[str, str]]]  # gives one row of the table, by column

NEVER = re.compile("(?!)")
# Texts of one word, and queries of one word that have nothing to do with them.
WORDS = (
    "tulip",
    "gravel",
    "Lisbon",
    "deadline",
    "saxophone",
    "vinegar",
    "blue",
    "firewall",
    "cousin",
    "Friday",
)
OTHER_WORDS = (
    "hammer",
    "salary",
    "whale",
    "algebra",
    "pillow",
    "thunder",
    "jury",
    "carpet",
    "rocket",
    "verb",
)


class CachingEmbedder(Embedder):
    """Keeps the vectors of queries too, in memory and in the cache folder."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__(options.model, options.cache)
        self._known: dict[bytes, bytes] = {}

    async def embed(self, texts: Sequence[str], *, background: bool = False) -> Floats | None:
        if background:
            return await super().embed(texts, background=True)
        for text in texts:
            if (digest := digest_of(text)) not in self._known:
                self._known |= await self.cache.load(self.identity, [digest])
            if digest not in self._known:
                vectors = await super().embed([text])
                assert vectors is not None
                self._known[digest] = vectors.tobytes()
                await self.cache.save(self.identity, {digest: vectors.tobytes()})
        return np.array([np.frombuffer(self._known[digest_of(text)], "<f4") for text in texts])


def scoring_with(style: Style) -> Switch:
    return patch(
        "mcp_hub_mcp.search.index.rank", lambda table, query, vectors, _: rank(table, query, vectors, style)
    )


def plain_terms(_: KeywordIndex, words: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return {term: () for word in words for term in query_terms(word)}


def style_switches(style: Style) -> dict[str, Switch]:
    """A switch for each setting that the style turns on."""
    plain = Style(keyword_weight=0, fallback_similarity=style.fallback_similarity)
    return {
        f"`{field.name}`": scoring_with(replace(style, **{field.name: getattr(plain, field.name)}))
        for field in fields(style)
        if getattr(style, field.name) != getattr(plain, field.name)
    }


async def single_words(embedder: Embedder, style: Style) -> Measure:
    """How many pairs of unrelated words pass for a question and its answer."""
    index: Index[str] = Index(embedder, "single words", style=style)
    await index.put([Entry(word, word, [word]) for word in WORDS])
    await index.settled()

    async def measure() -> dict[str, str]:
        matches = [match for word in OTHER_WORDS for match in (await index.search(Query(word))).matches]
        passing = sum(match.relevance >= RELEVANT for match in matches)
        return {"Unrelated words matched": f"{passing} of {len(matches)}"}

    return measure


def framed(row: Record) -> Record:
    """The same queries as people often put them. No set has many of that kind."""
    queries = row.get("queries", [row["query"]])
    return row | {"queries": [f"is there an MCP server to {query}" for query in queries]}


async def catalog_search(file: Path, embedder: Embedder) -> CatalogSearch:
    search = CatalogSearch(embedder)
    await search.index([server_of(record) for record in read_catalog(file)])
    await search.wait_until_embedded()
    return search


async def catalog(options: argparse.Namespace, embedder: Embedder) -> tuple[Measure, dict[str, Switch]]:
    sets = query_sets(options.data)
    for file, name in (
        ("catalog.json", "English tasks"),
        ("catalog-livemcpbench.json", "LiveMCPBench steps"),
    ):
        sets[file][f"{name}, framed"] = list(map(framed, sets[file][name]))
    searches = {file: await catalog_search(options.data / file, embedder) for file in sets}

    async def top_ten(file: str, is_marked: dict[str, bool], query: str) -> list[int]:
        results = await searches[file].find(query)
        is_marked[query] = results.nearest_only
        return [hit.server.id or 0 for hit in results.hits[:10]]

    async def measure() -> dict[str, str]:
        cells = {}
        marked: dict[bool, list[bool]] = {False: [], True: []}  # by whether the query has an answer
        for file, rows_by_name in sets.items():
            for name, rows in rows_by_name.items():
                is_marked: dict[str, bool] = {}
                cell = await recall_and_mrr(partial(top_ten, file, is_marked), rows)
                has_answers = bool(rows[0]["relevant"])
                if has_answers:
                    cells[name] = cell
                # Some sets repeat others, and in-house the mark means little without phrases.
                if not rows[0].keys() & {"queries", "parts"} and not name.startswith("In-house"):
                    marked[has_answers] += is_marked.values()
        return cells | {"Marked: no answer / others": f"{mean(marked[False]):.0%} / {mean(marked[True]):.0%}"}

    no_names = NameMatches(exact=(), boosts={}, is_name=False, spellings=())
    switches = style_switches(LISTINGS)
    del switches["`corpus_mean_weight_with_phrases`"]
    return measure, switches | {
        "Names": patch.object(NameIndex, "match", lambda *_: no_names),
        "Names by sound": patch.object(SoundIndex, "find", lambda *_: ""),
        "Separate needs": patch.object(needs, "needs_of", lambda *_, **__: []),
        "Compounds with and without a space": patch.object(KeywordIndex, "_terms_with_variants", plain_terms),
        "Local paths": patch.object(needs, "_LOCAL_PATH", NEVER),
        'Not embedding "a server that"': patch.object(needs, "_ASKING_FOR_A_SERVER", NEVER),
        "Embedding the keywords too": patch.object(needs, "wordings_of", lambda text: [text]),
    }


async def phrases(options: argparse.Namespace, embedder: Embedder) -> tuple[Measure, dict[str, Switch]]:
    sets = []
    for file, rows_by_name in query_sets(options.data).items():
        search = await catalog_search(options.data / file, embedder)
        sets += [(name, search, rows_with_phrases(rows)) for name, rows in rows_by_name.items()]

    async def measure() -> dict[str, str]:
        cells, marked = {}, {}
        for name, search, rows in sets:
            found = [await search.find(row["query"], phrases=row["phrases"]) for row in rows]
            marked[name] = [results.nearest_only for results in found]
            if rows and rows[0]["relevant"]:
                rankings = [[hit.server.id or 0 for hit in results.hits[:5]] for results in found]
                cells[name] = first_and_top_five(rankings, rows)
        shares = f"{mean(marked['In-house, no answer']):.0%} / {mean(marked['In-house']):.0%}"
        return cells | {"Marked in-house: no answer / others": shares}

    return measure, {
        "The request's share": patch("mcp_hub_mcp.search.ranking._REQUEST_SHARE", 0),
        "`corpus_mean_weight_with_phrases`": style_switches(LISTINGS)["`corpus_mean_weight_with_phrases`"],
        "Local paths": patch.object(needs, "_LOCAL_PATH", NEVER),
    }


async def memory(options: argparse.Namespace, embedder: Embedder) -> tuple[Measure, dict[str, Switch]]:
    def read(name: str) -> list[Record]:
        return read_queries(options.data / f"{name}.jsonl")

    async def index_of(memories: Sequence[Sequence[str]]) -> Index[str]:
        index: Index[str] = Index(embedder, "memories", style=NOTES)
        await index.put(
            [
                Entry(
                    key, key, passages.embedding_texts(key, text), passages.keyword_texts(key, text, {}), -n
                )
                for n, (key, text, *_) in enumerate(memories)
            ]
        )
        await index.settled()
        return index

    async def found(index: Index[str], query: str, threshold: float = RELEVANT) -> list[str]:
        matches = (await index.search(Query(query, limit=5))).matches
        return [match.value for match in matches if match.relevance >= threshold]

    corpora = {name: read(f"{name}.corpus") for name in MEMORY_SETS}
    questions = {name: read(f"{name}.queries") for name in MEMORY_SETS}
    conversations = {
        (name, scope): await index_of([(row["id"], row["text"]) for row in corpus if row["scope"] == scope])
        for name, corpus in corpora.items()
        for scope in {row["scope"] for row in corpus}
    }
    others = [(row["id"], row["text"]) for corpus in corpora.values() for row in corpus]
    random.Random(0).shuffle(others)
    stores = {size: await index_of([*SAMPLE_NOTES, *others][:size]) for size in (24, 2500)}
    personal = await index_of(PERSONAL)
    measure_single_words = await single_words(embedder, NOTES)
    unrelated = [row["query"] for row in read("xquad-en.queries")[::3]]

    async def measure() -> dict[str, str]:
        cells = {}
        for name, rows in questions.items():
            recalls = [recall(await found(conversations[name, it["scope"]], it["query"]), it) for it in rows]
            cells[name] = f"{mean(recalls):.3f}"
        for size, store in stores.items():
            hits = sum(
                [key in await found(store, query) for key, _, *asked in SAMPLE_NOTES for query in asked]
            )
            answered = mean([bool(await found(store, query)) for query in unrelated])
            cells[f"{size:,} notes: found / unrelated answered"] = f"{hits} / {answered:.0%}"
        is_right = [key == it for key, _, query in PERSONAL for it in await found(personal, query)]
        cells["About the user: right / wrong"] = f"{is_right.count(True)} / {is_right.count(False)}"
        return cells | await measure_single_words()

    return measure, style_switches(NOTES) | {
        "Everyday words in compounds": patch("mcp_hub_mcp.search.scoring._COMPOUND_COVERAGE", 0)
    }


async def prose(options: argparse.Namespace, embedder: Embedder) -> tuple[Measure, dict[str, Switch]]:
    measure_single_words = await single_words(embedder, PROSE)
    sets = {}
    for name in DOCUMENT_SETS:
        corpus, queries = read_set(options, name)
        search = documents.DocumentSearch(embedder)
        for number, row in enumerate(corpus):
            await search.put(f"{number}.md", document_of(markdown.sections(row["text"].encode())))
        while search.indexing:  # noqa: ASYNC110 - it has no event to wait for
            await asyncio.sleep(0.1)
        sets[name] = search, {f"{number}.md": row["id"] for number, row in enumerate(corpus)}, queries

    async def measure() -> dict[str, str]:
        cells, refused = {}, 0
        for name, (search, ids, queries) in sets.items():
            recalls = []
            for row in queries:
                result = await search.find(row["query"], limit=5)
                recalls.append(recall([ids[passage.source] for passage in result.passages], row))
            cells[name] = f"{mean(recalls):.3f}"
            refused += sum([not (await search.find(query, limit=5)).passages for query in OFF_TOPIC])
        cells["Off-topic with no passage"] = f"{refused} of {len(OFF_TOPIC) * len(sets)}"
        return cells | await measure_single_words()

    return measure, style_switches(PROSE) | {
        "Embedding the keywords too": patch.object(documents, "wordings_of", lambda text: [text])
    }


CORPORA = {"catalog": catalog, "phrases": phrases, "memory": memory, "documents": prose}


async def main(options: argparse.Namespace) -> None:
    async with CachingEmbedder(options) as embedder:
        await embedder.until("ready", "failed")
        measure, switches = await CORPORA[options.corpus](options, embedder)
        for number, (name, switch) in enumerate({"Nothing": nullcontext(), **switches}.items()):
            with switch:
                cells = await measure()
            if not number:
                print(f"| Left out | {' | '.join(cells)} |\n|---{'|---' * len(cells)}|")
            print(f"| {name} | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    parser = option_parser(__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    asyncio.run(main(parser.parse_args()))
