"""Slips inside an entry, and values that must come through the checker unchanged."""

import json

import pytest

from tests.install.checking import MCP, NPX, TOKEN, checked, entry_in, one, severities


@pytest.mark.parametrize(
    ("entry", "fixed"),
    [
        ({"command": "npx", "args": ["-y wiki"]}, NPX),
        ({"command": "npx", "arguments": ["-y", "wiki"]}, NPX),
        ({**NPX, "Env": {"MODE": "a"}}, {**NPX, "env": {"MODE": "a"}}),
        (
            {"url": MCP, "Headers": {"Accept": "text/plain"}},
            {"url": MCP, "headers": {"Accept": "text/plain"}},
        ),
        ({"url": "https://example.com:99999/mcp"}, {"url": "https://example.com:99999/mcp"}),
    ],
)
def test_a_slip_is_an_error(entry, fixed):
    report, corrected = one(entry, "cursor")
    assert (severities(report), corrected) == (["error"], fixed)


@pytest.mark.parametrize(
    ("client", "more"),
    [
        ("roo", {"alwaysAllow": ["listS3BucketsV2", "getK8sPodLogs"]}),
        ("roo", {"env": {"MAX_THINKING_TOKENS": "8000", "SSH_AUTH_SOCK": "/tmp/ssh-agent.sock"}}),
        ("codex", {"env_vars": ["Path", "ProgramFiles"]}),
    ],
)
def test_what_works_is_left_as_it_is(client, more):
    report, corrected = one(NPX | more, client)
    assert (report.problems, corrected) == ((), NPX | more)


def test_a_token_in_a_list_of_tools_is_not_echoed():
    assert TOKEN not in one(NPX | {"alwaysAllow": [TOKEN]}, "roo")[0].fixed


def test_a_password_that_is_also_a_name_changes_no_other_entry():
    other = {"command": "npx", "args": ["@org/myapp"]}
    report = checked({"mcpServers": {"db": {**NPX, "env": {"PASSWORD": "myapp"}}, "myapp": other}}, "cursor")
    fixed = {"db": {**NPX, "env": {"PASSWORD": "${env:PASSWORD}"}}, "myapp": other}
    assert json.loads(report.fixed)["mcpServers"] == fixed


@pytest.mark.parametrize(
    ("client", "text", "args"),
    [
        ("cursor", '{"mcpServers": {"a": {"command": "wiki", "args": [1.10]}}}', ["1.10"]),
        ("codex", '[mcp_servers.a]\ncommand = "wiki"\nargs = [1.10]', ["1.10"]),
        (
            "continue",
            "mcpServers:\n- {name: a, command: wiki, args: [1.10, 0123, no, 12:30]}",
            ["1.10", "0123", "no", "12:30"],
        ),
    ],
)
def test_a_value_without_quotes_keeps_its_spelling(client, text, args):
    assert entry_in(checked(text, client).fixed, client)["args"] == args


def test_variables_on_one_line_are_taken_apart():
    assert one(NPX | {"env": "A=1 B='two words'"}, "cursor")[1]["env"] == {"A": "1", "B": "two words"}
