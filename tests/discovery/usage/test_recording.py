"""What counts as a choice, what is stored about it, and for how long."""

import asyncio
import json
import threading
import time
import unicodedata
from pathlib import Path

import pytest

from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mcp_hub_mcp.discovery.usage import expiry, writes
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store
from mock_hub import running
from tests.discovery.usage.support import BARE, CALENDAR, NEED, RECEIPTS, TRAVEL, Person, office_hub
from tests.support.deployment import command, deployed
from tests.support.product import PATIENCE

TABLES = ("catalog_recent_searches", "catalog_choices", "catalog_unmet_needs", "catalog_installs")


@pytest.fixture(scope="module")
def hub_url():
    with running(office_hub()) as url:
        yield url


@pytest.fixture
def deploy(place, hub_url):
    return lambda **given: deployed(
        place.folder, url=hub_url, database_url=place.url, **{"usage": True} | given
    )


@pytest.fixture
def run(place, hub_url):
    def run(*args):
        settings = {"MCP_HUB_URL": hub_url, "MCP_HUB_DATABASE_URL": place.url, "MCP_HUB_USAGE": "true"}
        result = command(place.folder, *args, **settings)
        assert result.exit_code == 0, result.output
        return result.stdout

    return lambda *args: asyncio.to_thread(run, *args)


def choices(place):
    rows = place.sql("SELECT server, query FROM catalog_choices ORDER BY id")
    return [(json.loads(server)[1], query) for server, query in rows]


def everything(place):
    return repr([place.sql(f"SELECT * FROM {table}") for table in TABLES])


async def test_a_choice_is_a_request_for_a_server_that_the_callers_latest_search_showed(deploy, place):
    async with deploy() as app:
        ada, bob = Person(app, "ada"), Person(app, "bob")
        await ada.install(TRAVEL)  # before any search
        assert await ada.search(NEED, limit=1) == [TRAVEL]
        await bob.install(TRAVEL)  # after someone else's
        await ada.install(RECEIPTS)  # found, but not shown
        await ada.search("schedule meetings")
        await ada.install(TRAVEL)  # shown by an earlier search
        await ada.install(CALENDAR)
    assert choices(place) == [(CALENDAR, "schedule meetings")]


async def test_every_page_counts_and_so_do_several_servers_and_one_without_a_config(deploy, place):
    async with deploy() as app:
        ada = Person(app, "ada")
        await ada.search(NEED, limit=1)
        assert {RECEIPTS, BARE} <= set(await ada.search(NEED, offset=1))
        await ada.install(TRAVEL, RECEIPTS)
        assert not (await ada.install(BARE))["snippet"]
    assert choices(place) == [(TRAVEL, NEED), (RECEIPTS, NEED), (BARE, NEED)]


async def test_a_phrase_is_kept_masked_and_erased_for_the_server_of_its_own_need(deploy, run, place):
    phrases = ["scan receipts from ada@example.com", "schedule meetings", "feed the zebra"]
    async with deploy() as app:
        ada = Person(app, "ada")
        await ada.search("the usual", phrases=phrases, limit=1)
        await ada.search("the usual", phrases=phrases, offset=1)
        await ada.install(RECEIPTS, CALENDAR)
    assert choices(place) == [
        (RECEIPTS, "scan receipts from [hidden]"),
        (RECEIPTS, "the usual"),
        (CALENDAR, "schedule meetings"),
        (CALENDAR, "the usual"),
    ]
    assert place.sql("SELECT query FROM catalog_unmet_needs") == [("feed the zebra",)]
    assert "ada@" not in everything(place)
    await run("insights", "--erase-matching=scan")
    assert "scan" not in everything(place)


async def test_the_search_and_the_request_may_reach_different_replicas(deploy, place):
    async with deploy() as one, deploy() as other:
        await Person(one, "ada").search(NEED)
        await Person(other, "ada").install(RECEIPTS)
        await Person(one, "ada").search("schedule meetings")
        assert await one.until(lambda: asyncio.to_thread(choices, place)) == [(RECEIPTS, NEED)]


async def test_the_commands_make_a_choice_too(run, place):
    await run("search", NEED, "--phrase=scan receipts", "--limit=5")
    await run("config", RECEIPTS, "--client=codex")
    assert choices(place) == [(RECEIPTS, "scan receipts"), (RECEIPTS, NEED)]


async def test_one_identity_keeps_only_a_few_choices_of_a_server(deploy, place):
    async with deploy() as app:
        for number in [*range(8), 7, 7]:
            await Person(app, "owner").choose(f"{NEED} {number}", RECEIPTS)
    assert choices(place) == [(RECEIPTS, f"{NEED} {number}") for number in range(3, 8)]


async def test_nothing_stored_has_a_secret_or_a_name_and_one_persons_choices_are_not_linked(deploy, place):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    async with deploy() as app:
        ada = Person(app, "ada-lovelace")
        await ada.choose(f"{NEED} as ada@example.com with {token}", RECEIPTS)
        await ada.install(TRAVEL)
        await ada.miss(f"zebra\0 '; -- {token}")
    assert choices(place)[0] == (RECEIPTS, f"{NEED} as [hidden] with [hidden]")
    assert place.sql("SELECT query FROM catalog_unmet_needs WHERE query LIKE 'z%'") == [
        ("zebra '; -- [hidden]",)
    ]
    assert not [text for text in (token, "ada@", "lovelace") if text in everything(place)]
    assert place.sql("SELECT COUNT(DISTINCT chooser) FROM catalog_choices") == [(2,)]


async def test_with_the_setting_off_nothing_is_stored(deploy, place):
    async with deploy(usage=False) as app:
        await Person(app, "ada").choose(NEED, RECEIPTS)
        await Person(app, "ada").miss("zebra")
    assert everything(place) == "[[], [], [], []]"


async def test_searches_are_forgotten_after_an_hour_and_the_rest_after_the_stated_days(deploy, place):
    async def rows_left_after(seconds):
        async with deploy(usage=False) as app:
            await app.services.store.write(writes.expire, time.time() + seconds, 30)
        return [len(place.sql(f"SELECT * FROM {table}")) for table in TABLES]

    async with deploy() as app:
        await Person(app, "ada").choose("schedule meetings", CALENDAR)
        await Person(app, "ada").miss("zebra")
    assert await rows_left_after(0) == [2, 1, 1, 1]
    assert await rows_left_after(28 * writes.DAY) == [0, 1, 1, 1]

    place.sql(f"UPDATE catalog_choices SET chosen_at = chosen_at - {31 * writes.DAY}")
    async with deploy(usage_days=30) as app:
        await app.until(lambda: asyncio.to_thread(lambda: not choices(place)))
    assert await rows_left_after(31 * writes.DAY) == [0, 0, 0, 0]


async def test_a_server_expires_what_is_left_after_usage_is_turned_off(deploy, place):
    async with deploy() as app:
        await Person(app, "ada").choose("schedule meetings", CALENDAR)
        await Person(app, "ada").miss("zebra")
    place.sql(f"UPDATE catalog_choices SET chosen_at = chosen_at - {31 * writes.DAY}")
    async with deploy(usage=False, usage_days=30, role="serve") as app:
        await app.until(lambda: asyncio.to_thread(lambda: not choices(place)))
    assert place.sql("SELECT query FROM catalog_unmet_needs") == [("zebra",)]


async def test_expiry_creates_no_store_and_does_not_write_to_one_without_usage(place):
    settings = Settings(_env_file=None, database_url=place.url)
    async with Store(CATALOG_STORE, place.file.parent, settings) as store:
        await expiry.expire_once(store, 30)
        assert not await store.exists()

        await store.read(lambda transaction: None)
    async with Store(CATALOG_STORE, place.file.parent, settings) as store:
        assert await store.exists()
        await expiry.expire_once(store, 30)
    assert place.sql("SELECT revision, salt FROM catalog_usage") == [(0, None)]


async def test_a_shutdown_saves_the_searches_that_wait_for_a_busy_store(tmp_path, hub_url):
    is_free = threading.Event()
    async with deployed(tmp_path, url=hub_url, usage=True) as app:
        store = app.services.store
        await Person(app, "ada").miss("zebra")
        busy = asyncio.create_task(store.write(lambda transaction: is_free.wait(PATIENCE)))
        await app.until(lambda: asyncio.sleep(0, not app.services.usage._searches))  # it is on its way
        asyncio.get_running_loop().call_later(0.2, is_free.set)
    await busy
    assert b"zebra" in Path(store.location).read_bytes()


async def test_queries_are_erased_by_their_text_or_all_together(deploy, run, place):
    async with deploy() as app:
        await Person(app, "ada").choose(f"{NEED} for Project ÉCLAIR", RECEIPTS)
        await Person(app, "bob").choose(NEED, RECEIPTS)
        await Person(app, "bob").search("éclair recipes")
        await Person(app, "bob").search("zebra  치과 ＡＢＣ")
    as_typed_elsewhere = unicodedata.normalize("NFD", "--erase-matching=zebra  치과 abc")
    assert json.loads(await run("insights", as_typed_elsewhere, "--json")) == {"erased_queries": 1}
    assert json.loads(await run("insights", "--erase-matching=Éclair", "--json")) == {"erased_queries": 2}
    assert choices(place) == [(RECEIPTS, NEED)]
    assert "clair" not in everything(place).lower()
    assert place.url or b"recipes" not in place.file.read_bytes()
    assert await run("insights", "--erase") == "Different queries erased: 1.\n"
    assert everything(place) == "[[], [], [], []]"


async def test_without_a_store_searches_are_still_answered(tmp_path, hub_url, caplog):
    (tmp_path / "catalog").write_text("A file, where the folder should be.", encoding="utf-8")
    async with deployed(tmp_path, url=hub_url, usage=True) as app:
        await Person(app, "ada").choose(NEED, RECEIPTS)
        await app.until(lambda: asyncio.sleep(0, not app.services.readiness().indexing))
    assert caplog.text.count("Usage cannot be saved") == 1
