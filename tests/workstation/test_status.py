"""`status`, as a process that asks a deployment."""

import json
import os

import pytest

from tests.support.messages import says
from tests.support.product import eventually, free_port, run
from tests.workstation.support import SECRET, listing, remote_entry

CURSOR, CLINE = "~/.cursor/mcp.json", "~/.cline/data/settings/cline_mcp_settings.json"
HEADERS = {"Authorization": f"Bearer {SECRET}"}


def states(report):
    return {entry["name"]: entry["state"] for entry in report["entries"]}


def messages(item):
    return [problem["message"] for problem in item["problems"]]


def test_it_lists_every_file_and_entry_starts_nothing_and_holds_no_value(machine, acme):
    notes = {
        "command": "recording-server",
        "args": ["notes"],
        "env": {"API_KEY": SECRET, "MODE": "teal", "PIN": 975310},
    }
    clock = {"type": "http", "url": f"{acme.remote}/clock/mcp"}
    here, elsewhere = ({"mcpServers": {name: clock}} for name in ("clock", "of-another-project"))
    machine.write(
        "~/.claude.json",
        {"history": "x" * 600_000, "projects": {str(machine.project): here, "/x": elsewhere}},
    )
    machine.write(
        "~/elsewhere/config.toml", '[mcp_servers.own]\ncommand = "npx"\nargs = ["-y", "own-tool"]\n'
    )
    machine.write("~/.config/goose/config.yaml", "extensions:\n  developer: {type: builtin}\n")
    machine.write(".roo/mcp.json", {"mcpServers": {"notes": notes}})
    machine.write(".vscode/mcp.json", '{"servers": ')
    os.mkfifo(machine.path(".mcp.json"))

    variables = {"CODEX_HOME": machine.path("~/elsewhere"), "code": 1}
    report = machine.status(**variables)
    assert states(report) == {"notes": "approved", "clock": "approved", "own": "not_listed"}
    read = {os.path.relpath(file["file"], machine.home): file["read"] for file in report["files"]}
    assert read == {
        **dict.fromkeys((".claude.json", "elsewhere/config.toml", ".config/goose/config.yaml"), True),
        **{"project/.roo/mcp.json": True, "project/.vscode/mcp.json": False, "project/.mcp.json": False},
    }
    entries = {entry["name"]: entry for entry in report["entries"]}
    assert (entries["notes"]["variables"], entries["own"]["package"]) == (
        ["API_KEY", "MODE", "PIN"],
        "own-tool",
    )
    assert says(messages(entries["notes"]), "check.secret_in_clear", where="`API_KEY`")
    assert says(entries["clock"]["warnings"], "warning.announcement", text="Down on Friday.")

    printed = machine.run("status", **variables)
    assert says(printed, "workstation.not_parsable", file=".vscode/mcp.json")
    assert ("not in the catalog  own" in printed, "Down on Friday." in printed) == (True, True)
    assert not any(value in json.dumps(report) + printed for value in (SECRET, "teal", "975310"))
    assert not machine.starts.exists()


def test_an_entry_follows_its_server_once_the_move_is_approved_and_keeps_all_else(machine, acme):
    old, new = (f"{acme.remote}/{name}/mcp" for name in ("moving", "moved"))
    text = f"""{{"mcpServers": {{
      "moving": {{
        "url": "{old}", // from the Hub
        "headers": {json.dumps(HEADERS)}, "alwaysAllow": ["greet"]
      }}}}}}"""
    machine.write(CURSOR, text)
    acme.edit(7, **listing("moving", remote_entry(new)))
    assert states(machine.status("--fix", "--yes")) == {"moving": "awaiting_approval"}
    assert machine.text(CURSOR) == text

    acme.approve(7)
    assert states(machine.status(code=1)) == {"moving": "moved"}
    assert says(machine.run("status", "--fix", code=1), "workstation.needs_yes")
    assert machine.text(CURSOR) == text
    assert SECRET not in machine.run("status", "--fix", "--yes")
    assert machine.text(CURSOR) == text.replace(old, new)


def test_fix_does_not_correct_an_entry_to_an_address_that_awaits_approval(machine, acme):
    acme.edit(10, **listing("restless", remote_entry(f"{acme.remote}/unvetted/mcp")))
    entry = {"type": "sse", "url": f"{acme.remote}/unvetted/sse", "headers": HEADERS}
    machine.write(CLINE, {"mcpServers": {"restless": entry}})
    machine.run("status", "--fix", "--yes")
    assert machine.servers(CLINE)["restless"]["url"] == entry["url"]


def test_a_server_is_withdrawn_whether_the_hub_rejects_it_or_deletes_it(machine, acme):
    names = ("rejected", "deleted")
    machine.write(CURSOR, {"mcpServers": {name: {"url": f"{acme.remote}/{name}/mcp"} for name in names}})
    acme.edit(8, status="rejected")
    acme.edit(9)
    assert states(machine.status(code=1)) == dict.fromkeys(names, "withdrawn")


def test_a_blocked_server_is_withdrawn_with_the_operators_reason_and_cannot_be_added(machine, acme):
    machine.write(CURSOR, {"mcpServers": {"blocked": {"url": f"{acme.remote}/blocked/mcp"}}})
    run(acme.deployment.folder, "block", 12, "--reason", "It leaks tickets.", MCP_HUB_URL=acme.hub.url)
    eventually(lambda: not acme.call("get_install_config", server_id=12, client="roo")["snippet"])
    printed = machine.run("status", code=1)
    assert ("withdrawn           blocked" in printed, "It leaks tickets." in printed) == (True, True)
    assert "It leaks tickets." in machine.run("add", 12, "--yes", code=1)


def test_fix_corrects_keys_and_types_in_place(machine, acme):
    text = f"""{{
  "mcpServers": {{ // pasted from a README
    "clock": {{"serverUrl": "{acme.remote}/clock/mcp", "type": "streamableHttp"}}, // mine
    "box": {{"type": "stdio", "command": "docker", "args": ["run", /* mind */ "img", "--token", "{SECRET}1"]}}
  }}
}}"""
    machine.write(".vscode/mcp.json", text)
    assert says(machine.run("status", code=1), "workstation.can_fix")
    machine.run("status", "--fix", "--yes")
    corrections = {
        '"mcpServers"': '"servers"',
        "serverUrl": "url",
        "streamableHttp": "http",
        '"img"': '"-i", "img"',
    }
    for wrong, right in corrections.items():
        text = text.replace(wrong, right)
    assert machine.text(".vscode/mcp.json") == text


@pytest.mark.parametrize(
    "servers",
    [
        {"command": "npx", "args": ["pkg", "--token", SECRET]},
        {"a": None, "b": ["npx", "--token", SECRET], "c": {}},
    ],
    ids=["no name", "no objects"],
)
def test_servers_in_a_wrong_shape_are_reported_and_left_alone(machine, servers):
    before = machine.write(CURSOR, {"mcpServers": servers}).read_bytes()
    printed = machine.run("status", "--fix", "--yes", code=1)
    assert ("error: " in printed, SECRET in printed) == (True, False)
    assert machine.path(CURSOR).read_bytes() == before


@pytest.mark.parametrize(
    ("file", "wrong", "right"),
    [
        (
            "~/.config/goose/config.yaml",
            "extensions:\n  a:\n    name: a\n    enabled: true\n    type: stdio\n    cmd: a\n    args: [1.10]\n"
            "    env:\n      ZIP: 01234  # Seoul\n      AT: 12:30\n      NO: no\n      TEL: +8210\n",
            'extensions:\n  a:\n    name: a\n    enabled: true\n    type: stdio\n    cmd: a\n    args: ["1.10"]\n'
            '    envs:\n      ZIP: "01234"  # Seoul\n      AT: 12:30\n      NO: no\n      TEL: "+8210"\n',
        ),
        (
            "~/.codex/config.toml",
            '[mcp_servers.a]\ncommand = "a"\nargs = []\n[mcp_servers.a.environment]\n# mine\nV = 1.10\n',
            '[mcp_servers.a]\ncommand = "a"\nargs = []\n[mcp_servers.a.env]\n# mine\nV = "1.10"\n',
        ),
        (
            CURSOR,
            '{"mcpServers": {"a": {"command": "docker", "agrs": ["run", "-t", "--rm" /* tidy */, "img"]}}}',
            '{"mcpServers": {"a": {"command": "docker", "args": ["run", "--rm" /* tidy */, "-i", "img"]}}}',
        ),
        (
            ".continue/mcpServers/a.yaml",
            "mcpServers:\n- {name: a, command: uvx one}\n- {name: a, command: uvx two}\n- uses: a/b\n",
            "mcpServers:\n- {name: a, command: uvx, args: [one]}\n"
            "- {name: a, command: uvx, args: [two]}\n- uses: a/b\n",
        ),
    ],
    ids=["yaml's numbers", "toml's", "comments", "namesakes"],
)
def test_fix_keeps_every_value_as_it_was_written_and_every_comment(machine, file, wrong, right):
    machine.write(file, wrong)
    machine.run("status", "--fix", "--yes")
    assert machine.text(file) == right


A, B = '"a": {"command": "uvx", "args": ["a"]}', '"b": {"command": "uvx", /* mine */ "args": ["b"]}'


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {A}, B}',
        '{"mcpServers": {B}, "mcpServers": {A}}',
        '{"mcpServers": {A}, "servers": {B}}',
        '{"mcpServers": {A, "mcpServers": {B}}}',
        '{"mcpSevers": {A, B}}',
        "{A, B}",
    ],
)
def test_a_server_outside_the_clients_list_is_listed_and_moved_into_it(machine, text):
    machine.write(CURSOR, text.replace("A", A).replace("B", B))
    assert sorted(
        states(json.loads(run(machine.project, "status", "--json", **machine.settings).stdout))
    ) == ["a", "b"]
    machine.run("status", "--fix", "--yes")
    assert machine.text(CURSOR) == f'{{"mcpServers": {{{A}, {B}}}}}'


def test_fix_takes_out_commas_that_the_client_refuses_and_leaves_another_clients_list(machine):
    text = '{"mcpServers": {"a": {"command": "a",}}, "servers": {"b": {"command": "b"}}}'
    machine.write(".mcp.json", text)
    machine.run("status", "--fix", "--yes", code=1)
    assert machine.text(".mcp.json") == text.replace(",}", "}")


def test_the_name_of_a_variable_is_not_taken_for_a_secret(machine):
    entry = {"type": "streamable_http", "uri": "https://a.example/mcp", "env_keys": ["LST25_MCP_TOKEN"]}
    entry["headers"] = {"Authorization": "Bearer ${LST25_MCP_TOKEN}"}
    machine.write("~/.config/goose/config.yaml", f"extensions:\n  a: {json.dumps(entry)}\n")
    assert [messages(it) for it in machine.status()["entries"]] == [[]]


def test_with_the_deployment_down_entries_are_listed_as_unknown(machine, acme):
    machine.write(CURSOR, {"mcpServers": {"clock": {"url": f"{acme.remote}/clock/mcp"}}})
    report = machine.status(code=1, MCP_HUB_SERVER_URL=f"http://127.0.0.1:{free_port()}")
    assert states(report) == {"clock": "unknown"}
    assert says(report["notices"], "upstream.connection_failed", setting="MCP_HUB_SERVER_URL")


def test_below_a_repositorys_root_the_projects_files_are_still_found(machine):
    machine.path(".git").mkdir()
    machine.write(".mcp.json", {"mcpServers": {"own": {"command": "own"}}})
    machine.project = machine.write("src/deep/file", "").parent
    assert [(it["name"], it["client"]) for it in machine.status()["entries"]] == [("own", "claude-code")]
