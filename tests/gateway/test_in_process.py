"""What needs a look inside: the pool's limits, credentials without the site, the agent, and PostgreSQL."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from mcp_hub_mcp.gateway import limits, pool, repeats
from mcp_hub_mcp.gateway import stored_pages as stored_pages
from mcp_hub_mcp.toolkit import Caller
from tests.agent.scripted import calls, says, scripted
from tests.gateway.support import continuation
from tests.gateway.upstream import text
from tests.memory.support import Place, postgres_server
from tests.support import messages
from tests.support.product import eventually

SECRET = 'ada"s-own-key-4417'


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    return Place(tmp_path, request.getfixturevalue("postgres")).url if request.param == "postgres" else None


async def call(app, owner, upstream, tool):
    return await app.toolbox.call("call_server_tool", {"server_id": upstream.id, "tool": tool}, Caller(owner))


async def read_on(app, owner, reply):
    following = continuation({"content": reply.result.content})
    return await app.toolbox.call("call_read_only_tool", {"continuation": following}, Caller(owner))


async def until(check):
    await asyncio.to_thread(eventually, check)


def ended_sessions(upstream):
    return {headers["mcp-session-id"] for method, _, headers in upstream.requests if method == "DELETE"}


async def test_the_pool_is_capped_and_ends_the_sessions_that_it_drops(replica, start, monkeypatch):
    monkeypatch.setattr(pool, "MAX_CONNECTIONS", 3)
    monkeypatch.setattr(pool, "MAX_CONNECTIONS_PER_USER", 1)
    one, other = start().add("look"), start().add("look")
    async with replica() as app:
        for owner in ("a", "b", "c", "a", "d"):
            await call(app, owner, one, "look")
        a, b, c, _, d = (run.session for run in one.runs)
        await until(lambda: b in ended_sessions(one))  # it was unused for longest
        await call(app, "d", other, "look")
        await until(lambda: d in ended_sessions(one))
        assert not {a, c} & ended_sessions(one)


async def test_an_idle_session_is_ended(replica, upstream, monkeypatch):
    monkeypatch.setattr("mcp_hub_mcp.gateway.service._TIDY_SECONDS", 0.01)
    monkeypatch.setattr("mcp_hub_mcp.gateway.service.IDLE_SECONDS", 0)
    async with replica() as app:
        assert not (await call(app, "a", upstream.add("look"), "look")).is_error
        await until(lambda: upstream.runs[0].session in ended_sessions(upstream))


async def test_a_call_past_a_servers_limit_is_refused_unsent(replica, upstream, monkeypatch):
    async def hang(context, arguments):
        await asyncio.Event().wait()

    monkeypatch.setattr(limits, "CALLS_PER_SERVER", 1)
    monkeypatch.setattr(limits, "_WAIT_SECONDS", 0.01)
    upstream.add("hang", hang).add("look")
    async with replica() as app:
        hanging = asyncio.create_task(call(app, "a", upstream, "hang"))
        await until(lambda: upstream.runs)
        assert messages.says(
            (await call(app, "b", upstream, "look")).text, "forwarding.server_limit", limit=1
        )
        hanging.cancel()
        await asyncio.wait([hanging])
        assert not (await call(app, "b", upstream, "look")).is_error


async def test_a_credential_goes_only_with_its_owners_calls_and_never_comes_back(replica, start, caplog):
    async def echo(context, arguments):
        key = context.request.headers["x-api-key"]
        await context.session.report_progress(1, message=key)
        return text(json.dumps({"key": key})) | {"structuredContent": {key: [key]}}

    async def note(*progress):
        reported.append(progress)

    reported = []
    upstream = start(with_key=True).add("echo", echo, description=f"For {SECRET}")
    caplog.set_level("DEBUG", "mcp_hub_mcp")
    async with replica() as app:
        server = (await app.services.catalog.by_id(upstream.id)).server
        [launch] = server.launches
        await app.services.gateway.credentials.save("ada", server, launch, {launch.inputs[0].name: SECRET})
        wanted = {"server_id": upstream.id, "tool": "echo"}
        echoed = await app.toolbox.call("call_read_only_tool", wanted, Caller("ada", progress=note))
        described = await app.toolbox.call("get_server_tools", wanted, Caller("ada"))
        assert echoed.result.structured == {"[hidden]": ["[hidden]"]}
        assert reported == [(1, None, "[hidden]")]
        assert "own-key-4417" not in echoed.text + described.text + caplog.text

        assert messages.says((await call(app, "bob", upstream, "echo")).text, "credentials.none")
        await app.services.gateway.credentials.save(
            "ada", server, launch, {launch.inputs[0].name: "her-second-key"}
        )
        await call(app, "ada", upstream.add("echo", echo, description="For her-second-key"), "echo")
    assert [run.headers["x-api-key"] for run in upstream.runs] == [SECRET, "her-second-key"]
    assert upstream.runs[0].session != upstream.runs[1].session


async def test_replicas_share_pins_approvals_and_long_results(replica, upstream, database_url):
    upstream.add("export", text("x" * 30_000 + "END"))
    async with AsyncExitStack() as stack:
        one, other = [
            await stack.enter_async_context(replica(MCP_HUB_DATABASE_URL=database_url)) for _ in range(2)
        ]
        first, _ = await asyncio.gather(
            call(one, "a", upstream, "export"), call(other, "b", upstream, "export")
        )
        assert (await read_on(other, "a", first)).text.endswith("END")
        assert (await read_on(other, "b", first)).is_error

        pins, ref = one.services.pins, f"hub:{upstream.id}"
        assert "is held" in (await call(one, "a", upstream.add("new", description="Shown"), "new")).text
        shown = await pins.held(ref)
        assert "is held" in (await call(one, "a", upstream.add("new", description="Swapped"), "new")).text
        assert ["Swapped" in tool.text for tool in await pins.held(ref)] == [True]

        await one.services.store.write_together(pins.approving(ref, shown, "local"))
        assert "is held" in (await call(other, "b", upstream, "new")).text
        assert not (await call(other, "b", upstream.add("new", description="Shown"), "new")).is_error


async def test_kept_results_expire_and_a_users_oldest_make_room(replica, upstream, database_url, monkeypatch):
    monkeypatch.setattr(stored_pages, "MAX_BYTES_PER_USER", 20_000)
    upstream.add("export", text("x" * 30_000))
    async with replica(MCP_HUB_DATABASE_URL=database_url) as app:
        replies = [(owner, await call(app, owner, upstream, "export")) for owner in "baaa"]
        assert [(await read_on(app, *it)).is_error for it in replies] == [False, True, False, False]

        monkeypatch.setattr(stored_pages, "KEPT_MINUTES", 0)
        assert (await read_on(app, "c", await call(app, "c", upstream, "export"))).is_error
        store = app.services.store
        await stored_pages.StoredPages(store).drop_expired()
        owners = await store.read(lambda it: list(it.execute("SELECT owner FROM catalog_result_pages")))
        assert sorted(owners) == [("a",), ("a",), ("b",)]


async def test_of_two_replicas_one_runs_a_request_and_forgets_it_in_time(
    replica, upstream, database_url, monkeypatch
):
    async def book(app):
        wanted = {"server_id": upstream.id, "tool": "book"}
        return (await app.toolbox.call("call_server_tool", wanted, Caller(request_key="f00d 1"))).is_error

    monkeypatch.setattr(repeats, "_KEPT_MINUTES", 0)
    upstream.add("book", read_only=False)
    async with (
        replica(MCP_HUB_DATABASE_URL=database_url) as one,
        replica(MCP_HUB_DATABASE_URL=database_url) as other,
    ):
        assert sorted(await asyncio.gather(book(one), book(other))) == [False, True]
        assert len(upstream.runs) == 1
        await repeats.Repeats(one.services.store).drop_expired()
        assert not await book(other)


async def test_the_agent_can_read_through_the_gateway_but_not_write(replica, upstream):
    upstream.add("look", text("Room 301 is free")).add("book", read_only=False)
    look, book = ({"server_id": upstream.id, "tool": tool} for tool in ("look", "book"))
    script = calls(("call_read_only_tool", look), ("call_read_only_tool", book), ("call_server_tool", book))
    with scripted(script, says("301")) as model:
        async with replica(MCP_HUB_TOOLSETS="catalog,gateway,agent", **model.settings) as app:
            result = await app.toolbox.run("ask_agent", {"question": "Book a room."})
    assert "call_server_tool" not in [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert "Room 301 is free" in model.tool_replies[0]
    assert [bool(made.error) for made in result.calls] == [False, True, True]
    assert [run.tool for run in upstream.runs] == ["look"]
