"""Probing real servers on loopback."""

import gzip
import itertools
import json
import os
import socket
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx2
import pytest
import trustme

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe import Endpoint, Success, probe
from tests.probe.samples import (
    HTML,
    JSON,
    SECRET,
    STREAM,
    Reply,
    hide,
    mcp_reply,
    refusing,
    running_sdk_server,
    scripted,
)
from tests.support.messages import says

BEARER = {"Authorization": f"Bearer {SECRET}"}
TRANSPORTS = ["streamable-http", "sse", "auto"]
CA = trustme.CA()
TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
CA.configure_trust(TRUST)


async def run(url, transport="streamable-http", headers=None, timeout=30, **options):
    target = Endpoint(url, transport, headers or {})
    result = await probe(target, timeout=timeout, hide=hide, ssl_context=TRUST, **options)
    assert SECRET not in repr(result)
    return result


@pytest.fixture(autouse=True)
def no_proxy_settings(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def sdk():
    with running_sdk_server("streamable-http") as http, running_sdk_server("sse") as sse:
        yield {"http": http, "sse": sse}


@pytest.fixture
def server():
    with ExitStack() as stack:
        yield lambda script, tls=None: stack.enter_context(scripted(script, tls))


def certificate(name="127.0.0.1", ca=CA, **options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert(name, **options).configure_cert(context)
    return context


def held_open(request, first=b""):
    yield first
    request.server.closing.wait()


@pytest.mark.parametrize(
    ("url", "configured", "used"),
    [
        ("{http}/mcp", "streamable-http", "streamable-http"),
        ("{http}/mcp/", "auto", "streamable-http"),  # answered with a 307 within the origin
        ("{sse}/sse", "sse", "sse"),
        ("{sse}/sse", "auto", "sse"),
    ],
)
async def test_the_sdks_servers_work(sdk, url, configured, used):
    result = await run(url.format(**sdk), configured)
    assert (result.server_name, result.server_version, result.transport) == ("sdk-sample", "4.5.6", used)
    [tool] = result.tools
    assert (tool.name, tool.description, tool.read_only) == ("add", "Add two numbers.", True)
    assert (tool.input_schema["required"], tool.output_schema["required"]) == (["a", "b"], ["result"])


async def test_a_server_without_a_handshake_works(server):
    result = await run(server(lambda request: mcp_reply(request, "--no-handshake")).url)
    assert (result.protocol_version, len(result.tools)) == ("2026-07-28", 2)


async def test_headers_arrive_over_tls_and_a_compressed_reply_is_read(server):
    def compressed(request):
        reply = mcp_reply(request)
        return Reply(reply.status, reply.headers | {"Content-Encoding": "gzip"}, gzip.compress(reply.body))

    running = server(compressed, certificate())
    assert len((await run(running.url, headers={"X-Key": f" {SECRET}\n"})).tools) == 2
    assert {request.headers["X-Key"] for request in running.requests} == {SECRET}


@pytest.mark.parametrize("fault", ["500", "hang", "hang up"])
async def test_the_optional_stream_and_goodbye_may_fail(server, fault):
    def script(request):
        if request.command == "POST":
            reply = mcp_reply(request)
            return Reply(reply.status, reply.headers | {"Mcp-Session-Id": "1"}, reply.body)
        if fault == "hang":
            request.server.closing.wait()
        return Reply(500) if fault == "500" else None

    assert isinstance(await run(server(script).url), Success)


@pytest.mark.parametrize(
    ("url", "configured", "fix"),
    [("{http}/mcp", "sse", "Streamable HTTP"), ("{sse}/sse", "streamable-http", "SSE")],
)
async def test_wrong_transport(sdk, url, configured, fix):
    result = await run(url.format(**sdk), configured)
    assert (result.cause, result.fix) == (
        "wrong_transport",
        Message("probe.wrong_transport_fix", transport=fix),
    )


async def test_wrong_transport_when_a_get_opens_a_silent_stream(server):
    def script(request):
        return Reply(200, STREAM, held_open(request)) if request.command == "GET" else mcp_reply(request)

    assert (await run(server(script).url + "/mcp", "sse", timeout=2)).cause == "wrong_transport"


@pytest.mark.parametrize(
    ("url", "configured", "working", "advice"),
    [
        (
            "{http}/sse",
            "sse",
            "{http}/mcp",
            Message("probe.wrong_path_and_transport_fix", transport="Streamable HTTP"),
        ),
        ("{http}", "auto", "{http}/mcp", Message("probe.wrong_path_fix")),
        ("{http}/mpc", "streamable-http", "{http}/mcp", Message("probe.wrong_path_fix")),
        ("{sse}/mcp?key=1", "auto", "{sse}/sse", Message("probe.wrong_path_fix")),
    ],
)
async def test_wrong_path(sdk, url, configured, working, advice):
    result = await run(url.format(**sdk), configured)
    assert result.cause == "wrong_path"
    assert says(result.message, "probe.wrong_path", server="sdk-sample", working=working.format(**sdk))
    assert result.fix == advice


async def test_a_restricted_path_is_not_corrected_to_the_one_above_it(sdk):
    assert (await run(f"{sdk['http']}/mcp/readonly")).cause == "not_found"


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    ("reply", "headers", "cause", "words"),
    [
        (Reply(401), {}, "credential_missing", "401"),
        (Reply(401, body=f"bad {SECRET}".encode()), BEARER, "credential_refused", '"bad ***"'),
        (Reply(401, {"WWW-Authenticate": 'Bearer resource_metadata="/m"'}), {}, "sign_in_required", "OAuth"),
        (Reply(403), BEARER, "forbidden", "403"),
        (Reply(404), {}, "not_found", "404"),
        (Reply(429), {}, "rate_limited", "429"),
        (Reply(405), {}, "http_error", "405"),
        (Reply(503, body=b"upstream down"), {}, "server_error", "upstream down"),
        (Reply(200, HTML, b"<html>"), {}, "not_mcp", "web page"),
        (Reply(200, JSON, b'{"status": "ok"}'), {}, "not_mcp", "status"),
        (Reply(204), {}, "not_mcp", "204"),
        (Reply(307, {"Location": "/again"}), {}, "redirect", "again and again"),
        (None, {}, "connection_failed", "hung up"),
    ],
)
async def test_a_reply_is_explained(server, transport, reply, headers, cause, words):
    result = await run(f"{server(reply).url}/{SECRET}/mcp", transport, headers)
    assert result.cause == cause
    assert words in str(result.message)


@pytest.mark.parametrize(
    ("after_empty_cursor", "names"),
    [(["b"], ["a", "b"]), (["a"], ["a"]), ("JSON-RPC error", ["a"]), ("HTTP error", ["a"])],
)
async def test_an_empty_cursor_is_followed_but_may_mean_that_there_is_no_more(
    server, after_empty_cursor, names
):
    def script(request):
        if b"tools/list" not in request.body:
            return mcp_reply(request)
        message = json.loads(request.body)
        is_first = message.get("params", {}).get("cursor") is None
        page = ["a"] if is_first else after_empty_cursor
        if page == "HTTP error":
            return Reply(400)
        if page == "JSON-RPC error":
            answer = {"error": {"code": -32602, "message": "No such cursor"}}
        else:
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in page]
            answer = {"result": {"tools": tools, "nextCursor": "" if is_first else None}}
        return Reply(200, JSON, json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer).encode())

    result = await run(server(script).url)
    assert ([tool.name for tool in result.tools], result.tools_complete) == (names, True)


async def test_a_credential_can_be_refused_after_the_handshake(server):
    running = server(lambda request: Reply(401) if b"tools/list" in request.body else mcp_reply(request))
    assert (await run(running.url, "auto", BEARER)).cause == "credential_refused"


async def test_auto_reports_what_the_sse_endpoint_wants(server):
    running = server(lambda request: Reply(401 if request.command == "GET" else 405))
    assert (await run(running.url, "auto")).cause == "credential_missing"


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_to_another_origin_is_named_and_not_followed(server, transport, status):
    other = server(mcp_reply)
    first = server(Reply(status, {"Location": f"{other.url}/mcp?state=1"}))
    result = await run(first.url, transport, BEARER)
    assert (result.cause, other.requests) == ("redirect", [])
    assert result.message.params["destination"] == f"{other.url}/mcp"


@pytest.mark.parametrize(
    ("endpoint", "code"),
    [("{other}/messages", "probe.sse_endpoint_elsewhere"), ("/messages", "probe.sse_endpoint_fails")],
)
async def test_an_sse_stream_that_names_a_bad_endpoint(server, endpoint, code):
    other = server(Reply(202))
    event = f"event: endpoint\ndata: {endpoint.format(other=other.url)}\n\n".encode()

    def script(request):
        return Reply(200, STREAM, held_open(request, event)) if request.command == "GET" else Reply(404)

    result = await run(server(script).url + "/sse", "sse", BEARER)
    assert (result.cause, other.requests) == ("bad_sse_endpoint", [])
    assert result.message.code == code


async def test_an_sse_stream_that_ends_without_an_endpoint(server):
    running = server(lambda request: Reply(200, STREAM) if request.command == "GET" else Reply(405))
    assert (await run(running.url + "/sse", "sse")).cause == "bad_sse_endpoint"


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_timeout(server, transport):
    running = server(lambda request: request.server.closing.wait() and None)
    assert (await run(running.url, transport, timeout=0.2)).cause == "timeout"


@pytest.mark.parametrize(
    ("headers", "chunk"),
    [
        (JSON, b" " * 2**16),
        (STREAM, b"x" * 2**16),
        (STREAM, b'data: {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}\n\n' * 500),
        (JSON | {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**24)),
    ],
    ids=["json", "one event", "notifications", "compressed"],
)
async def test_a_reply_without_end(server, headers, chunk):
    running = server(Reply(200, headers, itertools.repeat(chunk)))
    assert (await run(running.url)).cause == "too_much_output"


async def test_an_error_page_without_end(server):
    running = server(Reply(401, body=itertools.repeat(b"no " * 1000)))
    result = await run(running.url)
    assert result.cause == "credential_missing"
    assert len(str(result.message)) < 400


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_connection_refused(transport):
    with refusing() as url:
        assert (await run(url, transport)).cause == "connection_refused"


async def test_unknown_host(monkeypatch):
    def no_such_name(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    assert (await run("https://mcp.example.test/mcp")).cause == "unknown_host"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ca": trustme.CA()}, "tls_untrusted"),
        ({"name": "other.example.test"}, "tls_wrong_name"),
        ({"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "tls_expired"),
    ],
)
async def test_a_bad_certificate(server, options, cause):
    assert (await run(server(mcp_reply, certificate(**options)).url)).cause == cause


async def test_a_failed_tls_handshake(server):
    without_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    assert (await run(server(mcp_reply, without_certificate).url)).cause == "tls_failed"


async def test_https_to_a_plain_port(sdk):
    result = await run(sdk["http"].replace("http:", "https:"))
    assert result.cause == "wrong_scheme"
    assert result.message.code == "probe.not_tls"


async def test_http_to_a_tls_port_is_found_without_sending_the_headers(server):
    running = server(mcp_reply, certificate())
    result = await run(running.url.replace("https:", "http:") + "/mcp?key=1", headers=BEARER)
    assert (result.cause, result.fix) == ("wrong_scheme", Message("probe.expects_tls_fix"))
    assert [(each.path, each.headers["Authorization"]) for each in running.requests] == [("/", None)]


@pytest.mark.parametrize(("scheme", "status"), [("https", 403), ("http", 407), ("http", 502)])
async def test_a_proxy_that_refuses(server, monkeypatch, scheme, status):
    monkeypatch.setenv(f"{scheme}_proxy", server(Reply(status)).url)
    result = await run(f"{scheme}://mcp.example.test/mcp")
    assert result.cause == "proxy_error"
    assert str(status) in str(result.message)


async def test_a_proxy_that_is_down_or_misspelled(monkeypatch):
    with refusing() as down:
        for proxy in (down, down.replace("http", "htp")):
            monkeypatch.setenv("https_proxy", proxy)
            assert (await run("https://mcp.example.test/mcp")).cause == "proxy_error"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_loopback_skips_the_proxy(server, monkeypatch, host):
    proxy = server(Reply(502))
    monkeypatch.setenv("http_proxy", proxy.url)
    assert isinstance(await run(server(mcp_reply).url.replace("127.0.0.1", host)), Success)
    assert proxy.requests == []


def refuse_everything(request):
    raise OperatorError("outbound.not_listed", host=request.url.host)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "example.test/mcp",
        "ws://example.test",
        "http://",
        "http://a b/",
        "http://a:port/",
        "http://a:99999",
    ],
)
async def test_invalid_url(url):
    assert (await run(url, http_transport=httpx2.MockTransport(refuse_everything))).cause == "invalid_url"


@pytest.mark.parametrize(
    "headers", [{"X-Key": "one\ntwo"}, {"X-Key": "여기에 토큰"}, {"X-Key:": "a"}, {"": "a"}]
)
async def test_invalid_header(server, headers):
    running = server(mcp_reply)
    assert ((await run(running.url, headers=headers)).cause, running.requests) == ("invalid_header", [])


async def test_an_injected_transport_can_be_shared_and_can_refuse(server):
    running = server(mcp_reply)
    result = await run(running.url, "auto", http_transport=httpx2.MockTransport(refuse_everything))
    assert (result.message, running.requests) == (Message("outbound.not_listed", host="127.0.0.1"), [])

    async with httpx2.AsyncHTTPTransport(verify=TRUST) as shared:
        for _ in range(2):
            assert isinstance(await run(running.url, http_transport=shared), Success)
