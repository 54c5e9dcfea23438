"""The engine as a corpus uses it."""

import asyncio
import random

import numpy as np
import pytest

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.runtime.background import crashed_tasks
from mcp_hub_mcp.search import (
    LISTINGS,
    PROSE,
    RELEVANT,
    UNRELATED,
    Embedder,
    Entry,
    Index,
    Query,
    digest_of,
    passages_of,
)
from mcp_hub_mcp.search.embedding.vectors import VectorCache
from tests.support.models import SMALL, cache_with

pytestmark = pytest.mark.asyncio(loop_scope="module")

NOTES = {
    "editor": "User preferences: the user likes a dark theme and works in VS Code.",
    "auth": "The API takes JWT bearer tokens, which expire after an hour.",
    "pet": "Our dog is a golden retriever called Max.",
}


class Store:
    def __init__(self):
        self.vectors, self.saved = {}, []

    async def load(self, model, digests):
        return {digest: self.vectors[model, digest] for digest in digests if (model, digest) in self.vectors}

    async def save(self, model, vectors):
        self.saved += vectors
        self.vectors.update({(model, digest): vector for digest, vector in vectors.items()})


def entries(texts):
    return [Entry(key, key, passages_of(text)) for key, text in texts.items()]


def filler(count):
    return entries({number: f"Shipment {number} left the warehouse" for number in range(count)})


async def put_and_embed(index, new_entries):
    await index.put(new_entries)
    await index.settled()


async def found(index, text, **options):
    ranking = await index.search(Query(text, **options))
    return {match.value: match.relevance for match in ranking.matches}


async def test_an_entry_is_found_by_meaning_without_a_shared_word(small):
    async with Index(small, "notes") as index:
        await put_and_embed(index, entries(NOTES))
        ranking = await index.search(Query("what breed is the puppy"))
    assert (ranking.matches[0].value, ranking.notice) == ("pet", None)


async def test_relevance_tells_related_from_unrelated_in_a_corpus_of_any_size(small):
    async with Index(small, "notes") as index:
        for more in (entries(NOTES), filler(200)):
            await put_and_embed(index, more)
            assert (await found(index, "What are the user's editor settings?"))["editor"] > RELEVANT
            about_auth = await found(index, "How does API authentication work?")
            assert about_auth["auth"] > RELEVANT > about_auth["editor"]
            assert about_auth["pet"] < UNRELATED
            assert not (await index.search(Query("recipe for lemon cake"))).matches[0].fits


async def test_a_fact_deep_in_a_long_text_is_found_with_its_passage(small):
    text = "The committee went over the budget again. " * 80 + "\n\nThe spare key is under the flower pot."
    async with Index(small, "notes") as index:
        await put_and_embed(index, entries({**NOTES, "minutes": text}))
        best = (await index.search(Query("where is the spare key"))).matches[0]
    assert (best.value, next(iter(best.passages))) == ("minutes", len(passages_of(text)) - 1)


async def test_exact_keys_lead_and_the_filter_comes_before_the_limit(small):
    async with Index(small, "notes") as index:
        await put_and_embed(index, entries(NOTES))
        assert await found(index, "dog", exact=["auth", "absent"], limit=1) == {"auth": 1.0}
        assert list(await found(index, "dog", keep=lambda key: key == "editor", limit=1)) == ["editor"]
        assert list(await found(index, "dog", keep=lambda key: key == "editor")) == ["editor"]
        assert await found(index, "dog", keep=lambda key: False, exact=["pet"]) == {}


async def test_only_texts_that_the_store_lacks_are_embedded(small):
    store = Store()
    for notes, new in ((NOTES, NOTES.values()), ({**NOTES, "pet": "We have a cat."}, ["We have a cat."])):
        store.saved.clear()
        async with Index(small, "notes", store=store) as index:
            await index.put(entries(notes))
            await index.settled()
            assert (index.indexing, index.progress) == (False, (3, 3))
        assert store.saved == [digest_of(text) for text in new]


async def test_vectors_of_another_model_or_size_are_not_used(small):
    store = Store()
    store.vectors["another", digest_of(NOTES["pet"])] = bytes(384 * 4)
    store.vectors[small.identity, digest_of(NOTES["auth"])] = b"cut short"
    async with Index(small, "notes", store=store) as index:
        await put_and_embed(index, entries(NOTES))
    assert len(store.saved) == 3


async def test_a_failing_store_costs_only_time(small, caplog):
    class Broken:
        async def load(self, model, digests):
            raise UpstreamError("catalog.loading", source="database")

        save = load

    async with Index(small, "notes", store=Broken()) as index:
        await put_and_embed(index, entries(NOTES))
        assert next(iter(await found(index, "puppy"))) == "pet"
    assert "The database is" in caplog.text


async def test_a_damaged_cache_file_is_replaced(tmp_path):
    file = tmp_path / "vectors.sqlite3"
    file.write_bytes(b"not a database" * 100)
    cache = VectorCache(file)
    assert await cache.load("model", [b"digest"]) == {}
    await cache.save("model", {b"digest": b"vector"})
    assert await VectorCache(file).load("model", [b"digest", b"other"]) == {b"digest": b"vector"}


async def test_queries_go_ahead_of_a_backlog(small):
    async with Index(small, "notes", store=Store()) as index:
        await put_and_embed(index, entries(NOTES))
        await index.put(filler(5000))
        assert next(iter(await found(index, "puppy"))) == "pet"
        ranking = await index.search(Query("shipment 4999"))
        assert index.indexing
    assert ranking.matches[0].value == 4999
    assert (ranking.notice.code, ranking.notice.params["total"]) == ("ranking.partly_indexed", 5003)


async def test_indexing_that_crashes_is_reported_and_goes_on_by_itself(small):
    class Faulty(Store):
        faults = 1

        async def save(self, model, vectors):
            if self.faults:
                self.faults -= 1
                raise KeyError("a bug")
            await super().save(model, vectors)

    async with Index(small, "faulty notes", store=Faulty()) as index, asyncio.timeout(60):
        await index.put(entries(NOTES))
        while index.progress[0] < index.progress[1]:
            await asyncio.sleep(0.01)
    assert "indexing faulty notes" in crashed_tasks()


async def test_keywords_answer_while_the_model_loads_and_meaning_joins_later(tmp_path, monkeypatch):
    may_load, built = asyncio.Event(), Embedder._ensure_built

    async def held_back(embedder, model):
        await may_load.wait()
        return await built(embedder, model)

    monkeypatch.setattr(Embedder, "_ensure_built", held_back)
    async with Embedder(SMALL, cache_with(SMALL, tmp_path)) as embedder, Index(embedder, "notes") as index:
        await index.put(entries(NOTES))
        ranking = await index.search(Query("dog"))
        assert ([match.value for match in ranking.matches], index.indexing) == (["pet"], True)
        assert ranking.notice.code == "ranking.model_loading"
        assert await found(index, "puppy") == {}
        may_load.set()
        async with asyncio.timeout(60):
            await index.settled()
            assert next(iter(await found(index, "puppy"))) == "pet"


@pytest.mark.parametrize("style", [PROSE, LISTINGS])
async def test_any_history_of_changes_ranks_like_a_fresh_index(small, style):
    chance, store, held = random.Random(0), Store(), {}
    texts = [*NOTES.values(), "dog food", "tokens for the API", "", "dark dog"]
    async with Index(small, "changed", style=style, store=store) as index:
        for _ in range(60):
            keys = chance.sample(range(8), chance.randint(1, 6))
            if chance.random() < 0.4:
                await index.remove(keys)
                held = {key: entry for key, entry in held.items() if key not in keys}
            else:
                new = {key: Entry(key, key, chance.sample(texts, chance.randint(1, 3))) for key in keys}
                await index.put(list(new.values()))
                held |= new
            if chance.random() < 0.5:  # otherwise the next change meets background work
                await index.settled()
                async with Index(small, "fresh", style=style, store=store) as fresh:
                    await put_and_embed(fresh, list(held.values()))
                    expected = await found(fresh, "dark dog")
                    assert expected.keys() == held.keys()
                    assert await found(index, "dark dog") == pytest.approx(expected, abs=1e-4)
                    assert index.progress == fresh.progress


async def test_a_ranking_outlives_changes_to_its_index(small):
    async with Index(small, "notes") as index:
        await put_and_embed(index, entries(NOTES))
        ranking = await index.search(Query("dog"))
        await index.remove(NOTES)
        assert await found(index, "dog") == {}
    assert ranking.matches[0].value == "pet"


@pytest.mark.parametrize(
    "text", ["", "\0", "🙂", '"a" OR (b* NEAR', "\ud83d", "\n", "語" * 4000], ids=range(7)
)
async def test_any_text_can_be_stored_and_searched(small, text):
    async with Index(small, "notes") as index:
        await put_and_embed(index, [Entry("odd", "odd", [text]), *entries(NOTES)])
        relevances = await found(index, text)
    assert len(relevances) == 4
    assert np.isfinite(list(relevances.values())).all()
