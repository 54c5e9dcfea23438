"""A request that a proxy sends twice runs its write once."""

import asyncio
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
from starlette.responses import Response

from tests.gateway.support import answer, error, gateways, on
from tests.support.messages import says
from tests.support.nginx import shipped_nginx
from tests.support.product import PATIENCE, call_message, eventually, free_port
from tests.support.redis import Redis
from tests.support.wire import PING, http, stream


def test_a_write_that_nginx_resends_after_a_replicas_crash_is_not_run_again(
    ada, product, listed, upstream, tmp_path
):
    async def hang(context, arguments):
        if len(upstream.runs) == 1:
            await asyncio.Event().wait()
        return {"content": []}

    upstream.add("book", hang, read_only=False)
    port, message = free_port(), call_message("call_server_tool", server_id=upstream.id, tool="book")
    with (
        gateways(1, product.folder, listed) as [doomed],
        shipped_nginx(tmp_path, port, [doomed.port, product.port], in_turn=True) as certificate,
        ThreadPoolExecutor() as threads,
    ):
        call = threads.submit(
            httpx.post,
            f"https://localhost:{port}/mcp",
            json=message,
            headers=ada.headers,
            verify=ssl.create_default_context(cafile=certificate.ca),
            timeout=PATIENCE,
            trust_env=False,
        )
        eventually(lambda: upstream.runs)
        doomed.process.kill()
        assert "may have run" in error(call.result().json()["result"])
    assert len(upstream.runs) == 1


def test_only_the_very_same_request_counts_as_a_repeat(ada, bob, product, upstream):
    def call(user, message_id=1, our_tool="call_server_tool", **arguments):
        message = call_message(our_tool, server_id=upstream.id, tool="book", arguments=arguments)
        headers = user.headers | {"x-request-id": "one-trace"}
        return product.post("/mcp", json=message | {"id": message_id}, headers=headers).json()["result"]

    upstream.add("book").intercept = on("tools/call", lambda _: Response(status_code=429))
    assert "did not run" in error(call(ada))  # so it can be made again
    upstream.intercept = None
    answer(call(ada))
    assert says(error(call(ada)), "forwarding.repeated")
    assert len(upstream.runs) == 1

    answer(call(bob))
    answer(call(ada, message_id=2))
    answer(call(ada, room=301))
    for _ in range(2):
        answer(call(ada, our_tool="call_read_only_tool"))
        answer(ada.write(upstream, "book"))  # with no X-Request-ID


def test_an_sse_message_that_reaches_both_replicas_runs_once(ada, listed, upstream, tmp_path):
    async def book(context, arguments):
        await asyncio.to_thread(may_finish.wait, PATIENCE)
        return {"content": []}

    def post(client, message_id):
        message = call_message("call_server_tool", server_id=upstream.id, tool="book") | {"id": message_id}
        headers = {"x-request-id": f"post {message_id}"}
        assert client.post(opened.address, json=message, headers=headers).status_code == 202

    may_finish = threading.Event()
    upstream.add("book", book, read_only=False)
    with (
        Redis() as redis,
        gateways(2, tmp_path, listed, MCP_HUB_REDIS_URL=redis.url) as replicas,
        http(replicas[0].url, headers=ada.headers) as holder,
        http(replicas[1].url, headers=ada.headers) as other,
        stream(holder, headers={"x-request-id": "the-stream"}) as opened,
    ):
        for message_id, (first, second) in enumerate([(holder, other), (other, holder)], 10):
            may_finish.clear()
            post(first, message_id)
            eventually(lambda count=message_id - 9: len(upstream.runs) == count)
            post(second, message_id)  # while the first is running, whose answer is the only one
            second.post(opened.address, json=PING)
            assert opened.receive()["result"] == {}
            may_finish.set()
            answer(opened.receive()["result"])

            post(second, message_id)
            assert says(error(opened.receive()["result"]), "forwarding.repeated")
    assert len(upstream.runs) == 2
