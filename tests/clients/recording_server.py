"""An MCP server that records what comes with each call of its tool, as JSON lines in a file.

    recording_server.py LOG stdio NAME [ARG...]   records its arguments and environment
    recording_server.py LOG http PORT             records the headers, at /NAME/mcp and /NAME/sse

The tool answers "hello from NAME". Only the standard library is used, because importing the SDK would
take longer than a client's whole run.
"""

import json
import os
import queue
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOOL = {
    "name": "greet",
    "description": "Says hello.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},  # or Codex asks for approval, which nobody is there to give
}


def answer(message, name, **received):
    """The reply to a JSON-RPC message, or None if it needs none."""
    if "id" not in message or "method" not in message:
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    match message["method"]:
        case "initialize":
            reply["result"] = {
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "recording-server", "version": "1"},
            }
        case "ping":
            reply["result"] = {}
        case "tools/list":
            reply["result"] = {"tools": [TOOL]}
        case "tools/call":
            with Path(sys.argv[1]).open("a", encoding="utf-8") as log:
                log.write(json.dumps({"name": name, **received}) + "\n")
            reply["result"] = {"content": [{"type": "text", "text": f"hello from {name}"}]}
        case _:
            reply["error"] = {"code": -32601, "message": "Method not found"}
    return reply


def serve_stdio(name, *args):
    for line in sys.stdin:
        if reply := answer(json.loads(line), name, args=args, env=dict(os.environ)):
            print(json.dumps(reply), flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.endswith("/sse"):
            self.respond(405 if self.path.endswith("/mcp") else 404)
            return
        endpoint, replies = f"{self.path}/{uuid.uuid4()}", queue.Queue()
        self.server.streams[endpoint] = replies
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"event: endpoint\ndata: {endpoint}\n\n".encode())
        while True:
            self.wfile.write(f"event: message\ndata: {json.dumps(replies.get())}\n\n".encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        stream = self.server.streams.get(self.path)
        if not stream and not self.path.endswith("/mcp"):
            self.respond(405)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = answer(json.loads(body), self.path.split("/")[1], headers=headers)
        if reply is None:
            self.respond(202)
        elif stream:
            stream.put(reply)
            self.respond(202)
        else:
            self.respond(200, reply)

    def respond(self, status, reply=None):
        body = json.dumps(reply).encode() if reply else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve_http(port):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.streams = {}
    server.serve_forever()


if __name__ == "__main__":
    if sys.argv[2] == "stdio":
        serve_stdio(*sys.argv[3:])
    else:
        serve_http(int(sys.argv[3]))
