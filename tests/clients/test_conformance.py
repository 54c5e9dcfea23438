"""The official suite's scenarios that need no fixture tools. It also fails if an expected failure passes."""

import re
import subprocess

import pytest

from tests.clients.network import isolated_environment
from tests.clients.node import node
from tests.clients.programs import HERE, installed_package
from tests.support.product import PATIENCE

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


@pytest.mark.parametrize(
    ("revision", "scenario"), [(key, it) for key, names in SCENARIOS.items() for it in names]
)
def test_the_scenario_passes(shared_product, tmp_path, revision, scenario):
    command = [node(22), installed_package("@modelcontextprotocol/conformance", ".bin/conformance"), "server"]
    command += ["--url", f"{shared_product.url}/mcp", "--scenario", scenario, "--spec-version", revision]
    command += ["--expected-failures", HERE / "expected_failures.yml"]
    env = isolated_environment(tmp_path)
    ended = subprocess.run(
        command, env=env, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=2 * PATIENCE
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert re.search(r"Passed: [1-9]", ended.stdout), ended.stdout
