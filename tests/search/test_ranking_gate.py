"""Floors for the quality of search, through the tools and with the default model.

    pytest tests/search/test_ranking_gate.py -rP   # prints each figure, and the queries that missed

A floor lies a query or two below what was measured, since int8 arithmetic differs a little between processors.
"""

import json
import tomllib
from functools import cache

import pytest

from mcp_hub_mcp.messages import ENGLISH, patterns
from mock_hub import MockHub, running
from tests.conftest import blocking
from tests.support.messages import says
from tests.support.models import MULTILINGUAL, model_env
from tests.support.product import ROOT, Product, connected, text_of

CATALOG, NOTES = (
    tomllib.loads((ROOT / f"tests/data/ranking/{name}.toml").read_text(encoding="utf-8"))
    for name in ("catalog", "notes")
)
TASKS = {query: right for queries in CATALOG["tasks"].values() for query, right in queries.items()}
NO_ANSWER = [query for queries in CATALOG["no_answer"].values() for query in queries]
# An invented company's terse listings in two languages, and requests in symptoms and slang. All are model-written and
# model-labelled.
IN_HOUSE = json.loads((ROOT / "tests/data/ranking/inhouse-catalog.json").read_bytes())
REQUESTS = {
    row["query"]: row
    for row in map(json.loads, (ROOT / "tests/data/ranking/inhouse-requests.jsonl").read_bytes().splitlines())
}
ANSWERABLE = [query for query, row in REQUESTS.items() if row["relevant"]]
QUESTIONS = {question: key for key, note in NOTES["notes"].items() for question in note["questions"]}


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Calls a tool of a server that has the demo catalog and the sample notes. Each call is made only once."""
    folder = tmp_path_factory.mktemp("gate")
    settings = {"MCP_HUB_RATE_LIMIT": 0, **model_env(MULTILINGUAL, folder / "cache")}
    with (
        running(MockHub()) as hub,
        Product(folder, "--toolsets=catalog,memory", MCP_HUB_URL=hub, **settings) as product,
        blocking(connected(product.until_indexed().url + "/mcp")) as client,
    ):

        @cache
        def call(tool, **arguments):
            result = client.call(tool, **arguments)
            assert not result.is_error, text_of(result)
            assert not any(says(text_of(result), f"ranking.{name}") for name in patterns(ENGLISH, "ranking"))
            return result.structured_content

        for key, note in NOTES["notes"].items():
            call("setContext", key=key, content=note["text"])
        yield call


@pytest.fixture(scope="module")
def shown(call):
    """The names in the default reply to a query."""

    def shown(query):
        servers = call("search_mcp_servers", query=query)["servers"]
        return [server["name"].removesuffix(" (sample)") for server in servers]

    return shown


@pytest.fixture(scope="module")
def recalled(call):
    """The keys of the notes that a question finds, with at least this score."""

    def recalled(question, threshold=0):
        results = call("getContext", query=question)["results"]
        return [item["key"] for item in results if item["score"] >= threshold]

    return recalled


@pytest.fixture(scope="module")
def in_house(tmp_path_factory):
    """The default reply of a server that has the in-house catalog to one of `REQUESTS`."""
    folder = tmp_path_factory.mktemp("in-house")
    settings = {"MCP_HUB_RATE_LIMIT": 0, **model_env(MULTILINGUAL, folder / "cache")}
    with (
        running(MockHub(IN_HOUSE)) as hub,
        Product(folder, MCP_HUB_URL=hub, **settings) as product,
        blocking(connected(product.until_indexed().url + "/mcp")) as client,
    ):

        @cache
        def reply(query, *, with_phrases):
            phrases = REQUESTS[query]["phrases"] if with_phrases else []
            return client.call("search_mcp_servers", query=query, phrases=phrases).structured_content

        yield reply


def share(queries, passes):
    misses = [query for query in queries if not passes(query)]
    figure = 1 - len(misses) / len(queries)
    print(f"{figure:.2f} of {len(queries)}. Missed: {misses}")
    return figure


@pytest.mark.parametrize(
    ("queries", "floor"),
    [
        pytest.param(CATALOG["tasks"]["en"], 0.9, id="English"),
        pytest.param(CATALOG["tasks"]["ko"], 0.64, id="Korean"),
        pytest.param(CATALOG["tasks"]["ja"], 0.75, id="Japanese"),
        pytest.param(CATALOG["tasks"]["zh"], 0.65, id="Chinese"),
        pytest.param(CATALOG["paths"], 0.87, id="paths"),
        pytest.param(CATALOG["names"], 0.95, id="names"),
        pytest.param(CATALOG["names_by_sound"], 0.94, id="names by sound"),
    ],
)
def test_a_right_server_comes_first(shown, queries, floor):
    assert share(queries, lambda query: shown(query)[0] in queries[query]) >= floor


def test_the_default_reply_holds_a_right_server(shown):
    assert share(TASKS, lambda query: set(shown(query)) & set(TASKS[query])) >= 0.94


@pytest.mark.parametrize(("kind", "floor"), [("several_needs", 0.8), ("authors", 1)])
def test_the_default_reply_holds_all_that_were_asked_for(shown, kind, floor):
    assert share(CATALOG[kind], lambda query: set(shown(query)) >= set(CATALOG[kind][query])) >= floor


def test_only_needs_with_no_answer_are_marked(call):
    def is_marked(query):
        return call("search_mcp_servers", query=query)["nearest_only"]

    assert share(NO_ANSWER, is_marked) >= 0.88
    assert share(TASKS, lambda query: not is_marked(query)) >= 0.89


def test_a_name_gets_a_short_reply_and_a_need_with_no_answer_a_warning(call, shown):
    assert shown("kubernetes") == ["Kubernetes"]
    assert shown("지라 티켓 만들기") == ["Jira and Confluence"]
    assert not call("search_mcp_servers", query="지라 티켓 만들기")["nearest_only"]
    assert [hit["fits"] for hit in call("search_mcp_servers", query="치과 예약")["servers"]] == [False] * 10


@pytest.mark.parametrize(("with_phrases", "places", "floor"), [(True, 1, 0.96), (False, 10, 0.69)])
def test_in_house_the_reply_holds_a_right_server(in_house, with_phrases, places, floor):
    def is_found(query):
        hits = in_house(query, with_phrases=with_phrases)["servers"][:places]
        return any(hit["id"] in REQUESTS[query]["relevant"] for hit in hits)

    assert share(ANSWERABLE, is_found) >= floor


def test_in_house_a_reply_with_no_right_server_asks_for_phrases(in_house):
    def is_right_or_asks(query):
        reply = in_house(query, with_phrases=False)
        is_right = any(hit["id"] in REQUESTS[query]["relevant"] for hit in reply["servers"])
        return is_right or any(says(notice, "result.ask_for_phrases") for notice in reply.get("notices", ()))

    assert share(REQUESTS, is_right_or_asks) >= 0.88


def test_in_house_phrases_tell_which_needs_are_unmet(in_house):
    def is_marked(query):
        return in_house(query, with_phrases=True)["nearest_only"]

    assert share(REQUESTS.keys() - ANSWERABLE, is_marked) >= 0.83
    assert share(ANSWERABLE, lambda query: not is_marked(query)) >= 0.93


@pytest.mark.parametrize(
    "question", ["users table", "make targets", "GET endpoints", "/etc/nginx/nginx.conf"]
)
def test_no_word_of_a_question_is_dropped(recalled, question):
    assert recalled(question)[0] == QUESTIONS[question]


def test_the_right_note_comes_first(recalled):
    assert share(QUESTIONS, lambda question: recalled(question)[:1] == [QUESTIONS[question]]) >= 0.87


def test_a_threshold_of_07_keeps_related_notes_and_drops_the_rest(recalled):
    assert share(QUESTIONS, lambda question: QUESTIONS[question] in recalled(question, 0.7)) >= 0.8
    assert share(QUESTIONS, lambda question: set(recalled(question, 0.7)) <= {QUESTIONS[question]}) >= 0.8
    assert share(NOTES["unrelated"], lambda question: not recalled(question, 0.7)) >= 0.88
