"""What the operator is told: by `insights`, and at /metrics."""

import asyncio
import json

import pytest

from mock_hub import running
from tests.discovery.usage.support import BARE, CALENDAR, RECEIPTS, TRAVEL, Person, office_hub
from tests.support.deployment import command, deployed
from tests.support.messages import says
from tests.support.models import MULTILINGUAL, model_env
from tests.support.product import Product, connected


@pytest.fixture(scope="module")
def hub_url():
    with running(office_hub()) as url:
        yield url


async def insights(folder, *args, **settings):
    result = await asyncio.to_thread(command, folder, "insights", *args, **settings)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in args else result.stdout


async def test_unmet_needs_are_grouped_by_meaning_in_any_language_or_else_by_words(tmp_path, hub_url):
    dentist = ["dentist appointment", "Dentist appointments", "see a dentist", "치과 예약"]
    pizza = ["order pizza", "pizza delivery"]
    async with deployed(tmp_path, url=hub_url, usage=True) as app:
        ada = Person(app, "ada")
        for need in (dentist[0], *dentist[:3], *pizza, "[bold]zebra[/bold]", "schedule meetings"):
            await ada.miss(need)
        await ada.search("이가 아파", phrases=[dentist[3], "dental care"])
        await ada.search("giraffe")  # without phrases, it may only be the wrong word
        await ada.miss("기린")  # and so may this, since the listings are in English
        await ada.miss("order pizza", offset=10)  # the same search, paged
        await ada.miss("receipts", tag="none-has-it")  # the catalog has it, under another tag

    report = await insights(
        tmp_path, "--json", MCP_HUB_URL=hub_url, **model_env(MULTILINGUAL, tmp_path / "cache")
    )
    groups = [(row["searches"], {row["need"], *row["other_wordings"]}) for row in report["unmet_needs"]]
    assert groups == [(5, set(dentist)), (2, set(pizza)), (1, {"[bold]zebra[/bold]"})]
    assert report["unmet_needs"][0]["need"] == dentist[0]

    report = await insights(tmp_path, "--json", MCP_HUB_URL=hub_url)
    assert [row["searches"] for row in report["unmet_needs"]] == [3, 1, 1, 1, 1, 1]
    assert says(report["notices"][0], "insights.grouped_by_words")
    assert "[bold]zebra[/bold]" in await insights(tmp_path, MCP_HUB_URL=hub_url)


async def test_installs_are_ranked_by_people_and_reported_without_the_hub(place, hub_url):
    async with deployed(place.folder, url=hub_url, database_url=place.url, usage=True) as app:
        for _ in range(3):
            await Person(app, "ada").install(TRAVEL)
        await Person(app, "ada").install(RECEIPTS, CALENDAR, client="codex")
        await Person(app, "bob").install(RECEIPTS)

    report = await insights(place.folder, "--json", MCP_HUB_URL=hub_url, MCP_HUB_DATABASE_URL=place.url)
    assert report["servers"] == [
        {"id": RECEIPTS, "name": "Receipts", "people": 2, "requests": 2},
        {"id": TRAVEL, "name": "Travel Desk", "people": 1, "requests": 3},
        {"id": CALENDAR, "name": "Calendar", "people": 1, "requests": 1},
    ]
    assert report["clients"] == [{"client": "cursor", "requests": 4}, {"client": "codex", "requests": 2}]
    assert [(row["id"], row["reason"]) for row in report["listings"]] == [(BARE, "no_usable_config")]

    text = await insights(place.folder, "--limit=1", MCP_HUB_DATABASE_URL=place.url)
    assert "the first 1 of 3:" in text
    assert "Receipts" in text
    assert "Travel Desk" not in text


async def test_the_demo_has_a_listing_to_mend_for_each_reason(tmp_path):
    report = await insights(tmp_path, "--demo", "--json")
    by_name = {row["name"].removesuffix(" (sample)"): row["reason"] for row in report["listings"]}
    assert by_name["Build Farm"] == "unreachable"
    assert by_name["Feature Flags"] == "tools_differ"
    assert by_name["Data Catalog"] == "secret_left_in"
    assert "no_usable_config" in by_name.values()
    assert says(report["notices"][-1], "insights.demo_store")


def test_an_empty_text_does_not_erase_everything(tmp_path):
    assert says(str(command(tmp_path, "insights", "--erase-matching= ").exception), "insights.empty_text")


def test_erasing_everything_and_only_some_is_refused(tmp_path):
    assert "not both" in str(command(tmp_path, "insights", "--erase", "--erase-matching=zebra").exception)


def test_erasing_nothing_says_which_store_it_looked_in(tmp_path):
    result = command(tmp_path, "insights", "--erase", "--json")
    assert json.loads(result.stdout) == {"erased_queries": 0}
    assert str(tmp_path / "catalog") in result.stderr


async def test_searches_with_no_match_are_counted_even_with_usage_off(tmp_path, hub_url):
    with Product(tmp_path, MCP_HUB_URL=hub_url) as product:
        async with connected(product.url + "/mcp") as client:
            for query in ("zebra", "giraffe", "schedule meetings"):
                await client.call_tool("search_mcp_servers", {"query": query, "phrases": [query]})
            await client.call_tool("search_mcp_servers", {"query": "zebra"})
        metrics = product.get("/metrics").text
    assert 'mcp_hub_searches_total{outcome="no_match"} 2.0' in metrics
    assert 'mcp_hub_searches_total{outcome="unsure"} 1.0' in metrics
    assert 'mcp_hub_searches_total{outcome="match"} 1.0' in metrics
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"zebra" in file.read_bytes()]
