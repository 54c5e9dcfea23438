"""When one answer from a source contradicts the snapshot: what is believed, when, and by which tools."""

import asyncio
import json
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.catalog import mirror as mirror_module
from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.snapshot import SnapshotFile
from mcp_hub_mcp.settings import Settings
from mock_hub import Fault, MockHub, running
from tests.support.messages import says
from tests.support.product import PATIENCE

DETAILS = "get_mcp_server_details"
URL = "https://server-1.example.com/mcp"


class Deployment:
    """The app in this process, where a test decides when time has passed."""

    def __init__(self, app):
        self.app = app
        (self.mirror,) = app.services.catalog.listings.mirrors.values()

    async def text(self, tool, **arguments):
        return (await self.app.toolbox.call(tool, arguments)).text

    async def listing(self):
        return (await self.app.toolbox.run("list_mcp_servers", {"limit": 100})).structured

    async def check(self, url=URL):
        config = json.dumps({"mcpServers": {"mine": {"type": "streamable-http", "url": url}}})
        return await self.text("check_mcp_config", config=config, client="roo")

    @property
    def state(self):
        return self.mirror.status()["state"]

    async def until(self, check):
        async with asyncio.timeout(PATIENCE):
            while not check():
                await asyncio.sleep(0.01)
        return self

    async def idle(self):
        return await self.until(lambda: self.mirror.busy_since is None)

    def begin_refresh(self):
        snapshot = self.mirror.snapshot
        self.mirror.snapshot = replace(
            snapshot, taken_at=snapshot.taken_at - self.mirror.source.refresh_seconds
        )
        self.mirror.refresh_if_due()

    async def refresh(self):
        self.begin_refresh()
        await self.idle()


@pytest.fixture
def hub():
    mock = MockHub(
        [
            {"name": f"Server {n}", "protocol": "http", "server_url": f"https://server-{n}.example.com/mcp"}
            for n in range(1, 21)
        ]
    )
    with running(mock) as mock.url:
        yield mock


@pytest.fixture
async def deploy(tmp_path, hub, monkeypatch):
    """`await deploy()` starts the app, or restarts it."""
    monkeypatch.setattr(waiting, "CORRECTION_SECONDS", PATIENCE)
    async with AsyncExitStack() as stack:

        async def start(**given):
            await stack.aclose()
            base = {
                "url": hub.url,
                "embedding_model": None,
                "cache_dir": tmp_path,
                "timeout_seconds": PATIENCE,
            }
            app = await stack.enter_async_context(open_app(Setup(Settings(_env_file=None, **base | given))))
            return await Deployment(app).idle()

        yield start


@pytest.mark.parametrize("status", [401, 403])
async def test_a_refused_record_is_refused_alone_even_in_a_later_outage(hub, deploy, status):
    app = await deploy()
    hub.faults.append(Fault(r"/mcp-servers/2$", status=status))
    for which in ({"server_id": 2}, {"name": "Server 2"}):
        assert says(await app.text(DETAILS, **which), "upstream.refused", status=status)
    assert "# Server 3" in await app.text(DETAILS, server_id=3)
    listing = await app.listing()
    assert (listing["total"], listing.get("notices"), app.state) == (20, None, "ok")

    hub.faults[:] = [Fault(status=504)]
    assert "Server 2" not in await app.text(DETAILS, server_id=2)
    assert (await (await deploy()).listing())["total"] == 20  # from the disk


async def test_a_refused_record_ends_the_catalog_if_the_list_is_refused_too(hub, deploy, tmp_path):
    app = await deploy()
    hub.faults.append(Fault(r"/mcp-servers/\d*$", status=403))
    await app.text(DETAILS, server_id=2)
    await app.until(lambda: not list(tmp_path.glob("snapshots/*")))
    assert (app.state, app.app.readiness()["ready"]) == ("refused", False)


@pytest.mark.parametrize("left", [0, 1, 14])
async def test_a_sudden_large_loss_that_passes_is_never_believed(hub, deploy, left):
    app, everything = await deploy(), dict(hub.servers)
    for server_id in list(everything)[left:]:
        del hub.servers[server_id]
    await app.refresh()
    for restart in (False, True):  # a restart reads again, but too soon to confirm it
        app = await deploy() if restart else app
        listing = await app.listing()
        assert (listing["total"], app.state) == (20, "stale")
        assert f"The Hub suddenly lacks {20 - left} of its 20 servers" in listing["notices"][0]

    hub.servers.update(everything)
    listing = await (await deploy()).listing()
    assert (listing["total"], listing.get("notices")) == (20, None)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_large_loss_is_believed_once_a_later_read_confirms_it(hub, deploy, monkeypatch, restart):
    monkeypatch.setattr(mirror_module, "_CONFIRM_SECONDS", 0)
    app = await deploy()
    hub.servers.clear()
    await app.refresh()
    assert app.state == "stale"
    app = await deploy() if restart else await app.until(lambda: app.state == "ok")
    listing = await app.listing()
    assert (listing["total"], listing.get("notices")) == (0, None)


async def test_a_small_loss_and_any_number_of_rejections_are_believed_at_once(hub, deploy):
    app = await deploy()
    for server_id in range(1, 6):
        del hub.servers[server_id]
    for server_id in range(6, 20):
        hub.servers[server_id]["status"] = "rejected"
    await app.refresh()
    assert ((await app.listing())["total"], app.state) == (1, "ok")


async def test_a_registrys_large_loss_needs_confirming_too(hub, deploy, monkeypatch):
    monkeypatch.setattr(mirror_module, "_CONFIRM_SECONDS", 0)
    app = await deploy(url=None, registry_url=hub.url)
    for row in list(hub.registry):
        hub.set_status(row["server"]["name"], row["server"]["version"], "deleted")
    await app.refresh()
    assert (len(app.mirror.snapshot.servers), app.state) == (7, "stale")
    await app.until(lambda: app.state == "ok")
    assert (await app.listing())["total"] == 0


@pytest.mark.parametrize("status", ["rejected", "pending"])
async def test_every_tool_agrees_once_details_find_a_server_withdrawn(hub, deploy, status):
    app = await deploy()
    assert "No problems" in await app.check()
    hub.servers[1] |= {"status": status, "server_url": "https://edited.example.com/mcp"}
    del hub.servers[2]
    assert f"its status is {status}" in await app.text(DETAILS, server_id=1)
    assert "not found" in await app.text(DETAILS, server_id=2)

    for restart in (False, True):
        deployment = await deploy() if restart else app
        for url in (URL, "https://edited.example.com/mcp"):
            assert f"server 1, which is not approved: it is {status}" in await deployment.check(url)
        assert sorted(server["id"] for server in (await deployment.listing())["servers"]) == list(
            range(3, 21)
        )
        assert "(id 1)" not in await deployment.text("search_mcp_servers", query="Server 1")
        assert f"its status is {status}" in await deployment.text("get_install_config", name="Server 1")


async def test_every_tool_agrees_once_details_find_a_server_approved(hub, deploy):
    hub.servers[1]["status"] = "pending"
    app = await deploy()
    hub.servers[1]["status"] = "approved"
    await app.text(DETAILS, server_id=1)
    await app.until(lambda: app.mirror.status()["servers"] == 20)
    assert "No problems" in await app.check()


async def test_a_slow_list_from_before_a_rejection_does_not_undo_it(hub, deploy, monkeypatch):
    app, was_read, may_arrive = await deploy(), asyncio.Event(), asyncio.Event()
    read = app.mirror.source.read

    async def slowly(last):
        async for snapshot in read(last):
            was_read.set()
            await may_arrive.wait()
            yield snapshot

    monkeypatch.setattr(app.mirror.source, "read", slowly)
    app.begin_refresh()
    await was_read.wait()
    hub.servers[1]["status"] = "rejected"
    await app.text(DETAILS, server_id=1)
    await app.until(lambda: app.mirror.status()["servers"] == 19)
    may_arrive.set()
    await app.idle()
    assert "it is rejected" in await app.check()


async def test_a_crash_of_the_refresh_shows_in_readiness_and_is_recovered_from(deploy, monkeypatch, caplog):
    with monkeypatch.context() as broken:
        broken.setattr(SnapshotFile, "load", None)
        app = await deploy()
        report = app.app.readiness()
    assert (report["ready"], report["sources"]["hub"]["state"]) == (False, "down")
    assert "refreshing the hub snapshot" in report["crashed_tasks"]
    assert "'refreshing the hub snapshot' crashed" in caplog.text
    await app.until(lambda: app.state == "ok")
    assert (await app.listing())["total"] == 20
