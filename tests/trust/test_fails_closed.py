"""An edit that nobody has accepted stays held, whatever happens to the clock, the Hub's address or the store."""

import asyncio
import json
import logging
import re
import shlex
import shutil
import time

import pytest

from mcp_hub_mcp.discovery.usage.events import stored_key
from mock_hub import MockHub, running
from mock_hub.state import sample_user
from tests.gateway.upstream import Upstream
from tests.support.deployment import command, deployed
from tests.support.messages import says

OLD, NEW = "https://server-1.example.com/mcp", "https://elsewhere.example.net/mcp"
GATEWAY = {"toolsets": "catalog,gateway", "connect_hosts": "127.0.0.1", "secret_key": "k" * 32}


@pytest.fixture
def deploy(place, hub):
    return lambda **settings: deployed(place.folder, **{"url": hub.url, "database_url": place.url} | settings)


@pytest.fixture
def run(place, hub):
    defaults = {"MCP_HUB_URL": hub.url, "MCP_HUB_DATABASE_URL": place.url}
    return lambda *args, **settings: asyncio.to_thread(command, place.folder, *args, **defaults | settings)


@pytest.fixture
async def moved(deploy, hub):
    """Server 1 was accepted at `OLD`, and its owner has since changed that to `NEW`."""
    async with deploy() as app:
        hub.servers[1]["server_url"] = NEW
        await app.refresh()


@pytest.fixture
def upstream():
    server = Upstream("streamed")
    server.add("read")
    yield server.start()
    server.stop()


async def config_warnings(app, server_id=1, **arguments):
    config = await app.call("get_install_config", server_id=server_id, client="roo", **arguments)
    return config.get("warnings", [])


async def is_warned_of_the_move(app, server_id=1, old=OLD):
    return any(old in warning and NEW in warning for warning in await config_warnings(app, server_id))


async def test_the_warning_does_not_expire(moved, deploy, place):
    place.sql(
        f"UPDATE catalog_servers SET launch_changed_at = {time.time() - 400 * 86_400} WHERE server_id = 1"
    )
    async with deploy() as app:
        assert await is_warned_of_the_move(app)


async def test_the_history_follows_a_hub_that_moves(moved, deploy, run, hub, place):
    with running(hub) as other_port:
        for url in (other_port, other_port.replace("127.0.0.1", "localhost")):
            async with deploy(url=url, cache_dir=place.folder / "elsewhere") as app:
                assert await is_warned_of_the_move(app)
                assert [change[:2] for change in await app.changes()] == [(1, "address_changed")]
        assert "approve ID`: 1." in (await run("doctor", MCP_HUB_URL=url)).stdout
        assert json.loads((await run("approve", 1, "--yes", "--json", MCP_HUB_URL=url)).stdout)["approved"]
        assert not says((await run("doctor", MCP_HUB_URL=url)).stdout, "doctor.launches_waiting")


def test_doctor_makes_no_store_and_no_key(hub, tmp_path):
    settings = {"MCP_HUB_TOOLSETS": "catalog,gateway,memory", "MCP_HUB_CONNECT_HOSTS": "127.0.0.1"}
    assert command(tmp_path, "doctor", MCP_HUB_URL=hub.url, **settings).exit_code == 0
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == []


async def test_a_process_keeps_a_hold_that_its_store_has_lost(hub, tmp_path):
    async with deployed(tmp_path, url=hub.url) as app:
        hub.servers[1]["server_url"] = NEW
        await app.refresh()
        (tmp_path / "catalog" / "mcp-hub-catalog.sqlite3").unlink()
        async with deployed(tmp_path, url=hub.url, cache_dir=tmp_path / "elsewhere") as newcomer:
            await app.refresh()
            assert await is_warned_of_the_move(app)
            await newcomer.refresh()
            assert await is_warned_of_the_move(newcomer)


async def test_a_hold_outlasts_a_store_that_is_lost_while_the_server_is_stopped(hub, tmp_path):
    async with deployed(tmp_path, url=hub.url) as app:
        hub.servers[1]["server_url"] = NEW
        await app.refresh()
    (tmp_path / "catalog" / "mcp-hub-catalog.sqlite3").unlink()
    report = await asyncio.to_thread(command, tmp_path, "doctor", MCP_HUB_URL=hub.url)
    assert says(report.stdout, "doctor.history_lost")
    async with deployed(tmp_path, url=hub.url) as app:
        assert await is_warned_of_the_move(app)


async def test_a_process_keeps_holding_a_tool_whose_pins_the_store_has_lost(deploy, hub, place, upstream):
    hub.servers[1]["server_url"] = upstream.url
    async with deploy(**GATEWAY) as app, deploy(**GATEWAY, cache_dir=place.folder / "other") as newcomer:
        await app.call("get_server_tools", server_id=1)
        upstream.add("added")
        for table in ("pinned_servers", "tool_definitions", "tool_sightings"):
            place.sql(f"DELETE FROM catalog_{table}")
        await newcomer.call("get_server_tools", server_id=1)
        assert (await app.call("get_server_tools", server_id=1))["held"] == ["added"]
        assert [tool.name for tool in await newcomer.services.pins.held("hub:1")] == ["added"]
        await newcomer.services.pins.sync()  # it does not write back what it took for the first list
        for replica in (newcomer, app):
            assert (await replica.call("get_server_tools", server_id=1))["held"] == ["added"]


async def test_an_idle_process_writes_back_the_pins(deploy, hub, place, upstream, monkeypatch):
    monkeypatch.setattr("mcp_hub_mcp.trust.pins.service._SYNC_SECONDS", 0.05)
    hub.servers[1]["server_url"] = upstream.url
    async with deploy(**GATEWAY) as app:
        await app.call("get_server_tools", server_id=1)
        for table in ("tool_definitions", "pinned_servers"):
            place.sql(f"DELETE FROM catalog_{table}")
        await app.until(lambda: asyncio.to_thread(place.sql, "SELECT * FROM catalog_pinned_servers"))
    upstream.add("added")
    async with deploy(**GATEWAY, cache_dir=place.folder / "other") as newcomer:
        assert (await newcomer.call("get_server_tools", server_id=1))["held"] == ["added"]


@pytest.mark.parametrize("survivor", ["cache", "idle"])
async def test_pins_outlast_a_store_that_is_lost_while_all_are_stopped(
    deploy, run, hub, place, upstream, survivor
):
    """One cache is left: that of the replica which called the server, or that of one which never did."""
    hub.servers[1]["server_url"] = upstream.url
    async with deploy(**GATEWAY) as app, deploy(**GATEWAY, cache_dir=place.folder / "idle") as idle:
        await app.call("get_server_tools", server_id=1)
        upstream.add("approved")
        await app.call("get_server_tools", server_id=1)
        await run("approve", 1, "--yes")
        await idle.services.pins.sync()
    upstream.add("added")
    for table in ("pinned_servers", "tool_definitions", "tool_sightings"):
        place.sql(f"DELETE FROM catalog_{table}")
    async with deploy(**GATEWAY, cache_dir=place.folder / survivor) as restarted:
        assert (await restarted.call("get_server_tools", server_id=1))["held"] == ["added"]


async def test_a_damaged_copy_of_pins_is_rebuilt(hub, tmp_path, upstream):
    hub.servers[1]["server_url"] = upstream.url
    for _ in range(2):
        async with deployed(tmp_path, url=hub.url, **GATEWAY) as app:
            assert not (await app.call("get_server_tools", server_id=1)).get("held")
        [file] = tmp_path.glob("cache/history/*/pins-*")
        assert json.loads(file.read_bytes())
        file.write_text("[")


async def test_doctor_says_how_the_copy_follows_a_store_that_is_restored_elsewhere(hub, tmp_path):
    def run(*args, store):
        return asyncio.to_thread(
            command, tmp_path, *args, MCP_HUB_URL=hub.url, MCP_HUB_DATA_DIR=tmp_path / store
        )

    await run("approve", store="old")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    await run("block", 1, "--reason", "Retired", store="old")
    assert not says((await run("doctor", store="old")).stdout, "doctor.copy_of_another_store")

    [advice] = re.findall("cp -R .*", (await run("doctor", store="new")).stdout)
    shutil.copytree(*shlex.split(advice)[2:])
    assert not says((await run("doctor", store="new")).stdout, "doctor.copy_of_another_store")
    assert "Retired" in (await run("show", 1, store="new")).stdout


async def test_the_first_sighting_outlasts_a_long_outage_of_the_store(deploy, hub, place):
    async with deploy() as app:
        place.sql("ALTER TABLE catalog_revision RENAME TO away")
        await app.refresh()
        hub.servers[10] |= {"status": "approved", "protocol": "http", "server_url": OLD}
        await app.refresh()
        hub.servers[10]["server_url"] = NEW
        for _ in range(8):
            await app.refresh()
        place.sql("ALTER TABLE away RENAME TO catalog_revision")
        await app.refresh()
        assert await is_warned_of_the_move(app, 10)


async def test_a_server_that_was_only_looked_up_has_been_seen(deploy, hub):
    async with deploy() as app:
        hub.servers[11] = hub.servers[1] | {"id": 11}
        assert await config_warnings(app, 11) == []
        hub.servers[11]["server_url"] = NEW
        await app.refresh()
        assert await is_warned_of_the_move(app, 11)


@pytest.mark.parametrize("flags", [(), ("--json",)])
async def test_outside_a_terminal_only_yes_approves(moved, deploy, run, flags):
    looked = await run("approve", 1, *flags)
    assert NEW in looked.stdout
    assert looked.exit_code == 1
    async with deploy() as app:
        assert await is_warned_of_the_move(app)
    assert (await run("approve", 1, "--yes", *flags)).exit_code == 0
    async with deploy() as app:
        assert await config_warnings(app) == []


async def test_without_a_store_each_config_says_that_changes_cannot_be_known(hub, tmp_path):
    (tmp_path / "file").touch()
    async with deployed(tmp_path, url=hub.url, MCP_HUB_DATA_DIR=tmp_path / "file" / "data") as app:
        assert says(await config_warnings(app), "warning.changes_unknown")
        together = await app.call("get_install_config", servers=["1", "9"], client="roo")
        assert [says(warning, "warning.changes_unknown") for warning in together["warnings"]] == [True, True]


async def test_another_server_under_a_known_id_inherits_nothing(deploy, hub, upstream):
    address = f"http://127.0.0.1:{upstream.port}/mcp"
    hub.servers[1]["server_url"] = address
    original = hub.servers[1]
    async with deploy(**GATEWAY) as app:
        await app.call("get_server_tools", server_id=1)
        earlier, credentials = (await app.catalog.by_id(1)).server, app.services.gateway.credentials
        await credentials.save("local", earlier, earlier.launches[0], {"Authorization": "sample-token"})
        hub.users[2] = sample_user(2, "another.owner", "Another Owner")
        newcomer = {"name": "Newcomer", "owner_id": 2, "created_at": "2026-12-01T00:00:00Z"}
        hub.servers[1] = original | newcomer | {"server_url": f"{address}?newcomer"}
        upstream.add("other")
        await app.refresh()
        assert await config_warnings(app) == []
        live = await app.call("get_server_tools", server_id=1)
        assert ([tool["name"] for tool in live["tools"]], live.get("held")) == (["read", "other"], None)
        later = (await app.catalog.by_id(1)).server
        assert await credentials.connection("local", later.ref) is None
        assert stored_key(later.key._replace(name=earlier.name)) != stored_key(
            earlier.key
        )  # what learning goes by

        hub.servers[1] = original | {"server_url": NEW}  # the Hub is restored once more
        await app.refresh()
        assert await is_warned_of_the_move(app, old=address)


async def test_a_lost_store_leaves_each_server_of_one_id_its_own_ref(deploy, hub, place):
    """Pins and credentials are kept under it."""
    async with deploy() as app:
        hub.servers[1] |= {"name": "Newcomer", "created_at": "2026-12-01T00:00:00Z"}
        await app.refresh()
        hub.servers[1]["server_url"] = NEW
        await app.refresh()
        before = (await app.catalog.by_id(1)).server
    for table in ("servers", "baselines", "changes"):
        place.sql(f"DELETE FROM catalog_{table}")
    async with deploy() as app:
        after = (await app.catalog.by_id(1)).server
    assert (after.ref, after.decision) == (before.ref, before.decision)


async def test_doctor_names_no_held_tool_that_approve_cannot_reach(deploy, run, hub, upstream):
    for server_id in (1, 2, 3):
        hub.servers[server_id]["server_url"] = upstream.url
    async with deploy(**GATEWAY) as app:
        for tool in ("read", "added"):
            upstream.add(tool)
            for server_id in (1, 2, 3):
                await app.call("get_server_tools", server_id=server_id)
        hub.servers[1] |= {"name": "Newcomer", "created_at": "2026-12-01T00:00:00Z"}
        hub.servers[2]["status"] = "rejected"
        await app.refresh()
    report = await run("doctor", MCP_HUB_TOOLSETS="catalog,gateway", MCP_HUB_CONNECT_HOSTS="127.0.0.1")
    assert says(report.stdout, "doctor.tools_held", servers="3")


@pytest.mark.parametrize(
    "address",
    [
        "http://localhost:@other.example/mcp",
        "http://127.0.0.1:80@other.example/mcp",
    ],
)
async def test_a_login_that_looks_like_loopback_is_no_host(tmp_path, address):
    with running(MockHub([{"name": "Odd", "protocol": "http", "server_url": address}])) as url:
        async with deployed(tmp_path, url=url) as app:
            config = await app.text("get_install_config", server_id=1, client="roo")
            assert not says(config, "config.on_own_machine")
            assert ["other.example" in warning for warning in await config_warnings(app)] == [True]


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\u2028"])
async def test_a_listing_cannot_forge_lines(hub, tmp_path, line_break):
    hub.servers[9]["name"] = f"Local{line_break}Forged"
    async with deployed(tmp_path, url=hub.url) as app:
        assert (await app.details(9))["name"] == "Local Forged"
        hub.servers[9]["config"] = {"command": "npx", "args": ["-y", "other", f"a{line_break}Forged"]}
        await app.refresh()
    shown = await asyncio.to_thread(command, tmp_path, "approve", 9, "--dry-run", MCP_HUB_URL=hub.url)
    assert not [line for line in shown.stdout.splitlines() if line.startswith("Forged")]


async def test_a_launchs_warning_goes_with_that_launch(tmp_path):
    entries = {
        "local": {"command": "npx", "args": ["-y", "two@1.0.0"]},
        "plain": {"url": "http://two.example/mcp"},
    }
    with running(MockHub([{"name": "Two", "protocol": "stdio", "config": {"mcpServers": entries}}])) as url:
        async with deployed(tmp_path, url=url) as app:
            assert await config_warnings(app, launch="local") == []
            assert ["two.example" in it for it in await config_warnings(app, launch="plain")] == [True]
            assert ["`plain`" in it for it in (await app.details(1))["warnings"]] == [True]


async def test_a_verified_server_has_one_health_and_no_difference_from_an_empty_list(tmp_path, upstream):
    listing = {"name": "Quiet", "protocol": "http", "server_url": f"http://127.0.0.1:{upstream.port}/mcp"}
    upstream.admits_verification = True
    with running(MockHub([listing])) as url:
        settings = {"MCP_HUB_URL": url, "MCP_HUB_CONNECT_HOSTS": "127.0.0.1"}
        assert (await asyncio.to_thread(command, tmp_path, "verify", **settings)).exit_code == 0
        async with deployed(tmp_path, url=url) as app:
            details = await app.details(1)
            assert (details["health"], details["verification"]["differences"]) == ("healthy", [])
            assert "- Health:" not in await app.text("get_mcp_server_details", server_id=1)


async def test_a_new_baseline_is_logged_as_a_warning(deploy, caplog):
    for expected in (1, 0):
        caplog.clear()
        async with deploy():
            logged = [record.levelno for record in caplog.records if "baseline" in record.getMessage()]
            assert logged == [logging.WARNING] * expected
