"""A field that is one line by nature is one line from where it enters, so that it cannot forge a line of a log."""

import pytest

from mcp_hub_mcp.catalog.model import Operation, Parameter, Resource
from mcp_hub_mcp.catalog.sources.hub.comments import read_feedback
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.catalog.sources.registry.records import read_row

LINE, PROSE = "one two", "one\ntwo"
BREAKS = ["\n", "\r", "\r\n", "\x85", "\u2028", "\u2029", "\v", "\f", " \t\n \u200b\r\n\u3000"]


@pytest.fixture(params=BREAKS, ids=ascii)
def broken(request):
    return f"one{request.param}two"


def test_the_hubs_names_are_one_line_and_its_prose_keeps_its_lines(broken):
    item = dict.fromkeys(("name", "type", "uri", "mime_type"), broken) | {"description": PROSE}
    record = {
        "id": 1,
        "status": "approved",
        **dict.fromkeys(("name", "category", "github_link"), broken),
        **dict.fromkeys(("description", "announcement"), PROSE),
        "owner": {"username": broken, "nickname": broken},
        "config": {"mcpServers": {broken: {"url": "https://wiki.example.com/mcp"}}},
        "tags": [item],
        "tools": [item | {"parameters": [item]}],
        "prompts": [item | {"arguments": [item]}],
        "resources": [item],
    }
    it = read_listing(record)
    assert {it.name, it.category, it.repository_url, it.author, it.author_username} == {LINE}
    assert (it.tags, [launch.label for launch in it.launches]) == ((LINE,), [LINE])
    assert it.tools == it.prompts == (Operation(LINE, PROSE, (Parameter(LINE, PROSE, LINE),)),)
    assert it.resources == (Resource(LINE, LINE, PROSE, LINE),)
    assert it.description == it.announcement == PROSE


def test_so_are_the_name_and_status_of_an_unapproved_listing(broken):
    listing = read_listing({"id": 1, "name": broken, "status": broken})
    assert (listing.name, listing.status) == (LINE, LINE)


def test_so_is_the_author_of_a_review(broken):
    (review,) = read_feedback([{"user_nickname": broken, "content": PROSE}], owner_id=None).reviews
    assert (review.author, review.text) == (LINE, PROSE)


@pytest.mark.parametrize("in_repository", [True, False])
def test_so_are_a_registrys_title_and_link(broken, in_repository):
    link = {"repository": {"url": broken}} if in_repository else {"websiteUrl": broken}
    server = {"name": "com.example/wiki", "title": broken, "description": PROSE} | link
    listing = read_row({"server": server}).listing
    assert (listing.title, listing.repository_url, listing.description) == (LINE, LINE, PROSE)


def test_a_registry_name_or_package_with_a_line_break_is_malformed(broken):
    assert read_row({"server": {"name": f"com.example/{broken}"}}).listing is None
    server = {"name": "com.example/wiki", "packages": [{"registryType": "cargo", "identifier": broken}]}
    assert read_row({"server": server}).listing.launches == ()


def test_other_spacing_in_a_name_stays():
    assert read_listing({"id": 1, "name": "a  b\nc", "status": "approved"}).name == "a  b c"
