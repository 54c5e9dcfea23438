"""Finds the servers that fit a need: the catalog as entries of the search engine."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Self

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.search.names import Names, searched_name, short_name
from mcp_hub_mcp.catalog.search.needs import read_request
from mcp_hub_mcp.search import (
    LISTINGS,
    Embedder,
    Entry,
    Index,
    Lazy,
    Query,
    Ranking,
    rank_once,
    split_identifier,
)

Keep = Callable[[Server], bool]

# Characters. A description says what it is for at the start, and goes on to arguments and examples.
_SERVER_MEANING, _TOOL_MEANING, _TOOL_KEYWORDS = 1000, 300, 500
_MOST_TOOLS = 3
# Each is embedded, and read by every search. Real servers have a few hundred at most.
_MOST_INDEXED_TOOLS = 1000
_TOOL_MATCHES = 0.5  # relevance


@dataclass(frozen=True, slots=True)
class Hit:
    server: Server
    matched_tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Matches:
    hits: Sequence[Hit]
    nearest_only: bool = False
    notice: str | None = None


class Finder:
    def __init__(self, embedder: Embedder) -> None:
        self._index: Index[Server] = Index(embedder, "the catalog", style=LISTINGS)
        self._names = Names({})
        self._keys: set[Hashable] = set()
        self._updating = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._index.aclose()

    @property
    def indexing(self) -> bool:
        return self._index.indexing or self._updating.locked()

    @property
    def progress(self) -> tuple[int, int]:
        return self._index.progress

    async def settled(self) -> None:
        await self._index.settled()

    async def index(self, servers: Sequence[Server]) -> None:
        """Makes these the whole catalog. Returns once keywords find them; their meaning follows."""
        async with self._updating:
            entries, names = await asyncio.to_thread(_prepare, servers)
            keys = {entry.key for entry in entries}
            await self._index.remove(self._keys - keys)
            self._keys, self._names = keys, names
            await self._index.put(entries)

    async def find(self, query: str, keep: Keep | None = None) -> Matches:
        asked = await asyncio.to_thread(_query, query, keep, self._names, self._index.knows)
        return _matches(await self._index.search(asked))


def rank_by_words(servers: Sequence[Server], query: str, keep: Keep | None = None) -> Matches:
    """A one-off keyword ranking of a short list."""
    entries, names = _prepare(servers)
    return _matches(rank_once(entries, _query(query, keep, names, lambda word: False), LISTINGS))


def _prepare(servers: Sequence[Server]) -> tuple[list[Entry[Server]], Names]:
    preferred = sorted(servers, key=lambda server: (server.source != "hub", -(server.favorites_count or 0)))
    entries = [entry_of(server, order) for order, server in enumerate(preferred)]
    return entries, Names({entry.key: entry.value for entry in entries})


def entry_of(server: Server, order: int) -> Entry[Server]:
    name = split_identifier(server.title or short_name(server))
    tags = ", ".join(server.tags)
    passages = [_line(f"{name}: {server.description[:_SERVER_MEANING]} {tags}")]
    keywords = [f"{searched_name(server)} {server.title} {server.description} {tags}"]
    for tool in server.tools[:_MOST_INDEXED_TOOLS]:
        description = tool.description[:_TOOL_KEYWORDS]
        passages.append(_line(f"{name}: {split_identifier(tool.name)}. {description}")[:_TOOL_MEANING])
        keywords.append(f"{tool.name} {description}")
    return Entry((server.source, server.id, server.name), server, passages, keywords, order)


def _line(text: str) -> str:
    return " ".join(text.split())


def _query(text: str, keep: Keep | None, names: Names, is_word: Callable[[str], bool]) -> Query[Server]:
    request, needs = read_request(text)
    reading = names.read(text, is_word)
    return Query(
        " ".join((request, *reading.spellings)), keep, exact=reading.exact, boosts=reading.boosts, needs=needs
    )


def _matches(ranking: Ranking[Server]) -> Matches:
    def hit_at(place: int) -> Hit:
        match = ranking.matches[place]
        fitting = (number for number, relevance in match.passages.items() if relevance >= _TOOL_MATCHES)
        tools = [match.value.tools[number - 1].name for number in fitting if number]
        return Hit(match.value, tuple(tools[:_MOST_TOOLS]))

    return Matches(Lazy(len(ranking.matches), hit_at), ranking.nearest_only, ranking.notice)
