"""How the hits of a search are spread over pages, whichever of them fit."""

import pytest
from starlette.requests import Request

from mcp_hub_mcp.discovery.search.results import SearchResults, ServerHit
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.web.catalog.listing import search_listing
from mcp_hub_mcp.web.catalog.selection import Selection


def pages_of(marks, is_unsure=False):
    """Each page's hits, and whether it calls them weak. `marks` has a `+` for each hit that fits, in their order."""
    hits = [ServerHit(Server("hub", str(place)), fits=mark == "+") for place, mark in enumerate(marks)]
    pages, offset = [], 0
    while offset is not None:
        request = Request({"type": "http", "query_string": f"q=x&offset={offset}".encode()})
        listing = search_listing(request, Selection.of(request), SearchResults(hits, is_unsure=is_unsure))
        pages.append(([int(hit.server.name) for hit in listing.shown], listing.is_weak))
        offset = listing.weaker_offset or listing.page.next_offset
    return pages


@pytest.mark.parametrize(
    ("marks", "pages"),
    [
        ("++---", [([0, 1], False), ([2, 3, 4], True)]),
        ("+--+-", [([0, 3], False), ([1, 2, 4], True)]),
        ("-----", [([0, 1, 2], True), ([3, 4], True)]),
        ("+" * 12 + "-", [([*range(10)], False), ([10, 11], False), ([12], True)]),
    ],
)
def test_weak_hits_are_set_apart_and_every_hit_is_reached_once(marks, pages):
    assert pages_of(marks) == pages


@pytest.mark.parametrize("fitting", [0, 2])
def test_an_unsure_search_fills_its_first_page(fitting):
    pages = pages_of(("+" * fitting).ljust(12, "-"), is_unsure=True)
    assert pages == [([*range(10)], not fitting), ([10, 11], True)]
