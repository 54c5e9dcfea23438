"""Getting a config from the site: for one server, for a collection, and by having one checked."""

import json
import re

import pytest

from mcp_hub_mcp.install import CLIENTS
from tests.web.visitor import Visitor

SECRET = "ghp_" + "a1B2c3D4e5" * 4


def install(site, **arguments):
    return site.call("get_install_config", **arguments)["structuredContent"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_servers_page_offers_what_the_tool_does_with_the_quickest_way_first(site, visitor, client):
    config = install(site, server_id=1, client=client, os="linux")
    page = visitor.open("/servers/1", client=client, os="linux")
    ways = [way.get("href") or way.get_text() for way in page.html.select("#config :is(.install, pre)")]
    ways[0] = re.sub(r"^MCP_HUB_SERVER_URL=http://\S+ ", "", ways[0])  # the tool here has no site to name
    assert ways == [
        config[key]
        for key in ("install_command", "install_link", "add_command", "snippet")
        if config.get(key)
    ]


@pytest.mark.parametrize("path", ["/servers/1", "/collection?server=1"])
def test_the_publishers_words_stand_beside_a_config(site, visitor, path):
    words = install(site, server_id=1, client="roo")["publisher_instructions"]
    assert [it.get_text() for it in visitor.open(path).html.select("#config .steps")] == [words]


def test_another_way_to_connect_can_be_chosen(site, visitor):
    page = visitor.open("/servers/4", client="cursor", os="macos")
    for label in ("local", "hosted"):
        config = install(site, server_id=4, client="cursor", os="macos", launch=label)
        assert page.submit(".chooser", launch=label).snippet == config["snippet"]
    words = page.submit(".chooser", launch="local").words
    assert words.index("PAYROLL_TOKEN secret") < words.index("Merge into")


@pytest.mark.parametrize(
    ("client", "caption"),
    [
        ("roo", "Merge into .roo/mcp.json in your project folder"),
        ("claude-code", "Merge into .mcp.json in your project folder"),
        ("cursor", "Merge into ~/.cursor/mcp.json"),
        ("generic", "Merge into your client’s MCP config file"),
    ],
)
def test_a_file_is_named_with_the_place_where_it_belongs(visitor, client, caption):
    assert visitor.open("/connect", client=client, os="linux").texts("figcaption > span")[-1] == caption


def test_the_system_defaults_to_the_browsers(site):
    for agent, system in (("Windows NT 10.0", "windows"), ("Intel Mac OS X", "macos"), ("X11", "linux")):
        with Visitor(site.url, user_agent=f"Mozilla/5.0 ({agent})") as visitor:
            assert visitor.open("/").html.select_one("[name=os][checked]")["value"] == system


def test_a_choice_is_remembered_and_a_shared_link_shows_it_without_changing_the_readers(site, visitor):
    visitor.open("/").submit(".chooser", client="zed", os="windows")
    sent = visitor.open("/servers/1")
    assert sent.address == "/servers/1?client=zed&os=windows"
    with Visitor(site.url) as colleague:
        chosen = colleague.open("/servers/4").submit(".chooser", client="codex", os="macos")
        assert dict(chosen.reply.url.params) == {"client": "codex", "os": "macos"}
        assert colleague.open(sent.address).texts("#config") == sent.texts("#config")
        assert colleague.open("/servers/1").address == "/servers/1?client=codex&os=macos"


@pytest.mark.parametrize("host", ['localhost:"><b>', "localhost:${HOME}", "localhost/elsewhere"])
def test_a_host_header_that_is_no_host_stays_out_of_the_configs(site, host):
    reply = site.get("/", headers={"host": host})
    assert reply.status_code in (200, 400, 421)
    assert not any(part in reply.text for part in ('"><b>', "&lt;b", "HOME", "elsewhere"))


def test_a_collection_becomes_one_config_that_a_colleague_can_open_and_keep(site, visitor):
    assert "It is empty" in visitor.open("/collection").words
    found = visitor.open("/servers", q="books of account")
    assert found.submit(".collect").address == found.address
    for key in ("4", "com.example/fax", "10"):
        visitor.open(f"/servers/{key}").submit(".collect")
    page = visitor.open("/collection").submit(".chooser", client="vscode")
    assert page.texts("#navigation .count") == ["4"]
    assert "Left out of the config. The catalog entry gives neither" in page.words
    merged = install(site, servers=["1", "4", "com.example/fax", "10"], client="vscode", os="linux")
    assert page.snippet == merged["snippet"]

    with Visitor(site.url) as colleague:
        shared = colleague.open(page.address)
        assert (shared.texts("h1"), shared.snippet) == (["A shared collection"], page.snippet)
        assert shared.submit("#members form").texts("h1") == ["Your collection"]

    assert page.submit(".servers form").servers == page.servers[1:]
    assert "It is empty" in visitor.open("/collection").submit("#members form").words


def test_a_collection_names_what_it_leaves_out_and_has_a_limit(visitor):
    page = visitor.open("/collection", server=["1", "Ledger", "3", "Filler 1", "gone"])
    assert page.servers == ["Ledger"]
    assert page.words.count("is left out") == 3
    assert "Unreviewed" not in page.words

    visitor.post("/collection", data={"add": list(range(10, 30))})
    refused = visitor.open("/servers/1").submit(".collect")
    assert (refused.status, "up to 20 servers" in refused.words) == (400, True)
    assert len(visitor.open("/collection").servers) == 20


@pytest.mark.parametrize(
    "back", ["//example.com", "/\\example.com", "https://example.com/", "/\r\nx: y", "/../other", ""]
)
def test_a_collection_form_returns_only_to_this_site(site, back):
    assert site.post("/collection", data={"add": "1", "back": back}).headers["location"] == "/collection"


def test_a_pasted_config_is_checked_as_the_tool_does_and_its_secret_goes_nowhere(site, visitor):
    entry = {"command": "npx -y @example/ledger", "env": {"GITHUB_TOKEN": SECRET}}
    config = json.dumps({"mcpServers": {"books": entry, "other": {"url": "https://x.example.com/mcp"}}})
    page = visitor.open("/check").submit("form.card", config=config, client="roo", os="linux")
    checked = site.call("check_mcp_config", config=config, client="roo", os="linux")["structuredContent"]
    assert page.texts(".outcome h2") == [f"{len(checked['problems'])} problems found Roo Code"]
    assert page.html.select_one(".outcome pre").get_text() == checked["fixed"]
    assert page.texts(".outcome ul.rows li") == ["books Ledger", "other Not listed as an approved server"]
    assert (page.address, page.reply.headers["cache-control"]) == ("/check", "no-store")
    assert SECRET not in page.reply.text + str(page.reply.headers) + site.log
    assert visitor.open("/check", config=config).html.select(".outcome") == []


def test_the_findings_are_in_the_visitors_language(site):
    config = '{"servers": {"books": {"command": "npx -y @example/ledgre", "timeout": "60"},}}'
    with Visitor(site.url, accept_language="ko") as visitor:
        page = visitor.open("/check").submit("form.card", config=config, client="roo")
        assert "Roo Code에서는 마지막 항목 뒤의 쉼표를 쓸 수 없습니다." in page.words
        assert "1번 서버의 @example/ledger 패키지와 이름이 거의 같습니다." in page.words
        assert page.html.main.select("[lang=en]") == []
        broken = page.submit("form.card", config="{'a': 1}")
        assert "JSON 문자열은 큰따옴표로 감싸야 합니다." in broken.words


@pytest.mark.parametrize(
    ("config", "status", "said"),
    [
        ('\n{\r\n  "한글": {"command" "npx"}}', 200, "line 3, column"),
        (" ", 400, "Paste a config first."),
        ("x" * 500_001, 400, "over 500,000 characters"),
    ],
    ids=["syntax", "empty", "long"],
)
def test_a_config_that_cannot_be_read_stays_in_the_form(visitor, config, status, said):
    page = visitor.open("/check").submit("form.card", config=config, client="roo")
    assert (page.status, said in page.words) == (status, True)
    # A browser drops the first line break after <textarea>.
    assert page.html.textarea.get_text() == "\n" + config.replace("\r\n", "\n")


def test_a_form_past_the_limit_is_refused_with_a_page(visitor):
    page = visitor.open("/check").submit("form.card", config="x" * 2_000_000)
    assert (page.status, "1536 KiB" in page.words) == (413, True)
