"""Probing real processes."""

import asyncio
import json
import os
import re
import sys

import psutil
import pytest

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe import Command, ListedTool, Success, probe
from tests.probe.samples import SECRET, hide, stdio_command
from tests.support.messages import codes, says

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files and signals")
BRIEF = 2  # for a server that never answers: long enough to start Python on a busy machine


async def run(command, *args, timeout=60, cwd=None, **env):
    return await probe(Command(command, args, {"TOKEN": SECRET, **env}, cwd), timeout=timeout, hide=hide)


async def sample(*flags, **options):
    return await run(*stdio_command(*flags), **options)


async def until_timed_out(*flags, reached):
    """Allows more and more time, until the server gets as far as the test needs before it runs out."""
    for timeout in (0.5, BRIEF, 20):
        result = await sample(*flags, timeout=timeout)
        if reached(result):
            break
    return result


def script(folder, text, mode=0o755):
    path = folder / "server"
    path.write_text(text, encoding="utf-8")
    path.chmod(mode)
    return str(path)


async def test_lists_every_page_calls_nothing_and_offers_nothing(tmp_path):
    record = tmp_path / "record"
    result = await sample("--tools", 3, "--page-size", 2, "--record", record, "--stderr", "a log line")

    schema = {"type": "object", "properties": {}, "title": "sample"}
    tools = tuple(ListedTool(f"tool_{n}", "A tool of sample.", schema, None, None) for n in range(3))
    assert result == Success("sample", "1.2.3", "2025-06-18", "stdio", tools, True, (), result.seconds)
    sent = [json.loads(line) for line in record.read_text(encoding="utf-8").splitlines()]
    assert [each["method"] for each in sent] == [
        "initialize",
        "notifications/initialized",
        *["tools/list"] * 2,
    ]
    assert sent[0]["params"]["capabilities"] == {}


@pytest.mark.parametrize("fault", ["--crash-on", "--hang-on"])
async def test_a_server_that_cannot_bear_discover_works(fault):
    assert len((await sample(fault, "server/discover")).tools) == 2


async def test_a_server_without_a_handshake_works_with_a_warning():
    result = await sample("--no-handshake")
    assert (result.server_name, result.protocol_version, len(result.tools)) == ("sample", "2026-07-28", 2)
    assert codes(result.warnings) == ["probe.refuses_initialize"]


async def test_a_server_without_tools_works():
    assert (await sample("--tools", 0)).tools == ()


async def test_the_process_gets_only_the_given_environment_and_its_words_are_cleaned(monkeypatch):
    monkeypatch.setenv("HOME", "/ours")
    result = await sample("--name", "\x1b[2J$TOKEN $HOME")
    assert result.server_name == result.tools[0].input_schema["title"] == "*** $HOME"
    assert SECRET not in repr(result)


@pytest.mark.parametrize(
    ("flags", "count", "warning"),
    [
        (["--tools", 10_000], 1000, Message("probe.too_many_tools", count=1000)),
        (["--paging", "endless"], 0, Message("probe.too_many_pages", count=200)),
        (["--paging", "repeating"], 2, Message("probe.pages_repeat")),
    ],
)
async def test_a_list_without_end_is_cut_short(flags, count, warning):
    result = await sample(*flags)
    assert (len(result.tools), result.tools_complete) == (count, False)
    assert result.warnings == (warning,)


@posix_only
async def test_a_command_is_looked_up_on_its_own_path_and_from_its_own_folder(tmp_path):
    script(tmp_path, '#!/bin/sh\nexec "$@"\n')
    assert isinstance(await run("server", *stdio_command(), PATH=str(tmp_path)), Success)
    assert isinstance(await run("./server", *stdio_command(), cwd=str(tmp_path)), Success)

    result = await run("sh", PATH=str(tmp_path))
    assert result.cause == "command_not_found"
    assert result.message.params["path"] == str(tmp_path)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("npx -y server", "probe.arguments_in_command_fix"),
        ("~/bin/server", "probe.tilde_fix"),
        ("./absent", "probe.no_such_file_fix"),
    ],
)
async def test_command_not_found(command, advice, tmp_path):
    result = await run(command, cwd=str(tmp_path), PATH=str(tmp_path))
    assert result.cause == "command_not_found"
    assert result.fix.code == advice


@posix_only
@pytest.mark.parametrize(
    ("text", "mode", "expected"),
    [
        ("#!/bin/sh\n", 0o644, Message("probe.not_executable")),
        ("#!/gone/python\n", 0o755, Message("probe.no_interpreter")),
        ("#!/bin/sh\r\n", 0o755, Message("probe.no_interpreter")),
        ("print('no first line')\n", 0o755, Message("probe.not_started", detail="Exec format error")),
    ],
)
async def test_not_executable(text, mode, expected, tmp_path):
    result = await run(script(tmp_path, text, mode))
    assert result.cause == "not_executable"
    assert says(result.message, expected.code, **expected.params)


async def test_a_folder_is_not_executable(tmp_path):
    assert (await run(str(tmp_path))).cause == "not_executable"


async def test_missing_cwd(tmp_path):
    assert (await sample(cwd=str(tmp_path / "gone"))).cause == "cwd_not_found"


async def test_invalid_command():
    assert (await run(" ")).cause == "invalid_command"
    assert (await sample("a\0b")).cause == "invalid_command"
    assert (await sample(**{"A=B": "c"})).cause == "invalid_command"


async def test_an_exit_gives_the_status_and_the_last_words_of_both_streams():
    result = await sample("--stdout", "usage: server", "--stderr", "\x1b[31mbad key $TOKEN", "--exit", 3)
    assert (result.cause, result.output) == ("exited", "usage: server\nbad key ***")
    assert result.message == Message("probe.exited", status=3, step="initialize")


async def test_a_crash_after_the_handshake():
    result = await sample("--crash-on", "tools/list")
    assert result.message == Message("probe.exited", status=1, step="tools/list")
    assert result.output.endswith("RuntimeError: cannot handle tools/list")


@posix_only
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("kill -9 $$", Message("probe.killed", signal=9)),
        ("/bin/sleep 120 & exit 4", Message("probe.exited", status=4)),
        ("", Message("probe.exited", status=0)),
    ],
)
async def test_other_ways_to_exit(line, expected):
    result = await run("/bin/sh", "-c", line)
    assert result.cause == "exited"
    assert says(result.message, expected.code, **expected.params)


async def test_a_banner_fails_even_if_the_server_then_works():
    result = await sample("--stdout", "Started with $TOKEN")
    assert result.cause == "stray_output"
    assert result.message == Message("probe.answers_with_stray_output", text="Started with ***")


async def test_blank_lines_are_no_banner():
    assert isinstance(await sample("--stdout", "\r\n"), Success)


@posix_only
async def test_a_prompt_without_a_line_end_is_quoted():
    result = await run("/bin/sh", "-c", "printf 'Proceed? (y) '; while read line; do :; done", timeout=BRIEF)
    assert result.cause == "stray_output"
    assert result.message.params["text"] == "Proceed? (y)"


async def test_a_process_that_opens_a_port_instead():
    result = await until_timed_out("--listen", reached=lambda result: result.output)
    assert result.cause == "not_stdio"
    assert result.message.params["ports"] == re.search(r"port (\d+)", result.output)[1]


async def test_silence_times_out_with_the_last_words():
    flags = ["--stderr", "Downloading", "--hang-on", "initialize"]
    result = await until_timed_out(*flags, reached=lambda result: result.output)
    assert (result.cause, result.output) == ("timeout", "Downloading")


async def test_an_error_reply_is_quoted():
    result = await sample("--refuse", "initialize", "--name", "$TOKEN")
    assert result.cause == "protocol_error"
    assert result.message == Message(
        "probe.rpc_error", step="initialize", code=-32603, text="*** is not ready"
    )


async def test_an_invalid_tool_is_named_by_its_place():
    result = await sample("--invalid-tools")
    assert result.cause == "protocol_error"
    assert "tools.0.inputSchema" in result.message.params["detail"]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("stderr", "timeout"),
        ("stdout", "stray_output"),
        ("one-line", "stray_output"),
        ("pings", "too_much_output"),
    ],
)
async def test_a_flood_gives_a_short_result(kind, cause):
    result = await until_timed_out("--flood", kind, reached=lambda result: result.cause == cause)
    assert result.cause == cause
    assert len(repr(result)) < 3000


def survivors(path):
    ids = json.loads(path.read_text(encoding="utf-8"))
    assert len(ids) == 4
    alive = [psutil.Process(pid) for pid in ids if psutil.pid_exists(pid)]
    return [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]


@posix_only
async def test_no_process_outlives_a_success_and_no_other_is_touched(tmp_path):
    probing = asyncio.create_task(sample("--children", tmp_path / "ids"))
    await asyncio.sleep(0)
    bystander = await asyncio.create_subprocess_exec("/bin/cat", stdin=asyncio.subprocess.PIPE)
    assert isinstance(await probing, Success)
    assert survivors(tmp_path / "ids") == []
    await bystander.communicate(b"")
    assert bystander.returncode == os.EX_OK


@posix_only
async def test_no_process_outlives_a_timeout(tmp_path):
    ids = tmp_path / "ids"
    flags = ["--children", ids, "--hang-on", "initialize", "--stderr", "ready"]
    assert (await until_timed_out(*flags, reached=lambda result: result.output)).cause == "timeout"
    assert survivors(ids) == []


@posix_only
@pytest.mark.parametrize("presses", [1, 5])
async def test_no_process_outlives_ctrl_c(presses, tmp_path):
    ids = tmp_path / "ids"
    probing = asyncio.create_task(sample("--children", ids, "--hang-on", "initialize"))
    while not ids.exists() and not probing.done():
        await asyncio.sleep(0.02)
    for _ in range(presses):
        probing.cancel()
        await asyncio.sleep(0.05)
    with pytest.raises(asyncio.CancelledError):
        await probing
    assert survivors(ids) == []
