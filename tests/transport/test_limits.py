"""Each stated limit refuses quickly and in words, and the server carries on."""

import json
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.runtime.json_limits import MAX_NESTING, is_too_deep
from tests.support.messages import says
from tests.support.nginx import plain_nginx
from tests.support.product import PATIENCE, Product, eventually, free_port
from tests.support.wire import DETAILS, PING, SERVER_2, http, metric, name_in, stream

JSON = {"content-type": "application/json"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture(scope="module")
def product(shared_hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with Product(folder, MCP_HUB_URL=shared_hub, MCP_HUB_MAX_STREAMS=3, MCP_HUB_RATE_LIMIT=0) as started:
        yield started


@pytest.fixture
def web(product):
    with http(product.url) as client:
        eventually(lambda: metric(client, "mcp_hub_open_streams") == 0)
        yield client
        assert name_in(client.post("/mcp", json=DETAILS).json()) == SERVER_2


def raw(product, sent):
    """A socket that has sent these bytes. Its buffer is small, so that unread replies soon back up."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(PATIENCE)
    connection.connect(("127.0.0.1", product.port))
    connection.sendall(sent)
    return connection


def head(path, length, more=""):
    return f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n{more}\r\n".encode()


def until_closed(connection):
    received = b""
    with suppress(ConnectionError):
        while piece := connection.recv(65536):
            received += piece
    return received


def nested(depth):
    """A ping that is `depth` levels deep in all."""
    return json.dumps(PING | {"params": {"x": "@"}}).replace('"@"', "[" * (depth - 2) + "]" * (depth - 2))


@pytest.mark.parametrize("path", ["/mcp", "/messages"])
def test_a_large_body_is_refused_before_it_is_sent_or_as_it_comes(product, web, path):
    with raw(product, head(path, 4 * 2**20 + 1)) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    reply = web.post(path, content=(b" " * 2**20 for _ in range(6)), headers=JSON)
    assert (reply.status_code, reply.json()["error"]["message"]) == (
        413,
        "The request body is over the limit of 4 MiB.",
    )


def test_a_body_at_the_limits_is_served(web):
    assert web.post("/mcp", content=nested(64).ljust(4 * 2**20), headers=JSON).json()["result"] == {}


@pytest.mark.parametrize("body", [nested(65), nested(500_000), "[" * 10**6, '{"a":' * 10**5], ids=len)
def test_deep_json_is_refused(web, body):
    with stream(web) as opened:
        for path in ("/mcp", opened.address):
            reply = web.post(path, content=body, headers=JSON)
            assert reply.status_code == 400
            assert says(reply.text, "transport.json_too_deep", limit=64)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.text('[]{}"\\a', max_size=5)), min_size=60, max_size=68))
def test_nesting_is_measured_whatever_the_strings_hold(levels):
    value = 0
    for as_list, text in levels:
        value = [text, value] if as_list else {text: value}
    assert is_too_deep(json.dumps(value).encode()) == (len(levels) > MAX_NESTING)


@pytest.mark.parametrize("request_id", [None, 1.5, [1]])
def test_a_request_that_no_reply_could_name_is_refused(web, request_id):
    with stream(web) as opened:
        assert web.post(opened.address, json=PING | {"id": request_id}).status_code == 400


def test_large_headers_are_refused(product, web):
    assert web.get("/health", headers={"cookie": "a" * 60_000}).status_code == 200
    with raw(product, b"GET /health HTTP/1.1\r\ncookie: " + b"a" * 2**16) as connection:
        assert b"over the limit of 64 KiB" in until_closed(connection)


def test_a_body_is_not_counted_as_headers_wherever_the_packets_break(product, web):
    body = json.dumps(PING).encode().ljust(200_000)
    sent = head("/mcp", len(body))
    with raw(product, sent[:-2]) as connection:
        web.get("/health")  # by which time that much has been read
        connection.sendall(sent[-2:] + body)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_javas_offer_of_http2_does_not_cost_it_its_body(web):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEAAEAA"}
    assert name_in(web.post("/mcp", json=DETAILS, headers=offer).json()) == SERVER_2


def test_a_stream_over_the_limit_is_refused_until_one_closes(web):
    with stream(web), stream(web):
        with stream(web):
            refused = web.get("/sse")
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "30")
        assert "MCP_HUB_MAX_STREAMS" in refused.text
        eventually(lambda: metric(web, "mcp_hub_open_streams") == 2)
        with stream(web) as opened:
            web.post(opened.address, json=DETAILS)
            assert name_in(opened.receive()) == SERVER_2


def test_stalled_clients_are_dropped_but_an_idle_one_outlives_a_proxys_timeout(product, web, tmp_path):
    """One test, so that these waits of 20 to 30 s overlap."""
    location = f"location / {{ proxy_pass {product.url}; proxy_read_timeout 20s; }}"
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(plain_nginx(tmp_path, port := free_port(), location))
        idle = enter(stream(enter(http(f"http://127.0.0.1:{port}"))))
        silent, half_a_head, half_a_body, half_a_second_head = (
            enter(raw(product, sent))
            for sent in (b"", b"GET /he", head("/mcp", 10) + b"{", b"GET /health HTTP/1.1\r\n\r\n")
        )
        assert half_a_second_head.recv(4096).startswith(b"HTTP/1.1 200")
        half_a_second_head.sendall(b"GET /he")

        unread, seen = enter(raw(product, b"GET /sse HTTP/1.1\r\nhost: localhost\r\n\r\n")), b""
        while b"session_id" not in seen:
            seen += unread.recv(4096)
        address = seen.partition(b"data: ")[2].split()[0].decode()
        replies = (web.post(address, json=LIST | {"id": number}) for number in range(5000))
        refused = next(reply for reply in replies if reply.status_code != 202)
        assert refused.status_code == 429
        assert says(refused.text, "transport.too_many_unanswered", limit=1000)
        eventually(lambda: web.post(address, json=PING).status_code == 404)
        assert "Closed a connection that its client had not read for 20 s." in product.log

        assert (until_closed(silent), until_closed(half_a_head)) == (b"", b"")
        assert b"HTTP/1.1" not in until_closed(half_a_second_head)
        assert until_closed(half_a_body).startswith(b"HTTP/1.1 408")

        assert next(line for line in idle.lines if line).startswith(": ping")
        web.post(idle.address, json=DETAILS)
        assert name_in(idle.receive()) == SERVER_2
    assert " ERROR " not in product.log


def test_each_address_has_a_rate_limit_and_only_a_trusted_proxy_may_name_another(serve):
    if not all(map(can_bind, ("127.0.0.2", "::1"))):
        pytest.skip("needs IPv6 and a second loopback address")
    origin = "https://tools.example"
    product = serve(
        HOST="::",
        MCP_HUB_ALLOWED_ORIGINS=origin,
        MCP_HUB_RATE_LIMIT=2,
        MCP_HUB_TRUSTED_PROXIES="127.0.0.2/31",
    )

    def replies(source, *claims):
        with http(product.url, transport=httpx.HTTPTransport(local_address=source, verify=False)) as web:
            return [web.post("/mcp", json=PING, headers={"x-forwarded-for": claim}) for claim in claims]

    direct = replies("127.0.0.1", "192.0.2.1", "192.0.2.2", "192.0.2.3")
    assert [reply.status_code for reply in direct] == [200, 200, 429]
    assert 1 <= int(direct[2].headers["retry-after"]) <= 60
    assert says(direct[2].text, "transport.rate_limited", limit=2)
    assert product.post("/mcp", headers={"origin": origin}).headers["access-control-allow-origin"] == origin
    assert [product.get(path).status_code for path in ("/health", "/metrics")] == [200, 200]

    proxied = replies("127.0.0.2", "192.0.2.1", "192.0.2.1", "192.0.2.2", "192.0.2.9, 192.0.2.1")
    assert [reply.status_code for reply in proxied] == [200, 200, 200, 429]
    assert "Listening on :: with no authentication" in product.log


def can_bind(address):
    with suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.bind((address, 0))
        return True
    return False
