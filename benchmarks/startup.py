"""How long a client waits for the tool list over stdio, beside a bare server made with the same SDK.

    python benchmarks/startup.py [--runs N]

A run starts a process, does the handshake, and asks for `tools/list`. It ends when the list arrives. Ours has
the default toolset and model setting, an empty cache and a mock Hub. The two servers take turns, so that a busy
machine slows both alike. Exits with 1 if the median wall time or CPU time is above 1.2 times the bare server's.

Compile the sources first (`python -m compileall src`) wherever Python does not keep bytecode by itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median
from typing import IO, Any, NamedTuple

import psutil

from mcp_hub_mcp.settings import VARIABLES
from mock_hub import MockHub, running

MAX_RATIO = 1.2

# The SDK's low-level server, which is its quickest to start, with one tool.
BARE_SERVER = """
import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp_types import ListToolsResult, Tool

async def list_tools(context, params):
    return ListToolsResult(tools=[Tool(name="echo", input_schema={"type": "object"})])

async def main():
    server = Server("bare", on_list_tools=list_tools)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())

anyio.run(main)
"""
COMMANDS = {
    "bare SDK server": [sys.executable, "-c", BARE_SERVER],
    "mcp-hub-mcp": [sys.executable, "-m", "mcp_hub_mcp", "--stdio"],
}
HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # of the process and its children


def send(pipe: IO[bytes], **message: Any) -> None:
    pipe.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    pipe.flush()


def cpu_seconds(pid: int) -> float:
    server = psutil.Process(pid)
    times = [process.cpu_times() for process in (server, *server.children(recursive=True))]
    return sum(used.user + used.system for used in times)


def time_start(command: list[str], hub_url: str) -> Timing:
    with tempfile.TemporaryDirectory() as cache:
        inherited = {name: value for name, value in os.environ.items() if name not in VARIABLES}
        settings = {"MCP_HUB_URL": hub_url, "MCP_HUB_CACHE_DIR": cache, "MCP_HUB_LOG_LEVEL": "error"}
        settings["MCP_HUB_DATA_DIR"] = cache
        # A start that reaches the model must not download it anew in every run.
        environment = inherited | settings | {"HF_HUB_OFFLINE": "1"}
        started = time.perf_counter()
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as server:
            assert server.stdin
            assert server.stdout
            send(server.stdin, id=1, method="initialize", params=HANDSHAKE)
            assert "result" in json.loads(server.stdout.readline())
            send(server.stdin, method="notifications/initialized")
            send(server.stdin, id=2, method="tools/list")
            assert json.loads(server.stdout.readline())["result"]["tools"]
            return Timing(time.perf_counter() - started, cpu_seconds(server.pid))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=15, help="starts of each server")
    runs = parser.parse_args().runs

    timings: dict[str, list[Timing]] = {name: [] for name in COMMANDS}
    with running(MockHub()) as hub_url:
        for command in COMMANDS.values():
            time_start(command, hub_url)  # not counted: it fills the system's file cache
        for _ in range(runs):
            for name, command in COMMANDS.items():
                timings[name].append(time_start(command, hub_url))

    print(f"{f'Median of {runs} starts':<22}{'wall':>8}{'CPU':>10}")
    medians = []
    for name, measured in timings.items():
        wall = median(timing.wall_seconds for timing in measured)
        cpu = median(timing.cpu_seconds for timing in measured)
        medians.append(Timing(wall, cpu))
        print(f"{name:<22}{wall:>8.2f} s{cpu:>8.2f} s")
    bare, ours = medians
    wall_ratio, cpu_ratio = ours.wall_seconds / bare.wall_seconds, ours.cpu_seconds / bare.cpu_seconds
    print(f"{'ratio':<22}{wall_ratio:>8.2f}{cpu_ratio:>10.2f}    (at most {MAX_RATIO})")
    if max(wall_ratio, cpu_ratio) > MAX_RATIO:
        sys.exit(1)


if __name__ == "__main__":
    main()
