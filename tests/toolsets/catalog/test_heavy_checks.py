"""Configs at the stated limits, checked all at once, do not stop the server."""

import asyncio
import json

from tests.support.product import connected, text_of


def with_entry(**entry):
    return json.dumps({"mcpServers": {"wiki": entry}})


# Each with what its answer must say.
HEAVY = [
    (with_entry(command="wiki", args=["${A}"] * 2400), "does not expand"),
    (
        with_entry(command="docker", args=["run", "x"], env={f"V{n}": "" for n in range(1500)}),
        "never reaches",
    ),
    (with_entry(command="npx", args=[":" * 19_000 + "/"]), "found for Claude Desktop"),
    ("a: [" + ("[" * 200 + "]" * 200 + ",") * 120 + "]", "nested more than"),
    ("a." * 200_000 + "a = 1", "nested more than"),
    (json.dumps({"projects": {n: {"mcpServers": {"a": {}}} for n in range(13_000)}}), "over 100 servers"),
]


async def test_six_heavy_checks_each_get_an_answer_and_leave_search_answering(shared_product):
    async with connected(shared_product.url + "/mcp") as client:
        checks = asyncio.gather(
            *(
                client.call_tool("check_mcp_config", {"config": text, "client": "claude-desktop"})
                for text, _ in HEAVY
            )
        )
        searches_meanwhile = 0
        while not checks.done():
            found = await client.call_tool("search_mcp_servers", {"query": "github"})
            assert not found.is_error, text_of(found)
            if not checks.done():
                searches_meanwhile += 1
            await asyncio.wait([checks], timeout=0.05)

        assert searches_meanwhile > 0
        for result, (_, words) in zip(await checks, HEAVY, strict=True):
            assert words in text_of(result) or (result.is_error and "busy" in text_of(result))
