"""The latency of rag_search at the client over 100,000 chunks, the time to read them, and memory.

    python benchmarks/documents_speed.py --data FOLDER

The files are made of the English sets' sentences, shuffled. Their vectors are random, put into a scratch
cache beforehand; queries are the sets' own, embedded by the real model, and none is asked twice.
"""

import asyncio
import random
import re
import shutil
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from statistics import median, quantiles

import numpy as np

from benchmarks.documents_server import read_set, serving_folder, sources_for
from benchmarks.search_server import read_options
from benchmarks.search_speed import resident_megabytes
from mcp_hub_mcp.documents.chunking import document_of
from mcp_hub_mcp.documents.model import Section
from mcp_hub_mcp.documents.search import entries_of
from mcp_hub_mcp.search import Embedder, digest_of
from mcp_hub_mcp.search.embedding import layout

FILES = 2000
SECTIONS = 50  # in each file
SECTION_CHARS = 700


def write_file(path: Path, sentences: list[str]) -> list[str]:
    """Writes one file of random sentences, and returns the texts that the server will want vectors for."""
    choose = random.Random(path.name).choices
    sections = []
    for number in range(SECTIONS):
        heading, body = f"Part {number}", " ".join(choose(sentences, k=10))[:SECTION_CHARS].strip()
        sections.append(Section(f"# {heading}\n\n{body}", heading))
    document = document_of(sections)
    path.write_text(document.text, encoding="utf-8")
    return [entry.passages[0] for entry in entries_of(path.name, document)]


async def prepare(options: Namespace, folder: Path, cache: Path, sentences: list[str]) -> None:
    """Fills `folder` with files, and `cache` with the built model and a random vector for each chunk."""
    async with Embedder(options.model, options.cache) as embedder:
        await embedder.until("ready", "failed")
        assert embedder.scale, embedder.status.reason
    shutil.copytree(*(layout.built_folder(options.model, each) for each in (options.cache, cache)))
    store, noise = Embedder(None, cache).cache, np.random.default_rng(0)
    for number in range(FILES):
        texts = write_file(folder / f"{number}.md", sentences)
        vectors = noise.standard_normal((len(texts), len(embedder.scale.mean_vector)), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        rows = {digest_of(text): vector.tobytes() for text, vector in zip(texts, vectors, strict=True)}
        await store.save(embedder.identity, rows)


async def main(options: Namespace) -> None:
    (docs, long_queries), (xquad, short_queries) = read_set(options, "docs"), read_set(options, "xquad-en")
    texts = " ".join(row["text"] for row in docs + xquad)
    sentences = sorted(set(re.findall(r"[A-Z][A-Za-z0-9 ,'()-]{40,300}\.", texts)))
    queries = dict.fromkeys(row["query"] for row in long_queries + short_queries[::2])
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        await prepare(options, Path(folder), Path(cache), sentences)
        async with serving_folder(Path(folder), options.model, Path(cache)) as served:
            first = served.start_seconds
        async with serving_folder(Path(folder), options.model, Path(cache)) as served:
            await sources_for(served, "a first call, for which the client fetches the tool's schema")
            times = []
            for query in queries:
                started = time.perf_counter()
                await sources_for(served, query)
                times.append((time.perf_counter() - started) * 1000)
            memory = resident_megabytes(served.pid)
    print("| Chunks | Median | p95 | First start | Restart | Memory |\n|---|---|---|---|---|---|")
    latency = f"{median(times):.0f} ms | {quantiles(times, n=20)[-1]:.0f} ms"
    print(
        f"| {FILES * SECTIONS:,} | {latency} | {first:.0f} s | {served.start_seconds:.0f} s | {memory:.0f} MB |"
    )


if __name__ == "__main__":
    asyncio.run(main(read_options(__doc__)))
