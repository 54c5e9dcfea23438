"""A sample MCP server on stdio, with a flag for each way to misbehave. It imports no SDK, so it starts fast."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

SCHEMA = {"type": "object", "properties": {}}
STUBBORN = (
    "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(120)"
)
DAEMONIZE = "import subprocess, sys; print(subprocess.Popen(sys.argv[1:], start_new_session=True).pid)"


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--name", default="sample", help="$VARIABLES are expanded here and in what is printed")
    add("--tools", type=int, default=2, help="0 declares no tools capability")
    add("--page-size", type=int, default=10**6)
    add("--paging", choices=["endless", "repeating"])
    add("--stdout", help="print this first")
    add("--stderr", help="print this first")
    add("--exit", type=int, help="exit with this status instead of serving")
    add("--crash-on", metavar="METHOD")
    add("--hang-on", metavar="METHOD")
    add("--refuse", metavar="METHOD")
    add("--invalid-tools", action="store_true")
    add("--no-handshake", action="store_true", help="speak only 2026-07-28")
    add("--listen", action="store_true", help="open a loopback port, and ignore stdin")
    add("--flood", choices=["stderr", "stdout", "one-line", "pings"])
    add("--children", metavar="FILE", help="start processes that are hard to stop, and write all ids here")
    add("--record", metavar="FILE", help="append each message received")
    return parser.parse_args(arguments)


def answer(message, options):
    """The reply to a message, or None for a notification."""
    if "id" not in message or "method" not in message:
        return None
    method, reply = message["method"], {"jsonrpc": "2.0", "id": message["id"]}
    info = {"name": os.path.expandvars(options.name), "version": "1.2.3"}
    capabilities = {"tools": {}} if options.tools else {}
    modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if options.no_handshake else {}

    if method == options.refuse:
        return reply | {"error": {"code": -32603, "message": f"{info['name']} is not ready"}}
    if method == "initialize" and not options.no_handshake:
        revision = min(message["params"]["protocolVersion"], "2025-06-18")
        result = {"protocolVersion": revision, "capabilities": capabilities, "serverInfo": info}
    elif method == "server/discover" and options.no_handshake:
        meta = {"io.modelcontextprotocol/serverInfo": info}
        result = {"supportedVersions": ["2026-07-28"], "capabilities": capabilities, "_meta": meta}
    elif method == "tools/list" and options.tools:
        result = page(int(message.get("params", {}).get("cursor", 0)), info["name"], options)
    else:
        return reply | {"error": {"code": -32601, "message": "Method not found"}}
    return reply | {"result": result | modern}


def page(start, name, options):
    if options.invalid_tools:
        return {"tools": [{"name": name}]}
    if options.paging == "endless":
        return {"tools": [], "nextCursor": str(start + 1)}
    end = min(start + options.page_size, options.tools)
    tools = [
        {"name": f"tool_{n}", "description": f"A tool of {name}.", "inputSchema": SCHEMA | {"title": name}}
        for n in range(start, end)
    ]
    if options.paging == "repeating":
        return {"tools": tools, "nextCursor": "0"}
    return {"tools": tools} | ({"nextCursor": str(end)} if end < options.tools else {})


def start_children(path):
    """One plain child, one in a new session with an empty environment, and one orphan. All ignore SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stubborn = [sys.executable, "-S", "-c", STUBBORN]
    children = [
        subprocess.Popen(stubborn, stdout=subprocess.PIPE),
        subprocess.Popen(stubborn, stdout=subprocess.PIPE, start_new_session=True, env={}),
    ]
    parent = subprocess.Popen([sys.executable, "-S", "-c", DAEMONIZE, *stubborn], stdout=subprocess.PIPE)
    orphan = int(parent.stdout.readline().strip() or parent.stdout.readline())
    parent.wait()
    for child in children:
        child.stdout.readline()
    draft = Path(f"{path}.part")
    draft.write_text(json.dumps([os.getpid(), orphan, *(child.pid for child in children)]), encoding="utf-8")
    draft.rename(path)
    return [parent, *children]


def flood(kind):
    stream = sys.stderr if kind == "stderr" else sys.stdout
    text = {"one-line": "x" * 100, "pings": '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'}.get(kind)
    while True:
        stream.write((text or "still working\n") * 500)


def main():
    options = parse()
    _children = start_children(options.children) if options.children else []
    if options.stdout:
        print(os.path.expandvars(options.stdout), flush=True)
    if options.stderr:
        print(os.path.expandvars(options.stderr), file=sys.stderr, flush=True)
    if options.exit is not None:
        sys.exit(options.exit)
    if options.flood:
        flood(options.flood)
    if options.listen:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            print(f"Listening on port {listener.getsockname()[1]}", flush=True)
            time.sleep(120)

    for line in sys.stdin:
        message = json.loads(line)
        if options.record:
            with Path(options.record).open("a", encoding="utf-8") as record:
                record.write(line)
        if options.crash_on and message.get("method") == options.crash_on:
            raise RuntimeError(f"cannot handle {options.crash_on}")
        if options.hang_on and message.get("method") == options.hang_on:
            time.sleep(120)
        if reply := answer(message, options):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
