"""Finds the passages that answer a question: the documents' chunks as entries of the search engine."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from mcp_hub_mcp.documents.model import Chunk, Document
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.search import PROSE, RELEVANT, Embedder, Entry, Index, Match, Query, wordings_of

_CANDIDATES = 100
# The odds of a passage are divided by this for each better one from its file, and again from its section.
_REPEAT_PENALTY = 8


class DocumentPassage(NamedTuple):
    """A chunk, with the document that it is from and the name under which that is cited."""

    source: str
    document: Document
    chunk: Chunk


@dataclass(frozen=True, slots=True)
class SearchResult:
    """The passages found, and a notice if the ranking had to do without some vectors."""

    passages: Sequence[DocumentPassage]
    notice: Message | None


class DocumentSearch:
    """The search index over all the documents' chunks."""

    def __init__(self, embedder: Embedder) -> None:
        self._index: Index[DocumentPassage] = Index(embedder, "the documents", style=PROSE)
        self._chunk_counts: dict[str, int] = {}

    async def aclose(self) -> None:
        await self._index.aclose()

    @property
    def indexing(self) -> bool:
        return self._index.indexing

    @property
    def progress(self) -> tuple[int, int]:
        """How many chunks have their vectors, and how many there are."""
        return self._index.progress

    async def put(self, source: str, document: Document | None) -> None:
        """Replaces a file's chunks, or with None removes them. Keywords find them at once, and vectors follow."""
        chunks = document.chunks if document else ()
        surplus = range(len(chunks), self._chunk_counts.pop(source, 0))
        if surplus:
            await self._index.remove((source, number) for number in surplus)
        if document:
            self._chunk_counts[source] = len(chunks)
            await self._index.put(await asyncio.to_thread(entries_of, source, document))

    async def find(self, query: str, limit: int) -> SearchResult:
        """The relevant passages, best first."""
        wordings = await asyncio.to_thread(wordings_of, query)
        ranking = await self._index.search(Query(query, limit=_CANDIDATES, wordings=wordings))
        passages = await asyncio.to_thread(_diversify, ranking.matches)
        return SearchResult(passages[:limit], ranking.notice)


def entries_of(source: str, document: Document) -> list[Entry[DocumentPassage]]:
    """A search entry for each of a document's chunks."""
    name = source.removesuffix(PurePosixPath(source).suffix)
    entries = []
    for number, chunk in enumerate(document.chunks):
        text = document.text_of(chunk)
        embedded = "\n".join(part for part in (chunk.sheet, chunk.heading, text) if part)
        # The file's name counts as keywords only, so that renaming it costs no embedding.
        entries.append(
            Entry(
                (source, number),
                DocumentPassage(source, document, chunk),
                (embedded,),
                (f"{name}\n{embedded}",),
            )
        )
    return entries


def _diversify(matches: Sequence[Match[DocumentPassage]]) -> list[DocumentPassage]:
    """The relevant matches, reordered so that one file or section does not take every place."""
    seen: Counter[object] = Counter()
    weighted = []
    for match in takewhile(lambda match: match.relevance >= RELEVANT, matches):
        passage = match.value
        chunk = passage.chunk
        section = passage.source, chunk.heading, chunk.page, chunk.sheet, chunk.slide
        repeats = seen[passage.source] + seen[section]
        odds = match.relevance / max(1 - match.relevance, 1e-15)
        weighted.append((odds / _REPEAT_PENALTY**repeats, passage))
        seen.update([passage.source, section])
    return [passage for _, passage in sorted(weighted, key=lambda pair: -pair[0])]
