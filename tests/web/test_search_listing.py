"""How the hits of a search are spread over pages, whichever of them fit."""

import pytest
from starlette.requests import Request

from mcp_hub_mcp.discovery.search.results import SearchResults, ServerHit
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.web.catalog.listing import search_listing
from mcp_hub_mcp.web.catalog.selection import Selection


def pages_of(marks):
    """Each page's hits, and whether it calls them weak. `marks` has a `+` for each hit that fits, in their order."""
    hits = [ServerHit(Server("hub", str(place)), fits=mark == "+") for place, mark in enumerate(marks)]
    pages, offset = [], 0
    while offset is not None:
        request = Request({"type": "http", "query_string": f"q=x&offset={offset}".encode()})
        listing = search_listing(request, Selection.of(request), SearchResults(hits))
        pages.append(([int(hit.server.name) for hit in listing.hits], listing.is_weak))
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
