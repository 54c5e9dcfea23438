"""Two replicas with Redis. Requests go to a chosen replica, or through the shipped nginx file."""

import itertools
from contextlib import ExitStack

import pytest

from mock_hub import Fault, MockHub, running
from tests.support.cluster import TOKENS, cluster
from tests.support.messages import says
from tests.support.product import call_message, connected, eventually, hub_state
from tests.support.wire import DETAILS, PING, SERVER_2, bearer, http, log_lines, name_in, stream

LIMIT = 1500
MODERN = {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "get_mcp_server_details",
}
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    hub, folder = MockHub(hub_state()), tmp_path_factory.mktemp("replicas")
    settings = {"MCP_HUB_RATE_LIMIT": LIMIT, "MCP_HUB_DRAIN_SECONDS": 0, "MCP_HUB_TIMEOUT_SECONDS": 60}
    with running(hub) as url, cluster(folder, "/hub", in_turn=True, MCP_HUB_URL=url, **settings) as started:
        started.hub = hub
        yield started


@pytest.fixture
def pair(site):
    """Ada's clients for the first replica and the second."""
    with ExitStack() as stack:
        clients = [stack.enter_context(http(replica.url, TOKENS["ada"])) for replica in site.replicas]
        eventually(lambda: all(redis_state(client) == "ok" for client in clients))
        yield clients


@pytest.fixture
def front(site):
    with http(site.url, TOKENS["ada"], verify=site.certificate.trust) as client:
        yield client


def redis_state(client):
    return client.get("/ready").raise_for_status().json()["redis"]


@pytest.mark.parametrize(("path", "mode"), [("/sse", "legacy"), ("/mcp", "legacy"), ("/mcp", "2026-07-28")])
async def test_every_transport_works_through_nginx(site, path, mode):
    async with connected(
        site.url + path, mode=mode, token=TOKENS["ada"], verify=site.certificate.trust
    ) as client:
        for _ in range(6):
            result = await client.call_tool("get_mcp_server_details", {"server_id": 2})
            assert result.structured_content["name"] == SERVER_2


def test_nginx_passes_headers_up_to_the_documented_limit(front):
    def status(**headers):
        return front.post("/mcp", json=PING, headers=headers).status_code

    assert status(**bearer("x" * 10_000)) == 401  # a replica's answer: nginx's own refusal is 400
    assert status(cookie="x" * 63_000) == 200
    assert status(cookie="x" * 66_000) == 400


def test_nginx_redirects_nothing_keeps_sessions_out_of_its_log_and_words_its_own_refusal(site, front):
    with stream(front, "/sse/") as opened:
        assert front.post(opened.messages.replace("?", "/?"), json=PING).status_code == 202
    assert front.post("/mcp/", json=PING).status_code == 200
    assert front.get("/sse", headers=bearer("wrong")).status_code == 401
    refused = front.post("/mcp", content=b" " * (4 * 2**20 + 1))
    assert (refused.status_code, refused.json()["error"]["message"]) == (
        413,
        "The request body is over the limit of 4 MiB.",
    )
    log = (site.certificate.ca.parent / "access.log").read_text(encoding="utf-8")
    assert "/hub/messages/ 202" in log
    assert "session_id" not in log


def test_mcp_requests_can_alternate_between_replicas(pair):
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    assert (
        "mcp-session-id"
        not in pair[0].post("/mcp", json=PING | {"method": "initialize", "params": hello}).headers
    )
    modern = DETAILS | {"params": DETAILS["params"] | {"_meta": ENVELOPE}}
    for message, headers in ((DETAILS, {"mcp-protocol-version": "2025-11-25"}), (modern, MODERN)):
        names = [name_in(web.post("/mcp", json=message, headers=headers).json()) for web in pair[::-1] * 3]
        assert names == [SERVER_2] * 6


def test_a_message_reaches_its_stream_from_the_other_replica_under_its_owners_name_only(site, pair):
    holder, other = pair
    with stream(holder) as opened:
        assert other.post(opened.address, json=PING, headers=bearer(TOKENS["bob"])).status_code == 404
        assert other.post(opened.address, json=PING, headers=bearer("wrong")).status_code == 401
        assert other.post(opened.address, content=b"{").status_code == 400
        assert (
            other.post(opened.address, json=DETAILS, headers={"x-request-id": "relayed"}).status_code == 202
        )
        assert name_in(opened.receive()) == SERVER_2
    audited = [line for line in log_lines(site.replicas[0]) if line.get("request_id") == "relayed"]
    assert [line["caller"] for line in audited] == ["token:ada"]
    eventually(lambda: other.post(opened.address, json=PING).status_code == 404)


def test_the_limit_on_unanswered_requests_holds_through_the_relay_and_cancelling_makes_room(site, pair):
    holder, other = pair
    site.hub.faults.append(Fault(path="/900$", delay=60))
    slow, bob = call_message("get_mcp_server_details", server_id=900), bearer(TOKENS["bob"])
    with stream(holder, headers=bob) as opened:
        for number in range(1000):
            holder.post(opened.address, json=slow | {"id": number}, headers=bob)
        other.post(opened.address, json=PING | {"id": "over"}, headers=bob)
        assert says(opened.receive()["error"]["message"], "transport.too_many_unanswered", limit=1000)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
        assert holder.post(opened.address, json=cancel, headers=bob).status_code == 202
        eventually(lambda: holder.post(opened.address, json=PING, headers=bob).status_code == 202)
        assert opened.receive()["result"] == {}
    site.hub.faults.clear()


def test_replicas_share_a_callers_rate_limit(pair):
    turns = itertools.islice(itertools.cycle(pair), LIMIT)
    assert {web.get("/none", headers=bearer(TOKENS["eve"])).status_code for web in turns} == {404}
    for web in pair:
        refused = web.post("/mcp", json=PING, headers=bearer(TOKENS["eve"]))
        assert refused.status_code == 429
        assert 1 <= int(refused.headers["retry-after"]) <= 60
        assert web.post("/mcp", json=PING).status_code == 200


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("freeze", "thaw")])
def test_without_redis_calls_carry_on_and_the_relay_recovers_by_itself(site, pair, front, fault, cure):
    holder, other = pair

    def call(web, opened):
        assert web.post(opened.messages, json=DETAILS).status_code == 202
        assert name_in(opened.receive()) == SERVER_2

    with ExitStack() as stack:
        streams = [stack.enter_context(stream(holder))]
        getattr(site.redis, fault)()
        try:
            for _ in ("before the replicas notice", "after"):
                assert name_in(other.post("/mcp", json=DETAILS).json()) == SERVER_2
                streams.append(stack.enter_context(stream(holder)))
                for opened in streams:
                    call(holder, opened)
                eventually(lambda: {redis_state(web) for web in pair} == {"down"})
            refused = other.post(streams[0].address, json=DETAILS)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            for _ in pair:  # on that 503, nginx tries the other replica
                call(front, streams[0])
        finally:
            getattr(site.redis, cure)()
        eventually(lambda: {redis_state(web) for web in pair} == {"ok"})
        for opened in (*streams, stack.enter_context(stream(holder))):
            call(other, opened)
    assert all("Check MCP_HUB_REDIS_URL" in replica.log for replica in site.replicas)


def test_a_replica_starts_and_stops_while_redis_is_frozen(site, pair):
    with stream(pair[1]):
        site.redis.freeze()
        try:
            site.restart(1)
            assert redis_state(pair[1]) == "down"
        finally:
            site.redis.thaw()
    eventually(lambda: redis_state(pair[1]) == "ok")


def test_without_the_relay_the_refusal_names_the_cure(serve):
    product = serve(WEB_CONCURRENCY=4)
    refused = product.post(f"/messages?session_id={'0' * 32}", json=PING)
    assert refused.status_code == 404
    assert "MCP_HUB_REDIS_URL" in refused.text
    assert "WEB_CONCURRENCY is ignored" in product.log
