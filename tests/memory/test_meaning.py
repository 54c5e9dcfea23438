"""What a score means, and what happens when the model is absent."""

from mcp_hub_mcp.search import NOTES, RELEVANT, Entry, Query, rank_once
from tests.memory.support import AUTH, THEME, Place, User
from tests.support.messages import says
from tests.support.models import MULTILINGUAL, SMALL, model_env
from tests.support.product import over_stdio

BY_MEANING = "Which IDE and colour scheme do they prefer?"


async def test_prompts_that_pass_a_threshold_of_07_work_over_stdio_with_the_default_model(tmp_path):
    settings = {"MCP_HUB_TOOLSETS": "memory", **model_env(MULTILINGUAL, tmp_path / "cache")}
    async with over_stdio(tmp_path, **settings) as client:

        async def found(query):
            result = await client.call_tool("getContext", {"query": query, "limit": 3, "threshold": 0.7})
            return result.structured_content

        await client.call_tool("setContext", {"key": "user_preferences", "content": THEME})
        while "notices" in await found("theme"):  # only on a machine too busy to start the model in time
            pass
        for query in (
            "How does API authentication work for the user?",
            "How do users authenticate with the API?",
        ):
            assert await found(query) == {"results": []}
        await client.call_tool("setContext", {"key": "api", "content": AUTH})
        await client.call_tool("setContext", {"key": "n3", "content": "사용자는 커피보다 녹차를 좋아한다."})
        for query, key in (
            ("What are the user's editor settings?", "user_preferences"),
            ("What are my editor settings?", "user_preferences"),
            ("녹차 좋아해?", "n3"),
        ):
            assert (await found(query))["results"][0]["key"] == key
        assert [it["key"] for it in (await found("How does API authentication work?"))["results"]] == ["api"]
        await client.call_tool(
            "setContext", {"key": "n4", "content": "The user drives a blue Toyota Corolla."}
        )
        await client.call_tool(
            "setContext", {"key": "n5", "content": "The user listens to jazz while working."}
        )
        for query, key in (("What car does the user own?", "n4"), ("What music does the user like?", "n5")):
            assert {it["key"] for it in (await found(query))["results"]} & {"n4", "n5"} == {key}
        assert await found("Who won the Battle of Hastings?") == {"results": []}
        hints = {it.name: it.annotations for it in (await client.list_tools()).tools}
    assert {name for name in hints if not hints[name].read_only_hint} == {"setContext", "deleteContext"}
    assert {name for name in hints if hints[name].destructive_hint} == {"deleteContext"}


def test_without_a_model_keywords_answer_and_vectors_are_made_later(tmp_path):
    place = Place(tmp_path)
    with place.product(MCP_HUB_EMBEDDING_MODEL=place.folder / "no-such-model") as product:
        user = User(product.until_indexed())
        user.set("n1", THEME)
        user.set("n2", AUTH, metadata={"tags": ["security"]})
        found = user.call("getContext", query="dark themes", threshold=0.7)
        assert [item["key"] for item in found["results"]] == ["n1"]
        assert says(found["notices"][0], "ranking.model_not_loaded")
        assert user.find("security") == ["n2"]
        assert user.find("How does API authentication work?", threshold=0.7) == ["n2"]
        assert user.find(BY_MEANING) == []
    assert place.sql("SELECT count(*) FROM memory_vectors") == [(0,)]

    with place.product(**model_env(SMALL, place.folder / "cache")) as product:
        assert User(product.until_indexed()).find(BY_MEANING) == ["n1"]
    assert place.sql("SELECT count(*) FROM memory_vectors") == [(2,)]


def test_the_bar_rises_with_the_store_and_neighbours_make_nothing_relevant():
    def scores(texts, query):
        entries = [Entry(number, text, [text]) for number, text in enumerate(texts)]
        return {match.value: match.relevance for match in rank_once(entries, Query(query), NOTES).matches}

    query, full, half = (
        "quarterly budget review meeting",
        "quarterly budget review meeting",
        "budget review in spring",
    )
    stray = "a meeting about lunch"
    others = [f"filler line number {number}" for number in range(5000)]
    few, many = scores([half, *others[:1]], query), scores([half, *others], query)
    assert many[half] < few[half]

    together, apart = (
        scores([full, *others[:gap], stray, "quarterly budget review today", *others[gap:9]], query)
        for gap in (0, 9)
    )
    assert together[stray] == apart[stray] < RELEVANT
    assert together["quarterly budget review today"] > apart["quarterly budget review today"] > RELEVANT
