"""A listed server for the gateway to call: the SDK's own, with tools that a test can change and a log of what ran."""

import json
from contextlib import ExitStack
from dataclasses import dataclass

from mcp.server import Server
from mcp.server.sse import SseServerTransport
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse

from mock_hub import running
from tests.support.product import eventually, free_port

# "stateless" speaks only 2026-07-28. The first two have sessions, and answer on streams or in JSON.
KINDS = ("streamed", "json", "stateless", "sse")


def text(words):
    return {"content": [{"type": "text", "text": words}]}


@dataclass
class Run:
    """One run of a tool."""

    tool: str
    arguments: dict
    headers: Headers
    meta: dict

    @property
    def session(self):
        return self.headers.get("mcp-session-id")


class Upstream:
    """`intercept(request, message)` may return a response to send in place of the server's."""

    def __init__(self, kind="streamed", port=None):
        self.kind, self.port = kind, port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/{'sse' if kind == 'sse' else 'mcp'}"
        self.tools, self.handlers, self.runs, self.requests = {}, {}, [], []
        self.intercept = None
        self.instructions = None  # read at each start
        self.admits_verification = True
        self._stack = ExitStack()

    def add(self, name, answer=None, *, read_only=True, schema=None, **definition):
        """Adds or replaces a tool. `answer` is its result, or `async (context, arguments)` that gives one."""
        annotations = {} if read_only is None else {"annotations": {"readOnlyHint": read_only}}
        self.handlers[name] = text(f"{name} ran") if answer is None else answer
        self.tools[name] = {
            "name": name,
            "description": f"About {name}.",
            "inputSchema": {"type": "object", **(schema or {})},
            **annotations,
            **definition,
        }
        return self

    def tools_for(self, headers):
        return list(self.tools.values())

    def note(self, run):
        self.runs.append(run)

    def start(self):
        self._stack.enter_context(running(self.app(), port=self.port))
        return self

    def stop(self):
        self._stack.close()

    def restart(self):
        self.stop()
        self.start()

    def until_listened_to(self):
        """Waits until the gateway has opened the session's own stream."""
        eventually(lambda: any(method == "GET" for method, *_ in self.requests))

    def app(self):
        server = Server(
            "upstream",
            instructions=self.instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=lambda name: self.tools.get(name, {}).get("inputSchema"),
        )
        streamable = server.streamable_http_app(json_response=self.kind == "json")
        sse = SseServerTransport("/messages")

        async def serve(scope, receive, send):
            if scope["type"] != "http":
                return await streamable(scope, receive, send)
            request = Request(scope, receive)
            if "verification" in request.headers.get("user-agent", "") and not self.admits_verification:
                return await JSONResponse({}, 503)(scope, receive, send)
            body = await request.body()
            message = json.loads(body or "{}")
            self.requests.append((request.method, message.get("method"), request.headers))
            receive = _replaying(body, receive)
            if response := (self.intercept and self.intercept(request, message)) or self._refusal(message):
                await response(scope, receive, send)
            elif self.kind != "sse":
                await streamable(scope, receive, send)
            elif scope["path"] == "/messages":
                await sse.handle_post_message(scope, receive, send)
            elif request.method == "GET":
                async with sse.connect_sse(scope, receive, send) as streams:
                    await server.run(*streams, server.create_initialization_options())
            else:
                await JSONResponse({}, 405)(scope, receive, send)
            return None

        return serve

    def _refusal(self, message):
        if self.kind == "stateless" and message.get("method") == "initialize":
            error = {"code": -32022, "message": "Unsupported", "data": {"supported": ["2026-07-28"]}}
            return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "error": error}, 400)
        return None

    async def _list_tools(self, context, params):
        listed = self.tools_for(context.request.headers)
        return {"resultType": "complete", "tools": listed, "ttlMs": 0, "cacheScope": "private"}

    async def _call_tool(self, context, params):
        arguments = params.arguments or {}
        self.note(Run(params.name, arguments, context.request.headers, context.params.get("_meta", {})))
        answer = self.handlers[params.name]
        result = await answer(context, arguments) if callable(answer) else answer
        return {"resultType": "complete", **result}


def _replaying(body, receive):
    unread = [{"type": "http.request", "body": body}]

    async def receive_again():
        return unread.pop() if unread else await receive()

    return receive_again
