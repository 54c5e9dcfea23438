"""Real third-party MCP servers, each with an empty environment and a new home, on a network with only loopback.

    with loopback_only() as network, running(network, folder, "everything", "time") as servers:
        servers["time"].url  # reachable only by what `network` runs

server-everything listens on every interface and has a tool that fetches a URL, so never run it outside one.
"""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.clients.node import node
from tests.clients.programs import HERE, installed_package
from tests.support.product import unavailable

PYTHON_BIN = HERE / ".venv/bin"


@dataclass(frozen=True)
class RealServer:
    package: str  # its key in package.json, or "" for a program of requirements.txt
    program: str
    arguments: str
    port: int
    path: str
    env: dict = field(default_factory=dict)

    @property
    def url(self):
        return f"http://localhost:{self.port}{self.path}"

    @property
    def transport(self):
        return "sse" if self.path == "/sse" else "streamable-http"

    def command(self):
        if self.package:
            return [node(22), installed_package(self.package, self.program), *self.arguments.split()]
        if not (PYTHON_BIN / self.program).exists():
            unavailable(f"{self.program} is not installed: run .ci/install-clients")
        return [PYTHON_BIN / self.program, *self.arguments.split()]


_EVERYTHING = ("@modelcontextprotocol/server-everything", ".bin/mcp-server-everything")
SERVERS = {
    "everything": RealServer(*_EVERYTHING, "streamableHttp", 3001, "/mcp", {"PORT": "3001"}),
    "everything-sse": RealServer(*_EVERYTHING, "sse", 3002, "/sse", {"PORT": "3002"}),
    "playwright": RealServer(
        "@playwright/mcp",
        ".bin/playwright-mcp",
        "--headless --isolated --host 127.0.0.1 --port 3003",
        3003,
        "/mcp",
    ),
    "time": RealServer("", "mcp-proxy", "--host 127.0.0.1 --port 3004 mcp-server-time", 3004, "/mcp"),
}


@contextmanager
def running(network, folder: Path, *names):
    """Starts the named servers, and yields them by name once each answers."""
    servers = {name: SERVERS[name] for name in names}
    with ExitStack() as stack:
        for name, server in servers.items():
            home = folder / f"home-of-{name}"
            home.mkdir(exist_ok=True)
            env = {"HOME": str(home), "PATH": f"{PYTHON_BIN}:/usr/bin:/bin", **server.env}
            stack.enter_context(network.serving(server.command(), env=env, cwd=home))
        for server in servers.values():
            network.wait_for(server.port)
        yield servers
