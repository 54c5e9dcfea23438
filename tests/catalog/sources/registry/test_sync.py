"""Copying a registry, and keeping the copy current."""

import time

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from mcp_hub_mcp.catalog.sources.registry import source
from mock_hub import Fault, running
from tests.catalog.sources.registry.support import entry, pages_read, row, rows
from tests.support.messages import says
from tests.support.product import eventually

HOUR = 3601
WEATHER = "com.example/weather"


def after(pages, **fault):
    """Faults that let some pages through and hit the rest."""

    class Later(Fault):
        def hits(self, path):
            self.seen = getattr(self, "seen", 0) + path.endswith("/servers")
            return self.seen > pages and super().hits(path)

    return Later(path="servers$", **fault)


def answering(body):
    return running(Starlette(routes=[Route("/v0.1/servers", JSONResponse(body))]))


def test_a_first_copy_answers_early_and_goes_on_after_a_kill(registry, serve):
    registry.registry[:] = rows(1050)
    registry.faults.append(after(4, delay=600))
    settings = {"MCP_HUB_REGISTRY_URL": registry.url, "MCP_HUB_TIMEOUT_SECONDS": 600}
    first = serve(**settings)
    eventually(lambda: pages_read(registry) == 5)
    early = first.call("search_mcp_servers", query="server-00007")["structuredContent"]
    assert early["servers"][0]["name"] == "io.github.sample/server-00007"
    assert "The registry is only partly copied: 400 servers so far." in early["notices"]
    ahead = first.call("get_mcp_server_details", name="io.github.sample/server-01000")
    assert ahead["structuredContent"]["outcome"] == "found"
    assert first.get("/ready").json().items() >= {"ready": True, "indexing": True}.items()

    first.process.kill()
    first.process.wait()
    registry.faults.clear()
    registry.requests.clear()
    listing = serve(**settings).until_indexed().call("list_mcp_servers")["structuredContent"]
    assert (listing["total"], listing.get("notices"), pages_read(registry)) == (1050, None, 7)


@pytest.mark.parametrize("suffix", ["", "/v0", "/v0.1", "/v0.1/servers/"])
async def test_the_latest_version_of_each_server_is_listed_unless_deleted(registry, deploy, suffix):
    app = await deploy(registry_url=registry.url + suffix)
    names = ("clipboard", "fax", "invoices", "queues", "reports", "spreadsheets", "weather")
    assert await app.names() == [f"com.example/{name}" for name in names]
    assert "storm" in (await app.call("get_mcp_server_details", name=WEATHER))["description"]


async def test_the_hourly_poll_reads_only_changes_and_applies_each_kind(registry, deploy):
    registry.registry.extend(rows(500))
    app = await (await deploy()).idle()
    registry.publish(entry("com.example/new"))
    registry.publish(entry("com.example/queues", "4.0.0", description="The fourth."))
    registry.set_status("com.example/reports", "1.2.0", "deleted")
    registry.set_status(WEATHER, "1.0.0", "deleted")  # not the latest
    registry.set_status("com.example/invoices", "2.3.0", "deprecated")
    registry.set_status("com.example/fax", "0.9.0", "active")
    registry.set_status("com.example/spam", "1.0.0", "active")
    registry.requests.clear()
    await app.later(HOUR - 100)
    assert registry.requests == []

    await app.later(100)
    assert pages_read(registry) == 1
    listing = await app.call("list_mcp_servers", author="example.com")
    listed = {server["name"].removeprefix("com.example/"): server for server in listing["servers"]}
    assert {"new", "weather", "spam"} <= listed.keys()
    assert "reports" not in listed
    assert listed["queues"]["description"] == "The fourth."
    assert [name for name, server in listed.items() if "warning" in server] == ["invoices"]
    found = await app.call("search_mcp_servers", query="report templates")
    assert "com.example/reports" not in str(found)


async def test_deleting_the_latest_version_brings_back_the_one_that_the_registry_names(registry, deploy):
    app = await (await deploy()).idle()
    registry.set_status(WEATHER, "1.1.0", "deleted")
    (earlier,) = registry.registry[0]["_meta"].values()
    earlier["isLatest"] = True
    await app.later(HOUR)
    details = await app.call("get_mcp_server_details", name=WEATHER)
    assert details["description"] == "Sample: forecasts by city."


async def test_a_restart_is_warm_even_with_the_registry_down(registry, deploy):
    names = await (await (await deploy()).idle()).names()
    registry.faults.append(Fault(status=503))
    app = await (await deploy()).idle()
    assert await app.names() == names
    (notice,) = (await app.call("list_mcp_servers"))["notices"]
    assert "cached data from" in notice
    assert says(notice, "upstream.http_error", status=503)


async def test_a_copy_waits_as_long_as_a_429_asks_and_reads_no_page_twice(registry, deploy):
    registry.registry[:] = rows(450)
    registry.faults.append(after(3, status=429, retry_after=1, times=1))
    started = time.monotonic()
    app = await (await deploy(timeout_seconds=3)).idle()
    assert time.monotonic() - started >= 1
    assert ((await app.call("list_mcp_servers"))["total"], pages_read(registry)) == (450, 6)


async def test_a_long_retry_after_keeps_the_pages_read_and_no_caller_cuts_it_short(registry, deploy):
    registry.registry[:] = rows(450)
    registry.faults.append(after(3, status=429, retry_after=600))
    app = await (await deploy()).idle()
    listing = await app.call("list_mcp_servers")
    await app.error("get_mcp_server_details", name="io.github.sample/server-00400")
    assert listing["total"] == 300
    assert says(listing["notices"][0], "registry.rate_limited")
    assert len(registry.requests) == 4


async def test_an_interrupted_poll_goes_on_from_its_cursor(registry, deploy):
    app = await (await deploy()).idle()
    for new in rows(250):
        registry.publish(new["server"])
    registry.faults.append(after(2, status=504))
    await app.later(HOUR)
    registry.faults.clear()
    registry.requests.clear()
    app = await (await deploy()).idle()
    assert ((await app.call("list_mcp_servers"))["total"], pages_read(registry)) == (257, 1)


async def test_an_expired_cursor_starts_the_copy_again(registry, deploy):
    registry.registry[:] = rows(250)
    registry.faults.append(after(2, status=429, retry_after=600))
    await (await deploy()).idle()
    registry.faults[:] = [Fault(status=400, times=1)]
    app = await (await deploy()).idle()
    assert (await app.call("list_mcp_servers"))["total"] == 250


async def test_malformed_rows_are_counted_once_and_the_rest_are_served(registry, deploy):
    app = await (await deploy()).idle()
    for name in ("..", "com.example/a b", "com.example/x\n", "me@example.com/x", "a/" + "b" * 199):
        registry.publish(entry(name))
    odd = {
        "title": 7,
        "description": None,
        "repository": [],
        "packages": "npm",
        "remotes": [None, {"url": 1}],
    }
    registry.publish(entry("com.example/odd", **odd))
    for _ in range(2):
        await app.later(HOUR)
        listing = await app.call("list_mcp_servers")
        assert listing["total"] == 8
        assert listing["notices"] == ["The registry has malformed records, which are skipped: 5."]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ([], "registry.no_api"),
        ({"servers": "none"}, "registry.no_api"),
        ({"servers": [None, 3, {"server": []}]}, "upstream.nothing_readable"),
        ({"servers": [], "metadata": {"nextCursor": "again"}}, "upstream.endless_pages"),
    ],
)
async def test_nonsense_is_an_error_and_never_an_empty_catalog(deploy, body, code):
    with answering(body) as url:
        app = await (await deploy(registry_url=url)).idle()
        assert says(await app.error("search_mcp_servers", query="weather"), code)


async def test_a_registry_without_the_official_metadata_is_read(deploy):
    with answering({"servers": [{"server": entry(WEATHER)}]}) as url:
        assert await (await deploy(registry_url=url)).names() == [WEATHER]


async def test_a_registry_over_the_limit_is_cut_off_with_a_notice(registry, deploy, monkeypatch):
    monkeypatch.setattr(source, "MAX_SERVERS", 200)
    registry.registry[:] = [*rows(200), row(entry("org.example/last"))]
    listing = await (await (await deploy()).idle()).call("list_mcp_servers")
    assert listing["total"] == 200
    assert says(listing["notices"][0], "registry.too_many_servers", limit=200)
