"""The official suite, at /mcp and at a listed server's own URL. It also fails if an expected failure passes."""

import re
import subprocess

import pytest

from mock_hub import MockHub, running
from tests.clients.conformance_tools import TOOLS
from tests.clients.network import isolated_environment
from tests.clients.node import node
from tests.clients.programs import HERE, installed_package
from tests.gateway.support import SETTINGS, listing
from tests.gateway.upstream import Upstream
from tests.support.product import PATIENCE, Product

SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
    "2026-07-28": [
        "tools-list",
        "http-header-validation",
        "dns-rebinding-protection",
        "server-stateless",
        "caching",
    ],
}


# The suite's other tool scenarios have the server send log messages or ask questions, which are not passed on.
TOOL_SCENARIOS = [
    "tools-list",
    *(f"tools-call-{it}" for it in ("simple-text", "image", "audio", "embedded-resource", "mixed-content")),
    "tools-call-error",
    "tools-call-with-progress",
]


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    upstream = Upstream()
    for name, answer in TOOLS.items():
        upstream.add(name, answer)
    with (
        running(upstream.app(), port=upstream.port),
        running(MockHub([listing("fixtures", upstream.url)])) as hub_url,
        Product(tmp_path_factory.mktemp("gateway"), **SETTINGS, MCP_HUB_URL=hub_url) as product,
    ):
        yield f"{product.until_indexed().url}/mcp/servers/1"


@pytest.mark.parametrize("revision", SCENARIOS)
@pytest.mark.parametrize("scenario", TOOL_SCENARIOS)
def test_the_tool_scenario_passes_through_a_servers_own_url(server_url, tmp_path, revision, scenario):
    run_scenario(server_url, tmp_path, revision, scenario)


@pytest.mark.parametrize(
    ("revision", "scenario"), [(key, it) for key, names in SCENARIOS.items() for it in names]
)
def test_the_scenario_passes(shared_product, tmp_path, revision, scenario):
    run_scenario(f"{shared_product.url}/mcp", tmp_path, revision, scenario)


def run_scenario(url, tmp_path, revision, scenario):
    command = [node(22), installed_package("@modelcontextprotocol/conformance", ".bin/conformance"), "server"]
    command += ["--url", url, "--scenario", scenario, "--spec-version", revision]
    command += ["--expected-failures", HERE / "expected_failures.yml"]
    env = isolated_environment(tmp_path)
    ended = subprocess.run(
        command, env=env, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=2 * PATIENCE
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert re.search(r"Passed: [1-9]", ended.stdout), ended.stdout
