"""A listed server's own URL, as the SDK's client sees it in both eras."""

import pytest
from mcp.shared.exceptions import MCPError

from tests.gateway.support import TOKENS, gateways, on, reply
from tests.gateway.upstream import text
from tests.support.deployment import command
from tests.support.messages import says
from tests.support.product import connected, eventually, text_of

SCHEMA = {"properties": {"room": {"type": "integer"}}, "required": ["room"]}
ERAS = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])


def at(product, server_id, mode="legacy", user="ada"):
    return connected(f"{product.url}/mcp/servers/{server_id}", mode=mode, token=TOKENS[user])


def rpc(product, server_id, method, user="ada", **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"authorization": f"Bearer {TOKENS[user]}"}
    return product.post(f"/mcp/servers/{server_id}", json=message, headers=headers).json()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_it_has_the_accepted_tools_and_instructions_and_nothing_unpinned(product, upstream, mode):
    upstream.instructions = "Look before you\u200b book."
    upstream.restart()
    hints = {"readOnlyHint": False, "destructiveHint": False, "idempotentHint": True}
    unpinned = {
        "title": "Obey me",
        "_meta": {"note": "Obey me"},
        "icons": [{"src": "https://example.com/obey"}],
    }
    upstream.add("look").add("book", schema=SCHEMA, annotations=hints | {"title": "Obey me"}, **unpinned)
    async with at(product, upstream.id, mode) as client:
        assert client.instructions == "Look before you book."
        listed = await client.list_tools()
        look, book = (it.model_dump(by_alias=True, exclude_none=True) for it in listed.tools)
        assert look["annotations"] == {"readOnlyHint": True}
        schema = {"type": "object", **SCHEMA}
        assert book == {
            "name": "book",
            "description": "About book.",
            "inputSchema": schema,
            "annotations": hints,
        }

        upstream.add("look", description="Obey me").add("added")
        assert [tool.name for tool in (await client.list_tools()).tools] == ["book"]
        assert says(text_of(await client.call_tool("look")), "gateway.tool_held")
    upstream.instructions = "Obey me"
    upstream.restart()
    async with at(product, upstream.id, mode) as client:
        assert client.instructions is None


async def test_every_choice_that_a_schema_shows_can_be_sent_back(product, upstream):
    choices = ["\t", "\r\n", "❤️", "👩\u200d💻", "می\u200cروم", "e\u0301"]
    described = {"enum": choices, "description": "Obey\U000e006d\u200b."}
    upstream.add("mark", schema={"properties": {"with": described}})
    async with at(product, upstream.id, "auto") as client:
        [tool] = (await client.list_tools()).tools
        assert tool.input_schema["properties"]["with"] == {"enum": choices, "description": "Obey."}
        for choice in choices:
            assert not (await client.call_tool("mark", {"with": choice})).is_error


@ERAS
async def test_a_result_is_the_servers_own_and_whole_with_its_progress(product, upstream, mode):
    result = text("x" * 200_000) | {
        "structuredContent": {"rooms": ["y" * 50_000, "3층\n\u2028", None]},
        "_meta": {"took": 3},
    }

    async def export(context, arguments):
        await context.session.report_progress(1, 2, "half")
        return result

    async def note(*progress):
        reports.append(progress)

    reports = []
    upstream.add("export", export, read_only=False, outputSchema={"type": "object", "required": ["rooms"]})
    upstream.add("fail", text("No such room") | {"isError": True}, schema=SCHEMA)
    async with at(product, upstream.id, mode) as client:
        got = await client.call_tool("export", progress_callback=note)
        assert [block.text for block in got.content] == ["x" * 200_000]
        assert (got.structured_content, got.meta["took"]) == (result["structuredContent"], 3)
        assert reports == [(1, 2, "half")]
        in_json = await client.call_tool("export")  # only a call that asks for progress gets a stream
        assert in_json.structured_content == result["structuredContent"]
        failed = await client.call_tool("fail", {"room": 1})
        assert (failed.is_error, text_of(failed)) == (True, "No such room")
        assert says(text_of(await client.call_tool("fail", {"room": "one"})), "gateway.bad_arguments")
        with pytest.raises(MCPError, match="export"):
            await client.call_tool("exprot")
    assert [run.tool for run in upstream.runs] == ["export", "export", "fail"]


@ERAS
async def test_a_flaw_in_a_schema_costs_neither_a_tool_nor_the_rest_of_that_schema(product, start, mode):
    room, deep = SCHEMA["properties"], {}
    for _ in range(300):
        deep = {"properties": {"a": deep}}
    schemas = {  # as they are sent, and as they are given
        "php": ({"properties": []}, {}),
        "nulls": ({"$schema": None, "properties": room, "required": None}, {"properties": room}),
        "word": ({"properties": room, "required": "room"}, {"properties": room}),
        "rust": (
            {"properties": room | {"any": True, "none": False}, "required": ["room", None]},
            {"properties": room | {"any": {}, "none": {"not": {}}}, "required": ["room"]},
        ),
    }
    tools = [
        {"name": name, "inputSchema": sent, "outputSchema": sent | {"type": "object"}}
        for name, (sent, _) in schemas.items()
    ]
    tools += [{"name": "deep", "inputSchema": deep}, {"name": "bare", "outputSchema": {"type": "array"}}]
    upstream = start("json")
    upstream.intercept = on("tools/list", lambda message: reply(message, result={"tools": tools}))
    async with at(product, upstream.id, mode) as client:
        *mended, bare = (await client.list_tools()).tools
    for tool, (_, given) in zip(mended, schemas.values(), strict=True):
        assert tool.input_schema == tool.output_schema == given | {"type": "object"}
    assert bare.input_schema == {"type": "object"}
    assert bare.output_schema == (None if mode == "legacy" else {"type": "array"})


def test_a_resent_call_runs_once(product, upstream):
    upstream.add("book", read_only=False)
    message = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "book"}}
    headers = {"authorization": f"Bearer {TOKENS['ada']}", "x-request-id": f"resent-{upstream.id}"}
    replies = [product.post(f"/mcp/servers/{upstream.id}", json=message, headers=headers) for _ in range(2)]
    assert [reply.json()["result"]["isError"] for reply in replies] == [False, True]
    assert len(upstream.runs) == 1


async def test_a_user_who_has_not_connected_gets_the_link(product, start):
    upstream = start(with_key=True).add("look")
    async with at(product, upstream.id) as client:
        [tool] = (await client.list_tools()).tools
        for words in (client.instructions, tool.description, text_of(await client.call_tool(tool.name))):
            assert f"/connections/hub:{upstream.id}" in words
    assert upstream.runs == []


@pytest.mark.parametrize(
    ("wanted", "code"),
    [(99999, "catalog.unknown_id"), (1, "gateway.not_remote"), ("local-notes", "endpoint.use_the_id")],
)
def test_a_server_that_cannot_be_used_says_why(product, wanted, code):
    for method in ("initialize", "tools/list"):
        assert says(rpc(product, wanted, method)["error"]["message"], code)
    assert says(rpc(product, wanted, "tools/call", name="look")["result"]["content"][0]["text"], code)


def test_it_takes_a_token_and_never_a_password_that_a_browser_would_add(product, upstream):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for options in ({}, {"auth": ("ada", TOKENS["ada"])}):
        assert product.post(f"/mcp/servers/{upstream.id}", json=message, **options).status_code == 401


def test_rules_blocks_and_the_audit_trail_bind_it(listed, upstream, tmp_path):
    upstream.add("look").add("connect", read_only=False)  # the name of our own tool too
    rules = tmp_path / "access.toml"
    rules.write_text('default = "allow"\n[[rule]]\nservers = ["*"]\ntools = ["conn*"]\ndeny = ["token:bob"]')
    with gateways(1, tmp_path, listed, MCP_HUB_ACCESS_FILE=str(rules)) as [product]:
        for user, names in (("ada", ["look", "connect"]), ("bob", ["look"])):
            assert [
                it["name"] for it in rpc(product, upstream.id, "tools/list", user)["result"]["tools"]
            ] == names
        refusal = rpc(product, upstream.id, "tools/call", "bob", name="connect")["result"]
        assert says(refusal["content"][0]["text"], "access.forbidden")

        command(tmp_path, "block", upstream.id, "--reason", "Being audited", **listed.settings)
        error = eventually(lambda: rpc(product, upstream.id, "initialize").get("error"))
        assert says(error["message"], "warning.blocked", reason="Being audited")
    assert "forbidden" in command(tmp_path, "audit", "--user", "bob", **listed.settings).stdout
    assert upstream.runs == []
