"""Each client's spelling, written out here so that a slip in the client table shows."""

import json
import subprocess
import sys
import tomllib

import pytest
import yaml

from mcp_hub_mcp.install import CLIENTS, NoConfigError, chosen_launch, client_called, entry_name, render
from mcp_hub_mcp.launch import Input, Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.model import Server
from tests.install.checking import entry_in
from tests.support.messages import codes

MCP, SSE = "https://wiki.example.com/mcp", "http://wiki.example.com/sse"
TOKEN = (Input("TOKEN"),)
REMOTE = Launch("streamable-http", url=MCP, headers={"Authorization": "Bearer ${TOKEN}"}, inputs=TOKEN)
LEGACY = Launch("sse", url=SSE)
LOCAL = Launch("stdio", command="npx", args=("-y", "wiki"), env={"TOKEN": "${TOKEN}"}, inputs=TOKEN)
BRIDGE = ["-y", "mcp-remote@0.15.1"]


def whole(launch, client, system="linux"):
    snippet = render({"wiki": launch}, CLIENTS[client], system).snippet
    return {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}[CLIENTS[client].format](
        snippet
    )


def config_for(server, client, system):
    return render({entry_name(server, client): chosen_launch(server, client)}, client, system)


def entry(launch, client, system="linux"):
    return entry_in(render({"wiki": launch}, CLIENTS[client], system).snippet, client)


def auth(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


@pytest.mark.parametrize(
    ("client", "top", "expected"),
    [
        ("roo", "mcpServers", {"type": "streamable-http", "url": MCP, **auth("${env:TOKEN}")}),
        ("cline", "mcpServers", {"type": "streamableHttp", "url": MCP, **auth("<YOUR_TOKEN>")}),
        ("cursor", "mcpServers", {"url": MCP, **auth("${env:TOKEN}")}),
        ("vscode", "servers", {"type": "http", "url": MCP, **auth("${input:TOKEN}")}),
        ("claude-code", "mcpServers", {"type": "http", "url": MCP, **auth("${TOKEN}")}),
        ("codex", "mcp_servers", {"url": MCP, "bearer_token_env_var": "TOKEN"}),
        ("zed", "context_servers", {"url": MCP, **auth("<YOUR_TOKEN>")}),
        ("windsurf", "mcpServers", {"serverUrl": MCP, **auth("${env:TOKEN}")}),
    ],
)
def test_a_remote_server_in_each_clients_spelling(client, top, expected):
    assert whole(REMOTE, client)[top] == {"wiki": expected}


@pytest.mark.parametrize(
    ("client", "expected"),
    [
        ("roo", {"env": {"TOKEN": "${env:TOKEN}"}}),
        ("vscode", {"type": "stdio", "env": {"TOKEN": "${input:TOKEN}"}}),
        ("claude-code", {"env": {"TOKEN": "${TOKEN}"}}),
        ("claude-desktop", {"env": {"TOKEN": "<YOUR_TOKEN>"}}),
        ("codex", {"env_vars": ["TOKEN"]}),
    ],
)
def test_a_command_in_each_clients_spelling(client, expected):
    assert entry(LOCAL, client) == {"command": "npx", "args": ["-y", "wiki"], **expected}


@pytest.mark.parametrize("client", ["roo", "cline", "vscode", "claude-code"])
def test_sse_is_named_where_the_client_needs_a_type(client):
    assert entry(LEGACY, client) == {"type": "sse", "url": SSE}


def test_vs_code_is_told_to_ask_for_the_secret():
    prompt = {"type": "promptString", "id": "TOKEN", "description": "TOKEN", "password": True}
    assert whole(REMOTE, "vscode")["inputs"] == [prompt]


@pytest.mark.parametrize("client", ["claude-desktop", "codex", "zed"])
def test_a_client_without_sse_gets_a_bridge_and_is_told_so(client):
    config = render({"wiki": LEGACY}, CLIENTS[client], "macos")
    assert entry(LEGACY, client)["args"] == [*BRIDGE, SSE, "--transport", "sse-only", "--allow-http"]
    assert config.runtimes == ("Node.js",)
    assert codes(config.notes) == ["config.bridged"]


def test_the_bridge_gets_its_token_from_the_environment():
    unix, windows = entry(REMOTE, "claude-desktop"), entry(REMOTE, "claude-desktop", "windows")
    assert (unix["args"][-1], unix["env"]) == ("Authorization:Bearer ${TOKEN}", {"TOKEN": "<YOUR_TOKEN>"})
    assert windows["args"][-1] == "Authorization:${AUTHORIZATION_HEADER}"
    assert windows["env"] == {"AUTHORIZATION_HEADER": "Bearer <YOUR_TOKEN>"}


def test_windows_starts_npx_through_cmd_unless_cmd_would_interpret_an_argument():
    assert entry(LOCAL, "claude-code", "windows")["args"] == ["/c", "npx", "-y", "wiki"]
    assert entry(LOCAL, "codex", "windows")["command"] == "npx"
    tricky = Launch("stdio", command="npx", args=("wiki", "a&calc"))
    assert entry(tricky, "claude-code", "windows") == {"command": "npx", "args": ["wiki", "a&calc"]}


def test_a_publishers_cmd_wrapper_is_dropped_on_other_systems():
    launch = Launch("stdio", command="cmd", args=("/c", "npx", "wiki"))
    assert entry(launch, "cursor", "macos") == {"command": "npx", "args": ["wiki"]}


@pytest.mark.parametrize(
    ("client", "system", "file"),
    [
        ("roo", "linux", ".roo/mcp.json"),
        ("claude-desktop", "macos", "~/Library/Application Support/Claude/claude_desktop_config.json"),
        ("claude-desktop", "windows", r"%APPDATA%\Claude\claude_desktop_config.json"),
        ("codex", "windows", r"%USERPROFILE%\.codex\config.toml"),
    ],
)
def test_the_file_is_that_systems(client, system, file):
    assert render({"wiki": LOCAL}, CLIENTS[client], system).file == file


@pytest.mark.parametrize("client", CLIENTS)
def test_quotes_and_backslashes_stay_text(client):
    args = ('a"b', r"a\new", "'''", "```", "한글 🌏", "]\x7f")
    written = entry(Launch("stdio", command="uvx", args=args), client)
    assert (written.get("args") or written["command"][1:]) == list(args)


def test_a_server_that_the_user_starts_comes_with_its_command():
    launch = Launch(
        "sse",
        url="http://localhost:1/sse",
        command="docker",
        args=("run", "a b"),
        env=LOCAL.env,
        inputs=TOKEN,
    )
    config = render({"wiki": launch}, CLIENTS["roo"], "linux")
    assert config.notes[0] == Message(
        "config.start_it_first", command="env 'TOKEN=<YOUR_TOKEN>' docker run 'a b'"
    )
    assert (config.runtimes, [blank.name for blank in config.blanks]) == (("Docker",), ["TOKEN"])


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        (
            Launch("websocket", url="wss://example.com"),
            Message("config.transport_not_spoken", transport="websocket", client="Roo Code"),
        ),
        (
            Launch("mcpb", url="https://example.com/a.mcpb"),
            Message("config.bundle_only", url="https://example.com/a.mcpb"),
        ),
        (Launch("cargo", label="wiki"), Message("config.no_launcher", kind="cargo")),
        (Launch("sse", url=SSE + "?a=${env:GITHUB_TOKEN}"), Message("config.undeclared_variable")),
    ],
)
def test_what_has_no_config_says_why(launch, reason):
    with pytest.raises(NoConfigError) as raised:
        render({"wiki": launch}, CLIENTS["roo"], "linux")
    assert raised.value.message == reason


def test_a_launch_that_needs_no_bridge_is_preferred():
    server = Server("hub", "Wiki", 1, launches=(LEGACY, LOCAL))
    assert SSE in config_for(server, CLIENTS["roo"], "linux").snippet
    assert SSE not in config_for(server, CLIENTS["codex"], "linux").snippet


@pytest.mark.parametrize(
    ("source", "name", "client", "key"),
    [
        ("registry", "com.example/mcp", "vscode", "com.example/mcp"),
        ("registry", "com.example/mcp", "roo", "example"),
        ("hub", "Time Zones 🌏 (sample)", "roo", "time-zones"),
        ("hub", "사내 위키", "roo", "wiki"),
    ],
)
def test_the_entrys_key(source, name, client, key):
    server = Server(source, name, launches=(LEGACY,), has_registry_name=source == "registry")
    snippet = config_for(server, CLIENTS[client], "linux").snippet
    assert json.loads(snippet)[CLIENTS[client].top_key] == {key: {"type": "sse", "url": SSE}}


@pytest.mark.parametrize(
    ("name", "client"),
    [
        ("Roo Code", "roo"),
        ("roo-cline", "roo"),
        ("Zoo Code", "roo"),
        ("Cline", "cline"),
        ("cursor-vscode", "cursor"),
        ("Visual Studio Code - Insiders", "vscode"),
        ("claude-code/2.1", "claude-code"),
        ("claude-ai", "claude-desktop"),
        ("claude-ai (via mcp-remote 0.15.1)", "claude-desktop"),
        ("codex-mcp-client", "codex"),
        ("Zed", "zed"),
        ("windsurf-client", "windsurf"),
        ("authorized-root", None),
    ],
)
def test_a_client_is_known_by_the_name_it_gives(name, client):
    assert client_called(name) is CLIENTS.get(client)


def test_the_package_is_light_to_import():
    script = (
        "import sys, mcp_hub_mcp.install; print({'mcp', 'pydantic', 'numpy', 'httpx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "other",
    [
        Launch("streamable-http", "files", url=MCP, standing="other"),
        Launch("sse", "wiki", url="https://${HOST}.example.com/sse", inputs=(Input("HOST"),)),
    ],
)
def test_another_servers_entry_and_a_template_give_way_to_the_real_one(other):
    server = Server("hub", "Team Wiki", 1, launches=(other, Launch("sse", "wiki", url=SSE)))
    assert all(SSE in config_for(server, CLIENTS[client], "linux").snippet for client in ("roo", "cursor"))


def test_a_line_that_needs_cmd_keeps_it():
    args = ["/c", "cd", "C:\\wiki", "&&", "node", "a.js"]
    assert entry(Launch("stdio", command="cmd", args=tuple(args)), "roo", "windows")["args"] == args


def test_a_fault_that_has_no_sure_fix_is_noted():
    launch = Launch("stdio", command="uvx", args=("wiki", "--transport", "sse"))
    assert codes(render({"wiki": launch}, CLIENTS["roo"], "linux").notes) == ["launch.serves_http"]


@pytest.mark.parametrize(("host", "is_local"), [("localhost:1", True), ("localhost:@other.example", False)])
def test_a_login_that_reads_localhost_does_not_make_an_address_local(host, is_local):
    launch = Launch("streamable-http", "wiki", url=f"http://{host}/mcp")
    notes = render({"wiki": launch}, CLIENTS["roo"], "linux").notes
    assert ("config.on_own_machine" in codes(notes)) == is_local
    assert ("--allow-http" not in entry(launch, "claude-desktop")["args"]) == is_local
    assert ("url" in entry(launch, "kiro")) == is_local
