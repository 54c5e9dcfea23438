"""From a need to a running server. These tests fetch published packages with uvx and npx."""

import asyncio
import json
import os
import sysconfig
import tomllib

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from mcp_hub_mcp.install import CLIENTS, render, this_system
from mcp_hub_mcp.launch import Input, Launch
from tests.support.product import PATIENCE, Product, connected, program


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Product(tmp_path_factory.mktemp("demo"), "--demo") as product:
        yield product.until_indexed()


async def tools_of(entry, folder, **variables):
    """Starts exactly the entry's command, as a client would."""
    env = {**os.environ, **entry.get("env", {}), **variables}
    server = StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd=folder)
    with (folder / "server.log").open("w", encoding="utf-8") as log:
        async with (
            asyncio.timeout(3 * PATIENCE),
            Client(stdio_client(server, errlog=log), mode="legacy") as client,
        ):
            return {tool.name for tool in (await client.list_tools()).tools}


@pytest.mark.parametrize(
    ("need", "runner", "tool"),
    [("convert between time zones", "uvx", "convert_time"), ("knowledge graph memory", "npx", "read_graph")],
)
async def test_a_server_found_by_search_starts_from_its_snippet(
    demo, tmp_path, monkeypatch, need, runner, tool
):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)  # where uv is installed
    program(runner)
    async with connected(demo.url + "/mcp") as client:
        found = await client.call_tool("search_mcp_servers", {"query": need})
        wanted = {
            "server_id": found.structured_content["servers"][0]["id"],
            "client": "cursor",
            "os": this_system(),
        }
        config = await client.call_tool("get_install_config", wanted)
    (entry,) = json.loads(config.structured_content["snippet"])["mcpServers"].values()
    assert tool in await tools_of(entry, tmp_path)


async def test_the_bridge_carries_a_token_to_an_sse_server(serve, tmp_path):
    program("npx")
    token = "a-token-for-this-test-only"
    url = serve("--demo", MCP_HUB_TOKENS=f"test:{token}").url + "/sse"
    launch = Launch("sse", url=url, headers={"Authorization": "Bearer ${TOKEN}"}, inputs=(Input("TOKEN"),))
    snippet = render({"hub": launch}, CLIENTS["codex"], this_system()).snippet
    entry = tomllib.loads(snippet.replace("<YOUR_TOKEN>", token))["mcp_servers"]["hub"]
    tools = await tools_of(entry, tmp_path, TOKEN=token, MCP_REMOTE_CONFIG_DIR=str(tmp_path))
    assert "get_install_config" in tools
