"""Sessions with listed servers: whose they are, how they recover, and that no call is sent twice."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response

from mcp_hub_mcp.gateway.limits import CALLS_PER_USER
from tests.gateway.support import EVENTS, OWNERS_KEY, TOKENS, answer, calls_sent, error, on
from tests.gateway.upstream import text
from tests.support.messages import says
from tests.support.product import call_message, eventually


async def hang(context, arguments):
    await asyncio.Event().wait()


def test_each_user_keeps_a_session_and_cookies_of_their_own(ada, bob, upstream):
    def set_cookie(message):
        reply = JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": text("in")})
        reply.set_cookie("who", "ada")
        return reply

    upstream.add("look").intercept = on("tools/call", set_cookie)
    ada.read(upstream, "look")
    upstream.intercept = None
    for user in (ada, bob, ada, bob):
        answer(user.read(upstream, "look"))
    assert [run.headers.get("cookie") for run in upstream.runs] == ["who=ada", None] * 2
    first, second, *later = [run.session for run in upstream.runs]
    assert first != second
    assert later == [first, second]


def test_nothing_of_the_callers_request_is_passed_on(ada, product, any_upstream):
    message = call_message("call_read_only_tool", server_id=any_upstream.add("look").id, tool="look")
    message["params"]["_meta"] = {"baggage": "user=mine", "tracestate": "a=mine"}
    headers = ada.headers | {"cookie": "a=mine", "baggage": "user=mine", "x-api-key": "mine"}
    answer(product.post("/mcp", json=message, headers=headers).json()["result"])
    seen = str([any_upstream.requests, any_upstream.runs])
    assert "mine" not in seen
    assert TOKENS["ada"] not in seen


def test_a_key_left_in_a_listing_is_never_used(ada, start):
    upstream = start(with_key=True).add("look")
    refusal = error(ada.read(upstream, "look"))
    assert says(refusal, "credentials.none")
    assert OWNERS_KEY not in str([refusal, upstream.requests])
    assert upstream.runs == []


def test_a_refused_handshake_leads_to_the_page_for_connections(ada, any_upstream):
    for status in (401, 403):
        any_upstream.intercept = lambda *_, status=status: Response("An intranet page", status)
        refusal = error(ada.tools(any_upstream))
        assert "/connections/" in refusal
        assert "intranet" not in refusal


@pytest.mark.parametrize(("kind", "listed_as"), [("sse", "streamable-http"), ("streamed", "sse")])
def test_a_server_that_is_listed_under_the_wrong_transport_works(ada, start, kind, listed_as):
    assert answer(ada.read(start(kind, listed_as).add("look"), "look")) == "look ran"


def test_a_call_after_a_restart_runs_once(ada, any_upstream):
    answer(ada.write(any_upstream.add("book"), "book"))
    any_upstream.restart()
    assert answer(ada.write(any_upstream, "book")) == "book ran"
    assert len(any_upstream.runs) == 2


def test_a_server_that_says_400_for_a_lost_session_is_recovered_from(ada, upstream):
    answer(ada.write(upstream.add("book"), "book"))
    lost = upstream.runs[0].session
    refusal = JSONResponse({"jsonrpc": "2.0", "error": {"code": -32000, "message": "No valid session"}}, 400)
    upstream.intercept = lambda request, _: refusal if request.headers.get("mcp-session-id") == lost else None
    answer(ada.write(upstream, "book"))
    assert len(upstream.runs) == 2


@pytest.mark.parametrize(
    ("response", "fate"),
    [
        (Response("no", 400), "did not run"),
        (Response("not your room", 403), "did not run"),
        (Response("slow down", 429), "did not run"),
        (Response("oops", 500), "may have run"),
        (Response("no answer", 504), "may have run"),
        (Response("<html>", media_type="text/html"), "may have run"),
        (Response(": nothing\n\n", media_type=EVENTS), "may have run"),
        (RedirectResponse("/elsewhere", 303), "may have run"),
    ],
)
def test_a_failed_call_is_not_sent_again_and_its_fate_is_told(ada, upstream, response, fate):
    upstream.add("book").intercept = on("tools/call", lambda message: response)
    assert fate in error(ada.write(upstream, "book"))
    assert calls_sent(upstream) == 1


def test_a_call_that_a_crash_cuts_off_is_not_sent_again(ada, any_upstream):
    any_upstream.add("book", hang)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(ada.write, any_upstream, "book")
        eventually(lambda: any_upstream.runs)
        any_upstream.stop()
        assert "may have run" in error(call.result())
    assert "refused the connection: nothing is listening there. The tool did not run." in error(
        ada.write(any_upstream, "book")
    )
    answer(ada.write(any_upstream.start().add("book"), "book"))
    assert len(any_upstream.runs) == 2


def test_a_redirect_is_followed_only_within_the_origin(ada, start):
    upstream, other = start().add("look"), start().add("look")
    upstream.intercept = lambda request, _: None if request.url.query else RedirectResponse("/mcp?moved", 307)
    answer(ada.read(upstream, "look"))
    upstream.intercept = on("tools/call", lambda message: RedirectResponse(other.url, 307))
    assert "was not followed" in error(ada.read(upstream, "look"))
    assert calls_sent(other) == 0


def test_a_hanging_server_holds_up_neither_another_server_nor_another_user(ada, bob, start):
    slow, other = start().add("hang", hang).add("look"), start().add("look")
    with ThreadPoolExecutor(CALLS_PER_USER) as threads:
        calls = [threads.submit(ada.read, slow, "hang") for _ in range(CALLS_PER_USER)]
        eventually(lambda: len(slow.runs) == CALLS_PER_USER)
        answer(ada.read(other, "look"))
        answer(bob.read(slow, "look"))
        assert not any(call.done() for call in calls)
        slow.stop()
