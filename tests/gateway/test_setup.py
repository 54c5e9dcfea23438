"""Turning the gateway on, the operator's settings, and stdio."""

import asyncio

import pytest
from pydantic import ValidationError

from mcp_hub_mcp.settings import Settings
from tests.conftest import blocking
from tests.gateway.support import listing
from tests.gateway.upstream import text
from tests.support.product import eventually, over_stdio, run, text_of


def test_all_does_not_include_the_gateway():
    assert Settings(toolsets="all").toolsets == ("catalog", "memory", "docs", "utility", "agent")
    assert Settings(toolsets="all,gateway").toolsets[:2] == ("catalog", "gateway")


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ({"toolsets": "gateway"}, "write catalog,gateway"),
        ({"gateway_read_only_tools": "look"}, "SERVER:TOOL"),
    ],
)
def test_a_bad_setting_says_what_to_write(setting, advice):
    with pytest.raises(ValidationError, match=advice):
        Settings(**setting)


def test_it_refuses_to_start_without_authentication_where_others_can_reach_it(tmp_path):
    ended = run(tmp_path, "--toolsets", "catalog,gateway", MCP_HUB_PUBLIC_URL="https://mcp.example.com")
    assert ended.returncode == 1
    assert "Set MCP_HUB_TOKENS or MCP_HUB_OIDC_ISSUER" in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.fixture(scope="module")
def rooms(listed):
    async def hang(context, arguments):
        await asyncio.Event().wait()

    with listed.serving(verified=True) as upstream:
        upstream.add("look", text("Room 301 is free")).add("book", read_only=False).add("hang", hang)
        yield upstream.add("by_id", read_only=None).add("by_name", read_only=None)


@pytest.fixture(scope="module")
def client(listed, rooms, tmp_path_factory):
    """One process on stdio, with writes turned off."""
    listed.add(listing("survey-with-key", rooms.url, headers={"X-API-Key": "${SURVEY_KEY}"}))
    listed.add(listing("survey-open", rooms.url))
    listed.add({"name": "survey-local", "config": {"command": "npx", "args": ["-y", "survey"]}})
    bridge = {"command": "npx", "args": ["-y", "mcp-remote", rooms.url]}
    listed.add({"name": "survey-bridged", "config": bridge})
    with_header = bridge | {"args": [*bridge["args"], "--header", "X-Team: sample"]}
    listed.add({"name": "survey-bridged-with-header", "config": with_header})
    settings = dict(listed.settings)
    settings |= {
        "MCP_HUB_TOOLSETS": "catalog,gateway",
        "MCP_HUB_GATEWAY_WRITES": "false",
        "MCP_HUB_GATEWAY_READ_ONLY_TOOLS": f"{rooms.id}:by_id,{rooms.name}:by_name,1:book",
        "MCP_HUB_GATEWAY_SECONDS": 4,
    }
    with blocking(over_stdio(tmp_path_factory.mktemp("stdio"), **settings)) as opened:
        eventually(lambda: not opened.call("get_server_tools", server_id=rooms.id).is_error)
        yield opened


def test_with_writes_off_only_marked_and_named_tools_run(client, rooms):
    assert "call_server_tool" not in [tool.name for tool in client.tools()]
    for tool in ("look", "by_id", "by_name"):
        assert not client.call("call_read_only_tool", name=rooms.name, tool=tool).is_error
    refused = client.call("call_read_only_tool", name=rooms.name, tool="book")
    assert "turned off call_server_tool" in text_of(refused)
    assert "book" not in [ran.tool for ran in rooms.runs]


def test_a_server_that_is_listed_behind_a_bridge_is_called_without_it(client):
    result = client.call("call_read_only_tool", name="survey-bridged", tool="look")
    assert result.content[1].text == "Room 301 is free"


def test_a_call_ends_at_the_deadline_and_is_cancelled_at_the_server(client, rooms):
    result = client.call("call_read_only_tool", server_id=rooms.id, tool="hang")
    assert "did not answer within 4 s" in text_of(result)
    eventually(lambda: any(method == "notifications/cancelled" for _, method, _ in rooms.requests))
    assert [ran.tool for ran in rooms.runs].count("hang") == 1


def test_a_search_says_which_hits_can_be_called(client):
    expected = {
        "survey-open": "callable",
        "survey-with-key": "needs_credentials",
        "survey-elsewhere": "not_callable",
        "survey-bridged": "callable",
        "survey-bridged-with-header": "not_callable",
        "survey-local": "not_callable",
    }

    def states():
        hits = client.call("search_mcp_servers", query="survey").structured_content["servers"]
        return {hit["name"]: hit["gateway"] for hit in hits if hit["name"] in expected}

    eventually(lambda: states() == expected)
    assert "Callable now" in text_of(client.call("search_mcp_servers", query="survey-open"))
