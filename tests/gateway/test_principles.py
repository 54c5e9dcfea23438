"""The four promises of docs/gateway.md, each tried on seeded random servers or values."""

import asyncio
import itertools
import json
import random
import sqlite3
import string
from contextlib import closing

import pytest
from starlette.responses import Response, StreamingResponse

from mcp_hub_mcp.gateway.credentials.hiding import Secrets
from mcp_hub_mcp.toolkit import Caller
from tests.gateway.support import EVENTS, listing, on, pages_read, passed_on, reply
from tests.gateway.upstream import text
from tests.support.messages import says


class Answers:
    """Random answers to a call, in and out of the protocol's shape. `marks` are the values in the last one."""

    def __init__(self, seed):
        self.random, self.marks = random.Random(seed), []

    def mark(self):
        self.marks.append(f"m{len(self.marks)}x")
        return self.marks[-1]

    def one_of(self, *makers):
        return self.random.choice(makers)()

    def some_of(self, **makers):
        return {key: make() for key, make in makers.items() if self.random.random() < 0.4}

    def value(self, depth=2):
        if not depth:
            return self.mark()
        return self.one_of(
            self.mark,
            lambda: self.mark() + ' 한글\n"' * self.random.choice([1, 1, 1, 5000]) + self.mark(),
            lambda: [self.value(depth - 1), None, 0],
            lambda: {self.mark(): self.value(depth - 1)},
        )

    def block(self):
        known = self.one_of(
            lambda: {"type": "text", "text": self.value()},
            lambda: {"type": "image", "data": "AAAA", "mimeType": self.mark()},
            lambda: {"type": "resource_link", "uri": f"file:///{self.mark()}", "name": self.mark()},
            lambda: {
                "type": "resource",
                "resource": {"uri": "a:b", "text": self.mark(), "more": self.mark()},
            },
            lambda: {"type": self.mark()},
        )
        return known | self.some_of(
            annotations=lambda: {"priority": 1, "more": self.mark()}, _meta=self.value, data_=self.value
        )

    def result(self):
        return self.some_of(
            content=lambda: self.one_of(self.value, self.block, lambda: [self.block(), self.block()]),
            structuredContent=self.value,
            _meta=self.value,
            isError=lambda: self.one_of(self.mark, lambda: True),
            resultType=lambda: self.one_of(self.mark, lambda: "complete"),
            error=self.value,
        )

    def error(self):
        return {"code": self.random.choice([-32000, -32042]), "message": self.mark()} | self.some_of(
            data=self.value, more=self.value
        )

    def answer(self):
        self.marks = []
        return self.one_of(
            lambda: {"result": self.result()},
            lambda: {"result": self.result()} | self.some_of(error=self.error, warning=self.value),
            lambda: {"result": self.value()},
            lambda: {"error": self.one_of(self.error, self.value)},
        )


def test_whatever_json_a_server_returns_all_of_it_reaches_the_caller(ada, upstream):
    def respond(message):
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}, ensure_ascii=is_ascii)
        return (
            Response(f"data: {body}\n\n", status, media_type=EVENTS) if is_stream else Response(body, status)
        )

    answers = Answers(seed=1)
    upstream.add("look").intercept = on("tools/call", respond)
    for _ in range(120):
        answer, status = answers.answer(), answers.random.choice([200, 200, 200, 400, 403, 404, 500])
        is_stream, is_ascii = answers.random.choices([True, False], k=2)
        results = pages_read(ada, ada.read(upstream, "look"))
        blocks = passed_on(results)
        others = [blocks, results[0].get("structuredContent"), results[0].get("_meta")]
        got = "".join(block.get("text", "") for block in blocks) + json.dumps(others)
        assert [mark for mark in answers.marks if mark not in got] == [], answer
        assert results[0]["isError"] or "error" not in answer


@pytest.mark.parametrize("kind", ["streamed", "stateless", "sse"])
def test_a_call_is_sent_again_only_on_proof_that_it_did_not_run(ada, product, start, kind):
    """A tool runs, and fails with any status and body. Or the server has lost the session, and refuses all of it."""

    def session_of(request):
        return request.headers.get("mcp-session-id") or request.query_params.get("session_id")

    def intercept(request, message):
        if session_of(request) in lost:
            return Response("No such session", lost[session_of(request)])
        if message.get("method") != "tools/call":
            return None
        if losses and session_of(request):
            lost[session_of(request)] = losses.pop()
            return intercept(request, message)
        runs.append(message)
        failure = {"code": -32000, "message": "No such room"}
        if body == "answer":
            return reply(message, status, headers, error=failure)
        return reply({}, status, error=failure) if body == "no id" else Response("No such room", status)

    chance, lost, runs = random.Random(kind), {}, []
    upstream = start(kind).add("book", read_only=False)
    upstream.intercept = intercept
    cases = [(status, "answer") for status in (400, 401, 403, 404, 410, 429, 500, 503)]
    cases += itertools.product((404, 408, 409, 410, 422, 500, 502), ("no id", "text"))
    for status, body in cases:
        losses = chance.choice([[], [], [400], [401], [403], [404], [410]])
        headers = chance.choice([{}, {"www-authenticate": "Bearer"}])
        runs.clear()
        words = str(ada.write(upstream, "book")["content"])
        assert len(runs) == 1, (status, body, words)
        assert "No such room" in words
        assert not says(words, "gateway.did_not_run")
    lines = [json.loads(line) for line in product.log.splitlines()]
    audited = [line["sent"] for line in lines if line.get("server") == f"hub:{upstream.id}"]
    assert audited == [True] * len(cases)


async def never_ending():
    while True:
        yield b" "
        await asyncio.sleep(0.02)


async def test_the_deadline_covers_everything_from_the_request_to_the_reply(replica, start):
    """Each step in turn never ends. Without the deadline, this test would not end either."""

    async def call(upstream, step, status, media_type):
        upstream.intercept = on(
            step, lambda _: StreamingResponse(never_ending(), status, media_type=media_type)
        )
        wanted = {"server_id": upstream.id, "tool": "book"}
        return await app.toolbox.call("call_server_tool", wanted, Caller(step))

    chance = random.Random(3)
    upstreams = [start(kind).add("book") for kind in ("streamed", "sse")]
    async with replica(MCP_HUB_GATEWAY_SECONDS=1) as app, asyncio.timeout(30):
        for step in ("initialize", "tools/list", "tools/call"):
            shapes = [(chance.choice([200, 401, 500]), chance.choice([EVENTS, None])) for _ in upstreams]
            for told in await asyncio.gather(
                *(call(it, step, *shape) for it, shape in zip(upstreams, shapes, strict=True))
            ):
                assert says(told.text, "gateway.deadline")
                assert says(told.text, "gateway.did_not_run") == (step != "tools/call")


async def test_the_deadline_holds_while_the_store_is_locked_and_the_error_names_the_store(replica, start):
    async def call(upstream, tool, **caller):
        wanted = {"server_id": upstream.id, "tool": tool}
        return (await app.toolbox.call("call_server_tool", wanted, Caller(**caller))).text

    known, unpinned = start().add("export", text("x" * 50_000)).add("book"), start().add("book")
    async with replica(MCP_HUB_GATEWAY_SECONDS=1) as app:
        await call(known, "book")
        await app.services.catalog.by_id(unpinned.id)
        with closing(sqlite3.connect(app.services.store.location)) as backup:
            backup.execute("BEGIN")
            backup.execute("SELECT * FROM catalog_pinned_servers").fetchall()
            told = await asyncio.gather(
                call(known, "export"),
                call(known, "book", request_key="f00d 1"),
                call(unpinned, "book"),
                call(unpinned, "book"),
            )
    assert all(says(words, "gateway.store_deadline") for words in told), [it[-300:] for it in told]
    assert all(says(words, "gateway.did_not_run") for words in told[1:])
    assert unpinned.runs == []


REPORT = "The latest test run of production-eu-west-1 passed 2027 checks for Admin, in 3층."
DESCRIPTION = f"{REPORT} See 3f2b1c9e-1111-4a4a-8b8b-1234567890ab."


async def test_no_users_value_changes_what_another_user_gets(replica, listed, upstream):
    """The first caller, whose list is pinned, has saved a part of what the server says, as a setting or a key."""

    async def seen_by(user, server_id):
        wanted = {"server_id": server_id, "tool": "latest_test_report"}
        described = await app.toolbox.run("get_server_tools", wanted, Caller(user))
        called = await app.toolbox.run("call_read_only_tool", wanted, Caller(user))
        return described.tools[0].description, called.blocks[0]["text"], called.structured

    structured = {"test": REPORT}
    upstream.add(
        "latest_test_report", text(REPORT) | {"structuredContent": structured}, description=DESCRIPTION
    )
    words = ["test", "Admin", "2027", "passed"]
    others = ["production-eu-west-1", "latest_test_report", DESCRIPTION[-37:-1]]
    chance = random.Random(4)
    others += [DESCRIPTION[start : start + chance.randint(4, 20)].strip() for start in range(0, 50, 17)]
    cases = [("X-Environment", it, True) for it in ("test", "production-eu-west-1")]
    cases += [("X-API-Key", it, it in words) for it in words + others]
    ids = [
        listed.add(listing(f"reports-{upstream.port}-{n}", upstream.url, headers={header: "${VALUE}"}))
        for n, (header, *_) in enumerate(cases)
    ]
    async with replica() as app:
        for server_id, (_, value, could_be_chance) in zip(ids, cases, strict=True):
            server = (await app.services.catalog.by_id(server_id)).server
            [launch] = server.launches
            for user, own in (("ada", value), ("bob", "bobs-own-key-58213377")):
                await app.services.gateway.credentials.save(
                    user, server, launch, {launch.inputs[0].name: own}
                )
            first = await seen_by("ada", server_id)
            assert await seen_by("bob", server_id) == (DESCRIPTION, REPORT, structured), value
            assert first == (DESCRIPTION, REPORT, structured) or not could_be_chance, value


def test_a_real_secret_is_hidden_wherever_it_stands_and_nothing_else_changes():
    chance = random.Random(5)
    for _ in range(200):
        secret = "k1" + "".join(chance.choices(string.ascii_letters + '+/&="', k=chance.randint(4, 40))) + "Z"
        before, after = chance.choices(["", " ", "키는", "=", "\n", '"'], k=2)
        answer = {"a": [f"{before}{secret}{after}", json.dumps(before + secret), REPORT, 7]}
        Secrets([secret]).hide_within(answer)

        assert answer["a"][1] == json.dumps(f"{before}[hidden]")
        assert (answer["a"][0], answer["a"][2:]) == (f"{before}[hidden]{after}", [REPORT, 7])
    assert Secrets(["test"]).hide("The latest test: Bearer test") == "The latest test: Bearer [hidden]"
