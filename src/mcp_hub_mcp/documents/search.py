"""Finds the passages that answer a question: the documents' chunks as entries of the search engine."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from mcp_hub_mcp.documents.model import Chunk, Document
from mcp_hub_mcp.search import PROSE, RELEVANT, Embedder, Entry, Index, Match, Query

_CANDIDATES = 100
# The odds of a passage are divided by this for each better one from its file, and again from its section.
_REPEAT = 8


class Passage(NamedTuple):
    source: str
    document: Document
    chunk: Chunk


@dataclass(frozen=True, slots=True)
class Found:
    passages: Sequence[Passage]
    notice: str | None


class Finder:
    def __init__(self, embedder: Embedder) -> None:
        self._index: Index[Passage] = Index(embedder, "the documents", style=PROSE)
        self._sizes: dict[str, int] = {}

    async def aclose(self) -> None:
        await self._index.aclose()

    @property
    def indexing(self) -> bool:
        return self._index.indexing

    @property
    def progress(self) -> tuple[int, int]:
        return self._index.progress

    async def put(self, source: str, document: Document | None) -> None:
        """Makes this the file's whole content. Returns once keywords find it; its meaning follows."""
        chunks = document.chunks if document else ()
        surplus = range(len(chunks), self._sizes.pop(source, 0))
        if surplus:
            await self._index.remove((source, number) for number in surplus)
        if document:
            self._sizes[source] = len(chunks)
            await self._index.put(await asyncio.to_thread(entries_of, source, document))

    async def find(self, query: str, limit: int) -> Found:
        """Only passages that are relevant, best first."""
        ranking = await self._index.search(Query(query, limit=_CANDIDATES))
        return Found((await asyncio.to_thread(_varied, ranking.matches))[:limit], ranking.notice)


def entries_of(source: str, document: Document) -> list[Entry[Passage]]:
    name = source.removesuffix(PurePosixPath(source).suffix)
    entries = []
    for number, chunk in enumerate(document.chunks):
        text = document.text_of(chunk)
        meaning = "\n".join(part for part in (chunk.sheet, chunk.heading, text) if part)
        # The file's name counts as keywords only, so that renaming it costs no embedding.
        entries.append(
            Entry((source, number), Passage(source, document, chunk), (meaning,), (f"{name}\n{meaning}",))
        )
    return entries


def _varied(matches: Sequence[Match[Passage]]) -> list[Passage]:
    """The relevant ones, so ordered that one long section does not fill every place with more of the same."""
    seen: Counter[object] = Counter()
    weighed = []
    for match in takewhile(lambda match: match.relevance >= RELEVANT, matches):
        passage = match.value
        chunk = passage.chunk
        places = passage.source, (passage.source, chunk.heading, chunk.page, chunk.sheet, chunk.slide)
        odds = match.relevance / max(1 - match.relevance, 1e-15)
        weighed.append((odds / _REPEAT ** sum(seen[place] for place in places), passage))
        seen.update(places)
    return [passage for _, passage in sorted(weighed, key=lambda pair: -pair[0])]
