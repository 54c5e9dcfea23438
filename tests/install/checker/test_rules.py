"""The checker, on configs as people have them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.messages import Message
from tests.install.checking import (
    GOOD,
    MCP,
    NPX,
    SSE,
    TOKEN,
    bearer,
    checked,
    faults,
    one,
    remote,
    severities,
)


def matches(message, expected):
    """Whether it has the expected code and parameters. It may have more parameters."""
    return message.code == expected.code and expected.params.items() <= message.params.items()


FAULTS = [
    ("roo", remote("http"), "error", Message("check.type_unknown", type="`http`"), remote("streamable-http")),
    ("cline", remote("streamable-http"), "error", Message("check.type_unknown"), remote("streamableHttp")),
    ("vscode", remote("streamableHttp"), "error", Message("check.type_unknown"), remote("http")),
    (
        "roo",
        {"url": SSE, "transport": "sse"},
        "warning",
        Message("check.type_key_unread", key="`transport`"),
        remote("sse", SSE),
    ),
    (
        "roo",
        {"url": MCP, "transport": "http"},
        "error",
        Message("check.type_key_unread", key="`transport`"),
        remote("streamable-http"),
    ),
    ("cline", {"url": MCP}, "error", Message("check.type_missing", used="SSE"), remote("streamableHttp")),
    ("claude-code", {"url": SSE}, "error", Message("check.type_missing", used="stdio"), remote("sse", SSE)),
    (
        "roo",
        remote("sse"),
        "error",
        Message("check.type_wrong", actual="Streamable HTTP", reason=Message("check.because_url")),
        remote("streamable-http"),
    ),
    ("vscode", remote("http", SSE), "warning", Message("check.type_wrong", actual="SSE"), remote("sse", SSE)),
    (
        "roo",
        {"type": "sse", **NPX},
        "error",
        Message("check.type_wrong", reason=Message("check.because_command")),
        NPX,
    ),
    ("cursor", {"url": "wiki.example.com/mcp"}, "error", Message("check.no_scheme"), {"url": MCP}),
    (
        "cursor",
        {"url": "localhost:10004/sse"},
        "error",
        Message("check.no_scheme"),
        {"url": "http://localhost:10004/sse"},
    ),
    ("cursor", {"url": MCP + "\u200b "}, "error", Message("launch.space_in_url"), {"url": MCP}),
    (
        "cursor",
        {"url": "http://0.0.0.0:1/mcp"},
        "warning",
        Message("check.listen_address"),
        {"url": "http://localhost:1/mcp"},
    ),
    (
        "cursor",
        {"serverUrl": MCP},
        "error",
        Message("check.wrong_key", key="`serverUrl`", wanted="url"),
        {"url": MCP},
    ),
    ("cursor", {"url": MCP, "env": {"A": "1"}}, "warning", Message("check.key_never_arrives"), {"url": MCP}),
    ("cursor", {"url": MCP, **NPX}, "error", Message("launch.command_and_url"), NPX),
    ("cursor", {"command": "npx -y wiki"}, "error", Message("launch.arguments_in_command"), NPX),
    ("cursor", {"command": "npx", "args": "-y wiki"}, "error", Message("launch.args_not_strings"), NPX),
    (
        "cursor",
        {**NPX, "env": {"PORT": 80}},
        "error",
        Message("launch.not_a_string"),
        {**NPX, "env": {"PORT": "80"}},
    ),
    (
        "cursor",
        {**NPX, "env": ["PORT=80"]},
        "error",
        Message("launch.not_a_map"),
        {**NPX, "env": {"PORT": "80"}},
    ),
    (
        "cursor",
        {"command": "C:\tools\new.exe"},
        "error",
        Message("launch.single_backslash"),
        {"command": r"C:\tools\new.exe", "args": []},
    ),
    ("roo", {**NPX, "timeout": "60"}, "error", Message("check.quoted_value"), {**NPX, "timeout": 60}),
    (
        "cursor",
        {"command": "a", "args": ["b\xa0c"]},
        "warning",
        Message("check.invisible_character"),
        {"command": "a", "args": ["b c"]},
    ),
    ("zed", {"command": "wiki"}, "error", Message("check.zed_needs_args"), {"command": "wiki", "args": []}),
    (
        "zed",
        {"command": {"path": "npx", "args": ["-y", "wiki"]}},
        "warning",
        Message("check.zed_command_object"),
        NPX,
    ),
    (
        "cursor",
        bearer("${KEY}"),
        "error",
        Message("check.does_not_expand", shown="`${KEY}`"),
        bearer("${env:KEY}"),
    ),
    (
        "cursor",
        bearer("$KEY"),
        "error",
        Message("check.does_not_expand", shown="`$KEY`"),
        bearer("${env:KEY}"),
    ),
    ("zed", bearer("${env:KEY}"), "error", Message("check.does_not_expand"), bearer("<YOUR_KEY>")),
    (
        "codex",
        bearer("${env:KEY}"),
        "error",
        Message("check.does_not_expand"),
        {"url": MCP, "bearer_token_env_var": "KEY"},
    ),
    (
        "codex",
        {"url": MCP, "headers": {"X-Team": "a"}},
        "error",
        Message("check.wrong_key", key="`headers`"),
        {"url": MCP, "http_headers": {"X-Team": "a"}},
    ),
    (
        "cursor",
        {"url": MCP, "bearer_token_env_var": "KEY"},
        "error",
        Message("check.unknown_key"),
        bearer("${env:KEY}"),
    ),
    (
        "vscode",
        {"type": "http", **bearer("${input:key}")},
        "error",
        Message("check.input_missing"),
        {"type": "http", **bearer("${input:key}")},
    ),
    (
        "cursor",
        bearer("hunter22"),
        "warning",
        Message("check.secret_in_clear"),
        bearer("${env:WIKI_MCP_TOKEN}"),
    ),
]


@pytest.mark.parametrize(("client", "entry", "severity", "expected", "corrected"), FAULTS)
def test_a_fault_is_named_and_corrected(client, entry, severity, expected, corrected):
    report, fixed = one(entry, client)
    assert [found.severity for found in report.problems if matches(found.message, expected)] == [severity]
    assert {found.server for found in report.problems} == {"wiki"}
    assert fixed == corrected
    assert faults(checked(report.fixed, client)) == []


@pytest.mark.parametrize(("client", "url"), [("claude-desktop", MCP), ("codex", SSE), ("zed", SSE)])
def test_a_transport_that_the_client_lacks_gets_a_bridge(client, url):
    report, fixed = one({"url": url}, client)
    assert (severities(report), fixed["command"], fixed["args"][2]) == (["error"], "npx", url)
    assert faults(checked(report.fixed, client)) == []


@pytest.mark.parametrize(
    ("client", "entry"),
    [
        ("roo", {**NPX, "alwaysAllow": ["get_token"], "timeout": 60, "disabled": False, "cwd": "C:\\a b"}),
        ("roo", {**NPX, "env": {"MAIL": "jo@example.com", "COLOUR": "blue", "EMPTY": "", "T": "${env:T}"}}),
        ("cursor", {**NPX, "env": {"SSH_KEY": "${userHome}/.ssh/id", "AUTH": "${env:USER}:${env:PASS}"}}),
        ("claude-code", remote("http", "${BASE:-https://example.com}/mcp", headers={"X-Key": "${KEY}"})),
        ("zed", {"command": "sh", "args": ["-c", "wiki ${HOME}"], "env": {"E": "text-embedding-3-small"}}),
        ("codex", {**NPX, "env_vars": ["TOKEN"], "startup_timeout_sec": 20}),
        ("codex", {"url": MCP, "bearer_token_env_var": "A_TOKEN", "env_http_headers": {"X-Key": "KEY"}}),
        ("zed", {"source": "extension", "settings": {"theme": "dark"}}),
        ("claude-desktop", {"command": r"C:\Program Files\nodejs\node.exe", "args": [r"C:\서버.js"]}),
    ],
)
def test_a_sound_entry_comes_back_as_it_was(client, entry):
    report, fixed = one(entry, client)
    assert (report.problems, fixed) == ((), entry)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '{"mcpServers": { // mine\n "wiki": /* a */ %s}}',
            Message("check.does_not_accept", refused=Message("check.comments")),
        ),
        (
            '{"mcpServers": {"wiki": %s,},}',
            Message("check.does_not_accept", refused=Message("check.trailing_commas")),
        ),
        ('\ufeff{"mcpServers":\r\n{"wiki": %s}}', Message("check.byte_order_mark")),
        ('{"mcpServers":\u00a0{"wiki": %s}}', Message("check.invisible_spaces")),
        ('{"mcpServers": {"wiki": {}, "wiki": %s}}', Message("check.duplicate_key")),
        (
            '{"servers": {"wiki": %s}}',
            Message("check.wrong_top_key", top_key="mcpServers", where="`servers`"),
        ),
        ('{"McpServer": {"wiki": %s}}', Message("check.wrong_top_key", where="`McpServer`")),
        (
            '{"mcp": {"servers": {"wiki": %s}}}',
            Message("check.wrong_top_key", where=Message("check.from_under", key="`mcp`")),
        ),
        ('{"mcpServers": {"mcpServers": {"wiki": %s}}}', Message("check.nested_config")),
        ('{"mcpServers": {}, "wiki": %s}', Message("check.entries_outside", names="`wiki`")),
        ('"wiki": %s,', Message("check.entries_outside", top_key="mcpServers")),
        ('```json\n{"wiki": %s}\n```', Message("check.entries_outside", top_key="mcpServers")),
        (
            '# mine\n[mcp_servers.wiki]\ncommand = "npx"\nargs = ["-y", "wiki"] # %s',
            Message("check.wrong_format", wanted="JSON", given="TOML"),
        ),
    ],
)
def test_a_file_is_read_however_it_was_saved(text, expected):
    report = checked(text % json.dumps(NPX), "roo")
    assert any(matches(found.message, expected) for found in report.problems)
    assert json.loads(report.fixed) == GOOD


def test_two_servers_secrets_do_not_end_up_in_one_variable():
    entries = {name: {**NPX, "env": {"TOKEN": f"{name}-hunter22"}} for name in "ab"}
    report = checked({"mcpServers": entries}, "cursor")
    fixed = json.loads(report.fixed)["mcpServers"]
    assert [fixed[name]["env"]["TOKEN"] for name in "ab"] == ["${env:TOKEN}", "${env:B_MCP_TOKEN}"]
    assert [(note.params["name"], note.params["text"].code) for note in report.notes] == [
        ("TOKEN", "config.set_variable"),
        ("B_MCP_TOKEN", "config.set_variable"),
    ]


@pytest.mark.parametrize("value", ["", "YOUR_API_KEY", "<your key>"])
def test_a_secret_never_filled_in_is_pointed_out(value):
    (problem,) = one({**NPX, "env": {"API_KEY": value}}, "cursor")[0].problems
    assert problem.message == Message("check.not_filled_in_at", where="`API_KEY`")


def test_a_list_of_entries_is_read_as_json():
    assert json.loads(checked([NPX], "roo").fixed) == {"mcpServers": {"server-1": NPX}}


def test_an_entry_stays_under_its_project():
    config = {"projects": {"/srv/a": {"mcpServers": {"wiki": NPX}}}}
    assert json.loads(checked(config | {"numStartups": 3}, "claude-code").fixed) == config


def test_what_may_be_a_secret_is_left_alone_with_a_note():
    entry = {"command": "wiki", "args": ["hunter22"]}
    report, fixed = one(entry, "cursor")
    assert (report.problems, fixed, report.notes[0].params["text"].code) == (
        (),
        entry,
        "check.possible_secret",
    )


@pytest.mark.parametrize(
    ("client", "system", "entry", "corrected"),
    [
        ("claude-desktop", "windows", NPX, {"command": "cmd", "args": ["/c", "npx", "-y", "wiki"]}),
        ("cursor", "macos", {"command": "cmd", "args": ["/c", "npx", "-y", "wiki"]}, NPX),
    ],
)
def test_what_depends_on_the_system_is_checked_only_for_one_that_is_given(client, system, entry, corrected):
    report, fixed = one(entry, client, system=system)
    assert (severities(report), fixed) == (["error"], corrected)
    assert one(entry, client)[0].problems == ()


def test_a_container_is_mended_whole():
    entry = {"command": "docker", "args": ["run", "-dt", "--rm", "wiki", "-t"], "env": {"SITE": "a"}}
    report, fixed = one(entry, "cursor")
    assert severities(report) == ["error", "error", "error", "warning"]
    assert fixed["args"] == ["run", "--rm", "-i", "-e", "SITE", "wiki", "-t"]


@pytest.mark.parametrize(
    ("args", "lacks_run"),
    [
        ("-i --rm mcp/wiki", True),
        ("-e SITE -i wiki", True),
        ("ghcr.io/org/wiki:1.2 --stdio", True),
        ("mcp gateway run", False),
        ("-H tcp://build:2375 compose run --rm -i wiki", False),
        ("container run -i mcp/wiki", False),
    ],
)
def test_a_container_needs_run(args, lacks_run):
    report, _ = one({"command": "docker", "args": args.split()}, "cursor")
    assert [it.message.code for it in report.problems] == ["launch.container_without_run"] * lacks_run


def test_a_bare_entry_is_given_a_name():
    assert json.loads(checked(NPX, "roo").fixed) == {"mcpServers": {"server": NPX}}


def test_a_settings_file_may_have_comments_and_its_other_settings_are_not_echoed():
    report = checked(
        '{"key": "hunter22", // mine\n"context_servers": {"a": {"url": "https://a.example/b//c"},}}', None
    )
    assert (report.client.id, report.problems) == ("zed", ())
    assert json.loads(report.fixed) == {"context_servers": {"a": {"url": "https://a.example/b//c"}}}
    assert Message("check.other_settings_left_out", names="`key`") in report.notes


@pytest.mark.parametrize(
    ("text", "line", "column", "expected"),
    [
        (
            '{\r\n  /* a\r\n b */ "a": 1\r\n  "key": "hunter22"}',
            4,
            3,
            Message("syntax.invalid", problem="Expecting ',' delimiter"),
        ),
        ('"a": {"command" 1}', 1, 17, Message("syntax.invalid", problem="Expecting ':' delimiter")),
        ('{"a": "C:\\Users"}', 1, 10, Message("syntax.invalid_with_hint", hint=Message("syntax.backslash"))),
        ("{\n “a”: 1}", 2, 2, Message("syntax.invalid_with_hint", hint=Message("syntax.typographic_quote"))),
        ('{"a": {"b": 1}', 1, 15, Message("syntax.invalid_with_hint", hint=Message("syntax.ends_early"))),
        ("[mcp_servers.a]\ntoken = hunter22", 2, 9, Message("syntax.invalid", syntax="TOML")),
        ('[mcp_servers.a]\nargs = ["a"', 2, 12, Message("syntax.invalid", syntax="TOML")),
        ('{"a":' * 50_000, 1, 1, Message("syntax.too_deep")),
        ("a." * 20_000 + "a = 1", 1, 1, Message("syntax.too_deep")),
        ('{"a":\n NaN}', 2, 2, Message("syntax.invalid", problem="Expecting value")),
        ("extensions:\n  a: [1\n", 3, 1, Message("syntax.invalid", syntax="YAML")),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            1,
            1,
            Message("syntax.yaml_too_many_values"),
        ),
    ],
    ids=range(12),
)
def test_a_syntax_error_gives_its_place(text, line, column, expected):
    report = checked(text, "roo")
    (problem,) = report.problems
    assert (problem.line, problem.column, report.fixed) == (line, column, "")
    assert matches(problem.message, expected)
    assert "hunter22" not in repr(problem.message)


@pytest.mark.parametrize("client", CLIENTS)
def test_no_secret_is_echoed_from_anywhere(client):
    config = {
        "mcpServers": {
            "a": {"url": MCP + "?key=hunter2201", "oauth": {"clientSecret": "hunter2202"}, "type": TOKEN},
            "b": {
                "command": "wiki --token hunter2203",
                "env": {"X_KEY": "hunter2204", "PIN": 22052205, TOKEN: "a"},
            },
            "c": {"url": "jo:hunter2206@example.com", "bearer_token": "hunter2207", "note": "hunter2201"},
            "d": {"url": MCP, "bearer_token_env_var": "hunter2208", "headers": {"A": "${" + TOKEN + "}"}},
            "e": {
                "comand": "npx",
                "args": ["--password", "hunter2209"],
                "env": {"TOKEN": "${T:-hunter2210}"},
            },
            "f": {"command": "psql", "args": ["postgres://jo:hunter2211@db/x"], "apiKey": ["hunter2212"]},
            TOKEN: "hunter2213",
        },
        "inputs": [{"id": "key", "password": True, "default": "hunter2214"}],
    }
    shown = repr(checked(config, client)).lower()
    assert [word for word in ("hunter22", "2205", "a1b2") if word in shown] == []


@pytest.mark.parametrize(
    ("text", "client", "expected"),
    [
        (" \n", "roo", Message("check.empty")),
        (" " * 500_001, "roo", Message("check.too_long", count=500_000)),
        (
            {"mcpServers": {str(n): NPX for n in range(101)}},
            "roo",
            Message("check.too_many_servers", servers=100),
        ),
        (GOOD, None, Message("check.which_client")),
        (
            {"servers" + "_" * (n % 125) + "-" * (n // 125): {} for n in range(2000)},
            "roo",
            Message("check.too_many_servers", servers=100),
        ),
    ],
    ids=range(5),
)
def test_what_cannot_be_checked_is_refused_with_the_reason(text, client, expected):
    with pytest.raises(CallerError) as raised:
        checked(text, client)
    assert matches(raised.value.message, expected)


KEYS = st.sampled_from(
    ["command", "args", "url", "env", "headers", "type", "transport", "env_vars", "path", "x"]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from([MCP, "npx", "sse", "${A}"])
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(list(CLIENTS)), st.dictionaries(KEYS, JUNK, max_size=4))
def test_whatever_an_entry_holds_the_correction_parses_and_keeps_the_users_settings(client, entry):
    fixed = checked({CLIENTS[client].top_key: {"wiki": entry | {"note": "kept"}}}, client).fixed
    assert "kept" in fixed
    assert [problem for problem in checked(fixed, client).problems if problem.line] == []


@pytest.mark.parametrize(
    "entry",
    [
        remote("sse", "${env:URL}"),
        remote("streamable-http", "https://${env:TEAM}.example.com/mcp"),
        remote("streamable-http", "https://wiki.example.com:${env:PORT}/mcp"),
        remote("streamable-http", env={}),
        remote("streamable-http", args=[]),
        remote("streamable-http", env={"A": "b"}),
        remote("http"),
        {"serverUrl": MCP},
        NPX | {"headers": {"A": "b"}},
        NPX | {"env": None},
        NPX | {"env": {"PORT": 80}},
        NPX | {"alwaysAllow": True},
        NPX | {"watchPaths": "src"},
        NPX | {"disabled": 0},
        NPX | {"timeout": "soon"},
    ],
)
def test_what_makes_roo_code_load_no_server_is_said_so_and_corrected(entry):
    report, fixed = one(entry, "roo")
    refusals = [it for it in report.problems if it.message.code == "check.refuses_file"]
    assert {(it.severity, it.corrected) for it in refusals} == {("error", True)}
    assert "${" not in fixed.get("url", "")


def test_roo_code_may_have_a_variable_after_the_host():
    assert one(remote("streamable-http", "https://wiki.example.com/${env:TEAM}/mcp"), "roo")[0].problems == ()


@pytest.mark.parametrize("entry", [{"command": "~/bin/server"}, {"command": "cd x && npm start"}])
def test_what_only_the_user_can_correct_is_marked_so(entry):
    report, _ = one(entry, "cursor")
    assert [problem.corrected for problem in report.problems] == [False]
