"""From a need to a running server. uvx and npx run a snippet as it is, and find the packages installed."""

import asyncio
import json
import sysconfig
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from mcp_hub_mcp.install import CLIENTS, render, this_system
from mcp_hub_mcp.launch import Input, Launch
from tests.clients.network import isolated_environment
from tests.clients.node import node
from tests.clients.programs import HERE, installed_package
from tests.support.product import PATIENCE, Product, connected, unavailable

WHEELS = HERE / ".venv/wheels"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Product(tmp_path_factory.mktemp("demo"), "--demo") as product:
        yield product.until_indexed()


@pytest.fixture
def offline(tmp_path):
    """An environment in which uvx and npx have only what .ci/install-clients fetched."""
    for package in ("@modelcontextprotocol/server-memory", "mcp-remote"):
        installed_package(package, package)
    if not WHEELS.is_dir():
        unavailable("the servers' wheels are missing: run .ci/install-clients")
    path = f"{Path(node(22)).parent}:{sysconfig.get_path('scripts')}:/usr/bin:/bin"  # npx, and then uvx
    return isolated_environment(
        tmp_path, PATH=path, npm_config_offline="true", UV_OFFLINE="1", UV_FIND_LINKS=WHEELS
    )


async def tools_of(entry, env):
    """Starts exactly the entry's command, as a client would. npx looks for a package in the working folder first."""
    server = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=env | entry.get("env", {}), cwd=HERE
    )
    with Path(env["HOME"], "server.log").open("w", encoding="utf-8") as log:
        async with (
            asyncio.timeout(3 * PATIENCE),
            Client(stdio_client(server, errlog=log), mode="legacy") as client,
        ):
            return {tool.name for tool in (await client.list_tools()).tools}


@pytest.mark.parametrize(
    ("need", "runner", "tool"),
    [("convert between time zones", "uvx", "convert_time"), ("knowledge graph memory", "npx", "read_graph")],
)
async def test_a_server_found_by_search_starts_from_its_snippet(demo, offline, need, runner, tool):
    async with connected(demo.url + "/mcp") as client:
        found = await client.call_tool("search_mcp_servers", {"query": need})
        wanted = {
            "server_id": found.structured_content["servers"][0]["id"],
            "client": "cursor",
            "os": this_system(),
        }
        config = await client.call_tool("get_install_config", wanted)
    (entry,) = json.loads(config.structured_content["snippet"])["mcpServers"].values()
    assert entry["command"] == runner
    assert tool in await tools_of(entry, offline)


async def test_the_bridge_carries_a_token_to_an_sse_server(serve, offline):
    token = "a-token-for-this-test-only"
    url = serve("--demo", MCP_HUB_TOKENS=f"test:{token}").url + "/sse"
    launch = Launch("sse", url=url, headers={"Authorization": "Bearer ${TOKEN}"}, inputs=(Input("TOKEN"),))
    snippet = render({"hub": launch}, CLIENTS["codex"], this_system()).snippet
    entry = tomllib.loads(snippet.replace("<YOUR_TOKEN>", token))["mcp_servers"]["hub"]
    tools = await tools_of(entry, offline | {"TOKEN": token})
    assert "get_install_config" in tools
