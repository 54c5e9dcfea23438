"""The product as a real process, and the SDK's own client to talk to it."""

import json
import os
import random
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support import forking

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "mcp_hub_mcp"]
PATIENCE = 60  # seconds; only a failing test waits this long

# One TLS context for all: httpx would otherwise load the public roots for each request, even over plain HTTP.
_TRUST = ssl.create_default_context()
_REQUEST = {"timeout": PATIENCE, "trust_env": False, "verify": _TRUST}

_OURS = re.compile(r"MCP_HUB_.*|HOST|PORT|DATA_DIR|RAG_CONTEXT_DATA_DIR|OPENAI_.*|LLM_MODEL")


def hub_state():
    """The data behind the Hub's recordings: 25 approved servers, 3 pending and 2 rejected."""
    return json.loads((ROOT / "tests/data/hub/state.json").read_text(encoding="utf-8"))


def environment(folder, **settings):
    """Ours, without the developer's settings, with no Hub or model unless given. All data goes in `folder`."""
    inherited = {name: value for name, value in os.environ.items() if not _OURS.fullmatch(name)}
    defaults = {
        "PORT": 0,
        "MCP_HUB_URL": "none",
        "MCP_HUB_EMBEDDING_MODEL": "none",
        "MCP_HUB_CACHE_DIR": folder / "cache",
        "MCP_HUB_DATA_DIR": folder / "catalog",
        "MCP_HUB_DRAIN_SECONDS": 0,
        "RAG_CONTEXT_DATA_DIR": folder / "memories",
        "PYTHONUTF8": 1,
    }
    return inherited | {
        name: str(value) for name, value in (defaults | settings).items() if value is not None
    }


def start(folder, args, settings, stdin, stdout, stderr):
    """The command as a process, whose streams are these files."""
    args, env = list(map(str, args)), environment(folder, **settings)
    # An interpreter reads these as it starts, which a forked one has done already.
    sets_up_python = any(name.startswith(("PYTHON", "LC_", "LANG", "OTEL_")) for name in settings)
    if forking.IS_USED and not sets_up_python and COMMAND[0] == sys.executable:
        return forking.Forked(args, env=env, cwd=folder, stdin=stdin, stdout=stdout, stderr=stderr)
    with stdin.open("rb") as source, stdout.open("ab") as output, stderr.open("ab") as errors:
        return subprocess.Popen(
            [*COMMAND, *args], env=env, cwd=folder, stdin=source, stdout=output, stderr=errors
        )


def run(folder, *args, input="", **settings):
    """A command, run to its end."""
    with tempfile.TemporaryDirectory() as streams:
        stdin, stdout, stderr = (Path(streams, name) for name in ("stdin", "stdout", "stderr"))
        stdin.write_text(input, encoding="utf-8")
        process = start(folder, args, settings, stdin, stdout, stderr)
        try:
            code = process.wait(2 * PATIENCE)
        finally:
            process.kill()
        return subprocess.CompletedProcess(
            args, code, *(it.read_text(encoding="utf-8") for it in (stdout, stderr))
        )


class Product:
    """A server process. `log` is all it has printed."""

    def __init__(self, folder, *args, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._log = folder, folder / f"server-{time.monotonic_ns()}.log"
        self._log.touch()
        self.process = start(folder, args, settings, Path(os.devnull), self._log, self._log)

    def __enter__(self):
        try:
            self.url = eventually(self._address)
        except BaseException:
            self.stop()
            raise
        self.port = int(self.url.rpartition(":")[2])
        return self

    def __exit__(self, *exc_info):
        self.stop()
        assert exc_info[0] or "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def get(self, path, **options):
        return httpx.get(self.url + path, **_REQUEST | options)

    def post(self, path, **options):
        return httpx.post(self.url + path, **_REQUEST | options)

    def call(self, tool, headers=None, /, **arguments):
        """One bare call to /mcp, for tests that are not about the transport. Returns the wire result."""
        reply = self.post("/mcp", json=call_message(tool, **arguments), headers=headers)
        assert reply.status_code == 200, reply.text
        return reply.json()["result"]

    def until_indexed(self):
        eventually(lambda: not self.get("/ready").json()["indexing"], 3 * PATIENCE)
        return self

    def _address(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"listening at (https?://\S+:\d+)", self.log)
        return found and found[1].replace("localhost", "127.0.0.1")


def call_message(tool, /, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }


@asynccontextmanager
async def connected(url, *, mode="legacy", token=None, verify=_TRUST, **options):
    """The SDK's client on a URL that ends in /sse or /mcp."""
    headers = {"authorization": f"Bearer {token}"} if token else {}

    def http_client(**given):
        return httpx2.AsyncClient(headers=headers, verify=verify, timeout=PATIENCE, trust_env=False)

    async with AsyncExitStack() as stack:
        if url.rstrip("/").endswith("/sse"):
            transport = sse_client(url, httpx_client_factory=http_client)
        else:
            transport = streamable_http_client(
                url, http_client=await stack.enter_async_context(http_client())
            )
        yield await stack.enter_async_context(Client(transport, mode=mode, **options))


@asynccontextmanager
async def over_stdio(folder, *args, mode="legacy", **settings):
    """The SDK's client on a process of its own."""
    server = StdioServerParameters(
        command=COMMAND[0],
        args=[*COMMAND[1:], "--stdio", *args],
        env=environment(folder, **settings),
        cwd=folder,
    )
    with (folder / "stdio.log").open("a", encoding="utf-8") as log:
        async with Client(stdio_client(server, errlog=log), mode=mode) as client:
            yield client


def text_of(result):
    """The text of an SDK result or of a wire result."""
    return result["content"][0]["text"] if isinstance(result, dict) else result.content[0].text


def eventually(check, seconds=PATIENCE):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def _share_of_ports():
    """Ports that no other worker has. They lie below the range from which the system hands out its own."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(20_000 + worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    return iter(random.sample(ports, len(ports)))  # shuffled, for two runs at once


_UNUSED_PORTS = _share_of_ports()


def free_port():
    """A port that no other test gets, so that it stays closed until it is used, and free during a restart."""
    for port in _UNUSED_PORTS:
        with suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port))
            return port
    raise OSError("No port is left for the tests.")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    """The path of a program that a test needs."""
    path = os.pathsep.join((os.environ["PATH"], "/usr/sbin"))
    return shutil.which(name, path=path) or unavailable(f"{name} is not installed")


@contextmanager
def process(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as started:
        try:
            yield started
        finally:
            started.terminate()
