"""Real clients, under our allow-list, call server-everything at its own URL, and are refused a denied tool."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.clients import servers
from tests.clients.network import loopback_only
from tests.clients.programs import HERE, MODEL_PORT, PROGRAMS
from tests.clients.test_allowlists import with_own_etc
from tests.clients.user import User
from tests.gateway.support import SETTINGS, TOKENS, listing
from tests.support.messages import says
from tests.support.product import COMMAND, PATIENCE, environment, eventually

HUB_PORT, PRODUCT_PORT = 8000, 10004
EVERYTHING = servers.SERVERS["everything"]
RULES = 'default = "allow"\n[[rule]]\nservers = [1]\ntools = [{}]\ndeny = ["everyone"]\n'
# A client calls only what was listed. So get-env is never offered, and get-sum is denied during the wait.
SCRIPT = [
    {"echo": {"message": "through its own URL"}, "env": {}},
    {"operation": {"duration": 5, "steps": 1}},
    {"sum": {"a": 2, "b": 3}},
]


@pytest.fixture
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server-urls")
    (folder / "hub.json").write_text(json.dumps([listing("everything", EVERYTHING.url)]), encoding="utf-8")
    (folder / "access.toml").write_text(RULES.format('"get-env"'), encoding="utf-8")
    settings = {
        "MCP_HUB_URL": f"http://127.0.0.1:{HUB_PORT}",
        "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}",
        "MCP_HUB_ACCESS_FILE": folder / "access.toml",
    }
    env = environment(folder, PORT=PRODUCT_PORT, **SETTINGS, **settings)
    log = folder / "model.jsonl"
    commands = {
        HUB_PORT: [sys.executable, "-m", "mock_hub", "--port", HUB_PORT, "--data", folder / "hub.json"],
        MODEL_PORT: [sys.executable, HERE / "scripted_model.py", log, MODEL_PORT, json.dumps(SCRIPT)],
        PRODUCT_PORT: COMMAND,
    }
    with loopback_only() as network, ExitStack() as stack:
        stack.enter_context(servers.running(network, folder, "everything"))
        for port, command in commands.items():
            stack.enter_context(network.serving(command, env=env, cwd=folder))
            network.wait_for(port)

        def run(*args):
            return network.run(
                ["/bin/sh", "-c", '"$@" 2>/dev/null', "sh", *COMMAND, *args], env=env, cwd=folder
            )

        yield SimpleNamespace(network=network, folder=folder, log=log, run=run)


@pytest.mark.parametrize("client_id", ["claude-code", "codex"])
def test_a_restricted_server_is_used_only_through_its_url(deployment, client_id, tmp_path):
    policy = deployment.run("allowlist", "--client", client_id)
    assert "/mcp/servers/1" in policy
    assert str(EVERYTHING.port) not in policy
    config = json.loads(deployment.run("config", "1", "--client", client_id, "--os", "linux", "--json"))
    assert config["launch"] == "gateway"

    program, policy_file = with_own_etc(PROGRAMS[client_id], client_id, tmp_path / "etc")
    policy_file.write_text(policy, encoding="utf-8")
    (tmp_path / "home").mkdir()
    user = User(tmp_path / "home", program, deployment.network, tmp_path / "unused")
    user.paste(config, TOKENS["ada"])
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(user.take_a_turn, ["everything"])
        eventually(lambda: turn.done() or deployment.log.exists(), 4 * PATIENCE)
        (deployment.folder / "access.toml").write_text(RULES.format('"get-env", "get-sum"'), encoding="utf-8")
        printed = turn.result()
    results = json.loads(deployment.log.read_text(encoding="utf-8").splitlines()[-1])
    assert len(results) == len(SCRIPT), printed
    echo, _, refusal = map(json.dumps, results)
    assert "Echo: through its own URL" in echo
    assert says(refusal, "access.forbidden")
