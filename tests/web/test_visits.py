"""What must hold from one page to the next: authors, counts, choices, and links that lead somewhere."""

import json
from dataclasses import replace

import pytest

from mcp_hub_mcp.web.catalog.presenting import outage_notices
from mock_hub import MockHub, running
from mock_hub.state import sample_user
from tests.support.deployment import deployed
from tests.support.product import Product, eventually
from tests.web.visitor import Visitor

TOOL = {
    "name": "pay",
    "description": "Pays staff.\n\n- monthly\n- weekly",
    "parameters": [{"name": "month", "type": "string", "description": "As YYYY-MM.", "required": False}],
}


@pytest.fixture(scope="module")
def hub():
    accounts = [("alex", "Al"), ("a.jones", "Alex"), ("a.kim", "Alex"), ("bo", "Bo")]
    servers = [
        {"name": "Payroll", "tags": ["money", "staff"], "tools": [TOOL]},
        {"name": "Payroll export", "tags": ["money"]},
        {"name": "Rota", "tags": ["staff"], "description": "Shifts, and a word on payroll."},
        *({"name": f"Other {n}", "tags": ["Art", "zoo"] if n % 4 else ["Art"]} for n in range(20)),
    ]
    mock = MockHub([it | {"owner_id": min(key, 4)} for key, it in enumerate(servers, 1)])
    mock.users.update({key: sample_user(key, *names) for key, names in enumerate(accounts, 1)})
    with running(mock) as mock.url:
        yield mock


@pytest.fixture(scope="module")
def small_site(tmp_path_factory, hub):
    with Product(
        tmp_path_factory.mktemp("visits"), MCP_HUB_URL=hub.url, MCP_HUB_REFRESH_SECONDS=0.5
    ) as product:
        yield product.until_indexed()


@pytest.fixture
def reader(small_site):
    with Visitor(small_site.url) as visitor:
        yield visitor


async def test_a_copy_that_is_old_because_nobody_asked_is_no_outage(tmp_path, hub):
    async with deployed(tmp_path, url=hub.url) as deployment:
        mirror = deployment.catalog.listings.hub
        mirror.snapshot = replace(mirror.snapshot, taken_at=mirror.snapshot.taken_at - 3600)
        assert [it.code for it in outage_notices(deployment.services)] == ["site.source_refreshing"]


def test_an_author_is_an_account(small_site, reader):
    authors = reader.open("/").click("All authors")
    assert authors.texts(".labels a") == ["Bo 20", "Al 1", "Alex (@a.jones) 1", "Alex (@a.kim) 1"]
    assert authors.click("Al 1").servers == ["Payroll"]
    assert authors.click("@a.kim").texts(".filters b") == ["Alex (@a.kim)"]
    listed = small_site.call("list_mcp_servers", author="alex")["structuredContent"]["servers"]
    assert [it["name"] for it in listed] == ["Payroll"]


def test_labels_are_found_by_a_part_and_sorted_by_name(reader):
    tags = reader.open("/").click("All tags")
    assert tags.click("A to Z").texts(".labels a") == ["Art 20", "money 2", "staff 2", "zoo 15"]
    assert tags.click("A to Z").submit(".search", q="O").texts(".labels a") == ["money 2", "zoo 15"]


@pytest.mark.parametrize(
    "params", [{"q": "payroll"}, {"q": "payroll export"}, {"q": "other"}, {"tag": "staff"}]
)
def test_each_label_leaves_as_many_servers_as_its_count(reader, params):
    labels = reader.open("/servers", **params).html.select(".facets a:has(.count)")
    assert labels
    for label in labels:
        assert reader.open(label["href"]).texts("h1")[0].split()[0] == label.select_one(".count").text, label


def test_a_tools_lines_and_its_parameters_are_on_the_page(reader):
    page = reader.open("/servers/1")
    assert page.html.select_one(".described").get_text() == TOOL["description"]
    assert page.texts(".parameters div") == ["month string, optional As YYYY-MM."]


def test_the_news_link_to_no_server_that_is_gone(hub, reader):
    hub.servers[99] = hub.servers[4] | {"id": 99, "name": "Brief"}
    eventually(lambda: reader.open("/new").links(".changes a") == ["/servers/99"])
    del hub.servers[99]
    page = eventually(lambda: "Withdrawn" in (it := reader.open("/new")).words and it)
    assert (page.texts(".changes h3"), page.links(".changes a")) == (["Brief", "Brief"], [])


def test_an_older_address_of_ones_own_collection_shows_it_as_it_is_now(site, visitor):
    visitor.post("/collection", data={"add": ["1", "4"]})
    both = visitor.open("/collection", client="zed", os="windows")
    both.submit(".servers form")
    back = visitor.open(both.address)
    assert (back.texts("h1"), back.servers) == (["Your collection"], ["Payroll"])
    assert "context_servers" in back.snippet
    back.submit("#members form")
    assert "It is empty" in visitor.open(both.address).words
    with Visitor(site.url) as colleague:
        colleague.post("/collection", data={"add": "1"})
        assert colleague.open(both.address).snippet == both.snippet


@pytest.mark.parametrize("launch", ["local", "hosted"])
def test_a_collection_keeps_the_client_the_system_and_the_way_to_connect(site, visitor, launch):
    visitor.open("/servers/1").submit(".collect")
    page = visitor.open("/servers/4", client="vscode", os="windows", launch=launch).submit(".collect")
    sent = visitor.open(page.links("#navigation a")[2])
    with Visitor(site.url) as colleague:
        kept = colleague.open(sent.address).submit("#members form")
        assert (kept.texts("h1"), kept.snippet) == (["Your collection"], sent.snippet)
        assert json.loads(kept.submit(".servers form").snippet) == json.loads(page.snippet)
    assert "Left out of the config." in visitor.open("/collection?server=4&launch.4=gone").words


@pytest.mark.parametrize("path", ["/", "/mcp", "/connect", "/servers/4"])
def test_no_address_that_a_page_is_shown_at_changes_a_readers_choices(site, visitor, path):
    chosen = visitor.open(path).submit(".chooser", client="zed", os="windows")
    sent = visitor.open(chosen.links("[hreflang=ko]")[0])
    assert (sent.html.html["lang"], visitor.open("/").snippet.count("context_servers")) == ("ko", 1)
    with Visitor(site.url) as colleague:
        assert colleague.open(sent.address).snippet == sent.snippet
        assert not colleague.cookies


def test_a_stranger_can_choose_on_the_sign_in_page(serve):
    with Visitor(serve(MCP_HUB_TOKENS="team:s3cret", MCP_HUB_TOOLSETS="utility").url) as stranger:
        chosen = stranger.open("/").submit(".chooser", client="zed", os="linux")
        assert (chosen.status, dict(chosen.reply.url.params)) == (401, {"client": "zed", "os": "linux"})
        assert stranger.open(chosen.links("[hreflang=ko]")[0]).html.html["lang"] == "ko"
