"""What choices do to later searches, and what they must never do."""

import asyncio
import json
from contextlib import asynccontextmanager
from unittest.mock import patch

import pytest

from mcp_hub_mcp.discovery.usage import writes
from mock_hub import running
from tests.discovery.usage.support import (
    CALENDAR,
    LEDGER,
    NEED,
    TRAVEL,
    Person,
    colleagues_choose,
    office_hub,
)
from tests.memory.support import Place
from tests.support.deployment import command, deployed
from tests.support.models import MULTILINGUAL, SMALL, cache_with

REWORDED = "how do I claim the expenses of a business trip"


@pytest.fixture
def hub():
    mock = office_hub()
    with running(mock) as mock.url:
        yield mock


@pytest.fixture
def sqlite(tmp_path):
    place = Place(tmp_path)
    place.file = tmp_path / "catalog" / "mcp-hub-catalog.sqlite3"
    return place


@asynccontextmanager
async def learning(place, hub, model=SMALL):
    if model:
        cache_with(model, place.folder / "cache")
    settings = {"url": hub.url, "database_url": place.url, "usage": True, "embedding_model": model}
    async with deployed(place.folder, **settings) as app:
        await app.until(lambda: asyncio.sleep(0, not app.services.readiness().indexing))
        yield app


async def first_for(app, query):
    return (await Person(app, "newcomer").search(query))[0]


async def until_first(app, query, server_id):
    async def is_first():
        return await first_for(app, query) == server_id

    await app.until(is_first)


async def test_colleagues_choices_reach_another_replica_and_erasing_takes_them_back(place, hub):
    async with learning(place, hub) as one, learning(place, hub) as other:
        assert [await first_for(other, query) for query in (NEED, REWORDED)] == [TRAVEL, TRAVEL]
        await colleagues_choose(one, NEED, LEDGER)
        await until_first(other, NEED, LEDGER)
        await until_first(other, REWORDED, LEDGER)
        assert await first_for(other, "book a flight") == TRAVEL

        await one.services.store.write(writes.erase)
        await until_first(other, NEED, TRAVEL)


async def test_it_survives_a_restart_and_a_change_of_model_and_then_fades(sqlite, hub):
    async with learning(sqlite, hub, None) as app:
        await colleagues_choose(app, NEED, LEDGER)
    for model in (SMALL, MULTILINGUAL):
        async with learning(sqlite, hub, model) as app:
            assert await first_for(app, NEED) == LEDGER
    assert sqlite.sql("SELECT COUNT(DISTINCT model), COUNT(vector) FROM catalog_choices") == [(1, 8)]

    sqlite.sql(f"UPDATE catalog_choices SET chosen_at = chosen_at - {89 * writes.DAY}")
    async with learning(sqlite, hub) as app:
        assert await first_for(app, NEED) == TRAVEL
    assert sqlite.sql("SELECT COUNT(*) FROM catalog_choices") == [(8,)]


async def test_without_a_model_the_words_of_several_people_count(sqlite, hub):
    async with learning(sqlite, hub, None) as app:
        await colleagues_choose(app, "file greenbook", LEDGER, count=3)
        await Person(app, "ada").choose("file hushhush", LEDGER)
    async with learning(sqlite, hub, None) as app:
        newcomer = Person(app, "newcomer")
        assert await newcomer.search("greenbook") == [LEDGER]
        assert await newcomer.search("hushhush") == []


@pytest.mark.parametrize("model", [None, MULTILINGUAL])
async def test_what_assistants_found_with_phrases_is_then_found_without(sqlite, hub, model):
    request, phrases = "month-end close is stuck", ["post journal entries for bookkeeping"]
    async with learning(sqlite, hub, model) as app:
        assert (await Person(app, "newcomer").search(request))[:1] != [LEDGER]
        await colleagues_choose(app, request, LEDGER, count=3, phrases=phrases)
    async with learning(sqlite, hub, model) as app:
        assert [await first_for(app, typed) for typed in (request, "bookkeeping")] == [LEDGER, LEDGER]


async def test_of_the_commands_only_search_reads_the_choices(sqlite, hub):
    def run(*args):
        result = command(sqlite.folder, *args, "--json", MCP_HUB_URL=hub.url, MCP_HUB_USAGE="true")
        return json.loads(result.stdout)

    async with learning(sqlite, hub, None) as app:
        await colleagues_choose(app, "file greenbook", LEDGER, count=3)
    found = await asyncio.to_thread(run, "search", "greenbook")
    assert [server["id"] for server in found["servers"]] == [LEDGER]
    with patch("mcp_hub_mcp.discovery.usage.learner.Learner") as learner:
        await asyncio.to_thread(run, "config", LEDGER, "--client=codex")
    learner.assert_not_called()


async def test_an_owner_cannot_promote_their_own_server(sqlite, hub):
    async with learning(sqlite, hub) as app:
        for number in range(50):
            await Person(app, "owner").choose(NEED + "!" * (number % 10), LEDGER)
    async with learning(sqlite, hub) as app:
        assert await first_for(app, NEED) == TRAVEL


async def test_it_displaces_no_name_reveals_no_query_hides_no_gap_and_lifts_no_unapproved_server(sqlite, hub):
    async with learning(sqlite, hub) as app:
        await colleagues_choose(app, "Calendar", LEDGER, count=20)
        await colleagues_choose(app, f"{NEED} for Bluebird", LEDGER, count=20)
    async with learning(sqlite, hub) as app:
        assert await first_for(app, "calendar") == CALENDAR
        found = await app.call("search_mcp_servers", query=NEED)
        assert found["servers"][0]["id"] == LEDGER
        assert "bluebird" not in json.dumps([found, await app.details(LEDGER)]).lower()
        assert (await app.call("search_mcp_servers", query="water my plants"))["nearest_only"]

        hub.servers[LEDGER]["status"] = "rejected"
        await app.refresh()
        assert LEDGER not in await Person(app, "newcomer").search(NEED)
