"""Finds the servers that fit a need: the catalog as entries of the search engine."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mcp_hub_mcp.discovery.languages import Languages
from mcp_hub_mcp.discovery.search.names import NameIndex, searchable_name
from mcp_hub_mcp.discovery.search.needs import read_request
from mcp_hub_mcp.discovery.search.results import SearchResults, ServerHit
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.search import (
    LISTINGS,
    Embedder,
    Entry,
    Index,
    Lazy,
    Query,
    Ranking,
    Rescorer,
    keywords_of,
    rank_once,
    split_identifier,
)
from mcp_hub_mcp.text import language_of
from mcp_hub_mcp.trust.model import Server, ServerFilter

if TYPE_CHECKING:  # it is imported only if usage is on
    from mcp_hub_mcp.discovery.usage.learner import Learner

# How many characters are indexed. A description says what it is for at the start, and goes on to examples.
_SERVER_EMBEDDED_CHARS = 1000
_TOOL_EMBEDDED_CHARS = 300
_TOOL_KEYWORD_CHARS = 500
# Each tool is embedded, and read by every search. Real servers have a few hundred at most.
_MAX_INDEXED_TOOLS = 1000
_MAX_MATCHED_TOOLS = 3  # that a hit names
_MIN_TOOL_RELEVANCE = 0.5  # for a hit to name a tool

# For a source's own search, which looks for each keyword as one literal string.
_MAX_LITERAL_QUERY_CHARS = 40
_MAX_LITERAL_KEYWORDS = 4
_UNINDEXED_RANKING = ThreadPool("ranking the Hub's search results", max_jobs=1000)

# The Hub has no field for this, only a free announcement. A wrong guess merely swaps two near-equal servers.
_OUT_OF_SERVICE = re.compile(
    r"\b(?:retir|deprecat|discontinu|decommission|sunset|obsolete|supersede|replaced by|no longer|end.of.life|eol\b"
    r"|shut|unmaintained|outage|unavailable|out of service|instead\W*$)"
    r"|(?<!-)(?<!drill )\bdown\b|종료|중단|중지|폐기|폐지|장애|終了|廃止|停止|障害|下线|停用|弃用",
    re.IGNORECASE,
)

_Entries = Mapping[Hashable, Entry[Server]]  # by key


class CatalogSearch:
    """The search index of the catalog's approved servers, by keywords, meaning, name and past choices.

    With `on_demand` nothing is indexed until a search needs it, which most commands never do.
    """

    def __init__(
        self,
        embedder: Embedder,
        learner: "Learner | None" = None,
        *,
        on_demand: bool = False,
        keyword_file: Path | None = None,
    ) -> None:
        self._on_demand = on_demand
        self._unindexed: Sequence[Server] | None = None
        self._learner = learner
        self._index: Index[Server] = Index(embedder, "the catalog", style=LISTINGS, keyword_file=keyword_file)
        self._names = NameIndex({})
        self._languages = Languages()
        self._demoted: Sequence[Hashable] = ()
        self._entries: dict[Hashable, Entry[Server]] = {}  # as the index and the names have them, by key
        self._keys: set[Hashable] = set()  # all that the index may have, even after a cancelled update
        self._updating = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._index.aclose()

    @property
    def indexing(self) -> bool:
        is_learning = self._learner is not None and self._learner.is_loading
        return self._index.indexing or self._updating.locked() or is_learning

    @property
    def progress(self) -> tuple[int, int]:
        """How many texts are embedded, and how many there are."""
        return self._index.progress

    async def wait_until_embedded(self) -> None:
        await self._catch_up()
        await self._index.settled()

    async def index(self, servers: Sequence[Server]) -> None:
        """Replaces the indexed servers. It returns once keywords find them, and embeds them in the background.

        A server that is the same object as last time costs next to nothing.
        """
        if self._on_demand:
            self._unindexed = servers
        else:
            await self._update(servers)

    async def _catch_up(self) -> None:
        if (servers := self._unindexed) is not None:
            await self._update(servers)
            if self._unindexed is servers:
                self._unindexed = None

    async def _update(self, servers: Sequence[Server]) -> None:
        async with self._updating:
            known, self._entries = self._entries, {}  # so that the next update redoes one that is cut short
            entries = await asyncio.to_thread(_entries_of, servers, known)
            self._names = await asyncio.to_thread(_updated_names, self._names, known, entries)
            self._languages = await asyncio.to_thread(Languages, servers)
            self._demoted = await asyncio.to_thread(_out_of_service, servers)
            await self._index.remove(self._keys - entries.keys())
            self._keys = set(entries)
            await self._index.put([entry for key, entry in entries.items() if entry is not known.get(key)])
            self._entries = entries

    async def find(
        self, query: str, keep: ServerFilter | None = None, phrases: Sequence[str] = ()
    ) -> SearchResults:
        """The indexed servers that fit `query` and pass `keep`. `phrases` say its needs in a listing's words."""
        await self._catch_up()
        learned = self._learner.learned if self._learner else None
        engine_query = await asyncio.to_thread(
            _engine_query, query, keep, phrases, self._names, self._index.knows, self._demoted, learned
        )
        return _results(await self._index.search(engine_query), engine_query, self._languages)

    @staticmethod
    def literal_keywords(query: str, phrases: Sequence[str] = ()) -> list[str]:
        """What to ask of a search that matches only literal text: the query if it is short, and its keywords."""
        whole_query = [query] if len(query) <= _MAX_LITERAL_QUERY_CHARS else []
        # The texts take turns, so that each language is asked for.
        by_turns = chain.from_iterable(zip_longest(*map(keywords_of, (*phrases, query))))
        keywords = list(dict.fromkeys(filter(None, by_turns)))
        return [*whole_query, *keywords[:_MAX_LITERAL_KEYWORDS]]

    @staticmethod
    async def rank_unindexed(
        servers: Sequence[Server], query: str, keep: ServerFilter | None = None, phrases: Sequence[str] = ()
    ) -> SearchResults:
        """Runs `rank_by_words` off the event loop."""
        return await _UNINDEXED_RANKING.run(rank_by_words, servers, query, keep, phrases)


def rank_by_words(
    servers: Sequence[Server], query: str, keep: ServerFilter | None = None, phrases: Sequence[str] = ()
) -> SearchResults:
    """Ranks a short list of servers once, by keywords and names alone."""
    entries = _entries_of(servers, known={})
    names = NameIndex({key: entry.value for key, entry in entries.items()})
    engine_query = _engine_query(query, keep, phrases, names, lambda word: False, _out_of_service(servers))
    return _results(rank_once(entries.values(), engine_query, LISTINGS), engine_query, Languages(servers))


def _entries_of(servers: Sequence[Server], known: _Entries) -> dict[Hashable, Entry[Server]]:
    """An entry for each server, by key. Those of `known` that still hold are used again."""
    entries: dict[Hashable, Entry[Server]] = {}
    for order, server in enumerate(sorted(servers, key=_tie_breaker)):
        entry = known.get(server.key)
        if entry is None or entry.value is not server:
            entry = entry_of(server, order)
        elif entry.order != order:
            entry = replace(entry, order=order)
        entries[entry.key] = entry
    return entries


def _tie_breaker(server: Server) -> tuple[bool, int]:
    """Of equal matches, the company's own come first, and then the most favourited."""
    return not server.in_house, -(server.favorites_count or 0)


def _out_of_service(servers: Sequence[Server]) -> list[Hashable]:
    """The keys of those that are down or retired. Our own check of a server counts for more than its source's."""
    return [
        server.key
        for server in servers
        if server.deprecated
        or server.verification.is_down
        or (server.health == "unhealthy" and server.verification.state == "not_checked")
        or _OUT_OF_SERVICE.search(server.announcement)
    ]


def _updated_names(names: NameIndex, before: _Entries, after: _Entries) -> NameIndex:
    """The names of `after`, given those of `before`. They are indexed anew only if a listing has changed."""
    if before and before.keys() == after.keys():
        changed = [
            (before[key].value, entry.value) for key, entry in after.items() if entry is not before[key]
        ]
        if all(NameIndex.reads_alike(old, new) for old, new in changed):
            for old, new in changed:
                names.replace_tools(old, new)
            return names
    return NameIndex({key: entry.value for key, entry in after.items()})


def entry_of(server: Server, order: int) -> Entry[Server]:
    """A server as the engine indexes it: passage 0 is the server itself, and then comes one for each tool."""
    name = split_identifier(server.title or server.short_name)
    tags = ", ".join(server.tags)
    passages = [_one_line(f"{name}: {server.description[:_SERVER_EMBEDDED_CHARS]} {tags}")]
    keywords = [f"{searchable_name(server)} {server.title} {server.description} {tags}"]
    for tool in server.known_tools[:_MAX_INDEXED_TOOLS]:
        description = tool.description[:_TOOL_KEYWORD_CHARS]
        passage = _one_line(f"{name}: {split_identifier(tool.name)}. {description}")
        passages.append(passage[:_TOOL_EMBEDDED_CHARS])
        keywords.append(f"{tool.name} {description}")
    return Entry(server.key, server, passages, keywords, order)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _engine_query(
    text: str,
    keep: ServerFilter | None,
    phrases: Sequence[str],
    names: NameIndex,
    is_known_word: Callable[[str], bool],
    demoted: Sequence[Hashable],
    learned: Rescorer | None = None,
) -> Query[Server]:
    named = names.match(text, is_known_word)
    request = read_request(text, named.spellings, has_phrases=bool(phrases))
    return Query(
        request.text,
        keep,
        exact=named.exact,
        boosts=named.boosts,
        wordings=request.wordings,
        needs=request.needs,
        phrases=phrases,
        demoted=demoted,
        rescorer=None if named.is_name else learned,
    )


def _results(ranking: Ranking[Server], query: Query[Server], languages: Languages) -> SearchResults:
    """The ranking in the catalog's terms. A hit is built only when it is read, as most never are."""

    def hit_at(position: int) -> ServerHit:
        match = ranking.matches[position]
        known_tools = match.value.known_tools
        tools = [
            known_tools[passage - 1].name
            for passage, relevance in match.passages.items()
            if passage > 0 and relevance >= _MIN_TOOL_RELEVANCE
        ]
        return ServerHit(match.value, tuple(tools[:_MAX_MATCHED_TOOLS]), match.fits, match.phrases)

    unmet = (
        () if _may_be_mispaired(ranking, query) else tuple(filter(languages.are_covered_by, ranking.unmet))
    )
    doubtful = tuple(need for need in ranking.unmet if need not in unmet)
    return SearchResults(
        Lazy(len(ranking.matches), hit_at),
        notices=(ranking.notice,) if ranking.notice else (),
        is_unsure=bool(doubtful) if query.phrases else not ranking.is_sure,
        unmet_needs=unmet,
        doubtful_needs=doubtful,
        languages=languages.names,
        by_keywords=ranking.notice is not None,
    )


def _may_be_mispaired(ranking: Ranking[Server], query: Query[Server]) -> bool:
    """Whether a phrase of a need that was met may have been taken for the translation of another need.

    Without a model, phrases are paired by their order, which holds only if each language has as many.
    """
    by_language = Counter(map(language_of, query.phrases))
    return ranking.notice is not None and ranking.is_sure and len(set(by_language.values())) > 1
