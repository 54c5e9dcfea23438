"""An httpx transport for direct HTTP/1.1 connections to one origin, on asyncio and llhttp, the parser of Node.

httpx's own transport parses in Python, and polls every idle socket several times for each request. That was
half of what a forwarded call cost, and of what a server's details did. It still carries whatever goes through a proxy.
"""

import asyncio
import re
import socket
import ssl
from collections import deque
from contextlib import suppress
from typing import Any, Self, cast

import httptools
import httpx2

from mcp_hub_mcp.net.network import Network

# uvicorn and Node close an idle connection at 5 s, and a call that meets that cannot be sent again.
_IDLE_SECONDS = 4
_MAX_IDLE = 20
_HEAD_START_SECONDS = 0.25  # of each address of a host over the next, as RFC 8305 advises
_MAX_HEAD_BYTES = 100_000
_MAX_UNREAD_BYTES = 256 * 1024  # past it the socket is left unread, which slows the sender

_HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_NOT_IN_A_HEADER = re.compile(rb"[\0\r\n]")


def transport_to(url: str, network: Network) -> httpx2.AsyncBaseTransport:
    """The transport for `url`'s origin: a direct one, unless a proxy leads there."""
    options = network.client_options(url, httpx2.Proxy)
    if options["proxy"] is None:
        return DirectTransport(options["verify"])
    # Callers bound their own work. A limit here would let one server's open streams block its neighbours.
    limits = httpx2.Limits(
        max_connections=None, max_keepalive_connections=_MAX_IDLE, keepalive_expiry=_IDLE_SECONDS
    )
    return httpx2.AsyncHTTPTransport(limits=limits, **options)


class DirectTransport(httpx2.AsyncBaseTransport):
    """Keeps connections for reuse, with no limit on those in use. It never sends a request again."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._open: set[_Connection] = set()
        self._idle: list[_Connection] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        encoded = _encode(request, await request.aread())
        timeouts = request.extensions.get("timeout", {})
        connection = self._reuse(request.url.host) or await self._connect(request, timeouts.get("connect"))
        reply = connection.send(encoded, timeouts.get("read"), has_body=request.method != "HEAD")
        try:
            while not reply.status:
                await reply.wait()
        except BaseException:
            await reply.aclose()
            raise
        return httpx2.Response(reply.status, headers=reply.headers, stream=reply)

    async def aclose(self) -> None:
        for connection in list(self._open):
            connection.close()
        await asyncio.sleep(0)  # a socket is closed at the loop's next turn

    def _reuse(self, address: str) -> "_Connection | None":
        for connection in reversed(self._idle):
            if connection.address == address and not connection.socket.is_closing():
                self._idle.remove(connection)
                return connection
        return None

    async def _connect(self, request: httpx2.Request, seconds: float | None) -> "_Connection":
        url, host, is_tls = request.url, request.url.raw_host.decode(), request.url.scheme == "https"
        try:
            async with asyncio.timeout(seconds):
                _, connection = await asyncio.get_running_loop().create_connection(
                    lambda: _Connection(url.host, self._open, self._idle),
                    sock=await _connected_socket(host, url.port or (443 if is_tls else 80)),
                    ssl=self._tls if is_tls else None,
                    server_hostname=request.extensions.get("sni_hostname", host) if is_tls else None,
                )
        except TimeoutError as error:
            raise httpx2.ConnectTimeout("the connection timed out") from error
        except OSError as error:
            raise httpx2.ConnectError(str(error) or "it was reset as soon as it was made") from error
        if connection.socket.is_closing():
            raise httpx2.ConnectError("it was reset as soon as it was made")
        return connection


async def _connected_socket(host: str, port: int) -> socket.socket:
    """A socket to whichever address of the host answers first, so that a dead IPv6 route costs only a moment.

    asyncio's own loop has an option for this, but uvloop does not.
    """
    loop = asyncio.get_running_loop()

    async def attempt(family: int, address: Any) -> socket.socket:
        candidate = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        try:
            candidate.setblocking(False)
            await loop.sock_connect(candidate, address)
        except BaseException:
            candidate.close()
            raise
        return candidate

    untried = deque(await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    attempts: set[asyncio.Task[socket.socket]] = set()
    failure = OSError(f"{host} has no address")
    try:
        while untried or attempts:
            if untried:
                family, *_, address = untried.popleft()
                attempts.add(asyncio.create_task(attempt(family, address)))
            seconds = _HEAD_START_SECONDS if untried else None
            ended, _ = await asyncio.wait(attempts, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                attempts.remove(task)
                try:
                    return task.result()
                except OSError as error:
                    failure = error
        raise failure
    finally:
        for task in attempts:
            if not task.cancel() and not task.cancelled() and not task.exception():
                task.result().close()


def _encode(request: httpx2.Request, body: bytes) -> bytes:
    lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
    for name, value in request.headers.raw:
        if not _HEADER_NAME.fullmatch(name) or _NOT_IN_A_HEADER.search(value):
            raise httpx2.LocalProtocolError("a header has a character that is not allowed")
        is_chunked = name.lower() == b"transfer-encoding"  # as httpx marks a stream, which we have read whole
        lines.append(b"Content-Length: %d" % len(body) if is_chunked else b"%b: %b" % (name, value))
    return b"\r\n".join([*lines, b"", body])


class _Connection(asyncio.Protocol):
    """One socket, with one request at a time. It keeps itself in the collections of open and of idle ones."""

    socket: asyncio.Transport

    def __init__(self, address: str, open_ones: set["_Connection"], idle_ones: list["_Connection"]) -> None:
        self.address = address
        self._open_ones = open_ones
        self._idle_ones = idle_ones
        self._reply: _Reply | None = None
        self._expiry: asyncio.TimerHandle | None = None

    def send(self, request: bytes, read_seconds: float | None, *, has_body: bool) -> "_Reply":
        if self._expiry:
            self._expiry.cancel()
        self._reply = _Reply(self, read_seconds, has_body)
        self.socket.write(request)
        return self._reply

    def close(self) -> None:
        self.socket.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.socket = cast("asyncio.Transport", transport)
        self._open_ones.add(self)

    def data_received(self, data: bytes) -> None:
        if (reply := self._reply) is None:  # nothing was asked
            self.close()
            return
        reply.feed(data)
        if not reply.has_ended:
            return
        self._reply = None
        if reply.is_reusable and len(self._idle_ones) < _MAX_IDLE and not self.socket.get_write_buffer_size():
            self._idle_ones.append(self)
            self._expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.close)
        else:
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._open_ones.discard(self)
        with suppress(ValueError):
            self._idle_ones.remove(self)
        if self._expiry:
            self._expiry.cancel()
        if self._reply:
            self._reply.end_with_connection(error)
            self._reply = None


class _Reply(httpx2.AsyncByteStream):
    """One response as it arrives, and its body as a stream. The `on_` methods are the parser's callbacks."""

    def __init__(self, connection: _Connection, read_seconds: float | None, has_body: bool) -> None:
        self.status = 0  # until the head is complete
        self.headers: list[tuple[bytes, bytes]] = []
        self.has_ended = False
        self.is_reusable = False
        self._connection = connection
        self._read_seconds = read_seconds
        self._has_body = has_body
        self._parser: Any = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)  # as httpx's parser is
        self._bytes_outside_body = 0  # since its last piece
        self._unread: deque[bytes] = deque()
        self._unread_bytes = 0
        self._is_paused = False
        self._failure: httpx2.TransportError | None = None
        self._arrival: asyncio.Future[None] | None = None

    # The connection's side

    def feed(self, data: bytes) -> None:
        self._bytes_outside_body += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._end(httpx2.RemoteProtocolError("the response is not valid HTTP"))
        if self._bytes_outside_body > _MAX_HEAD_BYTES:
            self._end(httpx2.RemoteProtocolError("the response's headers are too long"))
        if self.has_ended:
            self._parser = None  # which refers to this reply
        elif self._unread_bytes > _MAX_UNREAD_BYTES and not self._is_paused:
            self._is_paused = True
            self._connection.socket.pause_reading()
        self._wake()

    def end_with_connection(self, error: Exception | None) -> None:
        has_length = any(
            name.lower() in (b"content-length", b"transfer-encoding") for name, _ in self.headers
        )
        if error:
            self._end(httpx2.ReadError(str(error)))
        elif has_length or not self.status:
            self._end(httpx2.RemoteProtocolError("the connection closed before the response had ended"))
        self.has_ended = True
        self._wake()

    def on_message_begin(self) -> None:
        self.is_reusable = False  # if this is a second response, nothing that follows can be trusted

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # or it is a trailer
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        if self.status:
            return
        if (status := self._parser.get_status_code()) < 200:  # such as 103, which the response follows
            self.headers = []
        else:
            self.status, self.has_ended = status, not self._has_body

    def on_body(self, piece: bytes) -> None:
        self._bytes_outside_body = 0
        if not self.has_ended:
            self._unread.append(piece)
            self._unread_bytes += len(piece)

    def on_message_complete(self) -> None:
        if self.status and not self.has_ended:
            self.has_ended, self.is_reusable = True, self._parser.should_keep_alive()

    def _end(self, failure: httpx2.TransportError) -> None:
        self.is_reusable = False
        if not self.has_ended:
            self.has_ended, self._failure = True, failure

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    # The reader's side

    async def wait(self) -> None:
        """Waits for more of the response, or raises what ended it."""
        if self._failure:
            raise self._failure
        if self._is_paused:
            self._is_paused = False
            self._connection.socket.resume_reading()
        self._arrival = asyncio.get_running_loop().create_future()
        if self._read_seconds is None:
            await self._arrival
        elif not (await asyncio.wait([self._arrival], timeout=self._read_seconds))[0]:
            raise httpx2.ReadTimeout("the response timed out")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while not self._unread:
            if self.has_ended and not self._failure:
                raise StopAsyncIteration
            await self.wait()
        chunk = b"".join(self._unread)
        self._unread.clear()
        self._unread_bytes = 0
        return chunk

    async def aclose(self) -> None:
        if not self.has_ended:
            self._end(httpx2.ReadError("the response was closed"))
            self._connection.close()
