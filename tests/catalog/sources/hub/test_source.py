"""What goes over the wire to the Hub."""

import asyncio
import gzip
import json
import ssl
from contextlib import contextmanager

import httpx
import httpx2
import pytest
import respx
import trustme
from starlette.responses import JSONResponse

from mcp_hub_mcp.catalog.sources.hub.source import Hub
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net import upstream
from mcp_hub_mcp.net.network import tls_context
from mcp_hub_mcp.net.upstream import ATTEMPTS, MAX_REPLY_BYTES
from mcp_hub_mcp.settings import Settings
from mock_hub import Fault, MockHub, running
from tests.support.messages import says
from tests.support.product import hub_state

ORIGIN = "https://hub.example.com"
API = f"{ORIGIN}/api/v1"
RECORD = hub_state()["servers"][1]


def client(url=ORIGIN, **settings):
    return Hub(url, Settings(_env_file=None, **settings))


async def snapshot(hub):
    (only,) = [snapshot async for snapshot in hub.read(None)]
    return only


@contextmanager
def fails_with(code, **params):
    with pytest.raises(UpstreamError) as raised:
        yield
    assert says(raised.value, code, **params)


@pytest.fixture
def api(monkeypatch):
    """A router that answers in the Hub's place. It is made for httpx, so each exchange is translated."""
    router = respx.Router()
    router.get(f"{API}/mcp-servers/top-users?limit=1").respond(json=[])

    async def answer(request):
        sent = httpx.Request(
            request.method, str(request.url), headers=request.headers.raw, content=request.content
        )
        try:
            reply = await router.async_handler(sent)
        except httpx.TransportError as error:
            raise getattr(httpx2, type(error).__name__)(str(error)) from None
        return httpx2.Response(reply.status_code, headers=reply.headers.raw, content=aiter(reply.stream))

    monkeypatch.setattr(upstream, "transport_to", lambda *_: httpx2.MockTransport(answer))
    return router


@pytest.mark.parametrize("behind_nginx", [False, True])
@pytest.mark.parametrize("suffix", ["", "/api", "/api/v1"])
async def test_every_spelling_of_the_address_finds_the_api(suffix, behind_nginx):
    with running(MockHub(hub_state(), behind_nginx=behind_nginx)) as url:
        async with client(url + suffix) as hub:
            assert (await hub.server_by_id(2)).name == RECORD["name"]


async def test_the_origin_which_the_history_stores_is_in_lower_case_with_the_port_and_no_login():
    async with client("https://me:p@ss@Hub.Example.com:8443/API") as hub:
        assert hub.origin == "hub at hub.example.com:8443"


async def test_the_token_is_sent_and_a_redirect_is_not_followed(api):
    route = api.get(f"{API}/mcp-servers/2").respond(307, headers={"location": "https://other.example.com/"})
    async with client(api_token="t0ken") as hub:
        with fails_with("upstream.redirects", setting="MCP_HUB_URL"):
            await hub.server_by_id(2)
    assert route.calls.last.request.headers["authorization"] == "Bearer t0ken"


async def test_a_login_in_the_address_and_a_gateways_cookie_are_sent_and_gzip_is_read(api):
    headers = {"set-cookie": "route=b; Path=/", "content-encoding": "gzip"}
    route = api.get(path="/api/v1/mcp-servers/2")
    route.respond(content=gzip.compress(json.dumps(RECORD).encode()), headers=headers)
    api.get(path="/api/v1/mcp-servers/top-users").respond(json=[])
    async with client("https://me:p%40ss@hub.example.com") as hub:
        assert [(await hub.server_by_id(2)).id for _ in range(2)] == [2, 2]
    sent = route.calls.last.request.headers
    assert (sent["authorization"], sent["cookie"]) == ("Basic bWU6cEBzcw==", "route=b")


@pytest.mark.parametrize(
    "failure", [httpx.ConnectError("x"), httpx.RemoteProtocolError("x"), httpx.Response(503)]
)
async def test_a_passing_failure_is_retried_a_bounded_number_of_times(api, failure):
    flaky = api.get(f"{API}/mcp-servers/2").mock(side_effect=[failure, httpx.Response(200, json=RECORD)])
    broken = api.get(f"{API}/mcp-servers/3").mock(side_effect=[failure] * 9)
    async with client() as hub:
        assert (await hub.server_by_id(2)).id == 2
        with pytest.raises(UpstreamError):
            await hub.server_by_id(3)
    assert (flaky.call_count, broken.call_count) == (2, ATTEMPTS)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (httpx.ProxyError("x"), "upstream.proxy_refused"),
        (httpx.Response(407), "upstream.proxy_wants_credentials"),
        (httpx.Response(200, json=[]), "hub.unexpected_json"),
        (httpx.Response(200, json={}), "hub.malformed_search_result"),
    ],
)
async def test_a_failed_search_names_its_cause(api, reply, code):
    api.post(f"{API}/mcp-servers/search").mock(side_effect=[reply])
    async with client() as hub:
        with fails_with(code, service="The Hub", address=ORIGIN):
            await hub.servers_containing("weather")


async def test_a_refusal_is_not_retried_and_its_body_is_not_repeated(api):
    route = api.get(f"{API}/mcp-servers/2").respond(401, json={"detail": "bad token FAKE-123"})
    async with client() as hub:
        with pytest.raises(UpstreamRefusedError) as raised:
            await hub.server_by_id(2)
    assert route.call_count == 1
    assert "FAKE" not in str(raised.value)


async def test_an_unknown_server_differs_from_an_unknown_path(api):
    api.get(f"{API}/mcp-servers/8").respond(404, json={"detail": "MCP Server not found"})
    api.get(f"{API}/mcp-servers/9").respond(404, json={"detail": "Not Found"})
    async with client() as hub:
        assert await hub.server_by_id(8) is None
        with fails_with("upstream.http_error", status=404, setting="MCP_HUB_URL"):
            await hub.server_by_id(9)


async def test_a_keyword_is_sent_as_literal_text_and_each_status_is_checked(api):
    rows = [RECORD, RECORD | {"id": 3, "status": "pending"}]
    route = api.post(f"{API}/mcp-servers/search").respond(json={"mcp_servers": rows})
    async with client() as hub:
        assert [server.id for server in await hub.servers_containing("100%_\\\0")] == [2]
        assert await hub.servers_containing("\0 ") == []
    assert [json.loads(call.request.content)["keyword"] for call in route.calls] == ["100\\%\\_\\\\"]


@pytest.mark.parametrize("declared", [True, False])
async def test_a_reply_past_the_limit_is_refused(api, declared):
    async def endless():
        while True:
            yield b" " * 2**20

    headers = {"content-length": str(MAX_REPLY_BYTES + 1)} if declared else {}
    api.get(f"{API}/mcp-servers/2").mock(
        side_effect=lambda _: httpx.Response(200, headers=headers, content=endless())
    )
    async with client(timeout_seconds=60) as hub:
        with fails_with("upstream.reply_too_large", megabytes=64):
            await hub.server_by_id(2)


async def test_background_reads_leave_no_trace_in_the_hubs_rankings(hub):
    async with client(hub.url) as source:
        assert sum(server.approved for server in (await snapshot(source)).servers) == 25
    assert set(hub.requests) == {"GET /api/v1/mcp-servers/top-users", "GET /api/v1/mcp-servers/"}


async def test_a_list_that_outlasts_the_gateway_is_read_in_pages_and_every_row_is_accounted_for():
    mock = MockHub(
        [{"name": f"s{n}", "created_at": f"2025-01-{n // 50 + 1:02}T00:00:00Z"} for n in range(1200)]
    )
    mock.faults.append(Fault(r"/mcp-servers/$", status=504, times=1))
    with running(mock) as url:
        async with client(url) as hub:
            taken = await snapshot(hub)
    assert (len(taken.servers), taken.skipped) == (1200, 0)


async def test_pages_that_ignore_the_offset_are_not_read_for_ever(api):
    api.get(f"{API}/mcp-servers/?status=approved&limit=0").respond(504)
    pages = api.get(f"{API}/mcp-servers/").respond(json=[{"id": number} for number in range(500)])
    async with client() as hub:
        with fails_with("upstream.endless_pages"):
            await snapshot(hub)
    assert pages.call_count == 2


async def test_a_burst_uses_a_few_connections():
    ports = set()

    async def app(scope, receive, send):
        ports.add(scope["client"][1])
        await JSONResponse([])(scope, receive, send)

    with running(app, lifespan="off") as url:
        async with client(url, timeout_seconds=60) as hub:
            await asyncio.gather(*(hub.comments(key) for key in range(100)))
    assert len(ports) <= 4


@pytest.fixture
def private_hub(tmp_path):
    """Starts a Hub under a CA of its own, and gives its URL and the CA's file."""

    def start(name):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / f"{name}-ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            tmp_path / f"{name}.pem"
        )
        return running(
            MockHub(hub_state()), ssl_certfile=tmp_path / f"{name}.pem"
        ), tmp_path / f"{name}-ca.pem"

    yield start
    tls_context.cache_clear()


async def test_tls_is_verified_and_our_ca_adds_to_the_trust_there_is(private_hub, monkeypatch, caplog):
    (ours, our_ca), (theirs, their_ca) = private_hub("ours"), private_hub("theirs")
    monkeypatch.setenv("SSL_CERT_FILE", str(their_ca))
    with ours as our_url, theirs as their_url:
        async with client(our_url) as hub:
            with pytest.raises(UpstreamError, match=r"certificate.*MCP_HUB_CA_FILE"):
                await hub.check()
        for url, settings in (
            (our_url, {"ca_file": our_ca}),
            (their_url, {"ca_file": our_ca}),
            (our_url, {"verify_tls": False}),
        ):
            async with client(url, **settings) as hub:
                assert (await hub.server_by_id(2)).id == 2
    assert "MCP_HUB_VERIFY_TLS is off" in caplog.text
    context = tls_context(our_ca, True)
    assert context.verify_mode == ssl.CERT_REQUIRED
    assert context.cert_store_stats()["x509_ca"] > 50


async def test_a_proxy_is_used_except_for_loopback(hub, monkeypatch):
    proxied = []

    async def proxy(scope, receive, send):
        proxied.append(dict(scope["headers"])[b"host"])
        await JSONResponse([])(scope, receive, send)

    with running(proxy, lifespan="off") as proxy_url:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy_url)
        for url in ("http://hub.invalid", hub.url):
            async with client(url) as source:
                await source.check()
    assert proxied == [b"hub.invalid"]
    assert hub.requests == ["GET /api/v1/mcp-servers/top-users"]
