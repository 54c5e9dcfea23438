"""The registry's routes on a real process, asked as VS Code, Kiro and our own registry source ask them."""

import asyncio
import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import quote

import httpx
import pytest

from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.catalog.sources.registry.source import Registry
from mcp_hub_mcp.errors import BusyError
from mcp_hub_mcp.exports.registry import edition
from mcp_hub_mcp.exports.registry.service import ServedRegistry
from mcp_hub_mcp.settings import Settings
from mock_hub import Fault, MockHub, running
from tests.exports.consumers import OFFICIAL, check_kiro_row, check_server_json, vscode_page
from tests.exports.listings import record
from tests.support.deployment import deployed
from tests.support.nginx import plain_nginx, shipped_nginx
from tests.support.product import (
    PATIENCE,
    Product,
    call_message,
    eventually,
    free_port,
    hub_state,
    run,
)

VSCODE = {"origin": "vscode-file://vscode-app"}
PUBLIC_URL = "https://catalog.corp.example/tools"
APPROVED = {server["id"] for server in hub_state()["servers"] if server["status"] == "approved"}
URL = "https://notes.corp.example/mcp"


def name_of(server_id):
    return f"internal.mcp-hub/server-{server_id}"


def latest(server_id):
    return f"/v0.1/servers/{quote(name_of(server_id), safe='')}/versions/latest"


def rows_of(product, query=""):
    return product.get(f"/v0.1/servers?limit=100&{query}").raise_for_status().json()["servers"]


def names(rows):
    return [row["server"]["name"] for row in rows]


@pytest.fixture(scope="module")
def product(shared_hub, tmp_path_factory):
    """It needs a token for all else, and has a public registry beside its Hub."""
    with Product(
        tmp_path_factory.mktemp("registry"),
        MCP_HUB_URL=shared_hub,
        MCP_HUB_REGISTRY_URL=shared_hub,
        MCP_HUB_SERVE_REGISTRY="true",
        MCP_HUB_TOKENS="ada:a-token-for-this-test-only",
        MCP_HUB_PUBLIC_URL=PUBLIC_URL,
        MCP_HUB_ALLOWED_ORIGINS="https://portal.corp.example",
    ) as started:
        yield started.until_indexed()


# Listing and looking up


def test_vscodes_version_probe_needs_no_credentials(product):
    reply = product.get("/v0.1/servers?limit=1", headers=VSCODE)
    assert (reply.status_code, reply.headers["content-type"]) == (200, "application/json")
    assert len(vscode_page(reply.json())) == reply.json()["metadata"]["count"] == 1


def test_paging_as_vscode_does_gives_each_approved_hub_server_once_the_most_favoured_first(product):
    items, cursor = [], ""
    while True:
        body = product.get("/v0.1/servers?limit=7&version=latest" + (cursor and f"&cursor={cursor}")).json()
        items += vscode_page(body)
        if not (cursor := body["metadata"].get("nextCursor")):
            break
        assert quote(cursor, safe="") == cursor  # VS Code does not escape it
    assert sorted(item["name"] for item in items) == sorted(map(name_of, APPROVED))
    stars = [item["stars"] or 0 for item in items]
    assert stars == sorted(stars, reverse=True)
    assert stars[0] > 0


def test_every_row_is_valid(product):
    rows = rows_of(product)
    for row in rows:
        check_server_json(row["server"])
        assert row["_meta"][OFFICIAL]["status"] == "active"
    assert all(any(key in row["server"] for row in rows) for key in ("remotes", "packages"))


def test_a_server_is_looked_up_by_its_encoded_name_and_answers_under_that_name(product):
    row = product.get(latest(2)).json()
    versions = latest(2).removesuffix("/latest")
    assert row["server"]["name"] == name_of(2)
    assert row in rows_of(product)
    assert product.get(f"{versions}/{row['server']['version']}").json() == row
    assert product.get(versions).json() == {"servers": [row], "metadata": {"count": 1}}
    assert product.get(f"{versions}/9.9.9").status_code == 404


def test_an_unapproved_server_looks_like_one_that_never_was(product):
    unapproved = [server["id"] for server in hub_state()["servers"] if server["id"] not in APPROVED]
    replies = [product.get(f"{latest(it)}?include_deleted=true") for it in (*unapproved, 9999)]
    assert {reply.status_code for reply in replies} == {404}
    assert {reply.json()["error"] for reply in replies} == {
        "The catalog has no such server, or no such version of it."
    }


def test_the_search_box_gets_our_ranking_in_one_page(product):
    token = {"authorization": "Bearer a-token-for-this-test-only"}
    found = product.call("search_mcp_servers", token, query="query a postgres database")["structuredContent"]
    ours = [name_of(it["id"]) for it in found["servers"] if it["source"] == "hub"]
    body = product.get("/v0.1/servers", params={"search": "query a postgres database", "limit": 1}).json()
    assert names(body["servers"]) == ours[:1] != []
    assert body["metadata"] == {"count": 1}  # VS Code would ask for a second page without the search
    assert names(rows_of(product, f"search={name_of(3)}")) == [name_of(3)]
    assert rows_of(product, "search=zyzzyva") == []


def test_a_search_for_a_part_of_a_name_finds_every_row_that_has_it(product):
    everything = names(rows_of(product))
    assert names(rows_of(product, "search=Internal.MCP-hub")) == everything
    assert names(rows_of(product, "search=hub/server-1")) == [it for it in everything if "server-1" in it]


def test_kiro_gets_one_valid_document(product):
    document = product.get("/v0.1/kiro.json").json()
    for row in document["servers"]:
        check_kiro_row(row["server"])
    assert len(set(names(document["servers"]))) == len(document["servers"]) > len(APPROVED) / 2


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=ten", "cursor=%00", "updated_since=yesterday", "search=" + "a" * 301]
)
def test_a_bad_parameter_is_named(product, query):
    reply = product.get(f"/v0.1/servers?{query}")
    assert reply.status_code == 400
    assert reply.json()["error"].startswith(query.partition("=")[0])


# What is open, and to whom


def test_start_up_says_that_the_routes_are_open(product):
    assert re.search(rf"{PUBLIC_URL}/v0\.1/.* no authentication", product.log)


def test_nothing_else_is_open(product):
    assert product.post("/mcp", json=call_message("list_mcp_servers")).status_code == 401
    assert product.post("/mcp", json=call_message("list_mcp_servers"), headers=VSCODE).status_code == 403
    assert product.get("/metrics").status_code == 401
    assert product.get("/v0.1/%2e%2e/metrics").status_code == 404
    assert product.post("/v0.1/servers", json={}).status_code == 405
    assert product.get("/v0.1/servers", headers={"host": "rebound.example"}).status_code == 421


@pytest.mark.parametrize("origin", [VSCODE["origin"], "https://vscode.dev", "https://portal.corp.example"])
def test_editors_and_configured_origins_can_read_answers_and_errors(product, origin):
    for path, status in (("/v0.1/servers", 200), (latest(9999), 404), ("/v0.1/servers?limit=x", 400)):
        reply = product.get(path, headers={"origin": origin})
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, origin)
    asked = {
        "access-control-request-method": "GET",
        "access-control-request-headers": "authorization, content-type",
    }
    preflight = httpx.options(product.url + latest(2), headers={"origin": origin} | asked, trust_env=False)
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, origin)
    assert preflight.headers["access-control-allow-methods"] == "GET, OPTIONS"
    assert preflight.headers["access-control-allow-headers"] == "authorization, content-type"


@pytest.mark.parametrize("origin", ["https://evil.example", "null", "https://vscode.dev.evil.example"])
def test_other_web_pages_cannot(product, origin):
    reply = product.get("/v0.1/servers", headers={"origin": origin})
    assert reply.status_code == 403
    assert "access-control-allow-origin" not in reply.headers


def test_with_the_setting_off_the_routes_do_not_exist(shared_product):
    assert shared_product.get("/v0.1/servers").status_code == 404
    assert shared_product.get("/v0.1/servers", headers=VSCODE).status_code == 403


def test_an_encoded_name_under_a_prefix_passes_through_nginx(product, tmp_path):
    port = free_port()
    with shipped_nginx(tmp_path, port, [product.port] * 2) as certificate:
        url = f"https://localhost:{port}/tools{latest(2)}"
        reply = httpx.get(url, headers=VSCODE, verify=certificate.trust, trust_env=False, timeout=PATIENCE)
    assert reply.json()["server"]["name"] == name_of(2)
    assert reply.headers["access-control-allow-origin"] == VSCODE["origin"]

    # A proxy that removes the prefix also decodes the slash.
    with plain_nginx(tmp_path, port, f"location /tools/ {{ proxy_pass {product.url}/; }}"):
        reply = httpx.get(f"http://localhost:{port}/tools{latest(2)}", trust_env=False, timeout=PATIENCE)
    assert reply.json()["server"]["name"] == name_of(2)


# Over time


@contextmanager
def changing_hub():
    hub = MockHub([record(URL), record("npx -y wiki@1.0.0", name="Wiki"), record("uvx maps", name="Maps")])
    with running(hub) as hub.url:
        yield hub


async def copy_of(product, last=None):
    """A snapshot that our own registry source takes of the product: a first copy, or an update of `last`."""
    async with Registry(product.url, Settings()) as source:
        return [snapshot async for snapshot in source.read(last)][-1]


def launches(snapshot):
    return {
        server.title: server.launches[0].url or server.launches[0].command_line for server in snapshot.servers
    }


async def test_a_copy_follows_edits_approvals_and_withdrawals_and_an_outage_changes_nothing(tmp_path):
    with changing_hub() as hub:
        settings = {"MCP_HUB_URL": hub.url, "MCP_HUB_SERVE_REGISTRY": "true", "MCP_HUB_REFRESH_SECONDS": 1}
        with Product(tmp_path, **settings) as product:
            first = await copy_of(product.until_indexed())
            assert launches(first) == {"Notes": URL, "Wiki": "npx -y wiki@1.0.0", "Maps": "uvx maps"}

            # The Hub's own `updated_at` moves for none of these.
            since, new_url = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}", "https://elsewhere.example/mcp"
            assert rows_of(product, f"updated_since={since}") == []
            hub.servers[1].update(record(new_url, name="Minutes"))
            hub.servers[2]["status"] = "rejected"
            eventually(lambda: product.get(latest(2)).status_code == 404)
            changed = eventually(
                lambda: len(rows := rows_of(product, f"updated_since={since}")) == 2 and rows
            )
            assert [row["_meta"][OFFICIAL]["status"] for row in changed] == ["active", "deleted"]
            check_server_json(changed[1]["server"])
            assert "elsewhere" not in str(changed)
            assert "Wiki" not in str(changed)
            assert names(product.get("/v0.1/kiro.json").json()["servers"]) == ["server-1", "server-3"]
            assert launches(await copy_of(product, first)) == {"Minutes": URL, "Maps": "uvx maps"}

            assert run(tmp_path, "approve", "1", "--yes", **settings).returncode == 0
            eventually(lambda: product.get(latest(1)).json()["server"]["remotes"][0]["url"] == new_url)

        # Editors that may run only what the registry lists must not lose their servers to our Hub's outage.
        hub.faults.append(Fault(status=503))
        with Product(tmp_path, **settings) as product:
            eventually(lambda: product.get("/ready").json()["sources"]["hub"]["state"] == "stale")
            assert product.get(latest(3)).json()["server"]["title"] == "Maps"
            assert launches(await copy_of(product, first)) == {"Minutes": new_url, "Maps": "uvx maps"}


def test_without_a_catalog_or_a_history_it_fails_and_never_looks_empty(hub, serve, tmp_path):
    (tmp_path / "a-file").touch()
    hub.faults.append(Fault(status=503))
    product = serve(
        MCP_HUB_URL=hub.url,
        MCP_HUB_SERVE_REGISTRY="true",
        MCP_HUB_DATA_DIR=tmp_path / "a-file" / "catalog",
        MCP_HUB_TIMEOUT_SECONDS=1,
    )
    reply = product.get("/v0.1/servers", headers=VSCODE)
    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (503, VSCODE["origin"])
    assert reply.json()["error"].startswith("The catalog cannot be read")
    assert hub.url.removeprefix("http://") not in reply.text

    hub.faults.clear()
    eventually(lambda: "history" in product.get("/v0.1/servers").text)
    for path in ("/v0.1/servers", "/v0.1/servers?search=postgres", latest(2), "/v0.1/kiro.json"):
        assert product.get(path).status_code == 503
    assert "a-file" in product.log


def test_the_open_routes_are_rate_limited(shared_hub, serve):
    product = serve(MCP_HUB_URL=shared_hub, MCP_HUB_SERVE_REGISTRY="true", MCP_HUB_RATE_LIMIT=2)
    *_, last = (product.get(latest(2), headers=VSCODE) for _ in range(3))
    assert (last.status_code, last.headers["access-control-allow-origin"]) == (429, VSCODE["origin"])
    assert last.json()["error"].startswith("Over the rate limit")


async def test_a_flood_of_searches_is_held_back_and_does_not_delay_look_ups(
    shared_hub, tmp_path, monkeypatch
):
    settings = Settings(
        _env_file=None,
        url=shared_hub,
        embedding_model="none",
        cache_dir=tmp_path,
        MCP_HUB_DATA_DIR=tmp_path,
        serve_registry=True,
    )
    async with open_app(Setup(settings)) as app:
        index = app.services.index
        registry, search = ServedRegistry(app.services.catalog, index, None), index.find
        await app.services.catalog.load()
        running_now, released = [], asyncio.Event()

        async def slow_search(*args):
            running_now.append(args)
            await released.wait()
            return await search(*args)

        monkeypatch.setattr(index, "find", slow_search)
        searches = [asyncio.create_task(registry.servers({"search": "postgres"})) for _ in range(65)]
        (refused,), waiting = await asyncio.wait(searches, return_when=asyncio.FIRST_COMPLETED)
        assert isinstance(refused.exception(), BusyError)
        assert len(running_now) == 2
        assert await registry.version(name_of(2), "latest", {})
        released.set()
        assert all(b"Postgres" in body for body in await asyncio.gather(*waiting))


def test_with_no_hub_the_setting_stops_start_up(tmp_path):
    ended = run(tmp_path, MCP_HUB_SERVE_REGISTRY="true")
    assert ended.returncode == 1
    assert ended.stderr.splitlines()[-1].endswith("there is no Hub. Set MCP_HUB_URL.")


async def test_a_request_waits_only_for_the_rows_that_it_gets(hub, tmp_path, monkeypatch):
    written, write = [], edition.server_json
    monkeypatch.setattr(edition, "server_json", lambda it, *rest: written.append(it.id) or write(it, *rest))
    async with deployed(tmp_path, url=hub.url) as app:
        registry = ServedRegistry(app.catalog, app.services.index, None)
        rows = json.loads(await registry.servers({"limit": "2"}))["servers"]
        assert names(rows) == list(map(name_of, written))
        await registry.kiro_document()
    assert sorted(written) == sorted(APPROVED)
