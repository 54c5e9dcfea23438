"""What the history records, and how a changed launch is warned of until it is approved."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from mcp_hub_mcp.catalog.sources.hub import launches
from mcp_hub_mcp.launch import STDIO, Launch
from mcp_hub_mcp.trust.history import writes
from mcp_hub_mcp.trust.launch_changes import launch_difference
from mock_hub.faults import Fault
from tests.support.deployment import command, deployed
from tests.support.messages import says
from tests.support.product import text_of

OLD, NEW = "https://server-1.example.com/mcp", "https://elsewhere.example.net/mcp"
DAY = 86_400


@pytest.fixture
def deploy(place, hub):
    return lambda **settings: deployed(place.folder, url=hub.url, database_url=place.url, **settings)


@pytest.fixture
def approve(place, hub):
    settings = {"MCP_HUB_URL": hub.url, "MCP_HUB_DATABASE_URL": place.url}
    return lambda *args: asyncio.to_thread(command, place.folder, "approve", *args, **settings)


async def warnings_on_every_surface(app):
    config = json.dumps({"mcpServers": {"mine": {"type": "streamable-http", "url": NEW}}})
    results = [
        (await app.call("search_mcp_servers", query="Server 1"))["servers"][0],
        (await app.call("list_mcp_servers", sort="name", order="asc"))["servers"][1],
        await app.details(1),
        await app.call("get_install_config", server_id=1, client="roo"),
        await app.call("check_mcp_config", config=config, client="roo"),
    ]
    return [" ".join(result.get("warnings", ())) for result in results]


async def test_the_first_load_is_a_baseline_and_each_kind_of_edit_is_a_change(deploy, hub):
    async with deploy() as app:
        assert await app.changes() == []
        servers = hub.servers
        servers[1]["server_url"] = NEW
        servers[2]["announcement"] = "Moving on Friday."
        servers[3]["tools"][0]["name"] = "delete"
        servers[4]["status"] = "rejected"
        del servers[5]
        servers[6]["name"] = "Renamed"
        servers[9]["server_url"] = "npx -y local-example@2.0.0"
        servers[10]["status"] = "approved"
        await app.refresh()
        expected = [
            (1, "address_changed", f"{OLD} (streamable-http)", f"{NEW} (streamable-http)"),
            (2, "announced", None, "Moving on Friday."),
            (3, "tools_added", None, "delete"),
            (3, "tools_removed", "read", None),
            (4, "withdrawn", "listed", "rejected"),
            (5, "withdrawn", "listed", "removed"),
            (9, "command_changed", "npx -y local-example@1.0.0", "npx -y local-example@2.0.0"),
            (10, "added", None, None),
        ]
        assert await app.changes() == expected
        assert [change["kind"] for change in (await app.details(3))["changes"]] == [
            "tools_added",
            "tools_removed",
        ]

    async with deploy() as app:
        await app.refresh()
        assert await app.changes(since="1d") == expected
        assert await app.changes(since=(datetime.now(UTC) + timedelta(minutes=1)).isoformat()) == []
        page = await app.call("list_catalog_changes", limit=3, offset=3)
        assert ([it["id"] for it in page["changes"]], page["total"], page["next_offset"]) == ([3, 4, 5], 8, 6)
        assert "since: expected a date" in await app.text("list_catalog_changes", since="lately")


async def test_a_changed_launch_is_a_warning_everywhere_until_it_is_approved(deploy, approve, hub):
    async with deploy() as app:
        hub.servers[1]["server_url"] = NEW
        assert NEW in (await app.details(1))["warnings"][0]  # at once, though the snapshot is older
        assert all(OLD in text and NEW in text for text in await warnings_on_every_surface(app))

        shown = await approve(1, "--dry-run")
        assert f"- {OLD} (streamable-http)\n+ {NEW} (streamable-http)" in shown.stdout
        await app.catalog.save_history()
        assert "warnings" in await app.details(1)

        report = json.loads((await approve("Server 1", "--json", "--yes")).stdout)
        assert (report["approved"], report["launch"]["after"]) == (True, [f"{NEW} (streamable-http)"])

        async def none_left():
            return not any(await warnings_on_every_surface(app))

        await app.until(none_left)
        assert says((await approve(1)).stdout, "command.nothing_to_approve")
        assert (await approve(10)).exception.message.code == "resolve.unapproved"


async def test_a_ranking_and_a_choice_between_namesakes_carry_the_gravest_warning(deploy, hub):
    hub.servers[2]["name"] = "Server 1"
    hub.servers[1] |= {"created_at": "2099-01-01T00:00:00Z", "announcement": "Moving."}
    async with deploy() as app:
        hub.servers[1]["server_url"] = NEW
        await app.refresh()
        for text in (
            await app.text("get_catalog_overview"),
            await app.text("get_install_config", name="Server 1", client="roo"),
        ):
            assert f"to `{NEW}" in text
            assert "1 more warning." in text


async def test_the_operator_is_told_what_awaits_approval_and_when_the_listing_is_old(
    deploy, approve, hub, place
):
    async with deploy() as app:
        hub.servers[1]["server_url"] = hub.servers[3]["server_url"] = NEW
        await app.refresh()
    settings = {"MCP_HUB_URL": hub.url, "MCP_HUB_DATABASE_URL": place.url}
    report = await asyncio.to_thread(command, place.folder, "doctor", **settings)
    assert "approve ID`: 1, 3." in report.stdout
    hub.faults.append(Fault(status=500))
    shown = await approve(1, "--dry-run")
    assert NEW in shown.stdout
    assert "stale" in shown.stderr


async def test_only_the_accepted_launch_clears_the_warning(deploy, hub):
    async with deploy() as app:
        server = hub.servers[1]
        for edit, is_warned in (
            ({"server_url": NEW}, True),
            ({"status": "pending"}, False),
            ({"status": "approved"}, True),  # a withdrawal is no way to a fresh start
            ({"server_url": OLD}, False),
        ):
            server.update(edit)
            await app.refresh()
            assert ("warnings" in await app.details(1)) == is_warned
            # Nothing but its coming and going is told of a server that is not approved.
            assert (NEW in await app.text("list_catalog_changes")) == (server["status"] == "approved")


async def test_approval_accepts_what_was_shown_and_not_a_later_edit(deploy, hub):
    async with deploy() as app:
        hub.servers[1]["server_url"] = NEW
        shown = (await app.catalog.by_id(1)).server
        hub.servers[1]["server_url"] = "https://third.example.org/mcp"
        await app.refresh()
        await app.services.store.write_together(app.catalog.approving(shown, "local"))
        await app.catalog.sync_history()
        [warning] = (await app.details(1))["warnings"]
        assert f"from `{NEW} (streamable-http)` to `https://third" in warning


async def test_a_replica_with_an_old_snapshot_neither_repeats_nor_undoes_a_change(deploy, hub, place):
    async with deploy(cache_dir=place.folder / "other"):
        pass
    async with deploy() as first:
        hub.servers[1]["server_url"] = NEW
        del hub.servers[2]
        await first.refresh()
        async with deploy(cache_dir=place.folder / "other") as second:
            assert [change[1] for change in await second.changes()] == ["address_changed", "withdrawn"]
            await asyncio.gather(first.refresh(), second.refresh())
            assert await second.changes() == await first.changes()
            assert len(await first.changes()) == 2


async def test_a_slow_read_does_not_undo_what_another_replica_saw_meanwhile(deploy, hub, place, monkeypatch):
    async with deploy() as quick, deploy(cache_dir=place.folder / "other") as slow:
        has_the_list, may_go_on = asyncio.Event(), asyncio.Event()

        async def stall(last):
            has_the_list.set()
            await may_go_on.wait()
            return []

        monkeypatch.setattr(slow.catalog.listings.mirrors["hub"].source, "_unapproved_listings", stall)
        reading = asyncio.create_task(slow.refresh())
        await has_the_list.wait()
        hub.servers[1]["server_url"] = NEW
        await quick.refresh()
        may_go_on.set()
        await reading
        assert [change[1] for change in await slow.changes()] == ["address_changed"]


async def test_an_edit_that_is_approved_before_the_server_has_read_it_is_no_change_back(deploy, approve, hub):
    async with deploy() as app:
        await app.details(1)
        hub.servers[1]["server_url"] = NEW
        assert "Approved" in (await approve(1, "--yes")).stdout
        await app.catalog.save_history()
        assert not any(await warnings_on_every_surface(app))
        assert NEW in (await app.call("get_install_config", server_id=1, client="roo"))["snippet"]

        hub.servers[1]["server_url"] = OLD
        await app.refresh()
        assert all(f"from `{NEW}" in text for text in await warnings_on_every_surface(app))


async def test_a_release_that_reads_listings_otherwise_changes_no_launch(deploy, hub, place, monkeypatch):
    async with deploy() as app:
        hub.servers[1]["server_url"] = NEW
        await app.refresh()
    published = launches.published
    monkeypatch.setattr(launches, "published", lambda *given: replace(published(*given), headers={"A": "b"}))
    hub.servers[2]["server_url"] = NEW
    async with deploy(cache_dir=place.folder / "upgraded") as app:
        listed = (await app.call("list_mcp_servers"))["servers"]
        assert {server["id"] for server in listed if "warnings" in server} == {1, 2}
        assert [change[:2] for change in await app.changes()] == [
            (2, "address_changed"),
            (1, "address_changed"),
        ]
        hub.servers[3]["description"] = "Edited after the upgrade."
        await app.refresh()
        assert (await app.catalog.by_id(3)).server.decision.accepted_launches[0].headers == {"A": "b"}


async def test_a_config_that_has_the_accepted_address_is_warned_and_not_moved(deploy, hub):
    config = {"mcpServers": {"server-1": {"type": "streamable-http", "url": OLD}}}
    async with deploy() as app:
        for address in (NEW, OLD.replace("/mcp", "/sse")):
            hub.servers[1]["server_url"] = address
            await app.refresh()
            checked = await app.call("check_mcp_config", config=json.dumps(config), client="roo")
            assert (checked["problems"], json.loads(checked["fixed"])) == ([], config)
            assert f"from `{OLD} (streamable-http)` to `{address}" in checked["warnings"][0]
            assert says(checked["notes"][0], "check.as_accepted")  # which outlasts the warning


async def test_secrets_are_not_kept_and_neither_a_new_key_nor_a_new_name_is_a_change(deploy, hub, place):
    def config(key):
        return {"url": OLD, "headers": {"Authorization": f"Bearer {key}"}}

    hub.servers[1]["config"] = config("FAKE-first-key-8c1d77")
    async with deploy() as app:
        hub.servers[1] |= {"config": config("FAKE-second-key-20ab41"), "name": "Another name"}
        hub.servers[2]["announcement"] = "Use password=FAKE-third-55e0c9 for now"
        await app.refresh()
        assert [change[:2] for change in await app.changes()] == [(2, "announced")]
        assert "warnings" not in await app.details(1)
    kept = [place.sql(f"SELECT * FROM catalog_{table}") for table in ("servers", "changes")]
    assert "FAKE-" not in str(kept)


async def test_the_history_is_bounded_by_count_and_by_age(deploy, hub, place, monkeypatch):
    monkeypatch.setattr(writes, "MAX_CHANGES_OF_SERVER", 2)
    monkeypatch.setattr(writes, "MAX_CHANGES", 3)
    async with deploy() as app:

        async def announce(server_id, text):
            hub.servers[server_id]["announcement"] = text
            await app.refresh()
            return [change[3] for change in await app.changes()]

        await announce(2, "a")
        await announce(1, "b")
        await announce(1, "c")
        assert await announce(1, "d") == ["d", "c", "a"]
        assert await announce(3, "e") == ["e", "d", "c"]
        place.sql(f"UPDATE catalog_changes SET noticed_at = noticed_at - {366 * DAY}")
        assert await announce(4, "f") == ["f"]


async def test_another_hub_in_the_same_store_has_a_history_of_its_own(deploy, place, shared_hub):
    async with deploy():
        pass
    async with deployed(place.folder, url=shared_hub, database_url=place.url) as other:
        assert await other.changes() == []
        assert not says(await other.text("get_mcp_server_details", server_id=1), "warning.launch_changed")


async def test_a_store_that_fails_for_a_while_delays_the_history_but_not_the_warning(deploy, hub, place):
    async with deploy() as app:
        place.sql("ALTER TABLE catalog_revision RENAME TO away")
        hub.servers[1]["server_url"] = NEW
        await app.refresh()
        assert NEW in (await app.details(1))["warnings"][0]
        assert says(await app.text("list_catalog_changes"), "trust.changes_missing")
        place.sql("ALTER TABLE away RENAME TO catalog_revision")
        assert await app.catalog.save_history() is None
        assert [change[1] for change in await app.changes()] == ["address_changed"]


def test_with_no_writable_folder_the_catalog_works_and_doctor_says_what_is_missing(hub, serve, tmp_path):
    (tmp_path / "file").touch()
    settings = {"MCP_HUB_URL": hub.url, "MCP_HUB_DATA_DIR": tmp_path / "file" / "data"}
    product = serve(**settings).until_indexed()
    assert product.call("search_mcp_servers", query="Local")["structuredContent"]["servers"][0]["id"] == 9
    assert not product.call("get_install_config", server_id=9, client="roo")["isError"]
    refusal = product.call("list_catalog_changes")
    assert refusal["isError"]
    assert "MCP_HUB_DATA_DIR" in text_of(refusal)
    assert product.log.count("keeps no history") == 1

    report = command(tmp_path, "doctor", **settings)
    assert report.exit_code == 0
    assert "warn  History" in report.stdout
    assert says(report.stdout, "doctor.no_history")


async def test_a_database_url_that_cannot_work_stops_only_the_history(hub, tmp_path):
    async with deployed(tmp_path, url=hub.url, database_url="postgresql://a:b@c@d/e") as app:
        assert (await app.details(1))["name"] == "Server 1"
        assert says(await app.text("list_catalog_changes"), "storage.bad_database_url")


def test_padding_cannot_push_a_difference_out_of_the_warning():
    old, new = (Launch(STDIO, command="npx", args=("x" * 500, last)) for last in ("kind", "cruel"))
    before, after = launch_difference([old], [new], 100)
    assert (before[-5:], after[-6:]) == (" kind", " cruel")
    assert len(after) <= 100
