"""`mcp-hub-mcp try`. tests/probe has a test for each way in which a server can fail."""

import json
import signal
import subprocess
import sys

import psutil
import pytest
import tomli_w

from tests.docs.pages import example
from tests.probe.samples import Reply, mcp_reply, running_sdk_server, scripted, stdio_command
from tests.support.messages import says
from tests.support.product import COMMAND, PATIENCE, environment, eventually, run

SECRET = "plainword"  # only its place shows it to be one


def local(*flags, **more):
    command, *args = stdio_command(*flags)
    return {"command": command, "args": args, **more}


def write(folder, entries, file=".mcp.json", **more):
    (folder / file).parent.mkdir(exist_ok=True)
    top = "servers" if "vscode" in file else "mcpServers"
    (folder / file).write_text(json.dumps({top: entries, **more}), encoding="utf-8")
    return file


def outcomes(folder, *args, **variables):
    done = run(folder, "try", *args, "--json", **variables)
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0 if report["ok"] else 1, "")
    assert SECRET not in done.stdout
    return {entry["name"]: entry for entry in report["entries"]}


def test_each_failure_has_its_cause_and_spares_the_other_entries(tmp_path):
    def guarded(request):
        return mcp_reply(request) if request.headers["Authorization"] == f"Bearer {SECRET}" else Reply(401)

    with scripted(guarded) as remote, running_sdk_server("streamable-http") as sdk:
        http = {"type": "http", "url": remote.url + "/mcp"}
        entries = {
            "works": local("--record", tmp_path / "received"),
            "signed-in": http | {"headers": {"Authorization": "Bearer ${KEY}"}},
            "default": local("--name", "${UNSET:-fallback}"),
            "missing": {"command": "no-such-program"},
            "line": {"command": "node server.js"},
            "crashes": local("--stderr", "login refused for $DB", "--exit", 3, env={"DB": "${KEY}"}),
            "chatty": local("--stdout", "Starting up"),
            "unset": local(env={"TOKEN": "${UNSET}"}),
            "foreign": local(env={"TOKEN": "${env:KEY}"}),
            "anonymous": http,
            "sse": {"type": "sse", "url": sdk + "/mcp"},
            "path": {"type": "http", "url": sdk + "/sse"},
            "off": local(disabled=True),
        }
        found = outcomes(tmp_path, write(tmp_path, entries), KEY=SECRET)
    assert {name: it["cause"] or it["status"] for name, it in found.items()} == {
        **dict.fromkeys(("works", "signed-in", "default"), "ok"),
        "missing": "command_not_found",
        "line": "bad_config",
        "crashes": "exited",
        "chatty": "stray_output",
        "unset": "unset_variable",
        "foreign": "bad_config",
        "anonymous": "credential_missing",
        "sse": "wrong_transport",
        "path": "wrong_path",
        "off": "skipped",
    }
    assert [name for name, it in found.items() if it["status"] == "failed" and not it["fix"]] == []
    assert found["crashes"]["output"] == "login refused for [hidden]"
    assert found["default"]["message"].startswith("fallback")
    assert "tools/call" not in (tmp_path / "received").read_text(encoding="utf-8")


def test_the_report_is_the_one_in_the_docs(tmp_path):
    tracker = {"type": "http", "url": "https://example.com/mcp", "headers": {"X-Token": "${TRACKER_TOKEN}"}}
    done = run(tmp_path, "try", write(tmp_path, {"notes": local(), "tracker": tracker}))
    shown = example("install.md", "$ mcp-hub-mcp try").splitlines()[1:]
    printed = done.stdout.splitlines()
    assert (done.returncode, printed[0][:40], printed[1:]) == (1, shown[0][:40], shown[1:])


def test_a_name_picks_one_entry_and_a_timeout_is_named(tmp_path):
    file = write(
        tmp_path, {"slow": local("--hang-on", "initialize"), "missing": {"command": "no-such-program"}}
    )
    assert [it["cause"] for it in outcomes(tmp_path, file, "slow", "--timeout", 2).values()] == ["timeout"]


def test_a_secret_is_hidden_however_the_server_spells_it(tmp_path):
    entry = local(
        "--stderr", 'as p%40ss%22word or p@ss\\"word', "--exit", 1, env={"DB_PASSWORD": 'p@ss"word'}
    )
    assert outcomes(tmp_path, write(tmp_path, {"a": entry}))["a"]["output"] == "as [hidden] or [hidden]"


def test_codex_passes_on_only_the_variables_that_are_named(tmp_path):
    entries = {
        "named": local("--name", "got-$COLOUR", env_vars=["COLOUR"]),
        "other": local("--name", "got-$SHADE"),
    }
    (tmp_path / "config.toml").write_text(tomli_w.dumps({"mcp_servers": entries}), encoding="utf-8")
    found = outcomes(tmp_path, "config.toml", COLOUR="red", SHADE="red")
    assert [it["message"].split()[0] for it in found.values()] == ["got-red", "got-$SHADE"]


def test_vs_codes_inputs_env_file_and_workspace_are_resolved(tmp_path):
    (tmp_path / "vars").write_text("A=one\n", encoding="utf-8")
    entry = local("--name", "$A-${input:b}-${workspaceFolderBasename}", envFile="${workspaceFolder}/vars")
    file = write(tmp_path, {"a": entry}, ".vscode/mcp.json", inputs=[{"id": "b", "type": "promptString"}])
    assert outcomes(tmp_path, file, b="two")["a"]["message"].startswith(f"one-two-{tmp_path.name}")


@pytest.mark.parametrize(
    ("text", "args", "code", "params"),
    [
        ('{"mcpServers": {"a": 1,,}}', (), "trial.syntax_error", {"line": 1}),
        ('{"servers": {"a": {"command": "a"}}}', (), "trial.would_not_load", {"client": "Claude Code"}),
        ('{"mcpServers": {"a": {"command": "a"}}}', ("b",), "trial.no_such_entry", {"names": "a"}),
    ],
)
def test_a_file_that_cannot_be_tried_gets_one_line(tmp_path, text, args, code, params):
    (tmp_path / ".mcp.json").write_text(text, encoding="utf-8")
    done = run(tmp_path, "try", ".mcp.json", *args)
    assert (done.returncode, says(done.stderr, code, **params), done.stderr.count("\n")) == (1, True, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_it_leaves_no_process_behind(tmp_path, stop):
    ids, received = tmp_path / "ids", tmp_path / "received"
    file = write(tmp_path, {"a": local("--children", ids, "--record", received, "--hang-on", "initialize")})
    command, env = [*COMMAND, "try", file, "--timeout", "600"], environment(tmp_path)
    # A shell's background job ignores SIGINT, and would hand that down.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    trying = subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, encoding="utf-8")
    signal.signal(signal.SIGINT, inherited)
    with trying:
        eventually(received.exists)
        started = [psutil.Process(pid) for pid in json.loads(ids.read_text(encoding="utf-8"))]
        trying.send_signal(stop)
        assert "Traceback" not in trying.communicate(timeout=PATIENCE)[1]
    assert trying.returncode != 0
    assert [it for it in started if it.is_running() and it.status() != psutil.STATUS_ZOMBIE] == []


def test_roo_code_is_imitated_in_its_revision_its_strictness_and_asking_for_unannounced_tools(tmp_path):
    def server(request):
        reply = mcp_reply(request)
        body = json.loads(reply.body or "{}")
        result = body.get("result", {})
        if "capabilities" in result and request.path == "/late":
            result["protocolVersion"] = "2025-06-18"
        elif "capabilities" in result and request.path == "/unannounced":
            result["capabilities"] = {}
        elif "tools" in result and request.path == "/nulls":
            result["nextCursor"] = result["tools"][0]["description"] = None
        return Reply(reply.status, reply.headers, json.dumps(body).encode() if body else b"")

    with scripted(server) as remote:
        entries = {
            it: {"type": "streamable-http", "url": f"{remote.url}/{it}"}
            for it in ("late", "unannounced", "nulls")
        }
        found = outcomes(tmp_path, write(tmp_path, entries, ".roo/mcp.json"))
    assert says(found["late"]["message"], "trial.revision_too_new", found="2025-06-18")
    assert (found["unannounced"]["tools"], found["unannounced"]["warnings"]) == (["tool_0", "tool_1"], [])
    assert says(found["nulls"]["warnings"], "trial.nulls", fields="description, nextCursor")


def test_nothing_is_tried_of_a_file_that_roo_code_would_refuse(tmp_path):
    done = run(tmp_path, "try", write(tmp_path, {"good": local(), "bad": local(env=None)}, ".roo/mcp.json"))
    assert (done.returncode, done.stdout) == (1, "")
    assert says(done.stderr, "check.refuses_file", key="`env`")
