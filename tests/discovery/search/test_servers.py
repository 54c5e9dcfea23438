"""The order of a catalog with several sources, and what a refresh does to it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from mcp_hub_mcp.catalog.model import Operation
from mcp_hub_mcp.discovery.search.servers import CatalogSearch, rank_by_words
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.trust.model import Server, Verification
from tests.search.conftest import small as small  # the fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")


def registry_server(name, **fields):
    return Server("registry", name, in_house=False, has_registry_name=True, **fields)


async def test_ties_go_to_the_hub_then_to_favourites_then_to_the_given_order(small):
    servers = [
        registry_server("io.github.user/weather", title="Weather", description="Forecasts"),
        *(Server("hub", "Weather", id, description="Forecasts", favorites_count=0) for id in (3, 1)),
        Server("hub", "Weather", 2, description="Forecasts", favorites_count=5),
    ]
    async with CatalogSearch(small) as search:
        await search.index(servers)
        await search.wait_until_embedded()
        for query in ("weather", "will it rain"):
            assert [hit.server.id for hit in (await search.find(query)).hits] == [2, 3, 1, None]
    assert [hit.server.id for hit in rank_by_words(servers, "weather").hits] == [2, 3, 1, None]


NOW = datetime.now(UTC)


@pytest.mark.parametrize(
    ("state", "comes_second"),
    [
        ({"announcement": "This server is retired. Use the new one."}, True),
        ({"announcement": "12월 말 서비스 종료 예정입니다"}, True),
        ({"announcement": "Shutting off on 1 March."}, True),
        ({"announcement": "Please use Skies instead."}, True),
        ({"announcement": "현재 장애로 접속이 안 됩니다"}, True),
        ({"announcement": "You can now drill down by city."}, False),
        ({"status": "deprecated"}, True),
        ({"health": "unhealthy"}, True),
        ({"verification": Verification("unreachable", NOW, since=NOW - timedelta(hours=1))}, True),
        ({"health": "unhealthy", "verification": Verification("working")}, False),
        ({"announcement": "New: download the forecast as a file."}, False),
    ],
)
async def test_of_two_near_equal_servers_one_that_is_retired_or_down_comes_second(small, state, comes_second):
    rival = Server("hub", "Skies", 2, description="Weather forecasts and storm warnings for cities")
    ahead = Server("hub", "Clouds", 1, description="Weather forecasts and storm warnings", favorites_count=9)
    async with CatalogSearch(small) as search:
        await search.index(
            [replace(ahead, **state), rival, Server("hub", "Mail", 3, description="Sends mail")]
        )
        await search.wait_until_embedded()
        for query, phrases in (("storm warnings", ()), ("is it safe to sail", ["storm warnings"])):
            hits = (await search.find(query, phrases=phrases)).hits
            assert [hit.server.id for hit in hits] == ([2, 1, 3] if comes_second else [1, 2, 3])
        assert (await search.find("Clouds")).hits[0].server.id == 1


@pytest.mark.parametrize(
    ("rewording", "unmet"), [([], (("order pizza", "피자 주문"),)), (["reserve conference space"], ())]
)
async def test_without_a_model_no_need_is_called_unmet_if_the_phrases_do_not_pair_up(
    tmp_path, rewording, unmet
):
    async with CatalogSearch(Embedder(None, tmp_path)) as search:
        await search.index([Server("hub", "Rooms", 1, description="회의실 예약")])
        phrases = ["book meeting room", *rewording, "회의실 예약", "order pizza", "피자 주문"]
        found = await search.find("a room and lunch", phrases=phrases)
    assert (found.hits[0].fits, found.unmet_needs, found.is_unsure) == (True, unmet, not unmet)


@pytest.mark.parametrize(
    ("listed", "asked", "is_met"),
    [
        ("Sync and rollback", "roll back", True),
        ("Sync and roll back", "rollback", True),
        ("Submits timesheets", "time sheet", True),
        ("Submits time sheets", "timesheet", True),
        ("Laptop setup", "set up", True),
        ("Reads sheets", "timesheet", False),
        ("Lists each asset", "as set", False),
    ],
)
async def test_a_compound_is_found_whether_or_not_it_has_a_space(tmp_path, listed, asked, is_met):
    async with CatalogSearch(Embedder(None, tmp_path)) as search:
        await search.index([Server("hub", "One", 1, description=listed), Server("hub", "Time", 2)])
        found = await search.find("help me", phrases=[asked])
    assert any(hit.fits and hit.server.id == 1 for hit in found.hits) == is_met


async def test_a_registry_name_is_found_whole_but_not_by_the_prefix_that_most_share():
    servers = [registry_server("io.github.user/weather"), registry_server("com.example/github-issues")]
    for query, server in (("io.github.user/weather", 0), ("wether", 0), ("user", 0), ("github", 1)):
        assert rank_by_words(servers, query).hits[0].server == servers[server]
    assert len(rank_by_words(servers, "github").hits) == 1


async def test_a_short_word_is_not_taken_for_a_name_that_starts_otherwise():
    assert not rank_by_words([Server("hub", "Node", 1)], "code").hits


async def test_a_record_with_endless_tools_costs_the_index_only_its_first_thousand(tmp_path):
    tools = tuple(Operation(f"tool_{number}") for number in range(3000))
    async with CatalogSearch(Embedder(None, tmp_path)) as search:
        await search.index([Server("hub", "Everything", 1, tools=tools)])
        assert search.progress == (0, 1001)
        assert (await search.find("tool_2999")).hits[0].server.id == 1  # by its name


async def test_a_refresh_drops_adds_and_updates_servers(small):
    kept, gone = Server("hub", "Mail", 1, favorites_count=1), Server("hub", "Fax", 2)
    updated, new = Server("hub", "Mail", 1, favorites_count=9), Server("hub", "Chat", 3)
    async with CatalogSearch(small) as search:
        await search.index([kept, gone])
        await search.wait_until_embedded()
        await search.index([updated, new])
        assert search.progress[0] >= 1  # the unchanged text kept its vector
        await search.wait_until_embedded()
        assert [hit.server for hit in (await search.find("mail")).hits] == [updated, new]
        await search.index([])
        assert not (await search.find("mail")).hits


AUTHORS = [
    Server("hub", "Alpha", 1, author="Jane Okafor (Platform)", author_username="jokafor"),
    Server("hub", "Beta", 2, author="김민수", author_username="minsu.kim"),
    Server("hub", "Gamma", 3, author="田中太郎"),
    Server("hub", "Delta", 4, author="Jane Okafor (Platform)", author_username="jokafor"),
    Server("hub", "Reader", 5, description="Reads a web page."),
    Server("hub", "Epsilon", 6, author="Mark Page"),
]


@pytest.mark.parametrize(
    ("queries", "ids"),
    [
        (["Jane Okafor", "okafor jane", "Okafor", "@jokafor", "servers by Jane Okafor"], [1, 4]),
        (["김민수", "민수", "김민수님", "김민수가 만든 서버", "Minsu Kim", "Kim Minsu"], [2]),
        (["田中太郎", "田中", "田中太郎さんのサーバー"], [3]),
        (["page", "read a page"], [5]),  # a word that the listings use is no surname
    ],
)
async def test_an_authors_name_finds_their_servers(tmp_path, queries, ids):
    async with CatalogSearch(Embedder(None, tmp_path)) as search:
        await search.index(AUTHORS)
        for query in queries:
            assert [hit.server.id for hit in (await search.find(query)).hits if hit.fits] == ids, query
