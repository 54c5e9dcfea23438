"""An entry with an address that its server has left."""

import asyncio
import json

import pytest

from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.trust.model import Decision, Server
from mock_hub import MockHub, running
from tests.install.checking import MCP, SSE, one, remote
from tests.support.deployment import command, deployed
from tests.support.messages import says

NEW, THIRD = "https://new.example.com/wiki/mcp", "https://third.example.com/mcp"


def moved(earlier, now):
    return Server(
        "hub", "Wiki", 7, launches=(now,), earlier_launches=(earlier,), decision=Decision("accepted")
    )


async def test_an_entry_follows_its_server_only_from_and_to_accepted_addresses(tmp_path):
    hub = MockHub([{"id": 1, "name": "Wiki", "protocol": "streamable-http", "server_url": MCP}])
    with running(hub) as url:
        async with deployed(tmp_path, url=url) as app:

            async def move(address, *, approve):
                hub.servers[1]["server_url"] = address
                await app.refresh()
                if approve:
                    await asyncio.to_thread(command, tmp_path, "approve", 1, "--yes", MCP_HUB_URL=url)
                    await app.refresh()

            async def corrected(address):
                config = json.dumps({"mcpServers": {"mine": {"url": address}}})
                found = await app.call("check_mcp_config", config=config, client="cursor")
                assert all(it["corrected"] and says(it["message"], "check.moved") for it in found["problems"])
                return json.loads(found["fixed"])["mcpServers"]["mine"]["url"], found["entries"][0]["listed"]

            stranger = "https://stranger.example.com/mcp"
            await move(stranger, approve=False)
            await move(NEW, approve=False)
            assert await corrected(MCP) == (MCP, True)
            await move(NEW, approve=True)
            assert await corrected(MCP) == (NEW, True)
            assert await corrected(stranger) == (stranger, False)
            await move(THIRD, approve=False)
            assert await corrected(MCP) == (NEW, True)
            await move(THIRD, approve=True)
            assert [await corrected(it) for it in (MCP, NEW, THIRD)] == [(THIRD, True)] * 3
            assert {kind for _, kind, _, _ in await app.changes()} == {"address_changed"}


def test_a_moved_entry_gets_the_new_transport_and_keeps_what_is_the_users():
    server = moved(Launch("sse", url=SSE + "?v=1"), Launch("streamable-http", url=NEW + "?v=2"))
    more = {"headers": {"X-Team": "a"}, "timeout": 90}
    report, fixed = one(remote("sse", SSE + "?v=1&team=a", **more), "roo", server)
    assert fixed == remote("streamable-http", NEW + "?v=2&team=a", **more)
    assert all(problem.corrected for problem in report.problems)


def test_a_bridge_follows_too():
    server = moved(Launch("sse", url=SSE), Launch("streamable-http", url="http://new.example.com/mcp"))
    _, fixed = one({"command": "npx", "args": ["mcp-remote", SSE, "--transport", "sse-only"]}, "zed", server)
    assert fixed["args"] == [
        "mcp-remote",
        "http://new.example.com/mcp",
        "--transport",
        "http-only",
        "--allow-http",
    ]


@pytest.mark.parametrize(
    "now",
    [Launch("stdio", command="npx", args=("wiki",)), Launch("sse", url="https://${TEAM}.example.net/sse")],
)
def test_a_move_that_takes_more_than_an_address_is_named_and_left_to_the_user(now):
    report, fixed = one({"url": MCP}, "cursor", moved(Launch("streamable-http", url=MCP), now))
    assert [(it.message.code, it.corrected) for it in report.problems] == [("check.moved", False)]
    assert fixed == {"url": MCP}
