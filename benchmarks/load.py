"""A lean MCP client for load, and readings of another process. It talks to 127.0.0.1 only, and needs Linux.

The SDK's client costs more CPU per call than the servers under test, which would starve them on a small machine.
"""

import asyncio
import json
import os
import platform
import re
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httptools

TRANSPORTS = {"sse": "SSE", "2025-11-25": "/mcp 2025-11-25", "2026-07-28": "/mcp 2026-07-28"}
Json = dict[str, Any]


class CallFailedError(Exception):
    """No tool result came back."""


@dataclass(frozen=True)
class Target:
    port: int
    tls: ssl.SSLContext | None = None
    token: str = ""
    path: str = "/mcp"


class Connection(asyncio.Protocol):
    """HTTP/1.1 with one request at a time. `parts` gets a reply's status, its pieces, then b"" or an error."""

    def __init__(self, target: Target) -> None:
        self.parts: asyncio.Queue[Any] = asyncio.Queue()
        self.reusable = True
        self._target, self._parser = target, httptools.HttpResponseParser(self)

    @classmethod
    async def open(cls, target: Target) -> "Connection":
        loop = asyncio.get_running_loop()
        _, opened = await loop.create_connection(
            lambda: cls(target), "127.0.0.1", target.port, ssl=target.tls
        )
        return opened

    async def request(self, method: str, path: str, headers: dict[str, str], body: bytes = b"") -> None:
        fixed = {"host": f"127.0.0.1:{self._target.port}", "content-length": len(body)}
        if self._target.token:
            fixed["authorization"] = f"Bearer {self._target.token}"
        head = "".join(f"{name}: {value}\r\n" for name, value in (fixed | headers).items())
        self.transport.write(f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + body)
        if (status := await self.part()) >= 300:
            raise CallFailedError(f"HTTP {status} from {path.partition('?')[0]}")

    async def part(self) -> Any:
        if isinstance(part := await self.parts.get(), Exception):
            raise part
        return part

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        self.reusable = False
        self.parts.put_nowait(CallFailedError("the connection closed"))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_headers_complete(self) -> None:
        self.reusable = self._parser.should_keep_alive()
        self.parts.put_nowait(self._parser.get_status_code())

    def on_body(self, piece: bytes) -> None:
        self.parts.put_nowait(piece)

    def on_message_complete(self) -> None:
        self.parts.put_nowait(b"")


class Client:
    """One call at a time. Like an EventSource, it opens a new stream once it has seen the last one end."""

    def __init__(self, target: Target, transport: str) -> None:
        self._target, self._transport = target, transport
        self._posts: Connection | None = None
        self._stream: Connection | None = None
        self._path, self._unread, self._id = target.path, b"", 0

    async def call(self, tool: str, arguments: Json) -> Json:
        params: Json = {"name": tool, "arguments": arguments}
        headers = {"mcp-protocol-version": self._transport}
        if self._transport == "sse":
            headers = {}
            await self.open_stream()
        elif self._transport == "2026-07-28":
            headers |= {"mcp-method": "tools/call", "mcp-name": tool}
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": self._transport,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        return await self.ask("tools/call", params, headers)

    async def open_stream(self) -> None:
        while self._stream and not self._stream.parts.empty():  # pings, or its end
            try:
                await self._read_stream()
            except CallFailedError:
                self.abort()
        if self._stream is None:
            self._stream, self._unread = await Connection.open(self._target), b""
            await self._stream.request("GET", "/sse", {"accept": "text/event-stream"})
            self._path = (await self._event()).decode()
            hello = {"capabilities": {}, "clientInfo": {"name": "load", "version": "0"}}
            await self.ask("initialize", hello | {"protocolVersion": "2025-03-26"}, {})
            await self._post({"method": "notifications/initialized"}, {})

    def rest(self) -> None:
        """Keep only the stream, as an idle client does."""
        if self._posts:
            self._posts.transport.close()
        self._posts = None

    def abort(self) -> None:
        for connection in filter(None, (self._posts, self._stream)):
            connection.transport.abort()
        self._posts = self._stream = None

    async def ask(self, method: str, params: Json, headers: dict[str, str]) -> Json:
        self._id += 1
        body = await self._post({"id": self._id, "method": method, "params": params}, headers)
        reply = json.loads(await self._event() if self._transport == "sse" else body)
        assert reply["id"] == self._id, f"the reply to another request: {reply}"
        if "result" not in reply:
            raise CallFailedError(f"JSON-RPC error {reply['error']}")
        return reply["result"]

    async def _post(self, message: Json, headers: dict[str, str]) -> bytes:
        if not (self._posts and self._posts.reusable):
            self.rest()
            self._posts = await Connection.open(self._target)
        headers = headers | {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        }
        await self._posts.request(
            "POST", self._path, headers, json.dumps({"jsonrpc": "2.0"} | message).encode()
        )
        body = b""
        while piece := await self._posts.part():
            body += piece
        return body

    async def _event(self) -> bytes:
        while not (found := re.search(rb"^data: ([^\r\n]+)\r?\n", self._unread, re.MULTILINE)):
            await self._read_stream()
        self._unread = self._unread[found.end() :]
        return found[1]

    async def _read_stream(self) -> None:
        assert self._stream
        if not (piece := await self._stream.part()):
            raise CallFailedError("the stream ended")
        self._unread += piece


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads, from the clock that clock_getcpuclockid(3) names."""
    return time.clock_gettime(~pid << 3 | 2)


def resident_kb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1024


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def machine() -> str:
    return (
        f"Python {platform.python_version()}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"
    )
