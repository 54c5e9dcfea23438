"""The catalog's store is a promise. The files in `stores` were written by a release, and are never regenerated.

They hold a day in the life of the Hub in `hub_as_it_was_left`, with invented people and keys.
"""

import asyncio
import json
import time
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest

from mcp_hub_mcp.access import revocations
from mcp_hub_mcp.access.audit import AuditFilter
from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.gateway.credentials.service import USABLE
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.trust.history import reads
from mcp_hub_mcp.trust.pins.definitions import read_definitions
from mock_hub import MockHub, running
from tests.memory.support import Place
from tests.memory.test_format import load_format, snapshot, structure
from tests.support.deployment import command, deployed
from tests.support.messages import says

STORES = Path(__file__).parent / "stores"
KEY = "format-1-fixture-key-0123456789ab"
OLD, NEW = "https://wiki.example.com/mcp", "https://wiki.example.net/mcp"
TOOLS = [
    {"name": "read", "description": "Reads a page.", "inputSchema": {"type": "object"}},
    {"name": "write", "description": "페이지를 씁니다.", "inputSchema": {"type": "object"}},
]
_TIMES = {
    "catalog_baselines": ["taken_at"],
    "catalog_servers": ["seen_at", "launch_changed_at"],
    "catalog_changes": ["noticed_at"],
    "catalog_verifications": ["checked_at"],
    "catalog_recent_searches": ["searched_at"],
    "catalog_choices": ["chosen_at"],
    "catalog_unmet_needs": ["searched_at"],
    "catalog_installs": ["day_began_at"],
}


def hub_as_it_was_left():
    config = {"url": "https://tickets.example.com/mcp", "headers": {"X-Api-Key": "<your key>"}}
    return MockHub(
        [
            {"name": "위키 Wiki", "description": "Team pages.", "protocol": "http", "server_url": NEW},
            {"name": "Tickets", "description": "Team tasks.", "config": {"mcpServers": {"tickets": config}}},
            {"name": "Calendar", "protocol": "http", "server_url": "https://calendar.example.com/mcp"},
            {"name": "Local", "status": "rejected", "server_url": "npx -y local-example@1.0.0"},
        ]
    )


def hub_of_format_2():
    hub = hub_as_it_was_left()
    hub.servers[2]["config"]["mcpServers"]["tickets"]["url"] = "https://tickets.example.net/mcp"
    hub.servers[3] |= {"name": "Rota", "created_at": "2099-01-01T00:00:00Z"}
    return hub


def at(folder, database):
    place = Place(folder, database)
    place.file = folder / "catalog" / CATALOG_STORE.file_name
    return place


def as_if_just_written(place, hub_url):
    """Moves the rows to this Hub and to the present, since much of the store expires."""
    [(written_at,)] = place.sql("SELECT MAX(searched_at) FROM catalog_recent_searches")
    age = time.time() - written_at - 60
    for table, columns in _TIMES.items():
        place.sql(f"UPDATE {table} SET {', '.join(f'{name} = {name} + {age}' for name in columns)}")
    for table in ("catalog_baselines", "catalog_servers", "catalog_changes", "catalog_verifications"):
        place.sql(f"UPDATE {table} SET origin = 'hub at {hub_url.removeprefix('http://')}'")


def opened(place, *migration):
    """The store as this release has it, or as a later one would, which adds a migration."""
    migrations = (*CATALOG_STORE.migrations, migration) if migration else CATALOG_STORE.migrations
    return Store(replace(CATALOG_STORE, migrations=migrations), place.file.parent, place.settings())


def totals(transaction):
    ledger = reads.ledger(transaction)
    return len(ledger.records), reads.change_count(transaction), ledger.waiting_ids("hub at another address")


async def test_a_new_store_is_built_exactly_as_a_migrated_one(database, tmp_path):
    released, new = at(tmp_path / "released", database), at(tmp_path / "new", database)
    load_format(1, released, STORES)
    async with opened(new) as store, opened(released) as migrated:
        assert await store.read(totals) == (0, 0, [])
        assert await migrated.read(totals) == (4, 3, [1])
    assert all(structure(new, "catalog_format"))
    assert structure(new, "catalog_format") == structure(released, "catalog_format")


async def test_format_1s_waiting_change_outlasts_a_hub_that_moved_with_the_upgrade(place):
    load_format(1, place, STORES)
    with running(hub_as_it_was_left()) as url:
        async with deployed(place.folder, url=url, database_url=place.url) as app:
            assert f"from `{OLD}" in (await app.details(1))["warnings"][0]
            assert [(await app.catalog.by_id(it)).server.ref for it in (1, 2, 3)] == [
                "hub:1",
                "hub:2",
                "hub:3",
            ]


async def test_of_format_1s_histories_for_two_addresses_of_a_hub_one_counts(place):
    """The earlier release began anew at the second address, where server 1's move was then accepted."""
    load_format(1, place, STORES)
    hub = hub_as_it_was_left()
    with running(hub) as first, running(hub) as second:
        as_if_just_written(place, first)
        origin = f"'hub at {second.removeprefix('http://')}'"
        place.sql(f"INSERT INTO catalog_baselines SELECT {origin}, taken_at FROM catalog_baselines")
        place.sql(
            f"""INSERT INTO catalog_servers SELECT {origin}, ref, revision, seen_at + 1, server_id, name,
                withdrawn_as, announcement, tools, launches, launch_digest, launches, NULL
                FROM catalog_servers WHERE server_id < 4"""
        )
        hub.servers[4]["status"] = "approved"  # which only the first history knows
        for url in (second, first):
            async with deployed(place.folder, url=url, database_url=place.url) as app:
                assert (await app.catalog.by_id(1)).server.decision.state == "accepted"
                assert [change[0] for change in await app.changes() if change[1] == "withdrawn"] == [4]
            settings = {"MCP_HUB_URL": url, "MCP_HUB_DATABASE_URL": place.url}
            report = await asyncio.to_thread(command, place.folder, "doctor", **settings)
            assert not says(report.stdout, "doctor.launches_waiting")
        place.sql("DELETE FROM catalog_servers")
        async with deployed(place.folder, url=first, database_url=place.url) as app:
            assert (await app.catalog.by_id(1)).server.decision.state == "accepted"


async def test_format_1s_reason_for_a_failed_check_becomes_its_code(place):
    load_format(1, place, STORES)
    failed = '"state":"unreachable","reason":"nothing listens at its address"'
    working = '"state":"working"'
    place.sql(
        f"UPDATE catalog_verifications SET verification = REPLACE(verification, '{working}', '{failed}')"
    )
    async with opened(place) as store:
        news = await store.read(reads.news_since, reads.Position())
    assert Message("verification.connection_refused") in [it.reason for it in news.verifications.values()]


def test_doctor_does_not_migrate_the_store_that_an_earlier_release_is_using(place, hub):
    load_format(1, place, STORES)
    before = snapshot(place, "catalog_format")
    settings = {
        "MCP_HUB_URL": hub.url,
        "MCP_HUB_DATABASE_URL": place.url,
        "MCP_HUB_TOOLSETS": "catalog,gateway",
    }
    for key, code in ((KEY, "doctor.credentials_open"), (KEY[::-1], "doctor.credentials_unreadable")):
        report = command(place.folder, "doctor", MCP_HUB_SECRET_KEY=key, **settings)
        assert says(report.stdout, "doctor.older_format", version=1)
        assert says(report.stdout, code)
    assert snapshot(place, "catalog_format") == before


async def test_a_store_of_format_1_is_read_whole_and_written(place):
    load_format(1, place, STORES)
    with running(hub_as_it_was_left()) as url:
        as_if_just_written(place, url)
        settings = {
            "database_url": place.url,
            "secret_key": KEY,
            "usage": True,
            "toolsets": "catalog,gateway",
        }
        async with deployed(place.folder, url=url, **settings) as app:
            assert sorted(await app.changes()) == [
                (1, "address_changed", f"{OLD} (streamable-http)", f"{NEW} (streamable-http)"),
                (3, "added", None, None),
                (4, "withdrawn", "listed", "rejected"),
            ]
            assert f"from `{OLD}" in (await app.details(1))["warnings"][0]
            verified = await app.details(2)
            assert verified["verification"]["state"] == "working"
            assert [tool["name"] for tool in verified["tools"]] == ["read"]

            tickets = (await app.catalog.by_id(2)).server
            assert [tool.name for tool in await app.services.pins.held("hub:2")] == ["write"]
            assert await app.services.pins.find_held(
                "hub:2", "token:bob", read_definitions(TOOLS).values()
            ) == {"write"}

            access = await app.services.gateway.credentials.access_for(
                "token:ada", tickets, tickets.decision.accepted_launches[0]
            )
            assert access.headers == {"X-Api-Key": "sample-key-of-ada"}
            credentials, calendar = app.services.gateway.credentials, (await app.catalog.by_id(3)).server
            launch = calendar.decision.accepted_launches[0]
            assert (
                await credentials.state_of(await credentials.connection("token:bob", "hub:3"), launch)
                in USABLE
            )
            access = await credentials.access_for("token:bob", calendar, launch)
            async with aclosing(access.auth.async_auth_flow(httpx2.Request("POST", launch.url))) as flow:
                assert (await anext(flow)).headers["authorization"] == "Bearer sample-token-of-bob"

            await app.until(lambda: asyncio.sleep(0, not app.services.readiness().indexing))
            learned = await app.call("search_mcp_servers", query="greenbook")
            assert [server["id"] for server in learned["servers"]] == [2]
            await app.app.toolbox.run(
                "get_install_config", {"server_id": 2, "client": "roo"}, Caller("token:ada")
            )

        settings = {"MCP_HUB_URL": url, "MCP_HUB_DATABASE_URL": place.url}
        report = json.loads(
            (await asyncio.to_thread(command, place.folder, "insights", "--json", **settings)).stdout
        )
        assert {row["need"] for row in report["unmet_needs"]} == {"치과 예약", "greenbook tasks"}
        assert report["servers"] == [{"id": 2, "name": "Tickets", "people": 2, "requests": 3}]


async def test_a_store_of_format_2_keeps_its_approvals_its_holds_and_who_is_who(place):
    """It is the store of format 1, after server 1's move was approved, server 2 moved, and id 3 was given anew.

    Then a tool of server 1 was blocked, and token:eve was revoked.
    """
    load_format(2, place, STORES)
    with running(hub_of_format_2()) as url:
        settings = {"database_url": place.url, "secret_key": KEY, "toolsets": "catalog,gateway"}
        async with deployed(place.folder, url=url, **settings) as app:
            servers = [(await app.catalog.by_id(it)).server for it in (1, 2, 3)]
            assert [(it.ref, it.decision.state) for it in servers] == [
                ("hub:1", "accepted"),
                ("hub:2", "pending"),
                ("hub:3@4070908800", "accepted"),
            ]
            assert [tool.name for tool in await app.services.pins.held("hub:2")] == ["write"]
            assert (await app.services.gateway.credentials.connection("token:bob", "hub:3")).kind == "oauth"
            assert [(it.tool, it.reason) for it in servers[0].blocks] == [("erase", "표본 사유")]
            entries = (await app.services.audit.search(AuditFilter(), 10)).entries
            assert [(it.event, it.server) for it in entries] == [("block", "1"), ("approve", "1")]
            assert list(await app.services.store.read(revocations.read_people)) == ["token:eve"]
    assert place.sql("SELECT ref, accepted_by FROM catalog_servers WHERE accepted_by IS NOT NULL") == [
        ("hub:1", "local")
    ]


async def test_a_later_release_migrates_all_or_nothing_and_an_earlier_one_then_keeps_off(place):
    load_format(1, place, STORES)
    step = "ALTER TABLE catalog_servers ADD COLUMN note TEXT"
    async with opened(place, step, "A STEP THAT FAILS") as broken:
        with pytest.raises(OperatorError, match="could not be opened"):
            await broken.read(totals)
    async with opened(place, step) as later:
        assert await later.read(totals) == (4, 3, [1])

    before = snapshot(place, "catalog_format")
    with running(hub_as_it_was_left()) as url:
        async with deployed(place.folder, url=url, database_url=place.url, usage=True) as earlier:
            assert (await earlier.call("search_mcp_servers", query="tasks"))["servers"][0]["id"] == 2
            assert "is in format 3" in await earlier.text("list_catalog_changes")
    assert snapshot(place, "catalog_format") == before
