"""The low-level MCP server: it lists the tools and dispatches calls to them."""

from typing import Any
from uuid import uuid4

from mcp.server import CacheHint, Server, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolRequestParams, PaginatedRequestParams

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.runtime.logs import request_id
from mcp_hub_mcp.toolkit import Caller, Toolbox

Context = ServerRequestContext[Any, Any]


def build_server(toolbox: Toolbox) -> Server[Any]:
    """The handlers return wire-shaped dicts, which spares a round through the SDK's models on every call."""
    definitions = {name: tool.definition for name, tool in toolbox.tools.items()}

    async def list_tools(context: Context, params: PaginatedRequestParams | None) -> Any:
        return {"resultType": "complete", "tools": list(definitions.values())}

    async def call_tool(context: Context, params: CallToolRequestParams) -> Any:
        scope = context.request.scope if context.request else {}
        request_id.set(scope.get("request_id") or uuid4().hex)
        reply = await toolbox.call(params.name, params.arguments or {}, _caller(context, scope))
        if params.name not in definitions:  # the specification makes this a protocol error
            raise MCPError(code=INVALID_PARAMS, message=reply.text)
        answer = {"resultType": "complete", "content": [{"type": "text", "text": reply.text}]}
        if reply.result is None:
            return answer | {"isError": True}
        return answer | {"structuredContent": reply.result.structured, "isError": False}

    server: Server[Any] = Server(
        NAME,
        version=__version__,
        instructions=" ".join(filter(None, (toolset.instructions for toolset in toolbox.toolsets))),
        cache_hints={"tools/list": CacheHint(ttl_ms=300_000)},
        get_tool_input_schema=lambda name: definitions.get(name, {}).get("inputSchema"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.clear()  # the SDK's tracing, which costs CPU with no exporter to show for it
    return server


def _caller(context: Context, scope: dict[str, Any]) -> Caller:
    hello = context.session.client_params
    agent = context.request.headers.get("user-agent", "") if context.request else ""
    name = hello.client_info.name if hello else scope.get("client_name") or agent
    owner = scope["user"].username if "user" in scope else "local"
    return Caller(owner, name, context.session.report_progress)
