"""What the page says in each state of a deployment, read over plain HTTP."""

import re
from html import unescape

import pytest

from mock_hub import Fault
from tests.support.product import eventually, hub_state


def words(reply):
    assert reply.headers["content-type"] == "text/html; charset=utf-8", reply.text
    return " ".join(unescape(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", " ", reply.text)).split())


def links(reply, pattern):
    return [unescape(link) for link in re.findall(rf'<a {pattern}[^>]*?href="([^"]*)"', reply.text)]


def test_the_policy_allows_nothing_but_our_own_inline_style_and_script(site):
    policy = site.get("/").headers["content-security-policy"]
    assert re.sub(r"'sha256-\S{44}'", "HASH", policy) == (
        "default-src 'none'; style-src HASH; script-src HASH; img-src data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


def test_following_more_reaches_every_server_and_every_tool_once(site):
    def walk(path):
        reply = site.get(path)
        assert not re.search(r"call again|_mcp_server|get_catalog", words(reply))  # advice for a model
        return reply.text + "".join(map(walk, links(reply, 'class="more" rel="next"')))

    servers = re.findall(r'href="/\?server=([^"]*)"', walk("/?q="))
    assert len(servers) == len(set(servers)) == 32 + 7
    assert re.findall(r"report_(\d+)", walk("/?server=1")) == [f"{number:03}" for number in range(210)]


def test_a_servers_page_links_its_repository_and_its_tags(site):
    page = site.get("/?server=Ledger")
    assert links(page, 'rel="nofollow') == ["https://git.example.com/ledger"]
    (tag,) = [link for link in links(page, "") if "tag=" in link]
    assert "1 server tagged “R&D / money” Ledger" in words(site.get(tag))


@pytest.mark.parametrize(
    ("query", "status", "said"),
    [
        ("server=com.example%2Ffax", 200, 'is deprecated by its publisher: "The fax gateway is closing."'),
        ("server=10", 200, "gives neither an address nor a command"),
        ("server=Filler+1", 300, "Several servers have that name. Filler 1 Filler 1"),
        ("server=3", 404, "This server is not approved."),
        ("server=999", 404, "Server 999 was not found in the Hub."),
        ("server=" + "9" * 5000, 404, "Bad argument"),
        ("q=zzzzqqq", 200, "No matches"),
        ("q=%00", 400, "it is empty"),
        ("q=" + "a" * 4001, 400, "at most 4000 characters"),
        ("q=a&offset=-1", 400, "Bad argument offset"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_each_outcome_has_its_status_and_its_words(site, query, status, said):
    reply = site.get(f"/?{query}")
    assert reply.status_code == status
    assert said in words(reply)
    assert not re.search(r"unreviewed|_mcp_server|get_catalog", reply.text, re.IGNORECASE)


def test_a_readers_words_are_never_taken_for_advice_to_a_model(shared_hub, serve):
    product = serve("--toolsets", "catalog,utility", MCP_HUB_URL=shared_hub).until_indexed()
    for name in (
        "pythagoras",
        "agora",
        "list_mcp_servers",
        "Dr. Who's nearest names",
        "a. 'b' \"tools_offset\"",
    ):
        said = re.search(r'role="alert">(.*?)</p>', product.get("/", params={"server": name}).text)
        assert unescape(said[1]) == f"No server named {name!r} was found."


def test_the_system_defaults_to_the_browsers(site):
    for agent, file in (
        ("Windows NT 10.0", "%APPDATA%\\Claude"),
        ("Intel Mac OS X", "~/Library/Application"),
    ):
        assert file in words(site.get("/", headers={"user-agent": f"Mozilla/5.0 ({agent})"}))


@pytest.mark.parametrize("host", ['localhost:"><b>', "localhost:${HOME}", "localhost/elsewhere"])
def test_a_host_header_that_is_no_host_stays_out_of_the_configs(site, host):
    reply = site.get("/", headers={"host": host})
    assert reply.status_code in (200, 400, 421)
    assert not re.search(r"<b>|&lt;b|HOME|elsewhere", reply.text)


def test_the_page_follows_the_hub_down_and_up_again(hub, serve):
    hub.faults.append(Fault(status=503))
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_REFRESH_SECONDS=0.5).until_indexed()
    home, search = product.get("/"), product.get("/?q=github")
    assert (home.status_code, search.status_code) == (200, 503)
    assert all(part in words(home) for part in ("Unavailable", "Hub Not answering", f"{product.url}/mcp"))
    assert "answered HTTP 503" in words(search)

    hub.faults.clear()
    eventually(lambda: "Healthy" in words(product.get("/")))
    hub.faults.append(Fault(status=503))
    eventually(lambda: "Degraded" in words(product.get("/")))
    assert "it is cached data from" in words(product.get("/?q=github"))


def test_without_the_catalog_there_is_no_search(serve):
    reply = serve("--toolsets", "utility").get("/?q=github&server=1")
    assert all(part in words(reply) for part in ("Healthy", "Connect your assistant", "tell the time"))
    assert "catalog" not in words(reply).lower()


def test_without_credentials_no_view_shows_catalog_data(shared_hub, serve):
    product = serve(MCP_HUB_URL=shared_hub, MCP_HUB_TOKENS="team:s3cret").until_indexed()
    server = next(server for server in hub_state()["servers"] if server["status"] == "approved")
    path = f"/?server={server['id']}"
    assert server["name"] in words(product.get(path, auth=("", "s3cret")))

    welcome = product.get("/")
    assert "Connect your assistant" in words(welcome)
    assert not re.search(r"\d+ servers|s3cret|\?server=", welcome.text)
    assert shared_hub not in welcome.text
    for reply in (product.get(path), product.get("/?q="), product.get(path, auth=("", "wrong"))):
        assert (reply.status_code, words(reply)) == (401, words(welcome))
