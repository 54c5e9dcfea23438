"""The gateway's own MCP client, against what the specification allows and what real servers do besides."""

import asyncio
import gc
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing
from types import SimpleNamespace

import httpx2
import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response

from mcp_hub_mcp.gateway.credentials.access import Access
from mcp_hub_mcp.gateway.credentials.values import Filled
from mcp_hub_mcp.gateway.upstream import Channel
from tests.gateway.support import EVENTS, answer, calls_sent, error, on, reply
from tests.gateway.upstream import text
from tests.support.messages import says

PRIVATE = "payroll-2027"


def stream(*events, media_type=EVENTS):
    return Response("".join(f"{event}\n\n" for event in events).encode(), media_type=media_type)


def data(**fields):
    return "data: " + json.dumps({"jsonrpc": "2.0", **fields}, ensure_ascii=False)


def read_events(response):
    access = Access(Filled("http://127.0.0.1/", {}, set()), "", refused=None)
    return Channel(None, access).events(response, ExitStack())


def moved_within_the_origin(request, message):
    return Response(status_code=404) if PRIVATE in request.url.path else RedirectResponse(f"/{PRIVATE}", 307)


def names_an_endpoint(request, message):
    if request.method == "GET":
        return Response(f"event: endpoint\ndata: /{PRIVATE}\n\n", media_type=EVENTS)
    return Response(PRIVATE, 405)


NOT_MCP = [
    *(lambda *_, status=status: Response(PRIVATE, status) for status in (200, 400, 404, 429, 500)),
    lambda *_: RedirectResponse(f"http://127.0.0.1:1/{PRIVATE}", 307),
    lambda *_: RedirectResponse(f"/{PRIVATE}", 302),
    lambda *_: Response(status_code=307, headers={"location": f"http://[{PRIVATE}"}),
    lambda *_: Response(status_code=307, headers={"location": f"mailto:{PRIVATE}"}),
    moved_within_the_origin,
    names_an_endpoint,
    lambda _, message: reply(message, error={"code": -32601, "message": PRIVATE}),
    lambda _, message: reply(message, result={"protocolVersion": PRIVATE}),
    lambda _, message: (
        reply(message, result={})
        if message.get("method") == "server/discover"
        else reply(message, error={"code": 1, "message": PRIVATE})
    ),
]


@pytest.mark.parametrize("listed_as", ["streamed", "sse"])
def test_nothing_that_an_address_answers_is_quoted_before_a_handshake(ada, start, listed_as):
    upstream = start(listed_as).add("look")
    for upstream.intercept in NOT_MCP:
        refusal = error(ada.write(upstream, "look"))
        assert PRIVATE not in refusal
        assert refusal.endswith("The tool did not run.")


def test_after_a_handshake_a_servers_own_words_are_quoted(ada, upstream):
    upstream.add("look").intercept = on("tools/call", lambda _: Response("Closed on Sundays", 503))
    assert "Closed on Sundays" in error(ada.read(upstream, "look"))


def test_an_sse_server_that_refuses_a_post_in_json_rpc_is_still_found(ada, start):
    def refuse(request, message):
        is_misplaced = request.method == "POST" and request.url.path == "/sse"
        return reply({}, 405, error={"code": -32000, "message": "Not allowed"}) if is_misplaced else None

    upstream = start("sse", "streamable-http").add("look")
    upstream.intercept = refuse
    assert answer(ada.read(upstream, "look")) == "look ran"


def test_each_request_has_the_headers_of_its_revision(ada, start):
    old, new = start("streamed").add("look"), start("stateless").add("look")
    answer(ada.read(old, "look"))
    answer(ada.read(new, "look"))
    first, *later = [headers for _, _, headers in old.requests]
    assert not {"mcp-session-id", "mcp-protocol-version"} & set(first)
    assert {(it["mcp-session-id"], it["mcp-protocol-version"]) for it in later} == {
        (old.runs[0].session, "2025-11-25")
    }
    assert [(it["mcp-protocol-version"], it["mcp-method"]) for _, _, it in new.requests[1:]] == [
        ("2026-07-28", method) for method in ("server/discover", "tools/list", "tools/call")
    ]


@pytest.mark.parametrize(
    ("pages", "is_complete"),
    [
        ({None: ("a", "1"), "1": ("", "2"), "2": ("b", None)}, True),
        ({None: ("a", ""), "": ("b", None)}, True),  # the specification makes "" a cursor like any other
        ({None: ("ab", ""), "": ("ab", "")}, True),  # but some servers mean "none" by it
        ({None: ("a", "1"), "1": ("b", ""), "": ("a", "1")}, True),
        ({None: ("ab", "")}, True),
        ({None: ("a", "1"), "1": ("b", "1")}, False),
    ],
)
def test_every_page_of_tools_is_read(ada, upstream, pages, is_complete):
    def page(message):
        cursor = message["params"].get("cursor")
        if cursor not in pages:
            return reply(message, error={"code": -32602, "message": "No such cursor"})
        names, following = pages[cursor]
        return reply(message, result={"tools": [{"name": name} for name in names], "nextCursor": following})

    upstream.intercept = on("tools/list", page)
    listed = ada.tools(upstream)["structuredContent"]
    assert [tool["name"] for tool in listed["tools"]] == ["a", "b"]
    assert ("notices" not in listed) == is_complete


ROOM = text("3층 \u2028 회의실")
LOG = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "x"}}
UNUSED = {"id": None, "method": None, "params": None, "result": None, "error": None}


def whole(id, **options):
    return json.dumps({"jsonrpc": "2.0", "id": id, "result": ROOM}, ensure_ascii=False, **options)


FRAMINGS = {
    "JSON labelled as a stream": lambda id: Response(whole(id, indent=2), media_type=EVENTS),
    "a stream labelled as JSON": lambda id: stream(
        data(**LOG), f"id: 1\ndata: {whole(id)}", media_type="application/json"
    ),
    "a type that is given twice": lambda id: stream(f"data: {whole(id)}", media_type=f"{EVENTS}, {EVENTS}"),
    "JSON Lines": lambda id: Response(f"{json.dumps(LOG)}\r\n{whole(id)}\r\n"),
    "a warning from PHP first": lambda id: Response(
        f"<b>Deprecated</b>\n{whole(id)}", media_type="text/html"
    ),
    "lines with no field name": lambda id: stream(f"data: {whole(id, indent=2)}"),
    "no empty line between events": lambda id: stream(f"{data(**LOG)}\ndata: {whole(id)}"),
    "a stream in its own charset": lambda id: Response(
        f"data: {whole(id)}\n\n".replace("\u2028", "\\u2028").encode("euc-kr"),
        media_type=f"{EVENTS};charset=euc-kr",
    ),
    "heartbeats first": lambda id: stream(data(), data(id=None, result={}), data(id=id, result=ROOM)),
    "every field in every message": lambda id: stream(
        data(**UNUSED | LOG),
        data(**UNUSED | {"id": id, "method": "ping"}),
        data(**UNUSED | {"id": id, "result": ROOM}),
    ),
    "an empty error, as Go writes it": lambda id: stream(
        data(id=id, result=ROOM, error={"code": 0, "message": ""})
    ),
    "comments and other events": lambda id: stream(": hi", "event: ping\ndata: 1", data(id=id, result=ROOM)),
    "lines that end in CR": lambda id: stream(data(id=id, result=ROOM).replace(", ", ",\rdata: ") + "\r\r"),
    "a byte-order mark": lambda id: stream("\ufeff" + data(id=id, result=ROOM)),
    "a wrong charset": lambda id: stream(data(id=id, result=ROOM), media_type=f"{EVENTS};charset=ISO-8859-1"),
    "an id as a string": lambda id: stream(data(id=str(id), result=ROOM)),
    "another request's answer first": lambda id: stream(data(id=9, result={}), data(id=id, result=ROOM)),
    "a batch": lambda id: stream("data: " + json.dumps([LOG, {"jsonrpc": "2.0", "id": id, "result": ROOM}])),
    "no empty line at the end": lambda id: Response(data(id=id, result=ROOM), media_type=EVENTS),
    "no version, and a null error": lambda id: JSONResponse({"id": id, "result": ROOM, "error": None}),
    "the method repeated": lambda id: stream(data(id=float(id), method="tools/call", result=ROOM)),
    "a batch in JSON": lambda id: JSONResponse([LOG, {"jsonrpc": "2.0", "id": id, "result": ROOM}]),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_an_answer_is_read_however_it_is_framed(ada, upstream, framing):
    upstream.add("look").intercept = on("tools/call", lambda message: FRAMINGS[framing](message["id"]))
    assert ada.read(upstream, "look")["content"][1:] == ROOM["content"]


IN_PLACE_OF_AN_ANSWER = {
    "events": lambda: stream('data: {"said": "one"}', 'event: failed\ndata: {"said": "two"}', "data: [DONE]"),
    "answers under other ids": lambda: stream(data(id=0, result=text("one")), data(id="x", error="two")),
    "rows of data": lambda: Response('{"id": 1, "result": "one"}\n{"id": 2, "result": "two"}'),
    "a job, with 202": lambda: JSONResponse({"job": "one", "state": "two"}, 202),
    "JSON labelled as a web page": lambda: Response('["one", "two"]', 500, media_type="text/html"),
}


@pytest.mark.parametrize("sent", IN_PLACE_OF_AN_ANSWER)
def test_all_that_comes_in_place_of_an_answer_is_given_with_the_error(ada, start, sent):
    upstream = start("stateless").add("book")
    upstream.intercept = on("tools/call", lambda _: IN_PLACE_OF_AN_ANSWER[sent]())
    told = error(ada.write(upstream, "book"))
    assert all(word in told for word in ('"one"', '"two"'))
    assert says(told, "gateway.may_have_run")


@pytest.mark.parametrize(
    ("chunk", "seconds"), [(b":\n" * 1000, 0.45), (b":\r" * 1000, 0.45), (b":" * 100_000, 0)], ids=range(3)
)
async def test_a_flood_of_lines_is_read_slowly_and_a_long_message_is_not(monkeypatch, chunk, seconds):
    async def chunks():
        for _ in range(10):
            yield chunk

    async def sleep(duration):
        pauses.append(duration)

    pauses = []
    response = httpx2.Response(200, content=chunks(), request=httpx2.Request("GET", "http://127.0.0.1/"))
    monkeypatch.setattr("mcp_hub_mcp.gateway.upstream.http.asyncio", SimpleNamespace(sleep=sleep))
    assert [event async for event in read_events(response)] == []
    assert sum(pauses) == pytest.approx(seconds)


async def test_a_stream_that_is_left_half_read_is_closed_once():
    class SlowToClose(httpx2.ByteStream):
        async def aclose(self):
            await asyncio.sleep(0.01)

    unseen_errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, error: unseen_errors.append(error))
    request = httpx2.Request("GET", "http://127.0.0.1/")
    response = httpx2.Response(200, stream=SlowToClose(b"data: 1\n\ndata: 2\n\n"), request=request)
    async with aclosing(read_events(response)) as events:
        assert (await anext(events)).data == b"1"
    assert response.is_closed
    gc.collect()
    assert unseen_errors == []


def test_an_error_without_an_id_answers_the_request_on_whose_stream_it_came(ada, upstream):
    failure = data(id=None, error={"code": -32603, "message": "Out of rooms"})
    upstream.add("look").intercept = on("tools/call", lambda _: stream(failure))
    assert "Error -32603: Out of rooms" in error(ada.read(upstream, "look"))


def test_a_stream_that_ends_within_an_event_is_resumed_from_before_it(ada, upstream):
    def intercept(request, message):
        if message.get("method") == "tools/call":
            events.append(f"id: last\n{data(id=message['id'], result=text('booked'))}")
            return Response(f"id: first\nretry: 1\ndata:\n\n{events[0][:-9]}", media_type=EVENTS)
        return stream(*events) if request.headers.get("last-event-id") == "first" else None

    events = []
    upstream.add("book").intercept = intercept
    assert answer(ada.write(upstream, "book")) == "booked"


def test_a_stream_can_be_resumed_again_and_again(ada, upstream):
    resumed = []

    def intercept(request, message):
        if message.get("method") == "tools/call":
            return stream(f"id: {message['id']}\nretry: 1\ndata:")
        if last := request.headers.get("last-event-id"):
            resumed.append(last)
            return stream("retry: 1" if len(resumed) < 3 else data(id=int(last), result=text("resumed")))
        return None

    upstream.add("book").intercept = intercept
    assert answer(ada.write(upstream, "book")) == "resumed"
    assert calls_sent(upstream) == 1


@pytest.mark.parametrize("kind", ["streamed", "json", "sse"])
def test_a_servers_ping_is_answered(ada, start, kind):
    async def ping_first(context, arguments):
        await context.session.send_ping()  # on the session's own stream
        return text("pong")

    upstream = start(kind).add("ping", ping_first)
    ada.tools(upstream)
    upstream.until_listened_to()
    assert answer(ada.read(upstream, "ping")) == "pong"


def test_calls_in_flight_together_each_get_their_own_answer(ada, any_upstream):
    async def echo(context, arguments):
        return text(arguments["word"])

    any_upstream.add("echo", echo)
    words = [f"word {number}" for number in range(12)]
    with ThreadPoolExecutor(len(words)) as threads:
        assert list(threads.map(lambda it: answer(ada.read(any_upstream, "echo", word=it)), words)) == words


@pytest.mark.parametrize(
    "result",
    [
        {"resultType": "input_required", "requestState": "busy"},
        {"resultType": "task", "taskId": "7"},
    ],
)
def test_an_answer_that_puts_the_result_off_is_neither_a_success_nor_a_question(ada, upstream, result):
    upstream.add("book").intercept = on("tools/call", lambda message: reply(message, result=result))
    refusal = error(ada.write(upstream, "book"))
    assert says(refusal, "forwarding.deferred_result")
    assert "may have run" in refusal
    assert calls_sent(upstream) == 1


def test_an_optional_field_that_is_null_is_left_out(ada, upstream):
    """TypeScript clients would refuse the whole result for it."""
    resource = {"uri": "file:///a", "text": "A"}
    block = {"type": "resource", "resource": resource | {"mimeType": None}, "annotations": None}
    upstream.add("look").intercept = on(
        "tools/call", lambda message: reply(message, result={"content": [block]})
    )
    assert ada.read(upstream, "look")["content"][1:] == [{"type": "resource", "resource": resource}]


def test_numbers_that_json_lacks_become_null(ada, upstream):
    def respond(message):
        result = '{"content": [], "structuredContent": {"mean": NaN, "max": Infinity, "count": 0}}'
        return Response(f'{{"jsonrpc": "2.0", "id": {message["id"]}, "result": {result}}}')

    upstream.add("stats").intercept = on("tools/call", respond)
    assert ada.read(upstream, "stats")["structuredContent"] == {"mean": None, "max": None, "count": 0}


def test_a_tool_that_asks_for_an_invalid_header_is_not_called(ada, start):
    schema = {"properties": {"region": {"type": "string", "x-mcp-header": "Not a name"}}}
    upstream = start("stateless").add("find", schema=schema)
    refusal = error(ada.read(upstream, "find", region="west"))
    assert "x-mcp-header" in refusal
    assert refusal.endswith("The tool did not run.")
    assert calls_sent(upstream) == 0


def test_a_session_outlasts_a_list_that_the_server_refuses_once(ada, upstream):
    """A new session would lose what the server keeps for the user, such as a browser's page."""
    answer(ada.read(upstream.add("look"), "look"))
    upstream.intercept = on("tools/list", lambda _: Response("Slow down", 429))
    assert "Slow down" in error(ada.tools(upstream))
    upstream.intercept = None
    answer(ada.read(upstream, "look"))
    assert upstream.runs[0].session == upstream.runs[1].session
