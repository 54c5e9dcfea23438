"""An OpenAI-compatible endpoint on loopback that says what a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.product import PATIENCE

KEY = "sk-scripted-0123456789"
SILENCE = object()  # no reply until the caller hangs up


class Raw(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


def says(content, finish_reason="stop", **more):
    message = {"role": "assistant", "content": content, **more}
    return Raw(200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})


def calls(*wanted, **more):
    """Each is (tool, arguments). Arguments given as a string are sent as they are."""
    tool_calls = [
        {
            "id": f"id{index}",
            "type": "function",
            "function": {"name": tool, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for index, (tool, given) in enumerate(wanted)
    ]
    return says(None, "tool_calls", tool_calls=tool_calls, **more)


class Endpoint(ThreadingHTTPServer):
    def script(self, *replies):
        """The last reply repeats. A function is given the request's body."""
        self.replies, self.requests, self.seen = list(replies), [], []
        self.hung_up = threading.Event()

    @property
    def settings(self):
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY, "LLM_MODEL": "scripted"}

    @property
    def tool_replies(self):
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]


class _Handler(BaseHTTPRequestHandler):
    timeout = PATIENCE

    def do_POST(self):
        endpoint = self.server
        endpoint.seen.append((self.path, self.headers["authorization"]))
        endpoint.headers = self.headers
        endpoint.requests.append(body := json.loads(self.rfile.read(int(self.headers["content-length"]))))
        reply = endpoint.replies.pop(0) if len(endpoint.replies) > 1 else endpoint.replies[0]
        if reply is SILENCE:
            with suppress(ConnectionError):
                self.rfile.read(1)
            endpoint.hung_up.set()
            return
        status, content, headers = reply(body) if callable(reply) else reply
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (("content-length", len(content)), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.server.seen.append((self.path, None))
        self.send_error(404)

    def log_message(self, *args):
        pass


@contextmanager
def scripted(*replies, tls=None):
    with Endpoint(("127.0.0.1", 0), _Handler) as endpoint:
        if tls:
            endpoint.socket = tls.wrap_socket(endpoint.socket, server_side=True)
        endpoint.origin = f"http{'s' * bool(tls)}://127.0.0.1:{endpoint.server_port}"
        endpoint.url = f"{endpoint.origin}/v1"
        endpoint.script(*replies)
        threading.Thread(target=endpoint.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()
