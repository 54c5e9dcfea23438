"""The launch `gateway`: who is offered it, and what the exports and the checker make of it."""

import json

import pytest

from tests.gateway.support import OWNERS_KEY, SETTINGS, TOKENS
from tests.support.deployment import command
from tests.support.messages import says
from tests.support.product import Product, eventually, free_port, run
from tests.support.wire import bearer

FOR_HR = 'default = "allow"\n[[rule]]\nservers = [1]\nallow = ["token:ada"]\n'


@pytest.fixture
def site(tmp_path, hub):
    """Server 1 is restricted, and takes a key. Server 2 is open to all."""
    hub.servers[1]["config"]["mcpServers"]["payroll"]["headers"] = {"X-API-Key": OWNERS_KEY}
    rules, port = tmp_path / "access.toml", free_port()
    rules.write_text(FOR_HR)
    settings = SETTINGS | {
        "PORT": port,
        "MCP_HUB_URL": hub.url,
        "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}",
        "MCP_HUB_ACCESS_FILE": rules,
        "MCP_HUB_SERVE_REGISTRY": "true",
    }
    with Product(tmp_path, **settings) as product:
        product.settings, product.rules, product.own = settings, rules, f"http://127.0.0.1:{port}/mcp/servers"
        product.ask = lambda tool, **arguments: product.call(tool, bearer(TOKENS["ada"]), **arguments)[
            "structuredContent"
        ]
        yield product.until_indexed()


def test_it_is_the_default_where_a_rule_restricts_and_otherwise_an_alternative(site, upstreams):
    restricted, open_to_all = (site.ask("get_install_config", server_id=it, client="roo") for it in (1, 2))
    [entry] = json.loads(restricted["snippet"])["mcpServers"].values()
    assert (restricted["launch"], entry["url"], entry["type"]) == (
        "gateway",
        f"{site.own}/1",
        "streamable-http",
    )
    assert [it["name"] for it in restricted["inputs"]] == ["MCP_HUB_TOKEN"]
    assert not says(str(restricted), "config.on_own_machine")
    assert upstreams[1].url in open_to_all["snippet"]
    assert [it["launch"] for it in open_to_all["alternatives"]] == ["gateway"]
    assert (
        f"{site.own}/2"
        in site.ask("get_install_config", server_id=2, client="roo", launch="gateway")["snippet"]
    )
    together = site.ask("get_install_config", servers=["1", "2"], client="roo")["snippet"]
    assert f"{site.own}/1" in together
    page = site.get(
        "/servers/2?client=roo&launch=gateway", headers=bearer(TOKENS["ada"]), follow_redirects=True
    )
    assert f"{site.own}/2&#34;" in page.text

    def checked(url):
        config = json.dumps({"mcpServers": {"payroll": entry | {"url": url}}})
        return site.ask("check_mcp_config", config=config, client="roo")

    report = checked(entry["url"])
    assert (report["problems"], report["entries"][0]["id"], report["entries"][0]["state"]) == (
        [],
        1,
        "approved",
    )
    assert says([it["message"] for it in checked(f"{site.own}/77")["problems"]], "check.unknown_at_gateway")


def test_the_exports_have_only_our_url_of_a_restricted_server(site, upstreams, tmp_path):
    for client in ("claude-code", "codex"):
        policy = command(tmp_path, "allowlist", "--client", client, **site.settings).stdout.replace("\\", "")
        assert [url in policy for url in (f"{site.own}/1", f"{site.own}/2", upstreams[1].url)] == [True] * 3
        assert upstreams[0].url not in policy

    def remotes():
        return [row["server"]["remotes"][0]["url"] for row in site.get("/v0.1/servers").json()["servers"]]

    assert remotes() == [f"{site.own}/1", upstreams[1].url]
    site.rules.write_text(FOR_HR.replace("[1]", "[2]"))
    eventually(lambda: remotes() == [upstreams[0].url, f"{site.own}/2"])


def test_add_writes_it_with_the_one_token_and_status_knows_it(site, tmp_path):
    home = tmp_path / "laptop"
    home.mkdir()
    user = {"MCP_HUB_SERVER_URL": site.url, "MCP_HUB_TOKEN": TOKENS["ada"]}
    for wanted in (["2", "--launch", "gateway"], ["1"]):
        added = run(home, "add", *wanted, "--client", "claude-code", "--scope", "project", "--yes", **user)
        assert (home / ".mcp.json").exists(), added.stdout + added.stderr
    entries = json.loads((home / ".mcp.json").read_text())["mcpServers"].values()
    assert [(it["url"], it["headers"]) for it in entries] == [
        (f"{site.own}/{it}", {"Authorization": "Bearer ${MCP_HUB_TOKEN}"}) for it in (2, 1)
    ]

    command(tmp_path, "block", 1, "--reason", "Being audited", **site.settings)
    eventually(lambda: "Being audited" in run(home, "status", **user).stdout)
    assert run(home, "status", "--json", **user).stdout.count('"approved"') == 1


def test_add_takes_no_credential_into_or_out_of_the_gateway(site, tmp_path):
    file = tmp_path / "laptop" / ".mcp.json"
    file.parent.mkdir()
    user = {"MCP_HUB_SERVER_URL": site.url, "MCP_HUB_TOKEN": TOKENS["ada"], "HOME": tmp_path / "home"}

    def added(*args):
        run(file.parent, "add", 2, *args, "--client", "claude-code", "--yes", "--no-try", **user)
        return json.loads(file.read_text())["mcpServers"]

    [(name, direct)] = added().items()
    own = {"headers": {"Authorization": "Bearer theirs", "X-Key": "theirs"}, "oauth": {"clientId": "theirs"}}
    file.write_text(json.dumps({"mcpServers": {name: direct | own | {"timeout": 9}}}))
    headers = {"Authorization": "Bearer ${MCP_HUB_TOKEN}"}
    assert added("--launch", "gateway") == {
        name: direct | {"url": f"{site.own}/2", "headers": headers, "timeout": 9}
    }
    assert added() == {name: direct | {"timeout": 9}}


def test_status_warns_of_a_direct_entry_that_the_allow_lists_refuse_and_add_replaces_it(
    site, upstreams, tmp_path
):
    file = tmp_path / "laptop" / ".mcp.json"
    file.parent.mkdir()
    user = {"MCP_HUB_SERVER_URL": site.url, "MCP_HUB_TOKEN": TOKENS["ada"], "HOME": tmp_path / "home"}
    site.rules.write_text('default = "allow"')
    eventually(lambda: site.ask("get_install_config", server_id=1, client="roo")["launch"] != "gateway")
    add = ("add", 1, 2, "--client", "claude-code", "--yes", "--no-try")
    run(file.parent, *add, **user)
    direct = file.read_text()

    def warned(*args):
        entries = json.loads(run(file.parent, "status", "--json", *args, **user).stdout)["entries"]
        return [f"{site.own}/{it['server_id']}" in str(it["problems"]) for it in entries]

    assert warned() == [False, False]
    site.rules.write_text(FOR_HR)
    eventually(lambda: warned("--fix", "--yes") == [True, False])
    assert file.read_text() == direct
    run(file.parent, *add, **user)
    assert warned() == [False, False]
