import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.product import (
    COMMAND,
    PATIENCE,
    call_message,
    environment,
    free_port,
    over_stdio,
    process,
    run,
    text_of,
)
from tests.support.wire import PING, modern

HELLO = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "t", "version": "0"}}


def test_stdout_is_only_json_rpc_even_at_debug_level_with_the_hub_down(tmp_path):
    (tmp_path / ".env").write_text("MCP_HUB_REFRESH_SECONDS=another project's", encoding="utf-8")
    messages = [
        {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        call_message("list_mcp_servers"),
    ]
    lines = "".join(json.dumps(message) + "\n" for message in messages)
    hub = f"http://127.0.0.1:{free_port()}"
    done = run(tmp_path, "--stdio", input=lines, MCP_HUB_URL=hub, MCP_HUB_LOG_LEVEL="debug")
    hello, call = map(json.loads, done.stdout.splitlines())
    assert hello["result"]["protocolVersion"] == "2024-11-05"
    assert "cannot be reached" in text_of(call["result"])
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)


def test_every_line_that_cannot_be_served_gets_one_error_and_the_session_goes_on(tmp_path):
    expected = {
        "not json": (None, -32700),
        '{"jsonrpc": "2.0", "id": 3, "method": "pi': (None, -32700),
        "[" * 100_000: (None, -32700),
        json.dumps([PING, PING]): (None, -32600),
        "[]": (None, -32600),
        "7": (None, -32600),
        "{}": (None, -32600),
        '{"jsonrpc": "2.0", "id": 4}': (4, -32600),
        '{"jsonrpc": "2.0", "id": "\\ud800"}': (None, -32600),
        '{"jsonrpc": "2.0", "id": 5, "method": 7}': (5, -32600),
        json.dumps(PING).ljust(9 * 2**20): (None, -32600),
    }
    unanswered = [
        "",
        '{"jsonrpc": "2.0", "method": "notifications/x", "params": 7}',
        '{"id": 9, "result": {}}',
    ]
    lines = [*expected, *unanswered, "\ufeff" + json.dumps(PING) + "\r"]
    done = run(tmp_path, "--stdio", "--toolsets", "utility", input="\n".join(lines) + "\n")
    *errors, pong = map(json.loads, done.stdout.splitlines())
    assert [(reply["id"], reply["error"]["code"]) for reply in errors] == list(expected.values())
    assert pong == {"jsonrpc": "2.0", "id": 1, "result": {}}


def test_a_client_that_gave_up_on_its_probe_can_initialize_and_a_signal_ends_the_wait_for_more(tmp_path):
    messages = [
        modern({"jsonrpc": "2.0", "id": "probe", "method": "server/discover"}),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "probe"}},
        {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        call_message("calculate", expression="6 * 7"),
    ]
    command = [*COMMAND, "--stdio", "--toolsets", "utility"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with process(command, env=environment(tmp_path), cwd=tmp_path, **pipes) as server:
        print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
        probe, hello, call = (json.loads(server.stdout.readline())["result"] for _ in range(3))
        assert "2026-07-28" in probe["supportedVersions"]
        assert (hello["protocolVersion"], text_of(call)) == ("2024-11-05", "6 * 7 = 42")
        if sys.platform == "linux":  # Windows needs the pipe off descriptor 0, but only here can we look
            assert Path(f"/proc/{server.pid}/fd/0").readlink() == Path(os.devnull)
            server.terminate()
            assert server.wait(PATIENCE) == 0


async def test_the_demo_serves_the_newest_revision(tmp_path):
    async with over_stdio(tmp_path, "--demo", mode="2026-07-28") as client:
        assert (await client.call_tool("get_mcp_server_details", {"server_id": 2})).structured_content[
            "id"
        ] == 2
