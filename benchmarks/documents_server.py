"""What the two document benchmarks share: a real server on a folder, and the sets to fill it with."""

import argparse
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.search_server import Record, Served, read_queries, serving

SETS = ("docs", "xquad-en", "xquad-zh", "jsquad")


def read_set(options: argparse.Namespace, name: str) -> tuple[list[Record], list[Record]]:
    """A data set's passages and its questions."""
    corpus, queries = (read_queries(options.data / f"{name}.{part}.jsonl") for part in ("corpus", "queries"))
    return corpus, queries


@asynccontextmanager
async def serving_folder(folder: Path, model: str, cache: Path) -> AsyncIterator[Served]:
    with patch.dict("os.environ", DATA_DIR=str(folder)):
        async with serving("none", model, cache, toolsets="docs") as served:
            yield served


async def sources_for(served: Served, query: str) -> list[str]:
    """The file of each passage that rag_search returns."""
    result = await served.client.call_tool("rag_search", {"query": query})
    assert not result.is_error, result.content
    return [passage["source"] for passage in result.structured_content["passages"]]
