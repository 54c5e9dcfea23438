"""The site as a person uses it, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from mcp_hub_mcp.install import CLIENTS
from tests.clients.browser import PHONE, assert_accessible, browser, visit  # noqa: F401
from tests.support.product import Product, eventually
from tests.web.catalog import HOST, MARKUP, open_site

# ruff: noqa: F811 (the fixtures are imported)

# Links within a sentence are exempt, as in WCAG. A server's name is a link that covers its whole row.
SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, select, summary, input:not([type=hidden])")]
  .filter(it => it.checkVisibility() && !it.matches(".skip, .prose a, .servers :is(h2, h3) a"))
  .filter(it => (box => Math.min(box.width, box.height) < 43.5)(it.getBoundingClientRect()))
  .map(it => it.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("site")) as product:
        yield product


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """It has reviews, warnings, verified servers, and some that the gateway calls."""
    options = ("--demo", "--toolsets", "catalog,gateway")
    with Product(tmp_path_factory.mktemp("demo"), *options, MCP_HUB_URL=None) as product:
        eventually(lambda: "delete_flag" in product.get("/servers/41").text)
        yield product


def snippet(page):
    return page.locator("#config pre").last


def install(site, **arguments):
    return site.call("get_install_config", **arguments)["structuredContent"]


def test_without_javascript_a_search_leads_to_a_config_and_a_collection(site, visit):
    page = visit(f"http://{HOST}:{site.port}", java_script_enabled=False)
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)
    page.get_by_role("searchbox").fill("books of account")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Ledger").click()
    page.get_by_label("Client").select_option(label="Claude Desktop")
    page.get_by_label("Windows").check()
    page.keyboard.press("Enter")
    expect(page.locator("#config")).to_contain_text("%APPDATA%")
    wanted = install(site, server_id=1, client="claude-desktop", os="windows")["snippet"]
    assert snippet(page).text_content() == wanted

    page.get_by_role("button", name="Add to collection").click()
    page.get_by_role("link", name="Collection 1").click()
    expect(page.get_by_role("heading", name="Your collection")).to_be_visible()
    assert snippet(page).text_content() == wanted


def test_the_keyboard_chooses_in_place_and_adds_nothing_to_the_history(site, visit):
    page = visit(f"{site.url}/servers?q=ledger")
    page.get_by_role("link", name="Ledger").click()
    page.get_by_label("Linux").press("ArrowLeft")
    expect(page).to_have_url(re.compile("os=windows"))
    expect(page.get_by_label("Windows")).to_be_focused()
    page.get_by_label("Client").press("z")
    expect(snippet(page)).to_contain_text("context_servers")
    page.get_by_label("Windows").press("Enter")
    page.wait_for_load_state("networkidle")
    assert page.url == f"{site.url}/servers/1?q=ledger&client=zed&os=windows"

    page.get_by_role("link", name="한국어").click()
    expect(page.get_by_label("클라이언트")).to_have_value("zed")
    assert "lang=" not in page.url
    page.go_back()
    page.go_back()
    assert page.url == f"{site.url}/servers?q=ledger"
    page.goto(site.url)
    expect(page.get_by_label("클라이언트")).to_have_value("zed")
    expect(page.get_by_label("Windows")).to_be_checked()


def test_each_clients_own_config_is_one_that_the_checker_accepts(site, visit):
    page = visit(f"{site.url}/connect")
    for client in CLIENTS.values():
        page.get_by_label("Client").select_option(client.id)
        expect(page).to_have_url(re.compile(f"client={client.id}&"))
        config = snippet(page).text_content()
        assert f"{site.url}/{'sse' if client.id == 'roo' else 'mcp'}" in config
        assert (
            site.call("check_mcp_config", config=config, client=client.id)["structuredContent"]["problems"]
            == []
        )


def test_servers_are_collected_without_leaving_the_list(site, visit):
    page = visit(f"{site.url}/servers?category=Finance")
    entries = page.evaluate("history.length")
    for name in ("Ledger", "Payroll"):
        page.get_by_role("button", name=f"Add to collection: {name}").click()
    expect(page.get_by_role("button", name="Remove from collection: Payroll")).to_be_focused()
    assert page.evaluate("history.length") == entries
    page.get_by_role("link", name="Collection 2").click()
    assert list(json.loads(snippet(page).text_content())["mcpServers"]) == ["ledger", "payroll"]


@pytest.mark.parametrize(("host", "has_clipboard_api"), [("localhost", True), (HOST, False)])
def test_a_copied_config_can_be_pasted_and_checked_with_and_without_a_secure_context(
    site, visit, host, has_clipboard_api
):
    page = visit(f"http://{host}:{site.port}/?client=vscode")
    assert page.evaluate("() => 'clipboard' in navigator") == has_clipboard_api
    page.get_by_role("button", name="Copy").last.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.get_by_role("link", name="Check a config").click()
    page.get_by_role("textbox").press("ControlOrMeta+v")
    assert json.loads(page.get_by_role("textbox").input_value()) == {
        "servers": {"mcp-hub": {"type": "http", "url": f"http://{host}:{site.port}/mcp"}}
    }
    page.get_by_label("Client").select_option("vscode")
    page.get_by_role("button", name="Check it").click()
    expect(page.get_by_role("heading", name="No problems found")).to_be_visible()


def test_the_last_clients_config_cannot_be_copied_while_the_next_is_on_its_way(site, visit):
    page, held = visit(f"{site.url}/servers/1"), []
    page.route(re.compile("chosen="), lambda route: held.append(route))
    page.get_by_label("Client").select_option("zed")
    expect(page.locator("#config")).to_have_attribute("inert", "")
    eventually(lambda: page.evaluate("true") and held)[0].continue_()
    page.get_by_role("button", name="Copy").last.click()
    assert "context_servers" in snippet(page).text_content()


def test_a_day_is_the_readers_own(demo, visit):
    page = visit(
        f"{demo.url}/servers/2", timezone_id="America/Los_Angeles"
    )  # updated at 02:30 UTC on the 18th
    expect(page.locator(".about time").last).to_have_text("17 Nov 2025")


def test_markup_from_a_publisher_stays_text_when_the_page_updates_itself(site, visit):
    page = visit(f"{site.url}/servers/2")
    page.get_by_label("Client").select_option("cursor")
    expect(page.get_by_role("link", name="Add to Cursor")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Markup {MARKUP}")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert snippet(page).text_content() == install(site, server_id=2, client="cursor")["snippet"]


@pytest.mark.parametrize(
    "options",
    [{"locale": "en-GB", "color_scheme": "light"}, {"locale": "ko-KR", "color_scheme": "dark", **PHONE}],
    ids=["desktop-light-english", "phone-dark-korean"],
)
def test_every_kind_of_page_is_accessible(site, demo, visit, options):
    def check():
        assert_accessible(page)
        if "has_touch" in options:
            assert page.evaluate(SMALL_TARGETS) == [], page.url

    page = visit(demo.url, **options)
    check()
    for path in (
        "servers?tag=sample",
        "servers/2?client=vscode",
        "servers/41",
        "collection?server=2&server=35",
        "admin",
        "admin/servers",
        "admin/insights",
        "admin/servers/36",
    ):
        page.goto(f"{demo.url}/{path}")
        check()
    page.locator("form.block [name=reason]").fill("Its key has leaked.")
    page.keyboard.press("Enter")
    expect(page.locator("#blocks")).to_contain_text("Its key has leaked.")
    check()
    for path in ("servers/36", "admin/audit", "admin/servers/36"):
        page.goto(f"{demo.url}/{path}")
        check()
    page.locator("form.unblock button").click()
    expect(page.locator("#blocks")).to_have_count(0)
    for path in (
        "servers?offset=25",
        "servers/1?tools=200",
        "servers/2",
        "servers/4",
        "tags",
        "new",
        "mcp",
        "foo",
    ):
        page.goto(f"{site.url}/{path}")
        check()
    page.goto(f"{site.url}/check")
    page.get_by_role("textbox").fill('{"mcpServers": {"books": {"command": "npx -y @example/ledger"}}}')
    page.locator("select").select_option("roo")
    page.locator("form.card button").click()
    expect(page.locator(".outcome")).to_be_visible()
    check()
