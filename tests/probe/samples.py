"""Sample servers for tests of the probe and of the commands that use it. All listen on loopback only."""

import json
import socket
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

from mock_hub import running
from tests.probe import stdio_server

SECRET = "s3cret-0123456789-abcdef"
JSON = {"Content-Type": "application/json"}
HTML = {"Content-Type": "text/html"}
STREAM = {"Content-Type": "text/event-stream"}


def hide(text):
    return text.replace(SECRET, "***")


def stdio_command(*flags):
    """The command line of the sample stdio server. `stdio_server.py --help` lists the flags."""
    return [sys.executable, "-S", str(Path(stdio_server.__file__)), *map(str, flags)]


def sdk_server():
    server = MCPServer("sdk-sample", version="4.5.6", log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    return server


def running_sdk_server(transport):
    """The SDK's own server, at /mcp for "streamable-http" or at /sse for "sse". Yields its origin."""
    server = sdk_server()
    return running(server.sse_app() if transport == "sse" else server.streamable_http_app(), lifespan="on")


@dataclass
class Reply:
    """A scripted reply. `body` is bytes, or an iterable of them to stream."""

    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = b""


def mcp_reply(request, *flags):
    """What the sample stdio server would answer with these flags, over Streamable HTTP."""
    if request.command != "POST":
        return Reply(405)
    reply = stdio_server.answer(json.loads(request.body), stdio_server.parse(list(flags)))
    if reply is None:
        return Reply(202)
    return Reply(400 if "error" in reply else 200, JSON, json.dumps(reply).encode())


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        script = self.server.script
        reply = script(self) if callable(script) else script
        if reply is None:
            return
        with suppress(OSError):
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [reply.body] if isinstance(reply.body, bytes) else reply.body:
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST = do_DELETE = do_CONNECT = respond

    def log_message(self, *_):
        pass


@contextmanager
def scripted(script, tls=None):
    """An HTTP server that answers with a Reply, or with `script(request)`, where None hangs up.

    It has `url`, `requests`, and an event `closing`, on which a script can wait in order to hang.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False) as server:
        server.request_queue_size = 32
        server.server_bind()
        server.server_activate()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.script, server.requests, server.closing = script, [], threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()


@contextmanager
def refusing():
    """The origin of a port that is reserved, but on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
