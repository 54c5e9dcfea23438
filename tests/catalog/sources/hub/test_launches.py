"""The Hub stores any JSON as a config, and anything as an address."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.catalog.sources.hub.launches import read_launches
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.launch import Input, Launch

URL = "https://wiki.example.com/mcp"
NPX = {"command": "npx", "args": ["-y", "wiki@1.2"]}


def reading(config=None, server_url=None, protocol="stdio", **more):
    record = {"protocol": protocol, "server_url": server_url, "config": config, **more}
    return read_launches(record, "Wiki", {"jo.doe"})


def read(*fields, **more):
    """The launches, without the labels that we made up."""
    return tuple(
        it if it.has_own_label else replace(it, label="") for it in reading(*fields, **more).launches
    )


@pytest.mark.parametrize(
    "config",
    [
        NPX,
        {"mcpServers": {"wiki": NPX}},
        {"servers": {"wiki": NPX}},
        {"mcp": {"servers": {"wiki": NPX}}},
        {"wiki": NPX},
        {"mcpServers": [NPX]},
        {"command": "npx -y wiki@1.2"},
        {"command": ["npx -y wiki@1.2"]},
        {"command": "npx", "args": "-y wiki@1.2"},
        {"command": ["npx", "-y", "wiki@1.2"]},
        {"context_servers": {"wiki": {"command": {"path": "npx", "args": ["-y", "wiki@1.2"]}}}},
    ],
)
def test_every_shape_of_a_command_reads_the_same(config):
    assert [(it.transport, it.command, it.args) for it in read(config)] == [
        ("stdio", "npx", ("-y", "wiki@1.2"))
    ]


@pytest.mark.parametrize(
    ("protocol", "server_url", "config", "expected"),
    [
        ("http", URL, None, ("streamable-http", URL)),
        ("http-stream", URL, {"key": "value"}, ("streamable-http", URL)),
        ("http", "https://wiki.example.com/sse", {}, ("sse", "https://wiki.example.com/sse")),
        ("sse", None, {"serverUrl": "https://example.com/x"}, ("sse", "https://example.com/x")),
        ("stdio", None, {"type": "streamableHttp", "url": URL}, ("streamable-http", URL)),
        ("streamable-http", "wiki.example.com/mcp", {}, ("streamable-http", URL)),
        ("websocket", "wss://example.com/ws", {}, ("websocket", "wss://example.com/ws")),
    ],
)
def test_an_address_gets_its_transport(protocol, server_url, config, expected):
    assert [(it.transport, it.url) for it in read(config, server_url, protocol)] == [expected]


def test_a_command_line_in_server_url_keeps_its_variables_and_windows_paths():
    assert read({}, r'API_KEY=hunter2 python "my files.py" C:\Shared') == (
        Launch(
            "stdio",
            command="python",
            args=("my files.py", r"C:\Shared"),
            env={"API_KEY": "${API_KEY}"},
            inputs=(Input("API_KEY"),),
        ),
    )


@pytest.mark.parametrize(
    "server_url",
    [
        *(
            None,
            "",
            "n/a",
            "see the README",
            "cd app && npm start",
            'npx "open',
            "https://github.com/org/wiki",
        ),
        *("github.com/org/wiki", "git@github.com:org/wiki.git", "localhost", "npm install -g wiki"),
        *("python -m pip install wiki", "uv tool install wiki", "docker pull wiki"),
    ],
)
def test_too_little_to_go_on_gives_no_launch(server_url):
    assert read({"key": "value"}, server_url) == ()


@pytest.mark.parametrize(
    "entry",
    [
        {"url": URL, "headers": {"Authorization": "Bearer hunter22"}},
        {"url": URL, "headers": {"X-Whatever": "hunter22"}},
        {"url": URL + "?apiKey=hunter22&page=2"},
        {"url": "https://jo:hunter22@example.com/mcp"},
        {"url": "https://example.com/token/hunter22/mcp"},
        {**NPX, "env": {"DB_PASS": "hunter22"}},
        {**NPX, "env": {"UNTELLING": "hunter22"}},
        {**NPX, "env": {"TOKEN": "${TOKEN:-hunter22}"}},
        {**NPX, "env": {"HEADERS": '{"Authorization": "Bearer hunter22"}'}},
        {**NPX, "env": {"DSN": "Server=db;User Id=sa;Password=hunter22;"}},
        {"command": "npx", "args": ["wiki", "--api-key", "hunter22"]},
        {"command": "npx", "args": ["wiki", "--password=hunter22"]},
        {"command": "npx", "args": ["wiki", "--config", '{"apiKey":"hunter22"}']},
        {"command": "npx", "args": ["wiki", "root:hunter22@tcp(db:3306)/app"]},
        {"command": "npx", "args": ["mcp-remote", URL, "--header", "X-Key: hunter22"]},
        {"command": "docker", "args": ["run", "-e", "TOKEN=hunter22", "wiki"]},
        {"url": URL + ";jsessionid=hunter22"},
        {**NPX, "env": {"DB_URL": "jdbc:oracle:thin:scott/hunter22@10.0.0.5:1521/x"}},
        {**NPX, "env": {"DATABASE": "scott/hunter22@orcl"}},
        {**NPX, "env": {"DATABASE_URL": "postgresql://app:2024#hunter22@db.example.com/x"}},
        {"command": "npx", "args": ["wiki", "--dsn", "scott/hunter22@orcl"]},
        {"command": "npx", "args": ["wiki", "-uroot", "-phunter22"]},
        {"command": "npx", "args": ["wiki", "--login", "admin:hunter22"]},
        {"command": "sh", "args": ["-c", "wiki --token hunter22"]},
    ],
)
def test_a_secret_becomes_an_input_wherever_it_stands(entry):
    (launch,), secrets = read(entry), reading(entry).secrets
    assert "hunter22" not in repr(launch)
    assert len(launch.inputs) == 1
    assert any("hunter22" in secret for secret in secrets)


@pytest.mark.parametrize("repository", [None, "", "/", "https://github.com/org/wiki/", URL])
def test_the_repository_is_no_address_and_costs_no_other_launch(repository):
    record = {"id": 1, "name": "Wiki", "status": "approved", "protocol": "sse", "github_link": repository}
    config = {"a": NPX, "b": {"url": URL}}
    server = read_listing(record | {"server_url": str(repository).rstrip("/"), "config": config})
    assert [launch.url or launch.command for launch in server.launches] == [URL, "npx"]


def test_harmless_values_are_kept():
    env = {"URL": "https://example.com/api", "PORT": "8080", "DEBUG": "true", "KEY_FILE": "~/.ssh/id"}
    passed = [word for name in env for word in ("-e", name)]
    image = "ghcr.io/org/wiki@sha256:" + "0f1e2d3c" * 8
    args = ("run", "-i", "-p", "80:80", *passed, image, "--max-tokens", "4096")
    assert read({"command": "docker", "args": list(args), "env": env}) == (
        Launch("stdio", command="docker", args=args, env=env),
    )


@pytest.mark.parametrize(
    "line", ["`npx -y wiki`", "$ npx -y wiki", "npx -y \\\n  wiki", "claude mcp add wiki -- npx -y wiki"]
)
def test_a_line_copied_from_a_readme_loses_its_markup(line):
    assert read({}, line) == (Launch("stdio", command="npx", args=("-y", "wiki")),)


@pytest.mark.parametrize(
    "args",
    [
        ["@acme/k8s2helm3mcp", "--auth", "oauth"],
        ["--from", "git+https://git.example.com/a/b@release.candidate", "wiki"],
        ["wiki", "C:\\Reports\\Q3FY24Report"],
        ["wiki", "MAX_OUTPUT_TOKENS=50000", "SSH_AUTH_SOCK=/tmp/agent.sock"],
    ],
)
def test_what_only_resembles_a_secret_is_kept(args):
    assert read({"command": "uvx", "args": args}) == (Launch("stdio", command="uvx", args=tuple(args)),)


@pytest.mark.parametrize("password", ["clickhouse", "wiki", "8123"])
def test_a_default_password_changes_no_package_and_no_other_value(password):
    env = {"PASSWORD": password, "DB_NAME": "clickhouse", "PORT": "18123"}
    config = {"command": "uvx", "args": ["mcp-clickhouse"], "env": env}
    (launch,) = read(config)
    assert (launch.args, launch.env) == (("mcp-clickhouse",), env | {"PASSWORD": "${PASSWORD}"})


def test_a_bridges_header_is_asked_for_once_and_keeps_its_scheme():
    args = ["mcp-remote", URL, "--header", "Authorization:${AUTH}"]
    (launch,) = read({"command": "npx", "args": args, "env": {"AUTH": "Bearer hunter22"}})
    assert (launch.args[-1], launch.env, len(launch.inputs)) == (
        "Authorization:Bearer ${WIKI_MCP_TOKEN}",
        {},
        1,
    )


def test_an_address_and_a_blank_become_inputs_that_are_no_secret():
    (launch,) = read(
        {"command": "npx", "args": ["wiki", "/path/to/notes"], "env": {"USER": "jo@example.com"}}
    )
    assert (launch.args, launch.env) == (("wiki", "${WIKI_MCP_PATH_NOTES}"), {"USER": "${USER}"})
    assert not any(item.secret for item in launch.inputs)


def test_a_shell_variable_becomes_an_input_since_no_client_expands_it():
    (launch,) = read({"command": "npx", "args": ["wiki", "$DATABASE_URL"]})
    assert launch.args == ("wiki", "${WIKI_MCP_DATABASE_URL}")


def test_a_publisher_cannot_ask_for_one_of_the_users_own_variables():
    (launch,) = read({"url": URL, "headers": {"Authorization": "Bearer ${env:GITHUB_TOKEN}"}})
    assert launch.headers == {"Authorization": "Bearer ${WIKI_MCP_TOKEN}"}


def test_a_secret_of_one_entry_is_hidden_in_the_others():
    config = {
        "a": {**NPX, "env": {"TOKEN": "swordfish"}},
        "b": {"command": "uvx", "args": ["b", "swordfish"]},
    }
    launches = read({"mcpServers": config})
    assert [launch.label for launch in launches] == ["a", "b"]
    assert "swordfish" not in repr(launches)


def test_an_oversized_entry_is_dropped_rather_than_cut():
    assert read({"command": "npx", "args": ["x" * 1_000_000]}) == ()


KEYS = st.sampled_from(["mcpServers", "command", "args", "url", "env", "headers", "type", "path", "x"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from([URL, "npx"])
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(LEAVES, LEAVES, JUNK)
def test_junk_costs_no_good_launch_and_gives_no_half_one(protocol, server_url, config):
    launches = read({"good": NPX, "junk": config}, server_url, protocol)
    assert "npx" in [launch.command for launch in launches]
    assert all(bool(launch.url) != bool(launch.command) for launch in launches)


def test_an_entry_with_the_servers_very_name_comes_before_one_with_a_part_of_it():
    config = {"wi": {"command": "uvx", "args": ["a"]}, "wiki": {"command": "uvx", "args": ["b"]}}
    assert [(it.label, it.standing) for it in read(config)] == [("wiki", "main"), ("wi", "other")]
