"""The wire, as clients other than the SDK's use it."""

import json
from contextlib import contextmanager

import httpx
import pytest

from tests.support.messages import says
from tests.support.product import PATIENCE, call_message, connected, text_of
from tests.support.wire import modern

HANDSHAKE_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
DETAILS = call_message("get_mcp_server_details", server_id=2)


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def hello(revision):
    return request(
        "initialize", protocolVersion=revision, capabilities={}, clientInfo={"name": "t", "version": "0"}
    )


@contextmanager
def sse_session(product, path="/sse", headers=None):
    """Yields the address that the stream announces, and a function that reads its next message."""
    with httpx.stream(
        "GET", product.url + path, headers=headers, timeout=PATIENCE, trust_env=False
    ) as stream:
        assert stream.status_code == 200
        data = (line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
        yield next(data), lambda: json.loads(next(data))


@pytest.mark.parametrize("revision", HANDSHAKE_REVISIONS)
def test_every_handshake_revision_works_on_both_transports(shared_product, revision):
    assert shared_product.post("/mcp", json=hello(revision)).json()["result"]["protocolVersion"] == revision
    reply = shared_product.post("/mcp", json=DETAILS, headers={"mcp-protocol-version": revision})
    assert "박준호" in text_of(reply.json()["result"])

    with sse_session(shared_product) as (address, receive):
        shared_product.post(address, json=hello(revision))
        assert receive()["result"]["protocolVersion"] == revision
        shared_product.post(address, json=DETAILS)
        assert "박준호" in text_of(receive()["result"])


async def test_the_newest_revision_works_on_sse_too(shared_product):
    async with connected(f"{shared_product.url}/sse", mode="2026-07-28") as client:
        assert (await client.call_tool("get_catalog_overview")).structured_content["total_servers"] == 25


@pytest.mark.parametrize(
    "message", [request("initialize"), {"jsonrpc": "2.0", "id": 1, "method": "initialize"}]
)
def test_a_bare_initialize_works(shared_product, message):
    assert shared_product.post("/mcp", json=message).json()["result"]["serverInfo"]["name"] == "mcp-hub-mcp"


def test_curls_default_headers_and_no_handshake_are_enough(shared_product):
    headers = {"content-type": "application/x-www-form-urlencoded", "accept": "*/*"}
    reply = shared_product.post("/mcp", content=json.dumps(request("tools/list")), headers=headers)
    assert "list_mcp_servers" in [tool["name"] for tool in reply.json()["result"]["tools"]]


@pytest.mark.parametrize("message", [hello("2025-06-18"), DETAILS])
def test_a_client_that_sends_no_accept_or_content_type_is_served(shared_product, message):
    with httpx.Client(trust_env=False, timeout=PATIENCE) as client:
        bare = httpx.Request("POST", f"{shared_product.url}/mcp", content=json.dumps(message))
        assert client.send(bare).json() == shared_product.post("/mcp", json=message).json()


def test_missing_null_and_empty_arguments_are_the_same(shared_product):
    forms = ({}, {"arguments": None}, {"arguments": {}})
    first, *rest = (
        shared_product.post("/mcp", json=request("tools/call", name="list_mcp_servers", **form)).json()
        for form in forms
    )
    assert not first["result"]["isError"]
    assert rest == [first, first]


@pytest.mark.parametrize("revision", HANDSHAKE_REVISIONS)
@pytest.mark.parametrize(
    "params",
    [DETAILS["params"], {"name": "none"}, {}, {"name": 7}, {"name": "list_mcp_servers", "arguments": []}],
)
def test_a_call_gets_the_same_reply_as_json_and_as_a_stream(shared_product, revision, params):
    headers = {"mcp-protocol-version": revision, "accept": "application/json, text/event-stream"}
    plain, streamed = (
        shared_product.post(
            "/mcp", json=request("tools/call", **params, **meta) | {"id": "a"}, headers=headers
        )
        for meta in ({}, {"_meta": {"progressToken": 1}})
    )
    assert (plain.status_code, plain.headers["content-type"]) == (streamed.status_code, "application/json")
    assert plain.json() == json.loads(streamed.text.partition("data: ")[2])


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("PUT", {}, 405),
        ("POST", {"accept": "text/html"}, 406),
        ("POST", {"content-type": "text/plain"}, 400),
        ("POST", {"mcp-protocol-version": "1999-01-01"}, 400),
    ],
)
def test_a_good_call_in_a_bad_request_is_refused(shared_product, method, headers, status):
    reply = httpx.request(method, f"{shared_product.url}/mcp", json=DETAILS, headers=headers, trust_env=False)
    assert reply.status_code == status


@pytest.mark.parametrize("accept", ["text/event-stream", "text/*", "Text/Event-Stream;q=0.9, text/html"])
@pytest.mark.parametrize("message", [hello("2025-03-26"), DETAILS, call_message("none"), modern(DETAILS)])
def test_a_client_that_accepts_only_event_streams_gets_one(shared_product, accept, message):
    headers = {}
    if "_meta" in message["params"]:
        name = message["params"]["name"]
        headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name}
    as_json = shared_product.post("/mcp", json=message, headers=headers).json()
    reply = shared_product.post("/mcp", json=message, headers=headers | {"accept": accept})
    assert (reply.status_code, reply.headers["content-type"].partition(";")[0]) == (200, "text/event-stream")
    event, data, *end = reply.text.split("\r\n")
    assert (event, json.loads(data.removeprefix("data: ")), end) == ("event: message", as_json, ["", ""])


def test_a_probe_does_not_rule_out_the_handshake_on_sse(shared_product):
    with sse_session(shared_product) as (address, receive):
        shared_product.post(address, json=modern(request("server/discover")))
        assert "2026-07-28" in receive()["result"]["supportedVersions"]
        shared_product.post(address, json=hello("2025-06-18"))
        assert receive()["result"]["protocolVersion"] == "2025-06-18"


@pytest.mark.parametrize(
    "many", [[0] * 100_000, [{}] * 50_000, {str(key): 0 for key in range(100_000)}], ids=type
)
def test_a_body_of_too_many_values_is_refused_but_the_same_text_in_a_string_is_not(shared_product, many):
    refused = shared_product.post("/mcp", json=request("ping", x=many))
    assert (refused.status_code, says(refused.text, "transport.too_many_values", limit=100_000)) == (
        413,
        True,
    )
    assert shared_product.post("/mcp", json=request("ping", x=json.dumps(many))).json()["result"] == {}


def test_a_client_that_reconnects_need_not_initialize_again(shared_product):
    with sse_session(shared_product) as (address, receive):
        assert shared_product.post(address, json=DETAILS).status_code == 202
        assert receive()["result"]["structuredContent"]["id"] == 2


def test_trailing_slashes_are_served_not_redirected(shared_product):
    assert shared_product.post("/mcp/", json=DETAILS).status_code == 200
    assert [shared_product.get(path).status_code for path in ("/health/", "/ready/")] == [200, 200]
    with sse_session(shared_product, "/sse/") as (address, receive):
        assert shared_product.post(address.replace("?", "/?"), json=DETAILS).status_code == 202
        assert receive()["id"] == 1


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff", b'{"method":"initialize","params":7}', b'"initialize"']
)
def test_a_malformed_message_is_refused_and_the_session_goes_on(shared_product, body):
    headers = {"content-type": "application/json"}
    assert shared_product.post("/mcp", content=body, headers=headers).status_code == 400
    with sse_session(shared_product) as (address, receive):
        assert shared_product.post(address, content=body, headers=headers).status_code == 400
        shared_product.post(address, json=DETAILS)
        assert receive()["id"] == 1
