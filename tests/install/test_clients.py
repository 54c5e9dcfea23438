"""The client table: each client's spelling, add command and link, written out so that a slip in it shows."""

import base64
import json
import re
import shlex
from pathlib import Path
from urllib.parse import parse_qs, unquote

import pytest

from mcp_hub_mcp.install import CLIENTS, NoConfigError, client_called, render
from mcp_hub_mcp.install.clients import client_at
from mcp_hub_mcp.launch import Input, Launch
from tests.docs.pages import text
from tests.install.checking import MCP, SSE, checked, entry_in, faults
from tests.support.product import ROOT

TOKEN = (Input("TOKEN"),)
REMOTE = Launch("streamable-http", url=MCP, headers={"Authorization": "Bearer ${TOKEN}"}, inputs=TOKEN)
LOCAL = Launch("stdio", command="npx", args=("-y", "wiki"), env={"TOKEN": "${TOKEN}"}, inputs=TOKEN)
NPX = {"command": "npx", "args": ["-y", "wiki"]}


def config(launch, client, system="linux"):
    return render({"wiki": launch}, CLIENTS[client], system)


def auth(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


@pytest.mark.parametrize(
    ("clients", "remote", "local"),
    [
        (
            "gemini copilot-cli",
            {"type": "http", "url": MCP, **auth("${TOKEN}")},
            NPX | {"env": {"TOKEN": "${TOKEN}"}},
        ),
        ("qwen", {"httpUrl": MCP, **auth("${TOKEN}")}, NPX | {"env": {"TOKEN": "${TOKEN}"}}),
        ("kiro warp", {"url": MCP, **auth("${TOKEN}")}, NPX | {"env": {"TOKEN": "${TOKEN}"}}),
        ("lm-studio junie", {"url": MCP, **auth("<YOUR_TOKEN>")}, NPX | {"env": {"TOKEN": "<YOUR_TOKEN>"}}),
        ("antigravity", {"serverUrl": MCP, **auth("<YOUR_TOKEN>")}, NPX | {"env": {"TOKEN": "<YOUR_TOKEN>"}}),
        (
            "generic",
            {"type": "http", "url": MCP, **auth("<YOUR_TOKEN>")},
            NPX | {"env": {"TOKEN": "<YOUR_TOKEN>"}},
        ),
        (
            "opencode kilo",
            {"type": "remote", "url": MCP, **auth("{env:TOKEN}")},
            {"type": "local", "command": ["npx", "-y", "wiki"], "environment": {"TOKEN": "{env:TOKEN}"}},
        ),
        (
            "visual-studio",
            {"type": "http", "url": MCP, **auth("${input:TOKEN}")},
            {"type": "stdio", **NPX, "env": {"TOKEN": "${input:TOKEN}"}},
        ),
        (
            "goose",
            {"name": "wiki", "enabled": True, "type": "streamable_http", "uri": MCP, "env_keys": ["TOKEN"]}
            | auth("${TOKEN}"),
            {"name": "wiki", "enabled": True, "type": "stdio", "cmd": "npx", "args": ["-y", "wiki"]}
            | {"env_keys": ["TOKEN"]},
        ),
        (
            "continue",
            {
                "name": "wiki",
                "type": "streamable-http",
                "url": MCP,
                "requestOptions": auth("${{ secrets.TOKEN }}"),
            },
            {"name": "wiki", **NPX, "env": {"TOKEN": "${{ secrets.TOKEN }}"}},
        ),
    ],
)
def test_each_clients_spelling(clients, remote, local):
    for client in clients.split():
        assert entry_in(config(REMOTE, client).snippet, client) == remote
        assert entry_in(config(LOCAL, client).snippet, client) == local


@pytest.mark.parametrize("source", CLIENTS)
def test_one_clients_config_is_corrected_to_any_others(source):
    for launch in (REMOTE, LOCAL, Launch("sse", url=SSE)):
        snippet = config(launch, source).snippet
        for target in CLIENTS:
            fixed = checked(snippet, target).fixed
            errors = [it.message for it in faults(checked(fixed, target)) if it.severity == "error"]
            assert (target, errors, "wiki" in fixed) == (target, [], True)


def test_a_client_that_refuses_plain_http_gets_a_bridge():
    launch = Launch("streamable-http", url="http://wiki.example.com/mcp")
    assert entry_in(config(launch, "kiro").snippet, "kiro")["args"][-1] == "--allow-http"


def test_a_bare_variable_in_a_header_is_refused_where_the_client_would_expand_it():
    launch = Launch("streamable-http", url=MCP, headers={"X-A": "a$github_token"})
    with pytest.raises(NoConfigError, match="does not declare"):
        config(launch, "gemini")


@pytest.mark.parametrize(
    ("client", "launch", "command"),
    [
        ("claude-code", LOCAL, "claude mcp add wiki --env 'TOKEN=${TOKEN}' -- npx -y wiki"),
        ("codex", REMOTE, f"codex mcp add wiki --url {MCP} --bearer-token-env-var TOKEN"),
        ("codex", LOCAL, ""),  # no flag passes a variable on
        ("cline", LOCAL, ""),
        ("gemini", LOCAL, ""),  # it would write other entries' secrets to disk
        ("qwen", Launch("sse", url=SSE), ""),
        (
            "opencode",
            REMOTE,
            f"opencode mcp add wiki --url {MCP} --header 'Authorization=Bearer {{env:TOKEN}}'",
        ),
        ("opencode", Launch("stdio", command="wiki", args=("--port", "80")), ""),
        ("antigravity", LOCAL, ""),
        ("cursor", LOCAL, ""),
    ],
)
def test_an_add_command_says_the_whole_entry_or_is_left_out(client, launch, command):
    assert config(launch, client).add_command == command


def test_a_publishers_words_stay_words_in_an_add_command():
    args = ("$(date)", "a'b; c", "`d`")
    launch = Launch("stdio", command="wiki", args=args)
    assert shlex.split(config(launch, "claude-code").add_command)[-3:] == list(args)
    assert (
        config(launch, "codex", "windows").add_command
        == "codex mcp add wiki '--' wiki '$(date)' 'a''b; c' '`d`'"
    )
    assert config(Launch("stdio", command="wiki", args=("a&b",)), "codex", "windows").add_command == ""


@pytest.mark.parametrize(
    ("client", "start"), [("cursor", "cursor://anysphere"), ("lm-studio", "lmstudio://add_mcp?")]
)
def test_a_link_holds_the_entry_in_base64(client, start):
    made = config(REMOTE, client)
    query = parse_qs(made.install_link.partition("?")[2])
    assert (made.install_link.startswith(start), query["name"]) == (True, ["wiki"])
    assert json.loads(base64.b64decode(query["config"][0])) == entry_in(made.snippet, client)


@pytest.mark.parametrize(
    ("client", "start"), [("vscode", "vscode:mcp/install?"), ("visual-studio", "vsweb+mcp:/install?")]
)
def test_a_link_holds_the_named_entry_and_its_prompts(client, start):
    made = config(REMOTE, client)
    whole = json.loads(made.snippet)
    expected = {"name": "wiki", **whole["servers"]["wiki"], "inputs": whole["inputs"]}
    assert json.loads(unquote(made.install_link.removeprefix(start))) == expected


def test_gooses_link_is_left_out_where_it_would_lose_a_variable():
    link = "goose://extension?cmd=npx&arg=-y&arg=wiki&id=wiki&name=wiki&description=wiki"
    assert config(Launch("stdio", command="npx", args=("-y", "wiki")), "goose").install_link == link
    assert config(LOCAL, "goose").install_link == ""


@pytest.mark.parametrize(
    ("name", "client"),
    [
        *((client.title, client.id) for client in CLIENTS.values() if client.id != "generic"),
        ("@cline/core", "cline"),
        ("gemini-cli-mcp-client", "gemini"),
        ("qwen-cli-mcp-client-cursor", "qwen"),
        ("opencode (via mcp-remote 0.15.1)", "opencode"),
        ("Microsoft Visual Studio", "visual-studio"),
        ("mcp-test-client", None),
    ],
)
def test_a_client_is_known_by_the_name_that_it_sends(name, client):
    assert client_called(name) is CLIENTS.get(client)


@pytest.mark.parametrize("client", [it for it in CLIENTS if it not in ("generic", "visual-studio")])
def test_a_client_is_known_by_its_files_place(client):
    assert client_at(Path("/home/jo") / CLIENTS[client].file.removeprefix("~/")).id == client


def test_the_docs_say_how_each_client_is_known():
    rows = re.findall(r"^\| `([\w-]+)`.*\| (run|source|second-hand) \|$", text("clients.md"), re.MULTILINE)
    assert dict(rows) == {client.id: client.evidence for client in CLIENTS.values()}


def test_no_code_outside_the_table_tests_a_clients_id():
    files = [it for it in (ROOT / "src").rglob("*.py") if "clients" not in it.parts]
    comparison = re.compile(r"""\.id (?:==|!=|in|not in) [("']""")
    assert [file.name for file in files if comparison.search(file.read_text(encoding="utf-8"))] == []
