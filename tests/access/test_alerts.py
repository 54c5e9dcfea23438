"""What needs the operator is logged, counted and posted once."""

import asyncio
import base64
import re
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook as StandardWebhook

from mcp_hub_mcp.access.alerts import announcer as announcing
from mcp_hub_mcp.access.alerts.announcer import Announcer
from mcp_hub_mcp.access.alerts.model import Alert, Findings, take_news
from mcp_hub_mcp.access.alerts.webhook import Webhook
from mcp_hub_mcp.trust.model import Verification
from mcp_hub_mcp.usecases.watch import Watch
from mock_hub import Fault
from tests.gateway.support import OWNERS_KEY, listing
from tests.support.product import Product, eventually
from tests.support.webhook import receiving

SECRET = "whsec_" + base64.b64encode(b"a key for these tests only").decode()


@pytest.fixture
def receiver():
    with receiving() as started:
        yield started


@pytest.fixture
def replica(deploy, receiver):
    """`async with replica() as app`, after which `await app.look()` looks once and waits for the deliveries."""

    @asynccontextmanager
    async def opened(**settings):
        async with deploy(**settings) as app:
            webhook = Webhook(receiver.url, app.services.settings)
            async with Announcer(app.services.store, webhook) as announcer:
                watch = Watch(app.services, announcer)
                watch._lasting_seconds = 0

                async def look():
                    await app.catalog.sync_history()
                    await watch.look()
                    while announcer._undelivered:
                        await asyncio.sleep(0.01)

                app.look, app.announcer = look, announcer
                yield app

    return opened


def move(hub, server_id, host):
    hub.servers[server_id]["config"] = {"type": "http", "url": f"https://{host}.example.com/mcp"}


def test_an_idle_server_tells_of_an_edit_and_a_secret_by_log_gauge_and_signed_webhook(
    tmp_path, hub, receiver
):
    settings = {
        "MCP_HUB_WEBHOOK_URL": receiver.url,
        "MCP_HUB_WEBHOOK_SECRET": SECRET,
        "MCP_HUB_LOG_FORMAT": "json",
    }
    receiver.statuses.append(503)
    with Product(tmp_path, MCP_HUB_URL=hub.url, MCP_HUB_REFRESH_SECONDS="1", **settings) as product:
        product.until_indexed()
        url = hub.servers[2]["config"]["mcpServers"]["directory"]["url"]
        hub.servers[2]["config"] = listing("directory", url, headers={"X-API-Key": OWNERS_KEY})["config"]
        hub.servers[1]["name"] = "<!channel> @here [급여](https://evil.example) www.evil.example"
        move(hub, 1, "elsewhere")
        eventually(lambda: {("approval_waiting", 1), ("secret_in_listing", 2)} <= set(receiver.events))
        assert 'mcp_hub_alerts{kind="secret_in_listing"} 1.0' in product.get("/metrics").text

    (refused, _), (repeated, _), *_ = receiver.requests
    assert refused["webhook-id"] == repeated["webhook-id"]
    assert len(receiver.events) == len(set(receiver.events))
    for headers, body in receiver.requests:
        assert not re.search(r"[<>@\[\]]|evil\.", StandardWebhook(SECRET).verify(body, headers)["text"])
        assert OWNERS_KEY.encode() not in body
    assert re.search(r'"type": "approval_waiting".*급여', product.log)
    assert "private-path" not in product.log


async def test_one_replica_announces_and_its_successor_repeats_nothing(replica, hub, place, receiver):
    async with replica(database_url=place.url) as second, AsyncExitStack() as stack:
        first = await stack.enter_async_context(replica(database_url=place.url))
        move(hub, 1, "elsewhere")
        for app in (first, second, first, second):
            await app.refresh()
            await app.look()
        await stack.aclose()
        await second.look()
        assert receiver.events == [("approval_waiting", 1)]

        move(hub, 1, "yet-elsewhere")
        await second.refresh()
        await second.look()
        assert receiver.events == [("approval_waiting", 1)] * 2


async def test_a_silent_announcer_is_replaced(replica, hub, receiver, monkeypatch):
    async with replica() as first, replica() as second:
        await first.look()
        move(hub, 1, "elsewhere")
        await second.refresh()
        await second.look()
        assert receiver.events == []
        monkeypatch.setattr(announcing, "TAKE_OVER_SECONDS", 0)
        await second.look()
        monkeypatch.undo()
        await first.refresh()
        await first.look()
        assert receiver.events == [("approval_waiting", 1)]


async def test_an_outage_of_the_store_is_told_once_and_so_is_its_end(replica, place, receiver):
    async with replica(database_url=place.url) as first, replica(database_url=place.url) as second:

        async def look_twice():
            for app in (first, second, first, second):
                await app.look()

        await look_twice()
        for table in ("revision", "announcer"):
            place.sql(f"ALTER TABLE catalog_{table} RENAME TO away_{table}")
        await look_twice()
        for table in ("revision", "announcer"):
            place.sql(f"ALTER TABLE away_{table} RENAME TO catalog_{table}")
        await look_twice()
    assert receiver.events == [("store_failing",), ("store_back",)]


async def test_a_server_and_a_source_go_down_and_come_back(replica, hub, upstreams, receiver):
    async with replica() as app:
        for state in ("working", "unreachable", "unreachable", "working"):
            now = datetime.now(UTC)
            found = Verification(state, now, now, upstreams[0].url)
            await app.catalog.record_verifications([(app.catalog.view.by_id[1], found)])
            await app.look()
        assert receiver.events == [("server_down", 1), ("server_back", 1)]

        for faults in ([Fault(".", status=500)], []):
            hub.faults[:] = faults
            await app.refresh()
            await app.look()
        assert [it[0] for it in receiver.events[2:]] == ["source_failing", "source_back"]


async def test_a_delivery_is_given_up_in_the_end(replica, hub, receiver, monkeypatch, caplog):
    monkeypatch.setattr(announcing, "RETRY_FOR", timedelta(seconds=0.5))
    receiver.statuses += [500] * 10
    async with replica() as app:
        move(hub, 1, "elsewhere")
        await app.refresh()
        await app.look()
        await app.look()
    assert len(receiver.requests) == 1
    assert "never delivered" in caplog.text


async def test_a_delivery_that_is_given_up_does_not_cost_the_next(replica, hub, receiver, monkeypatch):
    monkeypatch.setattr(announcing, "RETRY_FOR", timedelta(seconds=0.5))
    receiver.statuses.append(400)
    async with replica() as app:
        move(hub, 1, "elsewhere"), move(hub, 2, "yonder")
        await app.refresh()
        await app.look()
    assert [kind for kind, _ in receiver.events] == ["approval_waiting"]


async def test_a_source_that_was_never_read_does_not_keep_anothers_alerts_standing(replica, hub, receiver):
    async with replica(registry_url=f"{hub.url}/no-registry") as app:
        for _ in range(2):
            hub.servers[1]["config"] = listing(
                "payroll", "https://a.example/mcp", headers={"X-API-Key": OWNERS_KEY}
            )["config"]
            await app.refresh()
            await app.look()
            move(hub, 1, "a")
            await app.refresh()
            await app.look()
    assert receiver.events.count(("secret_in_listing", 1)) == 2


def test_many_at_once_are_one_message_and_what_is_out_of_sight_has_not_ended():
    known, alerts = {}, [Alert("secret_in_listing", f"hub:{n}", "Notes", n) for n in range(1, 31)]
    [news] = take_news(known, Findings(alerts, (), ["secret_in_listing"]))
    assert news.data["count"] == 30
    assert take_news(known, Findings([], (), ())) == take_news(known, Findings(alerts, (), ())) == []
    take_news(known, Findings(alerts[1:], (), ["secret_in_listing"]))
    assert [news.alerts for news in take_news(known, Findings(alerts, (), ()))] == [alerts[:1]]
