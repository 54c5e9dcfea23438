"""The MCP server at `/mcp/servers/ID`, which stands for the listed server that a request's path names."""

import logging
from functools import partial
from typing import Any

from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolRequestParams, PaginatedRequestParams
from mcp_types.version import is_version_at_least

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.content import Content, is_shallow
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime import tracing
from mcp_hub_mcp.server import Context, caller_of, for_revision
from mcp_hub_mcp.toolkit.relayed import compact_json, json_block, text_block
from mcp_hub_mcp.transport.sdk_adapter import replace_tracing
from mcp_hub_mcp.transport.spans import ServerSpans
from mcp_hub_mcp.transport.splicing import stand_in_for
from mcp_hub_mcp.usecases.server_endpoint import Offer, ServerEndpoints

logger = logging.getLogger(__name__)

_UNAVAILABLE = -32000  # in the range that JSON-RPC leaves to servers
_LONG_BYTES = 20_000  # of structured content, past which the SDK is not given it


def build_endpoint_server(endpoints: ServerEndpoints) -> Server[Any]:
    async def offer(context: Context) -> Offer:
        try:
            return await endpoints.offer(_handle(context), caller_of(context))
        except ExpectedError as error:
            raise MCPError(code=_UNAVAILABLE, message=str(error)) from None

    async def add_instructions(ctx: Context, call_next: CallNext) -> HandlerResult:
        """The SDK has one text for all callers. A server that cannot be used fails here, where clients show why."""
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        instructions = (await offer(ctx)).instructions
        return result | {"instructions": instructions} if instructions else result

    async def list_tools(context: Context, params: PaginatedRequestParams | None) -> Any:
        tools = [_valid(tool, context.protocol_version) for tool in (await offer(context)).tools]
        # No client may keep it: it depends on who asks, and an approval changes it at once.
        return {"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}

    async def call_tool(context: Context, params: CallToolRequestParams) -> Any:
        render = partial(_result, context)
        try:
            return await endpoints.call(
                _handle(context), params.name, params.arguments or {}, caller_of(context), render
            )
        except ExpectedError as error:
            if error.message.code == "gateway.unknown_tool":  # the specification makes this a protocol error
                raise MCPError(code=INVALID_PARAMS, message=str(error)) from None
            problem = str(error)
        except Exception:
            logger.exception("A call at a listed server's URL failed")
            problem = str(Message("result.fault", tool="The call"))
        return render(Content([text_block(problem)]), True)

    server: Server[Any] = Server(
        NAME,
        version=__version__,
        get_tool_input_schema=lambda name: None,  # or the SDK would list the tools before each call
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.append(add_instructions)
    replace_tracing(server, ServerSpans(()) if tracing.is_on() else None)
    return server


def _handle(context: Context) -> str:
    assert context.request
    return str(context.request.scope["path_params"]["server"])


def _valid(tool: dict[str, Any], revision: str) -> dict[str, Any]:
    """The tool, with schemas that every client takes. One that it refuses would cost it the whole list."""
    tool = tool | {"inputSchema": _mended(tool["inputSchema"]) | {"type": "object"}}
    output = tool.pop("outputSchema", None)
    if output and (output.get("type") == "object" or is_version_at_least(revision, "2026-07-28")):
        tool["outputSchema"] = _mended(output)
    return tool


def _mended(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema with the few keywords that clients check in the form that they expect. The rest stays as it is."""
    forms = {"$schema": str, "properties": dict, "required": list}
    mended: dict[str, Any] = {
        key: value for key, value in schema.items() if isinstance(value, forms.get(key, object))
    }
    if "required" in mended:
        mended["required"] = [name for name in mended["required"] if isinstance(name, str)]
    if "properties" in mended:
        mended["properties"] = {name: _as_object(it) for name, it in mended["properties"].items()}
    return mended


def _as_object(schema: Any) -> dict[str, Any]:
    """Rust and Go write "any value" as `true`, and PHP as `[]`. The TypeScript SDK takes only an object."""
    if isinstance(schema, dict):
        return schema
    return {"not": {}} if schema is False else {}


def _result(context: Context, content: Content, is_error: bool) -> dict[str, Any]:
    assert context.request
    revision = context.protocol_version
    blocks = [for_revision(block, revision) for block in content.blocks]
    result = {"resultType": "complete", "content": blocks, "isError": is_error}
    if (structured := content.structured) is not None:
        is_allowed = isinstance(structured, dict) or is_version_at_least(revision, "2026-07-28")
        if is_allowed and is_shallow(structured):
            encoded = compact_json(structured)
            is_long = len(encoded) > _LONG_BYTES
            result["structuredContent"] = (
                stand_in_for(encoded, context.request.scope) if is_long else structured
            )
        else:
            blocks.append(json_block(structured))
    if content.meta:
        result["_meta"] = content.meta
    return result
