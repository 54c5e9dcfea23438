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
        {"mcpServers": {"a": {"command": f"npx pkg --token {SECRET}"}, "b": {"command": "b"}}},
        {"a": None, "b": ["npx", "--token", SECRET], "c": {}},
    ],
    ids=["no name", "nested", "no objects"],
)
def test_servers_in_a_wrong_shape_are_reported_and_left_alone(machine, servers):
    before = machine.write(CURSOR, {"mcpServers": servers}).read_bytes()
    printed = machine.run("status", "--fix", "--yes", code=1)
    assert ("error: " in printed, SECRET in printed) == (True, False)
    assert machine.path(CURSOR).read_bytes() == before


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
