"""Finding and judging a server on the site, over plain HTTP."""

import re

import pytest

from mock_hub import Fault
from tests.support.messages import says
from tests.support.product import eventually, free_port, hub_state
from tests.web.catalog import MARKUP
from tests.web.visitor import Visitor

TOTAL = 33 + 7  # in the Hub and in the registry


def test_the_policy_allows_nothing_but_our_own_inline_style_and_script(site):
    policy = site.get("/").headers["content-security-policy"]
    assert re.sub(r"'sha256-\S{44}'", "HASH", policy) == (
        "default-src 'none'; style-src HASH; script-src HASH; img-src data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


@pytest.mark.parametrize("sort", ["favorites", "newest", "name"])
def test_the_pages_of_a_list_say_where_they_are_and_reach_every_server_once(visitor, sort):
    first = visitor.open("/servers", sort=sort)
    second = first.click("Next")
    assert first.texts("h1") == [f"{TOTAL} servers showing 1–25"]
    assert second.texts("h1") == [f"{TOTAL} servers showing 26–{TOTAL}"]
    assert second.texts(".pager a") == ["Previous", "1", "2"]
    paths = [link.partition("?")[0] for page in (first, second) for link in page.links(".servers h2 a")]
    assert len(paths) == len(set(paths)) == TOTAL


def test_a_list_is_sorted_and_narrowed_by_labels_whose_counts_hold(visitor):
    finance = visitor.open("/categories").click("Finance 2")
    assert finance.click("Name").servers == ["Ledger", "Payroll"]
    assert finance.click("Newest").servers == ["Payroll", "Ledger"]
    people = finance.click("people 1")
    assert people.servers == ["Payroll"]
    assert people.texts(".filters a[aria-label]") == ["Category: Finance", "Tag: people"]
    assert len(people.click("Tag: people").servers) == 2
    assert visitor.open("/tags").click("R&D / money 2").texts("h1") == ["2 servers"]
    assert visitor.open("/authors").click("Sample Owner 33").texts(".filters a[aria-label]") == [
        "Author: Sample Owner"
    ]


def test_a_search_from_a_tag_stays_within_it_and_says_so(visitor):
    found = visitor.open("/servers", tag="people").submit(".search", q="books of account")
    assert found.texts(".filters a[aria-label]") == ["Tag: people"]
    assert "Ledger" not in found.servers
    assert found.click("Search the whole catalog").servers[0] == "Ledger"


@pytest.mark.parametrize("query", ["books of account", "ledger report payroll", "filler", "zzzzqqq"])
def test_a_search_shows_the_hits_that_fit_or_else_the_nearest_as_the_tool_does(site, visitor, query):
    found = site.call("search_mcp_servers", query=query)["structuredContent"]
    wanted = [hit["name"] for hit in found["servers"]]
    page = visitor.open("/servers", q=query)
    assert page.servers == wanted
    assert ("These are only the nearest entries" in page.words) == found["nearest_only"]
    is_unsure = says(found["notices"], "result.ask_for_phrases")
    assert ("as its owner would describe it" in page.words) == is_unsure
    assert "keywords alone" in page.texts(".notice")[0]


def test_a_thin_listing_has_advice_for_its_publisher(site, visitor):
    advice = site.call("get_mcp_server_details", name="Payroll")["structuredContent"]["advice"]
    assert says(advice, "advice.no_tools")
    assert visitor.open("/servers/4").texts("#advice li") == advice


def test_a_list_says_how_each_server_runs_and_how_many_tools_it_has(visitor):
    ledger, payroll = visitor.open("/servers", category="Finance", sort="name").texts(".servers .facts")
    assert ledger == "Sample Owner 210 tools Runs on your machine"
    assert payroll == "Sample Owner Remote"
    assert visitor.open("/servers", q="filler").texts(".servers .facts")[0] == "Sample Owner No config"


def test_the_pages_of_a_search_end_with_its_matches(visitor):
    last = visitor.open("/servers", q="filler").click("Next").click("Next")
    assert last.texts("h1") == ["30 matches showing 21–30"]
    assert "Next" not in last.texts(".pager a")


def test_a_servers_page_has_a_search_box_and_a_way_back_to_the_same_place(visitor):
    results = visitor.open("/servers", q="filler", sort="name").click("Next")
    page = results.click(results.servers[0])
    assert page.html.select_one(".search input")["value"] == "filler"
    assert page.click("Back to the results").address == results.address


def test_more_tools_keeps_the_client_and_reaches_every_tool_once(visitor):
    page, tools = visitor.open("/servers/1", client="zed", os="windows"), []
    while True:
        assert "context_servers" in page.snippet
        tools += page.texts(".offers h3")
        if "Next" not in page.texts(".pager a"):
            break
        assert page.links("[rel=next]")[0].endswith("#tools")
        page = page.click("Next")
    assert tools == [f"report_{number:03}" for number in range(210)]


def test_a_description_is_set_as_markdown_but_loads_nothing_and_links_only_to_the_web(visitor):
    page = visitor.open("/servers/Payroll")
    assert page.texts(".prose strong") == ["salaries"]
    assert page.texts(".prose td") == ["Free", "0"]
    assert page.links(".prose a") == ["https://docs.example.com/pay"]
    assert page.html.select("img, [style]") == []
    assert page.texts("h1") == ["Payroll"]


def test_a_servers_page_links_its_repository_its_tags_and_its_page_on_the_hub(site, visitor):
    page = visitor.open("/servers/1")
    hub_url = site.call("get_install_config", server_id=1, client="roo")["structuredContent"]["hub_url"]
    assert page.links(".about a[rel]") == [hub_url, "https://git.example.com/ledger"]
    assert page.click("R&D / money").servers == ["Ledger", "Payroll"]
    assert "@example/ledger is not pinned" in page.words
    publish_url = site.call("get_catalog_overview")["structuredContent"]["publish_url"]
    assert visitor.open("/").links(".publish a") == [publish_url]


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [
        ("/servers/com.example/fax", 200, 'is deprecated by its publisher: "The fax gateway is closing."'),
        ("/servers/10", 200, "gives neither an address nor a command"),
        ("/servers/4?launch=gone", 200, "is not listed any more"),
        ("/servers/Filler 1", 300, "Several servers are named “Filler 1”"),
        ("/servers/3", 404, "This server is not approved"),
        ("/servers/999", 404, "No server has the id 999"),
        ("/servers/Ledgr", 404, "No server is named “Ledgr” Did you mean one of these? L Ledger"),
        ("/servers/" + "9" * 5000, 404, "No server is named"),
        ("/servers?q=zzzzqqq", 200, "No matches"),
        ("/servers?q=%00", 200, f"{TOTAL} servers"),
        ("/servers?q=" + "a" * 4001, 400, "at most 4000 characters"),
        ("/servers?tag=peeple", 200, "No server has the tag “peeple”. Did you mean one of these? people 1"),
        ("/servers?author=nobody&q=ledger", 200, "No server is by “nobody”."),
        ("/servers?tag=people&category=finance&author=", 200, "1 server"),
        (
            "/servers?offset=-1",
            200,
            f"must be a whole number from 0 up. This is the first page. {TOTAL} servers",
        ),
        ("/servers?offset=" + "9" * 5000, 200, f"This is its last page. {TOTAL} servers showing 26–"),
        ("/servers?q=filler&offset=500", 200, "This is its last page."),
        ("/foo", 404, "There is no such page Nothing is at /foo"),
        ("/mcp", 406, "This address is for MCP clients"),
        ("/sse", 406, "Go to the front page"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_outcome_has_its_status_and_its_words(visitor, address, status, said):
    page = visitor.open(address)
    assert page.status == status
    assert said in page.words
    assert not re.search(r"unreviewed|_mcp_server|get_catalog", page.words, re.IGNORECASE)


def test_a_browser_that_is_turned_away_gets_a_sentence_and_a_program_gets_json(site):
    headers = {"host": "elsewhere.test"}
    said = site.get("/", headers=headers).json()["error"]["message"]
    assert site.get("/", headers=headers | {"accept": "text/html,*/*;q=0.8"}).text == said


def test_what_is_no_browser_gets_no_page_at_an_unknown_path_or_the_wrong_method(site):
    assert site.get("/foo").text == "Not Found. MCP is at /mcp and /sse, and the site at /"
    assert site.post("/sse").status_code == 405


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("server=1", "report_000"),
        ("server=1&tools=200", "report_200"),
        ("server=Ledger&client=claude-desktop&os=windows", "%APPDATA%\\Claude"),
        ("server=com.example%2Ffax", "The fax gateway is closing."),
        ("q=books+of+account", "Ledger"),
        ("q=", f"{TOTAL} servers"),
        ("q=&offset=25", "showing 26–"),
        ("tag=people", "Payroll"),
        ("client=zed", "context_servers"),
    ],
)
def test_links_to_the_front_page_with_a_query_still_work(site, visitor, query, said):
    assert said in visitor.open(f"/?{query}").words
    assert site.get(f"/?{query}").status_code == 200  # and a script need follow no redirect


def test_markup_from_publishers_and_from_the_address_stays_text(visitor):
    visitor.post("/collection", data={"add": ["2", MARKUP]})
    params = ("q", "tag", "author", "sort", "client", "os", "launch", "offset", "server", MARKUP)
    pages = [
        visitor.open(path) for path in ("/", "/tags", "/new", "/collection", f"/servers/{MARKUP}", MARKUP)
    ]
    pages += [
        visitor.open(path, **{param: MARKUP}) for param in params for path in ("/servers", "/servers/2")
    ]
    pages.append(visitor.open("/check").submit("form.card", config=MARKUP, client="roo"))
    for page in pages:
        assert (len(page.html.select("img")), len(page.html.select("script"))) == (0, 1), page.address
        assert not [link for link in page.links() if not re.match(r"/(?!/)|/$|#|http://127", link)]
    assert visitor.open("/servers/2").texts("h1") == [f"Markup {MARKUP}"]


def test_the_site_speaks_the_browsers_language_until_the_visitor_switches(site):
    with Visitor(site.url, accept_language="ko-KR,en;q=0.5") as visitor:
        page = visitor.open("/servers/com.example/fax")
        assert page.html.html["lang"] == "ko"
        assert '게시자가 지원을 중단한 서버입니다: "The fax gateway is closing."' in page.words
        assert page.html.main.select("[lang=en]") == []
        switched = visitor.open(page.links("[hreflang=en]")[0])
        assert switched.texts("h1") == page.texts("h1")
        assert visitor.open("/servers/999").texts("h1") == ["No server has the id 999"]


def test_the_demo_shows_reviews_each_kind_of_verification_and_what_the_gateway_calls(serve):
    with Visitor(
        serve("--demo", "--toolsets", "catalog,gateway", MCP_HUB_URL=None).until_indexed().url
    ) as visitor:

        def verification(server_id):
            def checked():
                (words,) = visitor.open(f"/servers/{server_id}").texts("#verification")
                return "Not checked" not in words and words

            return eventually(checked)

        assert re.search(r"Working checked (just now|\d+ minutes ago) It answered over", verification(37))
        assert "Needs sign-in" in verification(2)
        assert re.search("Unreachable .* nothing listens at its address", verification(35))
        assert "Tools that its listing does not name: delete_flag." in verification(41)
        assert "delete_flag" in visitor.open("/servers/41").texts(".offers h3")
        assert "this site never starts a listed command" in visitor.open("/servers/1").words

        assert [bool(visitor.open(f"/servers/{key}").texts("#gateway")) for key in (37, 35, 1)] == [
            True,
            False,
            False,
        ]
        assert (
            "runs on your own machine, so there is nothing to connect"
            in visitor.open("/connections/hub:1").words
        )

        wiki = visitor.open("/servers/2")
        assert "They are other people’s words" in wiki.texts("#reviews")[0]
        newest = "Web Team (sample) 4 19 Nov 2025 UTC Good, though attachments are not searched."
        assert wiki.texts(".reviews li")[0] == newest
        down = visitor.open("/servers/35", lang="ko")
        assert "작동하지 않았습니다. 그 주소에서 연결을 받는 프로그램이 없습니다." in down.words


def test_the_site_follows_the_hub_through_outages_and_changes(hub, serve):
    def no_page_names_a_setting():
        for path in ("/", "/servers", "/servers?q=github", f"/servers/{server['id']}", "/new", "/tags"):
            assert not re.search(f"MCP_HUB_(?!SERVER_URL)|{hub.url}|HTTP 503", visitor.open(path).words), path

    server = next(it for it in hub.servers.values() if it["status"] == "approved" and it["server_url"])
    hub.faults.append(Fault(status=503))
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_REFRESH_SECONDS=0.5).until_indexed()
    with Visitor(product.url) as visitor:
        home, search = visitor.open("/"), visitor.open("/servers", q=server["name"])
        assert (home.status, search.status) == (200, 503)
        assert "Unavailable Hub Not answering" in home.texts("footer")[0]
        assert f"{product.url}/mcp" in home.words
        assert says(search.words, "site.service_down")
        checked = visitor.open("/check").submit("form.card", config='{"command": "npx"}', client="roo")
        assert "not compared with the catalog" in checked.words
        no_page_names_a_setting()

        hub.faults.clear()
        eventually(lambda: "The history begins" in visitor.open("/new").words)
        assert search.click("Try again").servers
        server.update(server_url="https://moved.example.com/mcp", config=None)
        eventually(lambda: "moved.example.com" in visitor.open("/new").words)
        page = visitor.open("/new").click(server["name"])
        assert re.search("changed .* Before .* After .*moved.example.com", page.texts("#changes")[0])
        assert "without the operator's approval" in page.texts(".warnings")[0]

        hub.faults.append(Fault(status=503))
        eventually(lambda: "This is a copy, last updated" in visitor.open("/servers?q=github").words)
        assert visitor.open(f"/servers/{server['id']}").snippet
        no_page_names_a_setting()


def test_without_the_catalog_there_is_only_how_to_connect(serve):
    with Visitor(serve("--toolsets", "utility").url) as visitor:
        home = visitor.open("/?q=github&server=1")
        assert all(part in home.words for part in ("Connect your assistant", "tell the time"))
        assert "catalog" not in home.words.lower()
        missing = visitor.open("/servers")
        assert (missing.status, missing.html.select("nav, .search")) == (404, [])


def test_under_a_prefix_every_address_has_it_and_a_stranger_sees_nothing_of_the_catalog(shared_hub, serve):
    port = free_port()
    origin, server = (
        f"http://127.0.0.1:{port}",
        next(it for it in hub_state()["servers"] if it["status"] == "approved"),
    )
    settings = {"MCP_HUB_TOKENS": "team:s3cret", "MCP_HUB_PUBLIC_URL": f"{origin}/tools/hub", "PORT": port}
    serve(MCP_HUB_URL=shared_hub, **settings).until_indexed()
    paths = [
        "/",
        "/servers",
        f"/servers/{server['id']}",
        f"/?server={server['id']}",
        "/tags",
        "/new",
        "/check",
    ]
    paths += [f"/collection?server={server['id']}", "/connect", "/foo"]

    with Visitor(origin, authorization="Bearer s3cret") as member:
        for path in paths:
            page = member.open(f"/tools/hub{path}")
            addresses = page.links("a[href^='/']") + [form["action"] for form in page.html.select("form")]
            assert [it for it in addresses if not it.startswith("/tools/hub/")] == [], path
        added = member.open(f"/tools/hub/servers/{server['id']}").submit(".collect")
        assert "Remove from collection" in added.words
        assert [cookie.path for cookie in member.cookies.jar] == ["/tools/hub"]

    with Visitor(origin) as stranger:
        assert f"{origin}/tools/hub/sse" in stranger.open("/tools/hub/").snippet
        for path in paths:
            reply = stranger.get(f"/tools/hub{path}")
            assert reply.status_code == 401
            assert not re.search(f"{server['name']}|{shared_hub}|s3cret|listed, read", reply.text), path
