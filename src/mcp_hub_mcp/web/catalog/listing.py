"""The list of servers: all of them, those with a label, or those that a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from rapidfuzz import fuzz, process
from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.discovery.search.results import PAGE_SIZE, SearchResults, ServerHit
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.transport.asgi import identity_of
from mcp_hub_mcp.trust.model import ServerFilter
from mcp_hub_mcp.trust.view import Sort, View
from mcp_hub_mcp.usecases.find import find
from mcp_hub_mcp.usecases.visibility import visible_hit
from mcp_hub_mcp.web.catalog.selection import (
    LABEL_KINDS,
    Label,
    LabelKind,
    Page,
    Selection,
    labels_in,
    page_asked_for,
)
from mcp_hub_mcp.web.catalog.visit import CatalogPage, gateway_states, loaded_view, note_search

_LIST_SIZE = 25
_FACET_SIZE = 8
_MAX_MATCHES = 200  # hits further down count as weak
_SORTS: dict[str, Sort] = {"favorites": "favorites", "newest": "created_at", "name": "name"}

_ARRANGING = ThreadPool("arranging lists")


@dataclass(frozen=True, slots=True)
class ServerList:
    """One page of a list."""

    hits: Sequence[ServerHit]
    page: Page
    view: View  # of all the servers that match, for counting their labels
    sort: str  # a key of `_SORTS`, or "" for best first
    is_weak: bool = False  # the hits do not fit: they are only the nearest, or come after the matches
    weaker_offset: int | None = None  # where further weak hits begin, if this page offers them
    nearest: Sequence[ServerHit] = ()  # weak hits that follow the matches, since those are in doubt
    by_keywords: bool = False
    counts_hold: bool = True  # whether choosing a label would leave as many servers as `view` has with it

    @property
    def shown(self) -> list[ServerHit]:
        return [*self.hits, *self.nearest]


@dataclass(frozen=True, slots=True)
class UnknownLabel:
    """A filter that no server of the catalog passes, and the labels that may have been meant."""

    kind: LabelKind
    value: str
    similar: list[Label]


class ListPage(CatalogPage):
    async def show(self, request: Request) -> Response:
        selection = Selection.of(request)
        if selection.query:
            listing = await self._search(request, selection)
        else:
            view, _notices = await self._services.catalog.browse()
            listing = await _ARRANGING.run(_browse_listing, request, selection, view)

        # With no matches to narrow, the labels are those of the whole catalog, to start again from.
        catalog = self._services.catalog.view
        counted = listing.view if listing.view.servers else await loaded_view(self._services)
        unknown = None
        if selection.filters and counted.servers and not listing.hits:
            unknown = await _ARRANGING.run(_unknown_label, selection, counted)
        return self._frame.render(
            request,
            "catalog/list.html",
            selection=selection,
            listing=listing,
            unknown=unknown,
            gateway_states=await gateway_states(
                self._services, request, [hit.server for hit in listing.shown]
            ),
            facets=await _ARRANGING.run(_facets, counted, catalog),
        )

    async def _search(self, request: Request, selection: Selection) -> ServerList:
        """A filter narrows the matches of the whole catalog, so that it leaves as many as its label's count said.

        Which hits fit depends on their rivals. So a search within the filter, which finds others, only adds weak
        hits, unless the filter leaves no match at all.
        """
        services = self._services
        results, counts_hold = await find(services, selection.query), True
        if keep := selection.keep(services.catalog.view):
            within = await find(services, selection.query, keep)
            narrowed = await _ARRANGING.run(_narrowed, results, keep, within)
            results, counts_hold = narrowed or within, narrowed is not None
        listing = await _ARRANGING.run(search_listing, request, selection, results)
        note_search(services, request, results, listing.shown, listing.page.offset)
        visible = partial(visible_hit, services, identity_of(request.scope))
        return replace(
            listing,
            hits=list(map(visible, listing.hits)),
            nearest=list(map(visible, listing.nearest)),
            counts_hold=counts_hold or not listing.view.servers,
        )


def _facets(counted: View, catalog: View) -> dict[LabelKind, list[Label]]:
    return {kind: list(islice(labels_in(counted, kind, catalog), _FACET_SIZE)) for kind in LABEL_KINDS}


def _narrowed(overall: SearchResults, keep: ServerFilter, within: SearchResults) -> SearchResults | None:
    matches = [hit for place in _fitting_places(overall) if keep((hit := overall.hits[place]).server)]
    matched = {hit.server.key for hit in matches}
    weak = [replace(hit, fits=False) for hit in within.hits[:_MAX_MATCHES] if hit.server.key not in matched]
    return SearchResults([*matches, *weak], by_keywords=overall.by_keywords) if matches else None


def _browse_listing(request: Request, selection: Selection, view: View) -> ServerList:
    if keep := selection.keep(view):
        view = View(list(filter(keep, view.servers)))
    sort = selection.sort if selection.sort in _SORTS else "favorites"
    page = page_asked_for(request, _LIST_SIZE, len(view.servers))
    servers = page.slice(view.ordered(_SORTS[sort], descending=sort != "name"))
    return ServerList([ServerHit(server) for server in servers], page, view, sort)


def search_listing(request: Request, selection: Selection, results: SearchResults) -> ServerList:
    """The pages stop where the tool's reply does. Further weak hits come on request."""
    hits, fitting = results.hits, _fitting_places(results)
    matches = [hits[place] for place in fitting]
    view = View([hit.server for hit in matches])
    sort = selection.sort if selection.sort in _SORTS else ""
    page = page_asked_for(request, PAGE_SIZE, len(hits))
    listing_of = partial(ServerList, view=view, sort=sort, by_keywords=results.by_keywords)
    if page.offset >= len(matches):
        if page.offset == 0:
            page = replace(page, size=max(1, len(results.shortlist)))
        # Sliced by index, since `hits` builds each hit only when it is read.
        places = [*fitting, *sorted(set(range(len(hits))) - set(fitting))]
        weak = [hits[place] for place in page.slice(places)]
        return listing_of(weak, page, is_weak=True, weaker_offset=page.next_offset)

    if sort:
        by_key = {hit.server.key: hit for hit in matches}
        matches = [by_key[server.key] for server in view.ordered(_SORTS[sort], descending=sort != "name")]
    page = replace(page, total=len(matches))
    nearest = [hit for hit in results.shortlist if results.is_unsure and not hit.fits]
    seen = len(matches) + len(nearest)
    offers_weaker = page.next_offset is None and len(hits) > seen
    return listing_of(
        page.slice(matches), page, nearest=nearest, weaker_offset=seen if offers_weaker else None
    )


def _fitting_places(results: SearchResults) -> list[int]:
    """Where the hits that fit are: in the tool's shortlist and, if they fill its page, after it too."""
    is_full = sum(hit.fits for hit in results.shortlist) == PAGE_SIZE
    candidates = results.hits[:_MAX_MATCHES] if is_full else results.shortlist
    return [place for place, hit in enumerate(candidates) if hit.fits]


def _unknown_label(selection: Selection, view: View) -> UnknownLabel | None:
    for kind, value in selection.filters.items():
        has_label = replace(selection, filters={kind: value}).keep(view)
        if has_label and not any(map(has_label, view.servers)):
            labels = {label: label.title for label in labels_in(view, kind, view)}
            similar = process.extract(value, labels, scorer=fuzz.WRatio, processor=folded, score_cutoff=70)
            return UnknownLabel(kind, value, [label for _title, _score, label in similar])
    return None
