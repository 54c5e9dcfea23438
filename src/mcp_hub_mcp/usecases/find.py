"""The one search of the catalog, and what is noted of it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.discovery.search.results import SearchResults, ServerHit
from mcp_hub_mcp.discovery.usage.events import Search
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.trust.model import Server, ServerFilter, ServerKey
from mcp_hub_mcp.usecases.services import Services

MAX_QUERY_CHARS = 4000
MAX_PHRASES = 8
MAX_PHRASE_CHARS = 300

_MAX_NOTED_HITS = 100


def visible_query(text: str) -> str:
    return visible(text.replace("\0", " ")).strip()


async def find(
    services: Services, query: str, keep: ServerFilter | None = None, phrases: Sequence[str] = ()
) -> SearchResults:
    """The approved servers that fit `query` and pass `keep`, best first. `phrases` say it in a listing's words."""
    catalog, index = services.catalog, services.index
    await catalog.refresh(may_use_own_search=True)
    listings = catalog.listings
    answers = (
        await listings.ask_own_searches(index.literal_keywords(query, phrases))
        if listings.needs_own_search
        else {}
    )
    if not answers:
        listings.require_data()
        results = await index.find(query, keep, phrases)
        if not all(mirror.snapshot for mirror in listings.mirrors.values()):
            results = _as_inconclusive(results)
        return replace(results, notices=listings.notices() + results.notices)

    # What the sources without a snapshot found by themselves comes first, and then the hits of the others.
    answered = {mirror.source.name for mirror in answers}
    found = [server for answer in answers.values() for server in await catalog.assess(answer)]
    first = await index.rank_unindexed(found, query, keep, phrases)
    others = await index.find(
        query, lambda it: it.source not in answered and (keep is None or keep(it)), phrases
    )
    notices = tuple(Message("catalog.own_search", source=mirror.source.title) for mirror in answers)
    results = replace(
        first,
        hits=[*first.hits, *others.hits],
        notices=notices + listings.notices(except_for=answered),
        by_keywords=True,
    )
    return _as_inconclusive(results)


def _as_inconclusive(results: SearchResults) -> SearchResults:
    """For a search that could not see the whole catalog: what it did not find may still be there."""
    doubtful = results.unmet_needs + results.doubtful_needs
    return replace(
        results, unmet_needs=(), doubtful_needs=doubtful, is_unsure=results.is_unsure or bool(doubtful)
    )


async def gateway_states(services: Services, servers: Sequence[Server], caller: Identity) -> Sequence[str]:
    """How `caller` could use each server through the gateway: an `availability.State`, or "" if that is off."""
    if services.gateway is None:
        return [""] * len(servers)
    return await services.gateway.availability.states(servers, caller)


def note_search(
    services: Services,
    owner: str,
    query: str,
    results: SearchResults,
    shown: Sequence[ServerHit],
    *,
    is_first_page: bool,
    is_filtered: bool,
) -> None:
    """Notes that a person was shown these hits of the `results`. Every surface calls it for each page."""
    from mcp_hub_mcp.runtime.metrics import SEARCHES  # not at the top: listing the tools needs no Prometheus

    if is_first_page:
        SEARCHES.labels(_outcome(results)).inc()
    if services.usage:
        shown = shown[:_MAX_NOTED_HITS]
        by_phrase: dict[str, list[ServerKey]] = {}
        for hit in shown:
            for phrase in hit.phrases:
                by_phrase.setdefault(phrase, []).append(hit.server.key)
        keys = tuple(hit.server.key for hit in shown)
        unmet = [phrases[0] for phrases in results.unmet_needs if is_first_page and not is_filtered]
        services.usage.note_search(Search(owner, time.time(), query, keys, by_phrase, unmet))


def _outcome(results: SearchResults) -> str:
    if results.unmet_needs:
        return "no_match"
    return "match" if results.hits and not results.nearest_only else "unsure"
