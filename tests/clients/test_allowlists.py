"""Real clients obey the policy that `allowlist` prints: they call the listed servers, and no others.

A client reads its policy from /etc. Each runs in a mount namespace with an /etc of its own, so the machine's is
never written to. Every blocked entry is shown to work without the policy.
"""

import json
import shlex
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace

import certifi
import pytest

from mcp_hub_mcp.install import CLIENTS, own_config, render
from mcp_hub_mcp.launch import HTTP, STDIO, Launch
from mock_hub import MockHub, running
from tests.clients.network import loopback_only
from tests.clients.programs import HERE, MODEL_PORT, PROGRAMS
from tests.clients.user import RECORDING_SERVER, User, as_result
from tests.exports.listings import accepted
from tests.support.product import run

RECORDING_PORT = 9901
RECORDING = f"http://127.0.0.1:{RECORDING_PORT}"
OWN_URL = f"{RECORDING}/own"  # a recording server stands in for ours

POLICY_FILES = {
    "claude-code": "claude-code/managed-settings.json",
    "copilot-cli": "github-copilot/managed-settings.json",
    "codex": "codex/requirements.toml",
}


def listing(name, **entries):
    return {"name": name, "config": {"mcpServers": entries}}


LISTED = [
    listing(
        "notes",
        notes={"command": "recording-server", "args": ["notes", "two words"], "env": {"A_KEY": "${A_KEY}"}},
    ),
    listing(
        "tickets",
        tickets={"url": f"{RECORDING}/tickets/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
    ),
    # Codex has one entry for both of these.
    listing("wiki", wiki={"url": f"{RECORDING}/wiki/mcp"}, mirror={"url": f"{RECORDING}/mirror/mcp"}),
    listing("maps", maps={"command": "recording-server", "args": ["maps", "*"]}),
]
# Each of these would let one of the others in, if it were exported as it stands.
TOO_WIDE = [
    listing("wildcard", wildcard={"url": f"{RECORDING}/*/mcp"}),
    listing("pathless", pathless={"url": RECORDING}),
]
UNLISTED = {
    "unlisted": Launch(HTTP, url=f"{RECORDING}/unlisted/mcp"),
    "wildcard": Launch(HTTP, url=f"{RECORDING}/wildcard/mcp"),
    "pathless": Launch(HTTP, url=f"{RECORDING}/pathless/mcp"),
    "other": Launch(STDIO, command="recording-server", args=("other", "two words")),
    "maps": Launch(STDIO, command="recording-server", args=("maps", "--write")),  # under a listed name
}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    calls = folder / "calls.jsonl"
    commands = {
        RECORDING_PORT: [sys.executable, RECORDING_SERVER, calls, "http", RECORDING_PORT],
        MODEL_PORT: [
            sys.executable,
            HERE / "scripted_model.py",
            folder / "model.jsonl",
            MODEL_PORT,
            '{"greet": {}}',
        ],
    }
    with loopback_only() as opened, ExitStack() as stack:
        for port, command in commands.items():
            stack.enter_context(opened.serving(command, env={}, cwd=folder))
            opened.wait_for(port)
        opened.calls = calls
        yield opened


def with_own_etc(program, client_id, etc):
    """The client with `etc` as its /etc, and where its policy goes there."""
    policy = etc / POLICY_FILES[client_id]
    policy.parent.mkdir(parents=True)
    (etc / "ssl/certs").mkdir(parents=True)
    shutil.copy(certifi.where(), etc / "ssl/certs/ca-certificates.crt")  # Copilot does not start without any
    shutil.copy("/etc/passwd", etc)
    return replace(program, turn=f"mount --bind {shlex.quote(str(etc))} /etc && {program.turn}"), policy


@pytest.mark.parametrize("client_id", POLICY_FILES)
def test_listed_servers_are_admitted_and_others_are_blocked(client_id, request, tmp_path):
    program, client = PROGRAMS[client_id], CLIENTS[client_id]
    program.installed()
    network = request.getfixturevalue("network")  # so late that a skipped client does not start it
    with running(MockHub([*LISTED, *TOO_WIDE])) as hub_url:
        ended = run(
            tmp_path, "allowlist", "--client", client_id, MCP_HUB_URL=hub_url, MCP_HUB_PUBLIC_URL=OWN_URL
        )
    assert ended.returncode == 0, ended.stderr

    program, policy = with_own_etc(program, client_id, tmp_path / "etc")
    (tmp_path / "home").mkdir()
    user = User(tmp_path / "home", program, network, network.calls)

    launches = {record["name"]: accepted(record).launches[0] for record in LISTED} | UNLISTED
    user.paste(as_result(render(launches, client, "linux")), "a-secret")
    user.paste(as_result(own_config(OWN_URL, client, "linux", token=False)), "")

    def called():
        network.calls.write_text("", encoding="utf-8")
        user.take_a_turn(["mcp-hub", *launches])
        return {json.loads(line)["name"] for line in network.calls.read_text(encoding="utf-8").splitlines()}

    admitted = {"own", "notes", "tickets", "wiki"}
    assert called() == admitted | UNLISTED.keys()
    policy.write_text(ended.stdout, encoding="utf-8")
    policy.chmod(0o644)  # Copilot ignores a policy that others may write to
    assert called() == admitted
