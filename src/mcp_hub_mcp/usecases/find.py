"""The one search of the catalog, and what is noted of it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.discovery.search.results import SearchResults
from mcp_hub_mcp.discovery.usage.events import Search
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.trust.model import Server, ServerFilter
from mcp_hub_mcp.usecases.services import Services

MAX_QUERY_CHARS = 4000

_MAX_NOTED_HITS = 100


def visible_query(text: str) -> str:
    return visible(text.replace("\0", " ")).strip()


async def find(services: Services, query: str, keep: ServerFilter | None = None) -> SearchResults:
    """The approved servers that fit `query` and pass `keep`, best first."""
    catalog, index = services.catalog, services.index
    await catalog.refresh(may_use_own_search=True)
    listings = catalog.listings
    answers = (
        await listings.ask_own_searches(index.literal_keywords(query)) if listings.needs_own_search else {}
    )
    if not answers:
        listings.require_data()
        results = await index.find(query, keep)
        return replace(results, notices=listings.notices() + results.notices)

    # What the sources without a snapshot found by themselves comes first, and then the hits of the others.
    answered = {mirror.source.name for mirror in answers}
    found = [server for answer in answers.values() for server in await catalog.assess(answer)]
    first = await index.rank_unindexed(found, query, keep)
    others = await index.find(query, lambda it: it.source not in answered and (keep is None or keep(it)))
    notices = tuple(Message("catalog.own_search", source=mirror.source.title) for mirror in answers)
    return SearchResults([*first.hits, *others.hits], notices + listings.notices(except_for=answered))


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
    shown: Sequence[Server],
    *,
    is_first_page: bool,
    is_filtered: bool,
) -> None:
    """Notes that a person was shown these servers of the `results`. Every surface calls it for each page."""
    from mcp_hub_mcp.runtime.metrics import SEARCHES  # not at the top: listing the tools needs no Prometheus

    found_nothing = not results.hits or results.nearest_only
    if is_first_page:
        SEARCHES.labels("no_match" if found_nothing else "match").inc()
    if services.usage:
        keys = tuple(server.key for server in shown[:_MAX_NOTED_HITS])
        is_unmet = found_nothing and is_first_page and not is_filtered
        services.usage.note_search(Search(owner, time.time(), query, keys, is_unmet))
