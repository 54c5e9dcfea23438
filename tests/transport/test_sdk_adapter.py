"""What the adapter assumes of the SDK. Run these first when raising the SDK's version."""

import json

import httpx
import pytest
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.server import build_server
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, Toolbox, Toolset, tool
from mcp_hub_mcp.transport.sdk_adapter import fast_tool_call, replace_tracing


class EchoArguments(Arguments):
    word: str


class Echo(Result):
    word: str
    client: str

    def render(self):
        return self.word


@tool("Echo", "Repeats a word.")
async def echo(service: None, arguments: EchoArguments, caller: Caller) -> Echo:
    await caller.progress(1, 2, "halfway")
    if arguments.word == "refuse":
        raise CallerError("result.missing_argument", name="word")
    if arguments.word == "crash":
        raise RuntimeError
    return Echo(word=arguments.word, client=caller.client)


@pytest.fixture
def server():
    toolbox = Toolbox([Toolset(None, [echo])])
    return build_server(toolbox)


async def post(app, message, revision):
    headers = {"mcp-protocol-version": revision, "accept": "application/json, text/event-stream"}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
        reply = await client.post("/mcp", json=message, headers=headers)
    return reply.status_code, reply.headers["content-type"], reply.json()


@pytest.mark.parametrize("revision", HANDSHAKE_PROTOCOL_VERSIONS)
@pytest.mark.parametrize(
    "params",
    [
        *({"name": "echo", "arguments": {"word": word}} for word in ("안녕", "refuse", "crash")),
        {"name": "echo", "arguments": {"word": "hello", "extra": 1}, "_meta": {"trace": "x"}},
        {"name": "echo"},
        {"name": "echo", "arguments": []},
        {"name": "none"},
        {"name": 7},
        {},
    ],
    ids=json.dumps,
)
async def test_the_fast_path_answers_as_the_sdk_does(server, revision, params):
    async def fast_path(scope, receive, send):
        request = Request(scope, receive)
        response = await fast_tool_call(server, request, await request.body())
        await response(scope, receive, send)

    message = {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params}
    sdk = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
    async with sdk.run():
        expected = await post(sdk.handle_request, message, revision)
    assert await post(fast_path, message, revision) == expected


def test_tracing_is_removed_and_other_middleware_is_kept(server):
    assert server.middleware == []  # if the SDK gains a default, decide here whether it is worth its cost
    server.middleware.append(other := object())
    replace_tracing(server, None)
    assert server.middleware == [other]
