"""What servers in the field do that the specification does not foresee."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse

from mcp_hub_mcp.toolkit import Caller
from tests.gateway.support import EVENTS, answer, calls_sent, error, on, pages_read, passed_on, reply
from tests.gateway.upstream import text
from tests.support.messages import says


def test_a_result_in_a_shape_of_its_own_is_passed_on_as_text(ada, upstream):
    result = {"success": False, "error": "mailbox is full"}
    upstream.add("send").intercept = on("tools/call", lambda message: reply(message, result=result))
    assert json.loads(answer(ada.read(upstream, "send"))) == result


def test_a_failure_is_never_an_empty_result(ada, upstream):
    def told(status=200, **fields):
        upstream.intercept = on("tools/call", lambda message: reply(message, status, **fields))
        return ada.write(upstream, "send")

    upstream.add("send")
    assert says(told(500, result={})["content"][0]["text"], "forwarding.with_status")
    assert says(error(told()), "forwarding.invalid_answer")
    assert '"error": {}' in error(told(result=None, error={}))
    assert "Full" in error(told(result=text("Full") | {"is_error": True}))


def test_a_redirect_that_holds_the_answer_is_not_followed(ada, upstream):
    upstream.add("book").intercept = on(
        "tools/call", lambda message: reply(message, 307, {"location": "/mcp"}, result=text("booked"))
    )
    assert answer(ada.write(upstream, "book")) == "booked"
    assert calls_sent(upstream) == 1


async def test_an_error_with_no_id_on_a_shared_stream_is_given_at_the_deadline(replica, start):
    async def events():
        yield "event: endpoint\ndata: /messages\n\n"
        while True:
            yield f"data: {json.dumps({'jsonrpc': '2.0', **await queue.get()})}\n\n"

    def intercept(request, message):
        if request.method == "GET":
            return StreamingResponse(events(), media_type=EVENTS)
        if result := results.get(message["method"]):
            queue.put_nowait({"id": message["id"], "result": result})
        else:
            queue.put_nowait({"id": None, "error": {"code": -32603, "message": f"No {message['method']}"}})
        return Response(status_code=202)

    results = {"initialize": {"protocolVersion": "2024-11-05"}, "tools/list": {"tools": [{"name": "book"}]}}
    queue, upstream = asyncio.Queue(), start("sse")
    upstream.intercept = intercept
    async with replica(MCP_HUB_GATEWAY_SECONDS=2) as app:
        wanted = {"server_id": upstream.id, "tool": "book"}
        told = (await app.toolbox.call("call_server_tool", wanted, Caller("ada"))).text
    assert "No tools/call" in told
    assert "No notifications/initialized" not in told


def test_a_list_of_tools_that_is_null_is_empty(ada, upstream):
    upstream.intercept = on("tools/list", lambda message: reply(message, result={"tools": None}))
    assert "has no tools" in ada.tools(upstream)["content"][0]["text"]


def test_json_that_only_a_lenient_parser_reads_is_passed_on(ada, upstream):
    deep = "[" * 300 + "]" * 300
    for result, encoding, expected in [
        ('"3층\n회의실"', "utf-8-sig", "3층\n회의실"),
        ('"3층 회의실"', "euc-kr", "3층 회의실"),
        (f'{{"structuredContent": {{"a": {deep}}}}}', "utf-8", f'Its structured content:{{"a": {deep}}}'),
    ]:
        upstream.add("look").intercept = on(
            "tools/call",
            lambda message, result=result, encoding=encoding: Response(
                f'{{"jsonrpc": "2.0", "id": {message["id"]}, "result": {result}}}'.encode(encoding),
                media_type=f"application/json; charset={encoding}",
            ),
        )
        assert answer(ada.read(upstream, "look")) == expected


def test_a_long_body_that_is_no_answer_comes_whole_with_the_error(ada, upstream):
    body = json.dumps({"detail": "No such room. " * 100})
    upstream.add("book").intercept = on("tools/call", lambda _: Response(body, 422))
    result = ada.write(upstream, "book")
    assert says(error(result), "gateway.may_have_run")
    assert result["content"][-1]["text"] == body


@pytest.mark.parametrize(
    ("kind", "status"), [("streamed", 401), ("streamed", 403), ("sse", 400), ("sse", 401)]
)
def test_a_forgotten_session_is_replaced_whatever_the_status_and_the_request(ada, start, kind, status):
    def intercept(request, message):
        session = request.headers.get("mcp-session-id") or request.query_params.get("session_id")
        seen.add(session)
        return Response("No such session", status) if session and session in forgotten else None

    seen, forgotten = set(), set()
    upstream = start(kind).add("book")
    upstream.intercept = intercept
    answer(ada.write(upstream, "book"))
    forgotten |= seen
    answer(ada.write(upstream, "book"))
    forgotten |= seen
    assert not ada.tools(upstream)["isError"]
    assert len(upstream.runs) == 2


@pytest.mark.parametrize(
    ("status", "refusal"),
    [
        (200, {"code": -32602, "message": "No", "data": {"supported": ["2024-11-05", "2025-03-26"]}}),
        (400, {"code": -32000, "message": "Bad Request (supported: 2025-03-26)"}),
        (200, {"code": -32603, "message": "Unsupported protocol version"}),
    ],
)
def test_a_server_that_refuses_our_revision_is_offered_one_that_it_speaks(ada, upstream, status, refusal):
    def intercept(request, message):
        is_new = message.get("method") == "initialize" and message["params"]["protocolVersion"] > "2025-03-26"
        return (
            reply(message, status, error=refusal)
            if is_new or message.get("method") == "server/discover"
            else None
        )

    upstream.add("look").intercept = intercept
    answer(ada.read(upstream, "look"))
    assert upstream.runs[0].headers["mcp-protocol-version"] == "2025-03-26"


def test_the_wait_that_a_server_asks_for_reaches_the_caller(ada, upstream):
    upstream.add("look")
    wait = {"retry-after": "47"}
    for method, respond in [
        ("initialize", lambda _: Response("", 429, wait)),
        ("tools/list", lambda _: Response("", 503, wait)),
        ("tools/call", lambda _: Response("Slow down", 429, wait)),
        ("tools/call", lambda message: reply(message, 429, wait, error={"code": 1, "message": "Slow down"})),
    ]:
        upstream.intercept = on(method, respond)
        assert says(error(ada.read(upstream, "look")), "forwarding.wait", seconds=47)


async def test_a_403_for_one_tool_gives_its_reason_and_blames_no_key(replica, start):
    upstream = start(with_key=True).add("delete")
    upstream.intercept = on("tools/call", lambda _: JSONResponse({"detail": "Only admins may delete"}, 403))
    async with replica() as app:
        server = (await app.services.catalog.by_id(upstream.id)).server
        [launch] = server.launches
        await app.services.gateway.credentials.save(
            "ada", server, launch, {launch.inputs[0].name: "key-4417"}
        )
        wanted = {"server_id": upstream.id, "tool": "delete"}
        told = (await app.toolbox.call("call_server_tool", wanted, Caller("ada"))).text
    assert "Only admins may delete" in told
    assert says(told, "gateway.did_not_run")
    assert "/connections/" not in told


def test_a_403_at_the_handshake_is_named_and_so_is_an_unexpected_host(ada, upstream):
    for response, code in [
        (reply({}, 403, error={"code": -32000, "message": "Invalid Host: mcp.example"}), "host_refused"),
        (Response("Invalid Host header", 421), "host_refused"),
        (Response("Forbidden", 403), "handshake_forbidden"),
    ]:
        upstream.intercept = lambda *_, response=response: response
        refusal = error(ada.tools(upstream))
        assert says(refusal, f"forwarding.{code}")
        assert str(response.status_code) in refusal
        assert ("/connections/" in refusal) == (code == "handshake_forbidden")


def test_an_answer_on_the_sessions_stream_after_a_202_is_read(ada, upstream):
    results = {
        "initialize": {"protocolVersion": "2025-03-26"},
        "tools/list": {"tools": [{"name": "book"}]},
        "tools/call": text("booked"),
    }

    async def events(queue):
        while True:
            yield f"data: {json.dumps(await queue.get())}\n\n"

    def intercept(request, message):
        if request.method == "GET":
            streams.append(asyncio.Queue())
            return StreamingResponse(events(streams[-1]), media_type=EVENTS)
        if streams and "id" in message:  # with no stream open, the answer is lost
            streams[-1].put_nowait(
                {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
            )
        return Response(status_code=202, headers={"mcp-session-id": "one"})

    streams, upstream.intercept = [], intercept
    assert answer(ada.write(upstream, "book")) == "booked"
    assert calls_sent(upstream) == 1


def test_a_202_with_no_stream_to_answer_on_is_named(ada, start):
    upstream = start("stateless").add("book")
    upstream.intercept = on("tools/call", lambda _: Response(status_code=202))
    refusal = error(ada.write(upstream, "book"))
    assert says(refusal, "forwarding.accepted_without_answer")
    assert says(refusal, "gateway.may_have_run")


def test_an_sse_server_may_answer_in_the_response_to_the_post(ada, start):
    upstream = start("sse").add("look")
    upstream.intercept = on("tools/call", lambda message: reply(message, result=text("at once")))
    assert answer(ada.read(upstream, "look")) == "at once"


def test_countless_tiny_blocks_all_arrive_and_too_many_objects_are_refused(ada, upstream):
    upstream.add("export").intercept = on(
        "tools/call", lambda it: reply(it, result={"content": [7] * 60_000})
    )
    blocks = passed_on(pages_read(ada, ada.read(upstream, "export")))
    assert sum(block["text"].count("7") for block in blocks) == 60_000

    upstream.intercept = on("tools/call", lambda _: Response(b"[" + b"{}," * 1_000_001 + b"{}]"))
    assert says(error(ada.read(upstream, "export")), "forwarding.too_many_values")


def test_large_results_take_turns_and_each_gives_its_room_back(ada, any_upstream):
    image = {"type": "image", "data": "A" * 1_500_000, "mimeType": "image/png"}
    any_upstream.add("shot", {"content": [image]})
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: ada.read(any_upstream, "shot")["content"][1] == image, range(4)))
