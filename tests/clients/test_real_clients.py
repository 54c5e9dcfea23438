"""Real clients load our configs, pass on the secrets and call the tools.

Each client runs once with our snippets pasted into its file, and once after our add commands if it has any. The
tests then look at what the servers and the model received, since a config that parses proves nothing.
"""

import json
import re
import secrets
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from mcp_hub_mcp.install import CLIENTS, own_config
from mcp_hub_mcp.install.clients.model import AddCommand
from tests.clients.network import loopback_only
from tests.clients.programs import HERE, MODEL_PORT, PROGRAMS
from tests.clients.user import RECORDING_SERVER, User, as_result
from tests.support.product import COMMAND, call_message, environment

HUB_PORT, PRODUCT_PORT, RECORDING_PORT = 8000, 10004, 9901
PRODUCT = f"http://127.0.0.1:{PRODUCT_PORT}"
RECORDING = f"http://127.0.0.1:{RECORDING_PORT}"
TOKEN = "a-token-for-this-test-only"

# What an add command could take for its own options, split, or read as a number.
FLAGS = ["--read-only", "-e", "two words"]
NUMBERS = ["--port", "8080", "--api-version", "1.10"]

LISTINGS = {
    "notes": {
        "command": "recording-server",
        "args": ["notes", *FLAGS],
        "env": {"NOTES_API_KEY": "${NOTES_API_KEY}"},
    },
    "builds": {"command": "recording-server", "args": ["builds", "--token", "${BUILDS_TOKEN}"]},
    "weather": {"command": "recording-server", "args": ["weather", *NUMBERS]},
    "maps": {"command": "recording-server", "args": ["maps"], "env": {"MAPS_OPTIONS": "units=metric"}},
    "tickets": {
        "type": "streamable-http",
        "url": f"{RECORDING}/tickets/mcp",
        "headers": {"Authorization": "Bearer ${TICKETS_TOKEN}"},
    },
    "wiki": {
        "type": "streamable-http",
        "url": f"{RECORDING}/wiki/mcp",
        "headers": {"X-API-Key": "${WIKI_API_KEY}"},
    },
    "alerts": {
        "type": "sse",
        "url": f"{RECORDING}/alerts/sse",
        "headers": {"Authorization": "Bearer ${ALERTS_TOKEN}"},
    },
}
# Where the client's own command cannot say the entry, or would change it.
NO_ADD_COMMAND = {
    "codex": {"notes", "wiki"},  # it has no option for a variable passed on by name, or for other headers
    "cline": {"notes", "maps"},  # it has no option for the environment
    "opencode": {"weather"},  # it writes 8080 as a number, and then refuses its own file
}
SCRIPT = {"greet": {}, "get_install_config": {"name": "wiki"}}


@dataclass
class Deployment:
    """The product in front of a mock Hub, the remote recording server and the model, on one network."""

    network: object
    recording_log: Path
    model_log: Path

    def call(self, tool, /, **arguments):
        reply = self.network.curl(
            *("--header", f"Authorization: Bearer {TOKEN}", "--json", "@-", f"{PRODUCT}/mcp"),
            input=json.dumps(call_message(tool, **arguments)),
        )
        result = json.loads(reply)["result"]
        assert not result.get("isError"), result
        return result["structuredContent"]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    recording_log, model_log, catalog = folder / "calls.jsonl", folder / "model.jsonl", folder / "hub.json"
    servers = [
        {"name": name, "protocol": entry.get("type", "stdio"), "config": {"mcpServers": {name: entry}}}
        for name, entry in LISTINGS.items()
    ]
    catalog.write_text(json.dumps(servers), encoding="utf-8")
    env = environment(
        folder, PORT=PRODUCT_PORT, MCP_HUB_URL=f"http://127.0.0.1:{HUB_PORT}", MCP_HUB_TOKENS=f"test:{TOKEN}"
    )
    commands = {
        HUB_PORT: [sys.executable, "-m", "mock_hub", "--port", HUB_PORT, "--data", catalog],
        RECORDING_PORT: [sys.executable, RECORDING_SERVER, recording_log, "http", RECORDING_PORT],
        MODEL_PORT: [sys.executable, HERE / "scripted_model.py", model_log, MODEL_PORT, json.dumps(SCRIPT)],
        PRODUCT_PORT: COMMAND,
    }
    with loopback_only() as network, ExitStack() as stack:
        for port, command in commands.items():
            stack.enter_context(network.serving(command, env=env, cwd=folder))
            network.wait_for(port)
        yield Deployment(network, recording_log, model_log)


@dataclass
class Turn:
    """What came of one prompt to one client."""

    client_id: str
    user: User
    secrets: dict  # by the name of each listed server that was added
    config_text: str
    printed: str
    calls: dict  # what each recording server received, by its name
    results: str  # the tool results that the model received


SET_UPS = [
    (client_id, method)
    for client_id in PROGRAMS
    for method in ("snippet", "add_command")
    if method == "snippet" or CLIENTS[client_id].add_command != AddCommand()
]


@pytest.fixture(scope="module", params=SET_UPS, ids="-".join)
def set_up(request):
    return request.param


@pytest.fixture(scope="module")
def client_id(set_up):
    PROGRAMS[set_up[0]].installed()
    return set_up[0]


@pytest.fixture(scope="module")
def method(set_up):
    return set_up[1]


@pytest.fixture(scope="module")
def turn(client_id, method, request, tmp_path_factory):
    deployment = request.getfixturevalue("deployment")  # so late that a skipped client does not start it
    program, home = PROGRAMS[client_id], tmp_path_factory.mktemp(f"{client_id}-{method}")
    user = User(home, program, deployment.network, deployment.recording_log)
    add = user.paste if method == "snippet" else user.run_add_command

    own = as_result(own_config(PRODUCT, CLIENTS[client_id], "linux", token=True))
    add(own, TOKEN)
    supplied = {}
    for name, entry in LISTINGS.items():
        if client_id == "codex" and entry.get("type") == "sse":
            continue  # Codex needs a bridge that npx fetches, which tests/install covers
        config = deployment.call("get_install_config", name=name, client=client_id, os="linux")
        if method == "add_command" and name in NO_ADD_COMMAND.get(client_id, ()):
            assert "add_command" not in config
            continue
        supplied[name] = secrets.token_hex(12)
        add(config, supplied[name])

    file = program.adds_to if method == "add_command" and program.adds_to else own["file"]
    for log in (deployment.recording_log, deployment.model_log):
        log.write_text("", encoding="utf-8")
    printed = user.take_a_turn(["mcp-hub", *supplied])
    calls = map(json.loads, deployment.recording_log.read_text(encoding="utf-8").splitlines())
    return Turn(
        client_id,
        user,
        secrets=supplied,
        config_text=user.path(file).read_text(encoding="utf-8"),
        printed=printed,
        calls={call["name"]: call for call in calls},
        results=deployment.model_log.read_text(encoding="utf-8"),
    )


def with_secret(entry, secret):
    """A listing's entry, with the secret in place of its variable."""
    return json.loads(re.sub(r"\$\{\w+\}", secret, json.dumps(entry)))


def test_each_server_receives_what_its_listing_asks_for_with_the_users_secret(turn):
    assert turn.calls.keys() == turn.secrets.keys(), turn.printed
    for name, call in turn.calls.items():
        expected = with_secret(LISTINGS[name], turn.secrets[name])
        if "command" in expected:
            assert [name, *call["args"]] == expected["args"]
        for variable, value in expected.get("env", {}).items():
            assert call["env"].get(variable) == value
        for header, value in expected.get("headers", {}).items():
            assert call["headers"].get(header.lower()) == value


def test_the_model_receives_each_servers_result(turn):
    assert set(re.findall(r"hello from ([a-z]+)", turn.results)) == turn.secrets.keys(), turn.printed


def test_our_server_accepts_the_token_and_recognises_the_client(turn):
    """The model names no client, so the config that it receives shows which one we took the caller for."""
    client = CLIENTS[turn.client_id]
    assert LISTINGS["wiki"]["url"] in turn.results, turn.printed
    assert client.path("linux") in turn.results
    # Some clients give the model our text, and others the structured result.
    assert f"to {client.title} on" in turn.results or re.search(rf"client\W+{client.id}\b", turn.results)


def test_a_secret_supplied_as_a_variable_stays_out_of_the_file(turn):
    for secret in (TOKEN, *turn.secrets.values()):
        if secret in turn.user.env.values():
            assert secret not in turn.config_text


def test_the_checker_finds_no_error_in_a_file_that_works(turn, deployment):
    checked = deployment.call("check_mcp_config", config=turn.config_text, client=turn.client_id)
    assert [problem for problem in checked["problems"] if problem["severity"] == "error"] == []
    assert {entry["server"] for entry in checked["entries"]} == {"mcp-hub", *turn.secrets}
