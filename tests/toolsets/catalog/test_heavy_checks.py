"""Configs at the stated limits, checked all at once, do not stop the server."""

import asyncio
import json

from tests.support.messages import says
from tests.support.product import connected, text_of


def with_entry(**entry):
    return json.dumps({"mcpServers": {"wiki": entry}})


# Each with the code of a message that its answer must have, if there is one.
HEAVY = [
    (with_entry(command="wiki", args=["${A}"] * 2400), "check.does_not_expand"),
    (
        with_entry(command="docker", args=["run", "x"], env={f"V{n}": "" for n in range(1500)}),
        "launch.variable_not_passed",
    ),
    (with_entry(command="npx", args=[":" * 19_000 + "/"]), None),
    ("a: [" + ("[" * 200 + "]" * 200 + ",") * 120 + "]", "syntax.too_deep"),
    ("a." * 200_000 + "a = 1", "syntax.too_deep"),
    (
        json.dumps({"projects": {n: {"mcpServers": {"a": {}}} for n in range(13_000)}}),
        "check.too_many_servers",
    ),
]


async def test_six_heavy_checks_each_get_an_answer_and_leave_search_answering(shared_product):
    async with connected(shared_product.url + "/mcp") as client:

        async def check(text):
            return await client.call_tool("check_mcp_config", {"config": text, "client": "claude-desktop"})

        checks = asyncio.gather(*(check(text) for text, _ in HEAVY))
        searches_meanwhile = 0
        while not checks.done():
            found = await client.call_tool("search_mcp_servers", {"query": "github"})
            assert not found.is_error, text_of(found)
            if not checks.done():
                searches_meanwhile += 1
            await asyncio.wait([checks], timeout=0.05)

        assert searches_meanwhile > 0
        for result, (text, code) in zip(await checks, HEAVY, strict=True):
            # On a slow machine a check may run out of time behind the others. Alone, it must be answered.
            if says(text_of(result), "runtime.pool_full") or says(text_of(result), "runtime.pool_timeout"):
                result = await check(text)
            assert says(text_of(result), code) if code else not result.is_error, text_of(result)[:300]
