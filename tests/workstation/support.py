"""A user's machine, and the company whose deployment it asks."""

import json
import os
import select
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from mcp_hub_mcp.workstation.editing import parsed
from mock_hub import MockHub, running
from tests.clients.user import RECORDING_SERVER
from tests.support import product
from tests.support.product import PATIENCE, Product, eventually, free_port, is_listening

TOKEN = "a-token-for-this-test-only"
SECRET = "swordfish"  # only its place shows it to be one
# Where a client would find its files or its program, if the developer has set them.
_UNSET = dict.fromkeys(
    (
        "XDG_CONFIG_HOME",
        "CODEX_HOME",
        "CLAUDE_CONFIG_DIR",
        "CLINE_DIR",
        "COPILOT_HOME",
        "GEMINI_CLI_HOME",
        "BROWSER",
        "DISPLAY",
        "TERM",
    )
)
# Signs in as Ada at a `LoginIssuer`.
BROWSER = """
import sys, urllib.request
browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
browser.open(browser.open(sys.argv[1]).url, b"user=ada")
"""


class Company:
    """A Hub, a deployment in front of it that wants a token, and a remote server that answers at /NAME/mcp."""

    def __init__(self, hub, deployment, remote):
        self.hub, self.deployment, self.remote = hub, deployment, remote

    def edit(self, server_id, **changes):
        """Changes a listing, or with no changes deletes it, and waits until the deployment knows."""
        before = self._changes()
        if changes:
            self.hub.servers[server_id].update(changes)
        else:
            del self.hub.servers[server_id]
        eventually(lambda: self._changes() != before)

    def approve(self, server_id):
        done = product.run(self.deployment.folder, "approve", server_id, "--yes", MCP_HUB_URL=self.hub.url)
        assert done.returncode == 0, done.stderr
        eventually(
            lambda: self.call("get_install_config", server_id=server_id, client="roo")["state"] == "approved"
        )

    def call(self, tool, /, **arguments):
        return self.deployment.call(tool, {"authorization": f"Bearer {TOKEN}"}, **arguments)[
            "structuredContent"
        ]

    def _changes(self):
        return self.call("list_catalog_changes", limit=100)["changes"]


def listing(name, entry, **more):
    return {
        "name": name,
        "protocol": entry.get("type", "stdio"),
        "config": {"mcpServers": {name: entry}},
        **more,
    }


def remote_entry(url, **more):
    return {"type": "streamable-http", "url": url, **more}


@contextmanager
def company(folder, listings, log=os.devnull, refresh_seconds=0.2):
    """`listings` is given the address of the remote server, which records its calls in `log`."""
    port = free_port()
    remote = f"http://127.0.0.1:{port}"
    hub = MockHub(listings(remote))
    with (
        product.process([sys.executable, RECORDING_SERVER, log, "http", port], stderr=subprocess.DEVNULL),
        running(hub) as hub.url,
        Product(
            folder,
            MCP_HUB_URL=hub.url,
            MCP_HUB_TOKENS=f"test:{TOKEN}",
            MCP_HUB_REFRESH_SECONDS=refresh_seconds,
        ) as deployment,
    ):
        eventually(lambda: is_listening(port) and deployment.get("/ready").status_code == 200)
        yield Company(hub, deployment, remote)


class Machine:
    """A new home folder with a project in it. `recording-server` is on its PATH, and notes each start in `starts`."""

    def __init__(self, folder, **settings):
        self.home, self.data, self.starts = folder / "home", folder / "data", folder / "starts"
        self.project, programs = self.home / "project", folder / "bin"
        self.project.mkdir(parents=True)
        start = shlex.join([sys.executable, str(RECORDING_SERVER), os.devnull, "stdio"])
        script = f'#!/bin/sh\necho "$* $API_KEY" >> {self.starts}\nexec {start} "$@"\n'
        self.write(programs / "recording-server", script).chmod(0o755)
        self.settings = _UNSET | {"HOME": self.home, "PATH": programs, "MCP_HUB_DATA_DIR": self.data}
        self.settings |= {"MCP_HUB_CACHE_DIR": folder / "cache"} | settings

    def path(self, file):
        return self.home / file[2:] if str(file).startswith("~/") else self.project / file

    def write(self, file, content):
        path = self.path(file)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
        return path

    def browser(self, script):
        """A program for the variable BROWSER."""
        path = self.write(self.home.parent / "browser", f"#!{sys.executable}\n{script}")
        path.chmod(0o755)
        return path

    def text(self, file):
        return self.path(file).read_bytes().decode()

    def servers(self, file, top_key="mcpServers"):
        return parsed(self.text(file), Path(file).suffix[1:].removesuffix("c"))[top_key]

    def tree(self):
        return {path: path.is_file() and path.read_bytes() for path in self.home.rglob("*")}

    def run(self, *args, code=0, **variables):
        """All that a command printed."""
        done = product.run(self.project, *args, **self.settings | variables)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stdout + done.stderr
        return done.stdout if "--json" in args else done.stdout + done.stderr

    def status(self, *args, code=0, **variables):
        return json.loads(self.run("status", "--json", *args, code=code, **variables))

    def run_in_terminal(self, *args, dialogue, code=0, **variables):
        """`dialogue` has pairs: words to wait for, and the line to type or a function that gives it."""
        pty = pytest.importorskip("pty")
        ours, theirs = pty.openpty()
        env = product.environment(self.project, **self.settings | variables)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        command, screen, seen = [*product.COMMAND, *map(str, args)], b"", 0
        with subprocess.Popen(
            command, env=env, cwd=self.project, start_new_session=True, **streams
        ) as process:
            os.close(theirs)
            try:
                for words, answer in [*dialogue, ("\0", "")]:
                    while words.encode() not in screen[seen:] and (more := _read(ours)):
                        screen += more
                    if (seen := len(screen)) and words.encode() in screen:
                        os.write(ours, f"{answer() if callable(answer) else answer}\n".encode())
                assert process.wait(PATIENCE) == code, screen.decode()
            finally:
                process.send_signal(signal.SIGKILL)
                os.close(ours)
        return screen.decode()


def _read(terminal):
    assert select.select([terminal], [], [], PATIENCE)[0], "the command waits for an answer"
    with suppress(OSError):  # which is how Linux says that the other side has ended
        return os.read(terminal, 65536)
    return b""
