"""One key in Unicode's several spellings is one memory, and older stores that hold two lose neither."""

import json
import unicodedata

from mcp_hub_mcp.memory import reads, transfer, writes
from mcp_hub_mcp.memory.model import Value
from mcp_hub_mcp.memory.schema import open_store
from tests.memory.support import Place, User

NFC = "café 회의"
NFD = unicodedata.normalize("NFD", NFC)
MIXED = NFD[:5] + NFC[4:]
TIME = "2026-01-01T00:00:00.000000Z"


def opened(place):
    return open_store(place.settings())


async def store_as_format_1_did(store, contents):
    await store.write(
        writes.replace_histories, "local", {key: [Value(it, {}, TIME)] for key, it in contents.items()}
    )


async def imported(store, *lines):
    """Each key's contents afterwards, oldest first."""
    await store.write(transfer.merge, transfer.read_lines("\n".join(map(json.dumps, lines)).encode(), None))
    found = await store.read(reads.everything, "local")
    return {key: [value.content for value in values] for key, values in found.items()}


async def test_every_spelling_is_one_memory_and_those_stored_apart_stay_apart(place):
    old = unicodedata.normalize("NFD", "résumé")
    async with opened(place) as store:
        await store_as_format_1_did(store, {NFC: "composed", NFD: "decomposed", old: "alone"})
    with place.product() as product:
        user = User(product)
        assert user.contents() == {NFC: "composed", NFD: "decomposed", old: "alone"}
        assert set(user.find(NFC, threshold=1)) == {NFC, NFD}
        assert user.set(NFD, "changed") == {"key": NFD, "outcome": "updated", "version": 2}
        assert user.call("deleteContext", key=NFC)["versions"] == 1
        assert [item["content"] for item in user.listed(key=NFC)] == ["changed", "decomposed"]

        assert user.find("résumé", threshold=1) == [old]
        assert user.set("résumé", "updated")["version"] == 2
        assert user.call("deleteContext", key="résumé")["versions"] == 2

        user.call("deleteContext", key=NFD)
        assert [user.set(key, f"in {len(key)}")["version"] for key in (NFD, NFC, MIXED)] == [1, 2, 3]
        assert list(user.contents()) == user.find(NFD, threshold=1) == [NFC]


async def test_an_export_that_holds_two_spellings_imports_as_two_however_often(tmp_path):
    lines = [
        {"key": NFD, "content": "a", "updated_at": TIME},
        {"key": NFC, "content": "b", "updated_at": TIME},
    ]
    async with opened(Place(tmp_path)) as store:
        assert await imported(store, *lines) == await imported(store, *lines) == {NFD: ["a"], NFC: ["b"]}


async def test_other_imported_lines_join_the_memory_that_their_key_means(tmp_path):
    async with opened(Place(tmp_path)) as store:
        await imported(store, {"key": NFD, "content": "b"}, {"key": NFC, "content": "c"})
        assert await imported(store, {"key": NFD, "content": "a", "updated_at": TIME}) == {
            NFC: ["a", "b", "c"]
        }
