"""A Redis that its owners have locked down."""

import asyncio
import re

import pytest

from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.transport.sse.relay import Replicas
from mcp_hub_mcp.transport.sse.session import Posted
from tests.support.product import PATIENCE, ROOT, eventually
from tests.support.redis import Redis

OURS = "~mcp-hub-mcp:* &mcp-hub-mcp:*"
DOCUMENTED = re.search(r"ACL SETUSER \S+ on \S+ (.*?)`", (ROOT / "docs/deployment.md").read_text("utf-8"))[1]


@pytest.fixture(scope="module")
def redis():
    with Redis() as started:
        yield started


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not check():
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("rules", [f"{OURS} +@all -@scripting -@transaction", DOCUMENTED])
async def test_messages_are_relayed_and_counts_shared_within_our_own_names(redis, rules):
    url, arrived = redis.allow(rules).replace("/0", "/1"), asyncio.Queue()

    posted = Posted("id", "the proxy's é", frozenset(["인사 팀"]), b"two\nlines")
    async with Replicas(url, Network()) as first, Replicas(url, Network()) as second:
        await until(lambda: first.state == second.state == "ok")
        await first.listen("session", "ada", arrived.put)
        assert await second.relay("session", "ada", posted)
        assert await asyncio.wait_for(arrived.get(), PATIENCE) == posted
        counts = [await replica.count(rules, 60) for replica in (first, second, first)]
    assert [(count, 0 < left <= 60) for count, left in counts] == [(1, True), (2, True), (3, True)]


@pytest.mark.parametrize(
    ("rules", "state", "loss"),
    [
        ("&* +@all", "degraded", "rate limits are per replica"),
        (f"{OURS} +@all -publish", "degraded", "SSE messages are not relayed"),
        ("~* +@all", "down", "SSE messages are not relayed"),
        (f"{OURS} +@all -ping", "down", "SSE messages are not relayed"),
    ],
)
async def test_a_missing_right_is_reported_before_any_call_and_clears_once_given(
    redis, caplog, rules, state, loss
):
    async with Replicas(redis.allow(rules), Network()) as replicas:
        await until(lambda: replicas.state == state and DOCUMENTED in str(replicas.problem))
        assert loss in caplog.text
        redis.allow(DOCUMENTED)
        await until(lambda: replicas.state == "ok")
    assert "s3cret" not in caplog.text


def test_ready_says_degraded_while_limits_are_not_shared(redis, serve):
    product = serve("--toolsets", "utility", MCP_HUB_REDIS_URL=redis.allow("&* +@all"))
    eventually(lambda: product.get("/ready").raise_for_status().json()["redis"] == "degraded")
    assert "rate limits are per replica" in product.log
