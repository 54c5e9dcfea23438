"""Listing and calling a server's tools, and what comes back."""

import asyncio
import base64
import json
from contextlib import suppress

import pytest
from mcp.shared.exceptions import MCPError
from starlette.responses import JSONResponse, Response

from tests.gateway.support import TOKENS, answer, continuation, error, listing
from tests.gateway.upstream import text
from tests.support.messages import says
from tests.support.product import connected, eventually, text_of

ROOM = {"properties": {"floor": {"type": "integer"}, "name": {"type": "string"}}, "required": ["floor"]}
FORM = {"type": "object", "properties": {"sure": {"type": "boolean"}}}
BYTES = base64.b64encode(bytes(range(256)) * 400).decode()
DATA_URL = {"type": "image", "data": "data:image/png;base64,AAAA", "mimeType": "image/png"}
EVERY_KIND = {
    "content": [
        {"type": "text", "text": "3층 회의실", "annotations": {"priority": 0.5}},
        {"type": "image", "data": BYTES, "mimeType": "image/png"},
        {"type": "audio", "data": BYTES, "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "A"}},
        {"type": "resource", "resource": {"uri": "file:///b.bin", "blob": BYTES}},
        {"type": "resource_link", "uri": "file:///c.txt", "name": "c"},
    ],
    "structuredContent": {"rooms": [{"floor": 3, "note": None}]},
}


def test_tools_are_listed_in_brief_and_one_is_given_whole(ada, upstream):
    description = "Finds a room. " * 40 + "Hidden\u200b words."
    upstream.add("find", schema=ROOM, description=description).add("book", read_only=None)
    brief = ada.tools(upstream)["structuredContent"]["tools"]
    assert [(tool["name"], tool["read_only"]) for tool in brief] == [("find", True), ("book", False)]
    assert len(brief[0]["description"]) <= 200
    assert "input_schema" not in brief[0]

    whole = ada.tools(upstream, tool="find")
    [tool] = whole["structuredContent"]["tools"]
    assert tool["input_schema"] == {"type": "object", **ROOM}
    assert tool["description"].endswith("Hidden words.")
    assert '"required": ["floor"]' in text_of(whole)


def test_a_long_list_and_a_long_definition_can_be_read_to_their_ends(ada, upstream):
    upstream.add("huge", description="word " * 8000 + "END")
    for number in range(150):
        upstream.add(f"tool_{number}", description="x" * 300)
    names, offset = [], 0
    while offset is not None:
        page = ada.tools(upstream, offset=offset)["structuredContent"]
        names += [tool["name"] for tool in page["tools"]]
        offset = page.get("next_offset")
    assert names == list(upstream.tools)

    result, read = ada.tools(upstream, tool="huge"), ""
    while following := continuation(result):
        result = ada.call("call_read_only_tool", continuation=following)
        read += result["content"][1]["text"]
    assert "word " * 8000 + "END" in read


@pytest.mark.parametrize("is_error", [False, True])
def test_a_result_passes_through_whole_and_names_its_server(ada, any_upstream, is_error):
    any_upstream.add("show", EVERY_KIND | {"isError": is_error})
    result = ada.read(any_upstream, "show")
    heading = result["content"].pop(0)["text"]
    assert result == EVERY_KIND | {"isError": is_error}
    assert f'show from the server "{any_upstream.name}" (id {any_upstream.id})' in heading


@pytest.mark.parametrize(("path", "mode"), [("/mcp", "legacy"), ("/mcp", "2026-07-28"), ("/sse", "legacy")])
async def test_progress_and_content_reach_a_client_on_each_transport(product, any_upstream, path, mode):
    async def work(context, arguments):
        for step in (1, 2):
            await context.session.report_progress(step, 2, f"step {step}")
        return EVERY_KIND

    async def note(*progress):
        seen.append(progress)

    seen = []
    any_upstream.add("work", work)
    async with connected(product.url + path, mode=mode, token=TOKENS["ada"]) as client:
        wanted = {"server_id": any_upstream.id, "tool": "work"}
        result = await client.call_tool("call_read_only_tool", wanted, progress_callback=note)
    assert [block.type for block in result.content[1:]] == [block["type"] for block in EVERY_KIND["content"]]
    assert result.structured_content == EVERY_KIND["structuredContent"]
    assert seen == ([] if any_upstream.kind == "json" else [(1, 2, "step 1"), (2, 2, "step 2")])


def test_a_client_too_old_for_a_kind_of_block_gets_it_as_text(ada, upstream):
    upstream.add("show", EVERY_KIND)
    ada.headers["mcp-protocol-version"] = "2025-03-26"
    link = ada.read(upstream, "show")["content"][-1]
    assert json.loads(link["text"]) == EVERY_KIND["content"][-1]


@pytest.mark.parametrize("mark", [False, None])
def test_only_call_server_tool_runs_a_tool_that_is_not_marked_read_only(ada, upstream, mark):
    upstream.add("book", read_only=mark)
    assert "Use call_server_tool" in error(ada.read(upstream, "book"))
    assert upstream.runs == []
    assert answer(ada.write(upstream, "book")) == "book ran"


def test_bad_arguments_are_refused_with_the_schema_and_never_sent(ada, upstream):
    upstream.add("find", schema=ROOM)
    refusal = error(ada.read(upstream, "find", name=5))
    assert "'floor' is a required property" in refusal
    assert "name: 5 is not of type 'string'" in refusal
    assert '"floor": {"type": "integer"}' in refusal

    wanted = {"server_id": upstream.id, "tool": "find"}
    assert "go inside `arguments`" in error(ada.call("call_server_tool", **wanted, floor=3))
    assert "should be a JSON object" in error(ada.call("call_server_tool", **wanted, arguments="floor=3"))
    assert "nearest names are find" in error(ada.read(upstream, "fnd"))
    assert upstream.runs == []

    answer(ada.call("call_read_only_tool", **wanted, arguments='{"floor": 3, "name": ""}'))
    assert upstream.runs[0].arguments == {"floor": 3, "name": ""}


def test_an_id_and_a_name_of_different_servers_run_nothing(ada, upstream):
    wanted = {"server_id": upstream.add("book").id, "tool": "book"}
    assert "Give only one" in error(ada.call("call_server_tool", name="local-notes", **wanted))
    assert upstream.runs == []
    answer(ada.call("call_server_tool", name=upstream.name.upper(), **wanted))


def test_arguments_are_repeated_as_headers_where_a_server_asks(ada, start):
    upstream = start("stateless")
    upstream.add("찾기", schema={"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}})
    answer(ada.read(upstream, "찾기", region="west"))
    assert upstream.runs[0].headers["mcp-param-region"] == "west"


@pytest.mark.parametrize("tool", ["get_server_tools", "call_read_only_tool", "call_server_tool"])
def test_a_stdio_server_gets_its_install_config(ada, tool):
    refusal = error(ada.call(tool, name="local-notes", tool="anything"))
    assert "never runs a command" in refusal
    assert '"command": "npx"' in refusal


def test_a_server_that_is_not_allowed_or_not_approved_is_not_called(ada, listed, upstream):
    def refusal(**server):
        return error(ada.call("call_server_tool", tool="find", **server))

    upstream.add("find")
    assert "MCP_HUB_CONNECT_HOSTS" in refusal(name="survey-elsewhere")
    assert "not approved" in refusal(server_id=listed.add(listing("pending", upstream.url, status="pending")))
    assert upstream.runs == []


def test_a_server_can_be_called_as_soon_as_it_is_listed(ada, listed, upstream):
    upstream.add("find")
    brand_new = listed.add(listing("brand-new", upstream.url))
    assert not ada.call("call_read_only_tool", server_id=brand_new, tool="find")["isError"]


def test_a_protocol_error_comes_back_as_that_servers_error(ada, any_upstream):
    async def fail(context, arguments):
        raise MCPError(code=-32602, message="No such floor", data={"floors": [2, 3]})

    result = ada.read(any_upstream.add("find", fail), "find")
    assert any_upstream.name in error(result)
    assert [it["text"] for it in result["content"][1:]] == [
        "Error -32602: No such floor",
        '{"floors": [2, 3]}',
    ]


def test_a_server_that_asks_the_user_gets_a_clear_error(ada, any_upstream):
    async def ask(context, arguments):
        if any_upstream.kind == "stateless":
            question = {
                "method": "elicitation/create",
                "params": {"message": "Sure?", "requestedSchema": FORM},
            }
            return {"resultType": "input_required", "inputRequests": {"sure": question}}
        # With JSON replies a question can only go out on the session's own stream.
        related = None if any_upstream.kind == "json" else context.request_id
        await context.session.elicit_form("Sure?", FORM, related_request_id=related)
        return text("never")

    any_upstream.add("ask", ask)
    ada.tools(any_upstream)
    if any_upstream.kind == "json":
        any_upstream.until_listened_to()
    assert says(error(ada.write(any_upstream, "ask")), "forwarding.asked_a_question")
    assert len(any_upstream.runs) == 1


def test_a_server_that_goes_on_without_an_answer_has_its_result_passed_on_with_a_note(ada, upstream):
    async def ask(context, arguments):
        with suppress(MCPError):
            await context.session.elicit_form("Sure?", FORM, related_request_id=context.request_id)
        return text("Kept the default")

    result = ada.write(upstream.add("ask", ask), "ask")
    assert answer(result) == "Kept the default"
    assert "went on without an answer" in text_of(result)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ('{"content": [{"type": "text", "text": "half \\ud83d"}]}', ["half ?"]),
        ('{"content": [{"type": "video"}, "plain"]}', ['{"type": "video"}', '"plain"']),
        ('{"content": [], "structuredContent": {"a": 1}}', ['{"a": 1}']),
        (json.dumps({"content": [DATA_URL]}), [json.dumps(DATA_URL)]),
        ('{"structuredContent": [1, 2]}', ["Its structured content:", "[1, 2]"]),
    ],
)
def test_a_result_that_a_client_could_not_read_becomes_text(ada, upstream, result, expected):
    def reply(request, message):
        if message.get("method") == "tools/call":
            body = f'{{"jsonrpc": "2.0", "id": {message["id"]}, "result": {result}}}'
            return Response(body, media_type="application/json")
        return None

    upstream.add("odd").intercept = reply
    assert [block["text"] for block in ada.read(upstream, "odd")["content"][1:]] == expected


def test_an_event_of_megabytes_passes_and_a_reply_past_the_limit_is_refused(ada, upstream):
    image = {"type": "image", "data": "A" * 3_000_000, "mimeType": "image/png"}
    assert ada.read(upstream.add("shot", {"content": [image]}), "shot")["content"][1] == image

    upstream.intercept = lambda request, message: (
        JSONResponse({"padding": "x" * 17 * 2**20}) if message.get("method") == "tools/call" else None
    )
    assert says(error(ada.read(upstream, "shot")), "forwarding.message_too_large", mib=16)


def test_each_call_has_an_audit_line_and_metrics_without_its_arguments(ada, product, upstream):
    upstream.add("book", read_only=False).add("fail", text("no") | {"isError": True})
    ada.write(upstream, "book", note="a private matter")
    ada.read(upstream, "book")
    ada.read(upstream, "fail")
    ada.read(upstream, "a made-up name")

    lines = [json.loads(line) for line in product.log.splitlines()]
    audited = [line for line in lines if line.get("server") == f"hub:{upstream.id}"]
    assert [(line["caller"], line["tool"], line["outcome"], line["sent"]) for line in audited] == [
        ("token:ada", "book", "ok", True),
        ("token:ada", "book", "not_read_only", False),
        ("token:ada", "fail", "tool_error", True),
        ("token:ada", "unknown", "caller_error", False),
    ]
    assert "a private matter" not in product.log
    metrics = product.get("/metrics", headers=ada.headers).text
    assert f'mcp_hub_gateway_calls_total{{outcome="ok",server="hub:{upstream.id}"}} 1.0' in metrics


async def test_a_callers_cancellation_reaches_the_server(product, any_upstream):
    ended = []

    async def wait(context, arguments):
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    any_upstream.add("wait", wait)
    async with connected(product.url + "/sse", token=TOKENS["ada"]) as client:
        wanted = {"server_id": any_upstream.id, "tool": "wait"}
        call = asyncio.create_task(client.call_tool("call_read_only_tool", wanted))
        await asyncio.to_thread(eventually, lambda: any_upstream.runs)
        call.cancel()
        await asyncio.to_thread(eventually, lambda: ended)
