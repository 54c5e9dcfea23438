"""The gateway between real programs: third-party servers behind it, and real clients in front of it."""

import base64
import json
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from mcp_hub_mcp.install import CLIENTS, own_config
from tests.clients import servers
from tests.clients.network import loopback_only
from tests.clients.programs import HERE, MODEL_PORT, PROGRAMS
from tests.clients.user import User, as_result
from tests.gateway.support import SETTINGS, TOKENS, answer, error, listing
from tests.support.product import COMMAND, call_message, environment

HUB_PORT, PRODUCT_PORT = 8000, 10004
PRODUCT = f"http://127.0.0.1:{PRODUCT_PORT}"
EVERYTHING = ("everything", "everything-sse")
SEOUL = {"source_timezone": "UTC", "time": "09:30", "target_timezone": "Asia/Seoul"}
SCRIPT = [
    {"search_mcp_servers": {"query": "convert between time zones"}},
    {"get_server_tools": {"name": "time", "tool": "convert_time"}},
    {"call_read_only_tool": {"name": "time", "tool": "convert_time", "arguments": json.dumps(SEOUL)}},
    {"call_read_only_tool": {"name": "everything", "tool": "get-tiny-image"}},
    {"call_server_tool": {"name": "everything", "tool": "toggle-subscriber-updates"}},
]


@dataclass
class Deployment:
    network: object
    folder: Path
    restartable: ExitStack  # holds the servers of `EVERYTHING`

    def post(self, message):
        headers = [
            f"Authorization: Bearer {TOKENS['ada']}",
            "MCP-Protocol-Version: 2025-11-25",
            "Accept: application/json, text/event-stream",
        ]
        options = [word for header in headers for word in ("--header", header)]
        return self.network.curl(*options, "--json", "@-", f"{PRODUCT}/mcp", input=json.dumps(message))

    def call(self, our_tool, /, **arguments):
        return json.loads(self.post(call_message(our_tool, **arguments)))["result"]

    def read(self, server, tool, /, **arguments):
        return self.call("call_read_only_tool", name=server, tool=tool, arguments=arguments)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    descriptions = {"time": "Tells the time, and converts between time zones."}
    listings = [
        listing(name, server.url, server.transport, description=descriptions.get(name, ""))
        for name, server in servers.SERVERS.items()
    ]
    (folder / "hub.json").write_text(json.dumps(listings), encoding="utf-8")
    settings = {"MCP_HUB_URL": f"http://127.0.0.1:{HUB_PORT}", "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}"}
    env = environment(folder, PORT=PRODUCT_PORT, **SETTINGS, **settings)
    model = [
        sys.executable,
        HERE / "scripted_model.py",
        folder / "model.jsonl",
        MODEL_PORT,
        json.dumps(SCRIPT),
    ]
    commands = {
        HUB_PORT: [sys.executable, "-m", "mock_hub", "--port", HUB_PORT, "--data", folder / "hub.json"],
        MODEL_PORT: model,
        PRODUCT_PORT: COMMAND,
    }
    with loopback_only() as network, ExitStack() as stack:
        restartable = stack.enter_context(ExitStack())
        restartable.enter_context(servers.running(network, folder, *EVERYTHING))
        stack.enter_context(servers.running(network, folder, "time", "playwright"))
        for port, command in commands.items():
            stack.enter_context(network.serving(command, env=env, cwd=folder))
            network.wait_for(port)
        yield Deployment(network, folder, restartable)


@pytest.fixture(params=EVERYTHING)
def everything(request):
    return request.param


@pytest.mark.parametrize(
    ("server", "tools", "read_only"),
    [("everything", 13, 9), ("everything-sse", 13, 9), ("playwright", 25, 7), ("time", 2, 2)],
)
def test_each_servers_tools_are_listed_with_their_marks(deployment, server, tools, read_only):
    for _ in range(2):  # the second list is judged by the first
        listed = deployment.call("get_server_tools", name=server)["structuredContent"]
        assert (len(listed["tools"]), sum(tool["read_only"] for tool in listed["tools"])) == (
            tools,
            read_only,
        )


def test_images_links_resources_and_structured_content_pass_through(deployment, everything):
    [image] = [it for it in deployment.read(everything, "get-tiny-image")["content"] if it["type"] == "image"]
    assert base64.b64decode(image["data"]).startswith(b"\x89PNG")
    links = deployment.read(everything, "get-resource-links", count=2)["content"]
    assert [block["type"] for block in links].count("resource_link") == 2
    assert "resource" in [
        it["type"] for it in deployment.read(everything, "get-resource-reference")["content"]
    ]
    weather = deployment.read(everything, "get-structured-content", location="Chicago")
    assert weather["structuredContent"] == json.loads(answer(weather))


def test_progress_is_relayed(deployment, everything):
    wanted = {"tool": "trigger-long-running-operation", "arguments": {"duration": 0.3, "steps": 3}}
    message = call_message("call_read_only_tool", name=everything, **wanted)
    message["params"]["_meta"] = {"progressToken": "mine"}
    lines = deployment.post(message).splitlines()
    *progress, result = [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]
    assert [it["params"]["progress"] for it in progress] == [1, 2, 3]
    assert "completed" in answer(result["result"])


def test_real_schemas_and_marks_refuse_what_they_should(deployment):
    assert "is not of type 'number'" in error(deployment.read("everything", "get-sum", a="one", b=2))
    assert "call_server_tool" in error(deployment.read("playwright", "browser_close"))
    failure = deployment.read("time", "get_current_time", timezone="Nowhere/Land")
    assert "Invalid timezone" in error(failure)


def test_a_call_works_after_a_real_server_has_restarted(deployment):
    """server-everything answers 400 for a session that it does not know, where the protocol says 404."""
    for name in EVERYTHING:
        answer(deployment.read(name, "echo", message="before"))
    deployment.restartable.close()
    for name in EVERYTHING:
        deployment.network.wait_until_closed(servers.SERVERS[name].port)
    deployment.restartable.enter_context(servers.running(deployment.network, deployment.folder, *EVERYTHING))
    for name in EVERYTHING:
        assert answer(deployment.read(name, "echo", message="after")) == "Echo: after"


@pytest.mark.parametrize("client_id", ["claude-code", "codex", "kilo"])
def test_a_real_client_searches_reads_a_schema_calls_and_gets_the_answer(deployment, client_id, tmp_path):
    user = User(tmp_path, PROGRAMS[client_id], deployment.network, tmp_path / "unused")
    own = as_result(own_config(PRODUCT, CLIENTS[client_id], "linux", token=True))
    user.paste(own, TOKENS["ada"])
    log = deployment.folder / "model.jsonl"
    log.write_text("", encoding="utf-8")

    printed = user.take_a_turn(["mcp-hub"])
    results = json.loads(log.read_text(encoding="utf-8").splitlines()[-1])
    assert len(results) == len(SCRIPT), printed
    found, schema, converted, image, write = map(json.dumps, results)
    assert "callable" in found.lower()
    assert "target_timezone" in schema
    assert "T18:30:00+09:00" in converted
    assert ("MCP logo" if client_id == "kilo" else "iVBORw0KGgo") in image  # Kilo's API has only text there
    # The others were told to allow all our tools. Unattended, Codex runs only those that are marked read-only.
    assert ("The result of toggle-subscriber-updates" in write) == (client_id != "codex"), write
