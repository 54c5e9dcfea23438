"""The MCP server, on the SDK's low-level API: it lists a toolbox's tools and dispatches calls to them."""

from typing import Any
from uuid import uuid4

from mcp.server import CacheHint, Server, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolRequestParams, PaginatedRequestParams
from mcp_types.version import is_version_at_least
from starlette.types import Scope

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.runtime import tracing
from mcp_hub_mcp.runtime.logs import request_id
from mcp_hub_mcp.toolkit import Caller, Reply, Toolbox
from mcp_hub_mcp.toolkit.relayed import Block, Relayed, json_block
from mcp_hub_mcp.toolkit.tool import ignore_progress
from mcp_hub_mcp.transport.asgi import identity_of, proxy_id_of
from mcp_hub_mcp.transport.sdk_adapter import replace_tracing
from mcp_hub_mcp.transport.spans import ServerSpans

Context = ServerRequestContext[Any, Any]

_TOOL_LIST_TTL_MS = 300_000  # how long a client may keep the list, which changes only at a restart


def build_server(toolbox: Toolbox) -> Server[Any]:
    """A server for the tools that `toolbox` has now.

    Its handlers return dicts in the wire's shape, which the SDK accepts and validates. It would dump one of its
    own models to such a dict first, which nearly doubles the cost of serializing a reply.
    """
    definitions = {name: tool.definition for name, tool in toolbox.tools.items()}

    async def list_tools(context: Context, params: PaginatedRequestParams | None) -> Any:
        return {"resultType": "complete", "tools": list(definitions.values())}

    async def call_tool(context: Context, params: CallToolRequestParams) -> Any:
        reply = await toolbox.call(params.name, params.arguments or {}, caller_of(context))
        if params.name not in definitions:  # the specification makes this a protocol error
            raise MCPError(code=INVALID_PARAMS, message=reply.text)
        if isinstance(reply.result, Relayed):
            return _relayed_result(reply.result, context.protocol_version)
        return _call_result(reply)

    server: Server[Any] = Server(
        NAME,
        version=__version__,
        instructions=" ".join(toolset.instructions for toolset in toolbox.toolsets if toolset.instructions),
        cache_hints={"tools/list": CacheHint(ttl_ms=_TOOL_LIST_TTL_MS)},
        get_tool_input_schema=lambda name: definitions.get(name, {}).get("inputSchema"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    replace_tracing(server, ServerSpans(definitions) if tracing.is_on() else None)
    return server


def caller_of(context: Context) -> Caller:
    """Who sent a request. From here on, its id is on every line that is logged."""
    scope = context.request.scope if context.request else {}  # stdio has no HTTP request
    request_id.set(scope.get("request_id") or uuid4().hex)
    wants_progress = "progress_token" in (context.meta or ())
    progress = context.session.report_progress if wants_progress else ignore_progress
    who = identity_of(scope)
    return Caller(
        who.owner,
        _client_name(context, scope),
        progress,
        _request_key(context),
        name=who.name,
        groups=who.groups,
    )


def _call_result(reply: Reply) -> dict[str, Any]:
    result: dict[str, Any] = {"resultType": "complete", "content": [{"type": "text", "text": reply.text}]}
    if reply.result is not None:
        result["structuredContent"] = reply.result.structured
    result["isError"] = reply.result is None
    return result


def _relayed_result(relayed: Relayed, revision: str) -> dict[str, Any]:
    content = [for_revision(block, revision) for block in relayed.content]
    result = {"resultType": "complete", "content": content, "isError": relayed.is_error}
    if relayed.structured_content is not None:
        result["structuredContent"] = relayed.structured_content
    if relayed.meta:
        result["_meta"] = relayed.meta
    return result


def for_revision(block: Block, revision: str) -> Block:
    """The block or, for a client that is too old for its type and would refuse the whole result, text."""
    if block["type"] == "resource_link" and not is_version_at_least(revision, "2025-06-18"):
        return json_block(block)
    if block["type"] == "audio" and not is_version_at_least(revision, "2025-03-26"):
        return json_block(block | {"data": "[left out: this client's revision of MCP has no audio]"})
    return block


def _request_key(context: Context) -> str:
    """What stays the same when a proxy resends a request: its `X-Request-ID` and the JSON-RPC id. Else empty."""
    proxy_id = context.request and proxy_id_of(context.request.scope)
    return f"{proxy_id} {context.request_id}" if proxy_id else ""


def _client_name(context: Context, scope: Scope) -> str:
    """The best evidence of which client is calling: its own word, its session id, or its User-Agent."""
    if client_params := context.session.client_params:
        return client_params.client_info.name
    if context.request is None:
        return ""
    return str(scope.get("client_name") or context.request.headers.get("user-agent", ""))
