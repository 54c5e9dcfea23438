"""Our HTTP/1.1 transport, against a server that writes exactly the bytes that a test gives it."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, suppress

import httpx2
import pytest

from mcp_hub_mcp.net.direct import DirectTransport

OK = b"HTTP/1.1 200 OK\r\n"
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@asynccontextmanager
async def answering(response, *, hangs_up=False):
    """A client of a server that answers each request alike, and the connections that the server has had."""

    async def serve(reader, writer):
        connections.append(writer)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(response)
                if hangs_up:
                    break
        writer.close()

    connections = []
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with httpx2.AsyncClient(transport=DirectTransport(TLS), base_url=url) as client:
            yield client, connections
        for writer in connections:
            writer.close()


@pytest.mark.parametrize(
    ("response", "hangs_up", "connections_used"),
    [
        (OK + b"Content-Length: 2\r\n\r\nhi", False, 1),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\nTrailer: 1\r\n\r\n", False, 1),
        (b"HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n" + OK + b"Content-Length: 2\r\n\r\nhi", False, 1),
        (b"HTTP/1.1 200 OK\nContent-Length: 2\n\nhi", False, 1),
        (b"HTTP/1.0 200 OK\r\n\r\nhi", True, 2),
        (OK + b"Connection: close\r\nContent-Length: 2\r\n\r\nhi", False, 2),
        # What follows a response must never pass for the answer to the next request, which may be another user's.
        (OK + b"Content-Length: 2\r\n\r\nhi" + OK + b"Content-Length: 2\r\n\r\nno", False, 2),
        (OK + b"Content-Length: 2\r\n\r\nhi there", False, 2),
    ],
    ids=range(8),
)
async def test_a_body_is_read_however_it_is_framed(response, hangs_up, connections_used):
    async with answering(response, hangs_up=hangs_up) as (client, connections):
        assert [(await client.get("/")).text for _ in range(2)] == ["hi", "hi"]
        assert len(connections) == connections_used


@pytest.mark.parametrize(
    "response",
    [b"", b"SSH-2.0\r\n", OK + b"Content-Length: 9\r\n\r\nhi", OK + b"A: b\r\n" * 100_000 + b"\r\n"],
    ids=range(4),
)
async def test_a_broken_response_is_an_error(response):
    async with answering(response, hangs_up=True) as (client, _):
        with pytest.raises(httpx2.RemoteProtocolError):
            await client.get("/")


async def test_a_long_body_is_read_whole_and_one_that_is_left_ends_its_connection():
    async with answering(OK + b"Content-Length: 3000000\r\n\r\n" + b"x" * 3_000_000) as (client, connections):
        async with client.stream("GET", "/"):
            pass
        assert [len((await client.get("/")).content) for _ in range(2)] == [3_000_000] * 2
        assert len(connections) == 2


async def test_a_silent_server_times_out_and_a_line_break_in_a_header_is_never_sent():
    async with answering(b"") as (client, connections):
        with pytest.raises(httpx2.LocalProtocolError):
            await client.get("/", headers={"x-key": "a\r\nx-admin: yes"})
        assert connections == []
        with pytest.raises(httpx2.ReadTimeout):
            await client.get("/", timeout=httpx2.Timeout(None, read=0.01))


async def test_an_address_that_never_answers_does_not_hold_up_the_next(monkeypatch):
    loop = asyncio.get_running_loop()
    connect = loop.sock_connect

    async def getaddrinfo(host, port, **options):
        return [(socket.AF_INET, 0, 0, "", (address, port)) for address in ("silent", "127.0.0.1")]

    async def sock_connect(sock, address):
        await (asyncio.Event().wait() if address[0] == "silent" else connect(sock, address))

    async with answering(OK + b"Content-Length: 2\r\n\r\nhi") as (client, _):
        monkeypatch.setattr(loop, "getaddrinfo", getaddrinfo)
        monkeypatch.setattr(loop, "sock_connect", sock_connect)
        assert (await client.get("/")).text == "hi"
