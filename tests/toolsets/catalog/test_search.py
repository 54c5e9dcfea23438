"""search_mcp_servers as a client sees it: by keywords alone, and with the default multilingual model."""

import json
import unicodedata

import pytest

from mock_hub import MockHub, running
from tests.conftest import blocking
from tests.support.messages import says
from tests.support.models import MULTILINGUAL, SMALL, model_env
from tests.support.product import Product, connected, eventually, text_of


def server(name, description, tags=(), **tools):
    listed = [{"name": tool, "description": text} for tool, text in tools.items()]
    return {"name": name, "description": description, "tags": list(tags), "tools": listed}


CATALOG = [
    server(
        "Slack MCP Server",
        "Chat with your team in a Slack workspace.",
        post_message="Post a message to a channel",
        upload_emoji="Upload a custom emoji",
    ),
    server("Forecasts", "Weather forecasts and storm warnings for any city.", get_forecast="Rain and sun"),
    server("Kubernetes", "Operate container clusters.", list_pods="List the pods of a namespace"),
    server("DuckDuckGo", "Search the web privately."),
    server("Hugging Face", "Browse machine learning models."),
    server("PostgreSQL", "Run queries on a relational database.", ["storage"], explain="Show a query plan"),
    server("Filesystem", "Read and write files on this computer."),
    server("Tracker", "Tickets for bugs and tasks.", create_issue="Open a ticket"),
    server("Issue Creator", "Create an issue. Creates issues from a create issue form.", create="An issue"),
    server("Log Search", "Looks through what services printed."),
    server("log-search", "Log search: search logs, with log search tools.", search_logs="Search a log"),
    server("사내 식당", "구내식당의 점심 메뉴를 알려줍니다."),
    server("火车票", "查询高铁车次和余票信息。"),
    server("翻訳くん", "文章を英語から日本語へ翻訳します。"),
    server("Sheets", "Edit C++ tables at 100% zoom 📊", ["spreadsheet"]),
]
LANGUAGES = "English and Korean and Chinese and Japanese"
LUNCH = ["company cafeteria lunch menu", "구내식당 점심 메뉴"]


def opened(folder, **settings):
    with (
        running(MockHub(CATALOG)) as hub,
        Product(folder, MCP_HUB_URL=hub, **settings) as product,
        blocking(connected(product.until_indexed().url + "/mcp")) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def by_keywords(tmp_path_factory):
    yield from opened(tmp_path_factory.mktemp("keywords"))


@pytest.fixture(scope="module")
def by_meaning(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meaning")
    yield from opened(folder, **model_env(MULTILINGUAL, folder / "cache"))


@pytest.fixture(params=["by_keywords", "by_meaning"])
def either(request):
    return request.getfixturevalue(request.param)


def search(client, query, **arguments):
    result = client.call("search_mcp_servers", query=query, **arguments)
    assert not result.is_error, text_of(result)
    return result.structured_content


def names(client, query, **arguments):
    return [hit["name"] for hit in search(client, query, **arguments)["servers"]]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("Log Search", "Log Search"),
        ("LOG-SEARCH", "log-search"),
        ("duck duck go", "DuckDuckGo"),
        ("huggingface", "Hugging Face"),
        ("slak", "Slack MCP Server"),
        ("KUBRENETES", "Kubernetes"),
        ("is my postgersql up", "PostgreSQL"),
        ("create_issue", "Tracker"),
        ("슬랙", "Slack MCP Server"),
        ("ハギングフェイス", "Hugging Face"),
        ("/var/run/kubernetes/admin.conf", "Kubernetes"),
        ("메뉴가", "사내 식당"),
        (unicodedata.normalize("NFD", "점심"), "사내 식당"),
        ("余票", "火车票"),
        ("英語の文章", "翻訳くん"),
    ],
)
def test_names_and_words_are_found_however_they_are_typed(either, query, name):
    assert names(either, query)[0] == name


@pytest.mark.parametrize("keyword", ["gres", "sheet", "ea", "the", "100%", "c++", "📊", "내식", "e w"])
def test_all_that_the_hubs_substring_search_finds_is_found(either, keyword):
    texts = {it["name"]: "\n".join((it["name"], it["description"], *it["tags"])).lower() for it in CATALOG}
    expected = {name for name, text in texts.items() if keyword in text}
    assert expected
    assert expected <= set(names(either, keyword, limit=len(expected) + 1))


def test_a_hit_names_the_tools_that_matched(either):
    hit = search(either, "post a message to a channel")["servers"][0]
    assert (hit["name"], hit["matched_tools"][0]) == ("Slack MCP Server", "post_message")


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("will I need an umbrella tomorrow", "Forecasts"),
        ("내일 날씨 알려주는 서버", "Forecasts"),
        ("what does the cafeteria serve for lunch", "사내 식당"),
        ("データベースに問い合わせる", "PostgreSQL"),
        ("搜索网页", "DuckDuckGo"),
        ("high-speed train tickets", "火车票"),
    ],
)
def test_meaning_crosses_wording_and_language(by_meaning, query, name):
    assert names(by_meaning, query)[0] == name


def test_each_of_several_needs_gets_a_server(by_meaning):
    request = "search the logs of our services, save the logs to ~/out/logs.txt, then tell the team on Slack"
    assert {"log-search", "Filesystem", "Slack MCP Server"} <= set(names(by_meaning, request, limit=4))


def test_an_unsure_reply_shows_a_page_of_the_nearest_and_asks_for_phrases(by_meaning):
    result = by_meaning.call("search_mcp_servers", query="book a dentist appointment")
    reply = result.structured_content
    assert (len(reply["servers"]), reply["nearest_only"], reply.get("unmet_needs")) == (10, True, None)
    assert says(text_of(result), "result.nearest_only")
    assert says(text_of(result), "result.ask_for_phrases", languages=LANGUAGES)
    assert not says(text_of(result), "result.unmet")
    assert not search(by_meaning, "weather in Paris")["nearest_only"]


def test_by_keywords_a_lone_weak_match_still_asks_for_phrases(by_keywords):
    reply = search(by_keywords, "train tickets")
    assert [(hit["name"], hit["fits"]) for hit in reply["servers"]] == [("Tracker", True)]
    assert says(reply["notices"], "result.unsure")


def test_the_overview_names_the_catalogs_languages(by_keywords):
    result = by_keywords.call("get_catalog_overview")
    assert " and ".join(result.structured_content["languages"]) == LANGUAGES
    assert LANGUAGES in text_of(result)


@pytest.mark.parametrize("phrases", [LUNCH, json.dumps(LUNCH), LUNCH[1], [" ", *LUNCH, LUNCH[1] + "\0"]])
def test_phrases_find_what_the_request_does_not_say_however_they_are_sent(either, phrases):
    reply = search(either, "I'm starving", phrases=phrases)
    assert [(hit["name"], hit["fits"]) for hit in reply["servers"]] == [("사내 식당", True)]
    assert "unmet_needs" not in reply  # the English phrase matches no word, but it is the same need


def test_an_exact_name_comes_before_what_the_phrases_find(either):
    assert names(either, "Sheets", phrases=["weather forecasts"])[:2] == ["Sheets", "Forecasts"]


def test_each_need_gets_its_server_and_one_that_nothing_meets_is_named(either):
    needs = ["list the pods", "weather forecast", "order pizza delivery", "post a message to a channel"]
    result = either.call("search_mcp_servers", query="do the usual", phrases=needs)
    reply = result.structured_content
    assert {hit["name"] for hit in reply["servers"][:3]} == {"Kubernetes", "Forecasts", "Slack MCP Server"}
    assert (reply["unmet_needs"], reply["nearest_only"]) == (["order pizza delivery"], False)
    assert says(text_of(result), "result.unmet", needs='"order pizza delivery"')
    assert search(either, "do the usual", phrases=needs, limit=3)["servers"] == reply["servers"][:3]


def test_a_hit_names_the_tools_that_matched_a_phrase(either):
    hit = search(either, "우리 로고 좀 넣어줘", phrases=["upload a custom emoji"])["servers"][0]
    assert hit["matched_tools"][0] == "upload_emoji"


def test_nothing_fits_only_if_a_phrase_was_in_the_catalogs_main_language(by_meaning):
    unproven = search(by_meaning, "이가 아파", phrases=["치과 진료 예약"])
    assert (unproven["nearest_only"], unproven.get("unmet_needs")) == (True, None)
    assert says(unproven["notices"], "result.not_found_yet", languages=LANGUAGES)

    proven = search(by_meaning, "이가 아파", phrases=["치과 진료 예약", "book a dentist appointment"])
    assert (proven["nearest_only"], proven["unmet_needs"]) == (True, ["치과 진료 예약"])
    assert len(proven["servers"]) == 3


def test_within_a_tag_an_unmet_need_is_not_laid_to_the_whole_catalog(either):
    notices = search(either, "rain?", phrases=["weather forecast"], tag="storage")["notices"]
    assert says(notices, "result.unmet_in_tag")


@pytest.mark.parametrize(
    "phrases", [list("abcdefghi"), ["a" * 301], [["nested"]], {"a": "b"}, "[" * 9000], ids=range(5)
)
def test_too_many_long_or_malformed_phrases_are_refused(by_keywords, phrases):
    result = by_keywords.call("search_mcp_servers", query="rain", phrases=phrases)
    assert says(text_of(result), "result.bad_argument", name="phrases")


def test_details_advise_the_publisher_of_a_thin_listing(by_keywords):
    result = by_keywords.call("get_mcp_server_details", name="DuckDuckGo")
    for code in ("advice.few_words", "advice.no_tools", "advice.no_usable_config"):
        assert says(result.structured_content["advice"], code)
        assert says(text_of(result), code)


def test_with_no_limit_the_reply_ends_where_the_matches_end(by_meaning):
    result = by_meaning.call("search_mcp_servers", query="kubernetes")
    reply = result.structured_content
    assert [(hit["name"], hit["fits"]) for hit in reply["servers"]] == [("Kubernetes", True)]
    assert "For weaker matches, call again with offset=1." in text_of(result)
    following = names(by_meaning, "kubernetes", offset=reply["next_offset"])
    assert ["Kubernetes", *following] == names(by_meaning, "kubernetes", limit=11)


def test_with_a_limit_the_weak_hits_are_set_apart(by_meaning):
    result = by_meaning.call("search_mcp_servers", query="kubernetes", limit=4)
    assert [hit["fits"] for hit in result.structured_content["servers"]] == [True, False, False, False]
    best, weak = text_of(result).split("Weaker matches:\n\n")
    assert "**Kubernetes**" in best
    assert len(weak.split("\n\n")[0].splitlines()) == 3  # a line for each


@pytest.mark.parametrize(
    "query", ["slack and weather", "read ~/a.txt, then book a dentist", "log", "zzz qqq"]
)
def test_the_hits_that_fit_come_first_and_are_the_default_reply(either, query):
    hits = search(either, query, limit=50)["servers"]
    fitting = [hit for hit in hits if hit["fits"]]
    assert hits[: len(fitting)] == fitting
    reply = search(either, query)
    is_unsure = says(reply.get("notices", []), "result.ask_for_phrases")
    assert reply["servers"] == (hits[:10] if is_unsure else fitting[:10])


def test_without_a_model_the_result_says_so(by_keywords):
    result = by_keywords.call("search_mcp_servers", query="umbrella")
    assert result.structured_content["servers"] == []
    assert "keywords only" in text_of(result)


def test_pages_join_up_and_a_tag_narrows_them(by_meaning):
    pages = [names(by_meaning, "slack and weather", limit=4, offset=offset) for offset in range(0, 16, 4)]
    assert [name for page in pages for name in page] == names(by_meaning, "slack and weather", limit=50)
    assert names(by_meaning, "slack and weather", tag="storage") == ["PostgreSQL"]


@pytest.mark.parametrize(
    "noise", ['"', "* OR (", "NEAR/2 -", "\0", "🙂", "\\", "'; --", "\u0301", "ab " * 660]
)
def test_odd_characters_and_long_queries_are_only_text(either, noise):
    assert "Kubernetes" in names(either, f"{noise} kubernetes pods", limit=3)


@pytest.mark.parametrize(("query", "cause"), [(" \0 ", "empty"), ("a" * 50_000, "characters")], ids=range(2))
def test_an_empty_or_endless_query_is_refused(by_keywords, query, cause):
    result = by_keywords.call("search_mcp_servers", query=query)
    assert result.is_error
    assert cause in text_of(result)


def test_a_model_that_cannot_load_leaves_a_ready_server_that_says_so(serve, shared_hub, tmp_path):
    product = serve(MCP_HUB_URL=shared_hub, MCP_HUB_EMBEDDING_MODEL=tmp_path / "absent").until_indexed()
    ready = product.get("/ready")
    assert (ready.status_code, ready.json()["embeddings"]["state"]) == (200, "failed")
    assert says(text_of(product.call("search_mcp_servers", query="search")), "ranking.model_not_loaded")
    assert "absent is not a folder" in product.log


def test_after_a_kill_in_mid_index_two_servers_share_the_cache(serve, tmp_path):
    many = [server(f"Sensor {number}", f"Reports readings from station {number}.") for number in range(400)]
    with running(MockHub([*many, CATALOG[1]])) as hub:
        settings = {"MCP_HUB_URL": hub, **model_env(SMALL, tmp_path / "cache")}
        killed = serve(**settings)
        eventually(lambda: killed.get("/ready").json()["catalog"]["embedded"])
        killed.process.kill()
        for product in [serve(**settings), serve(**settings)]:
            assert product.until_indexed().get("/ready").json()["catalog"] == {"embedded": 402, "texts": 402}
            found = product.call("search_mcp_servers", query="will I need an umbrella")["structuredContent"]
            assert found["servers"][0]["name"] == "Forecasts"
            assert not says(product.log, "embedding.vector_cache_failed")
