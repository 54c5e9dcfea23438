"""The four tools, as a client sees them."""

import asyncio
import json
import random
from unittest.mock import ANY

import pytest

from tests.memory.support import AUTH, THEME, User
from tests.support.messages import says
from tests.support.product import connected, text_of

FILLER = "The committee reviewed item {} of the agenda and postponed it to the next quarter. "


def long_text(sentences, fact=""):
    parts = [FILLER.format(number) for number in range(sentences)]
    parts.insert(sentences * 4 // 5, fact)
    return "".join(parts)


def test_a_memory_comes_back_as_it_was_stored(user):
    content = "  # 메모 '); DROP TABLE memory_keys; -- %s ?\r\n```py\nprint(1)\n```\n🙂\u2028 "
    metadata = {"z": [1, 2.5, None, True], "a": {"깊이": "\0"}, "big": 2**70}
    assert user.set('a "key" %s', content, metadata=metadata) == {
        "key": 'a "key" %s',
        "outcome": "created",
        "version": 1,
    }
    result = user.raw("getContext", query='a "key" %s')
    shown = {"key": 'a "key" %s', "content": content, "metadata": metadata, "version": 1, "updated_at": ANY}
    assert result["structuredContent"] == {"results": [shown | {"score": 1}]}
    assert f"\n````\n{content}\n````" in text_of(result)
    assert json.dumps(metadata, ensure_ascii=False) in text_of(result)
    assert user.listed() == [shown]


def test_an_overwrite_says_so_and_keeps_the_earlier_values(user):
    user.set("city", "Lives in Busan.", metadata={"source": "chat"})
    result = user.raw("setContext", key="city", content="Moved to Lisbon.")
    assert result["structuredContent"] == {"key": "city", "outcome": "updated", "version": 2}
    assert text_of(result).startswith('Updated "city"')
    assert user.set("city", "Moved to Lisbon.")["outcome"] == "unchanged"
    assert user.set("city", "Moved to Lisbon.", metadata={})["version"] == 3

    assert [(it["version"], it["content"], it["metadata"]) for it in user.listed(key="city")] == [
        (3, "Moved to Lisbon.", {}),
        (2, "Moved to Lisbon.", {"source": "chat"}),
        (1, "Lives in Busan.", {"source": "chat"}),
    ]
    assert [it["content"] for it in user.call("getContext", query="Busan", threshold=0)["results"]] == [
        "Moved to Lisbon."
    ]


def test_an_exact_key_comes_first(user):
    user.set("deploy", "Ask the platform team.")
    user.set("notes", "How to deploy: deploy on Tuesdays, and never deploy on Fridays.")
    assert user.find("deploy", threshold=1) == ["deploy"]
    assert user.find(" deploy ") == ["deploy", "notes"]


def test_the_default_threshold_drops_only_the_plainly_unrelated(user):
    user.set("n1", "My daughter turns six in March.")
    user.set("n2", "Production runs on PostgreSQL 15.")
    assert user.find("family celebrations") == ["n1"]
    assert user.find("family celebrations", threshold=0) == ["n1", "n2"]


@pytest.mark.parametrize(
    ("wanted", "keys"),
    [
        ({"project": "atlas"}, {"a", "b"}),
        ('{"project": "atlas", "done": true}', {"a"}),
        ({"tags": "db"}, {"a", "c"}),
        ({"tags": ["db", "ops"]}, {"a"}),
        ({"done": 1}, {"c"}),
        ({"by": {"team": "core"}}, {"b"}),
        ({"absent": None}, set()),
        ({}, {"a", "b", "c"}),
    ],
)
def test_a_filter_keeps_memories_whose_metadata_has_all_its_values(user, wanted, keys):
    user.set("a", "A backup note.", metadata={"project": "atlas", "tags": ["db", "ops"], "done": True})
    user.set("b", "A backup note.", metadata='{"project": "atlas", "by": {"team": "core", "site": 2}}')
    user.set("c", "A backup note.", metadata={"project": "borealis", "tags": ["db"], "done": 1})
    assert set(user.find("backup", metadata=wanted)) == keys


def test_the_filter_comes_before_the_limit_and_binds_an_exact_key(user):
    user.set("weak", "Snapshots are kept a month.", metadata={"mine": True})
    for number in range(6):
        user.set(f"backup {number}", "Backup policy for backups.")
    assert len(user.find("backup policy")) == 5
    assert user.find("backup 1", limit="1", threshold="0", metadata={"mine": True}) == ["weak"]


def test_a_fact_deep_in_a_long_memory_is_found_and_the_rest_can_be_read(user):
    fact = "The spare key to the server room hangs behind the reception desk. "
    content = long_text(300, fact)
    user.set("minutes", content)
    user.set("theme", THEME)
    found = user.call("getContext", query="Where is the spare key kept?", threshold=0.7)
    [part] = found["results"]
    assert fact in part["content"]
    assert content[part["content_offset"] :].startswith(part["content"])
    assert part["content_length"] == len(content)
    assert says(found["notices"][0], "memory.shown_in_part")

    read = ""
    while len(read) < len(content):
        read += user.call("listContext", key="minutes", content_offset=len(read))["memories"][0]["content"]
    assert read == content


@pytest.mark.parametrize("unit", ["word ", "\x01", "`", '"'])
def test_the_largest_memory_can_always_be_shown(user, unit):
    user.set("k" * 256, (unit * 100_000)[:100_000], metadata={"pad": "m" * 7980})
    assert user.find("k" * 256) == ["k" * 256]
    assert [item["content_length"] for item in user.listed() + user.listed(key="k" * 256)] == [100_000] * 2


async def test_parallel_writes_all_land_and_reads_are_paged_within_the_budget(server, user):
    notes = {f"note-{number}": f"Ticket {number} is closed." for number in range(200)}
    async with connected(f"{server.url}/sse", token=user.token) as client:
        writes = (client.call_tool("setContext", {"key": key, "content": notes[key]}) for key in notes)
        assert {it.structured_content["outcome"] for it in await asyncio.gather(*writes)} == {"created"}
        rivals = (client.call_tool("setContext", {"key": "one", "content": f"{n}"}) for n in range(20))
        versions = {it.structured_content["version"]: n for n, it in enumerate(await asyncio.gather(*rivals))}
    assert {it["version"]: int(it["content"]) for it in user.listed(key="one")} == versions
    assert len(versions) == 20
    assert user.contents() == notes | {"one": str(versions[20])}
    assert user.find("What became of ticket 137?")[0] == "note-137"

    page = user.call("listContext")
    assert (len(page["memories"]), page["total"], page["next_offset"]) == (20, 201, 20)
    assert page["memories"][0]["key"] == "one"
    assert user.call("listContext", offset=500) == {"memories": [], "total": 201, "next_offset": None}
    everything = user.call("getContext", query="ticket", limit=1000)
    assert len(json.dumps(everything)) <= 24_000
    assert everything["notices"] == [
        f"Only the best {len(everything['results'])} matches fit the size limit."
    ]


def test_a_deleted_memory_is_gone_with_its_history_and_vectors(server, user):
    user.set("auth", "The API uses passwords.")
    user.set("auth", AUTH)
    assert user.find("API tokens") == ["auth"]
    assert user.call("deleteContext", key="auth") == {"key": "auth", "deleted": True, "versions": 2}
    assert user.find("auth", threshold=0) == user.listed() == user.listed(key="auth") == []
    assert user.call("deleteContext", key="auth") == {"key": "auth", "deleted": False, "versions": 0}
    for table in ("memory_values", "memory_vectors"):
        assert not server.place.sql(f"SELECT 1 FROM {table} WHERE memory NOT IN (SELECT id FROM memory_keys)")
    assert user.set("auth", AUTH) == {"key": "auth", "outcome": "created", "version": 1}
    assert {path.name for path in (server.folder / "cache").iterdir()} == {"models"}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"key": ""}, "key: it is empty"),
        ({"key": " \t"}, "key: it is empty"),
        ({"key": "a\nb"}, "key: it should be one line"),
        ({"key": "k" * 257}, "at most 256 characters"),
        ({"content": " "}, "content: it is empty"),
        ({"content": None}, "Missing argument content"),
        ({"content": "x" * 100_001}, "at most 100000 characters"),
        ({"content": "a\0b"}, "U+0000"),
        ({"metadata": [1]}, "metadata: it should be a JSON object"),
        ({"metadata": "[1]"}, "metadata: it should be a JSON object"),
        ({"metadata": "{broken"}, "metadata: it should be a JSON object"),
        ({"metadata": "[" * 50_000}, "metadata: it should be a JSON object"),
        ({"metadata": 7}, "metadata: it should be a JSON object"),
        ({"metadata": '{"a": NaN}'}, "finite"),
        ({"metadata": '{"a": "\\ud800"}'}, "it contains the character U+D800"),
        ({"metadata": '{"a":' * 17 + "1" + "}" * 17}, "at most 16 deep"),
        ({"metadata": {"a": "x" * 8000}}, "at most 8,000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_write_names_its_fault_and_changes_nothing(user, arguments, problem):
    user.set("kept", "As it was.")
    assert problem in user.error("setContext", **{"key": "kept", "content": "New."} | arguments)
    assert user.contents() == {"kept": "As it was."}


def test_a_bad_search_names_its_fault(user):
    assert "query: it is empty" in user.error("getContext", query=" ")
    assert "threshold: it should be less than or equal to 1" in user.error(
        "getContext", query="a", threshold=70
    )
    assert user.find("\"what's C++ (AND NOT) gpt-4o?\0") == []


def test_two_processes_find_each_others_changes_at_once(server, user):
    with server.place.product(**server.settings, MCP_HUB_MEMORY_CACHE_MB=1) as second:
        both, expected, chance = (user, User(second.until_indexed(), user.token)), {}, random.Random(6)
        user.set("theme", THEME)
        assert both[1].find("Which IDE and colour scheme do they prefer?") == ["theme"]
        both[1].call("deleteContext", key="theme")
        for step in range(40):
            writer, reader, key = chance.choice(both), chance.choice(both), f"key{chance.randrange(5)}"
            if chance.random() < 0.35:
                writer.call("deleteContext", key=key)
                expected.pop(key, None)
            else:
                writer.set(key, expected.setdefault(key, "") + f"Step {step}. ")
                expected[key] += f"Step {step}. "
            if chance.random() < 0.6:  # so that several changes also arrive together
                found = reader.call("getContext", query="step", limit=9, threshold=0)
                assert {it["key"]: it["content"] for it in found.pop("results")} == expected
                assert not found

        crowd = [User(second, server.user().token) for _ in range(25)]
        for member in crowd:
            member.set("name", member.token)
            assert member.find("name") == ["name"]
        assert second.get("/ready").json()["memory"]["indexes"] < 25
        assert crowd[0].call("getContext", query="name")["results"][0]["content"] == crowd[0].token


async def test_each_owner_sees_only_their_own_on_every_transport(server):
    ada, bob = server.user(), server.user()
    ada.set("secret", "Ada's salary is 90,000.")
    for path, mode in (("/sse", "legacy"), ("/mcp", "legacy"), ("/mcp", "2026-07-28")):
        async with connected(server.url + path, mode=mode, token=bob.token) as client:

            async def call(tool, client=client, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            assert await call("getContext", query="secret", threshold=0) == {"results": []}
            assert (
                (await call("listContext"))["total"]
                == (await call("listContext", key="secret"))["total"]
                == 0
            )
            assert (await call("setContext", key="secret", content="Bob's."))["outcome"] == "created"
            assert bob.contents() == {"secret": "Bob's."}
            assert (await call("deleteContext", key="secret"))["versions"] == 1
    assert ada.contents() == {"secret": "Ada's salary is 90,000."}
