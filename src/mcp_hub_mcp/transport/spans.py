"""The OpenTelemetry span of each message that we serve, named as the conventions for MCP ask.

The SDK's own would name a span after whatever a caller sends, and put the text of errors on it.
"""

from collections.abc import Collection
from typing import Any

from mcp.server import ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS
from mcp_types.methods import SPEC_CLIENT_METHODS, SPEC_CLIENT_NOTIFICATION_METHODS
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic import ValidationError

from mcp_hub_mcp import NAME

Context = ServerRequestContext[Any, Any]

_METHODS = SPEC_CLIENT_METHODS | SPEC_CLIENT_NOTIFICATION_METHODS


class ServerSpans:
    """Middleware for the SDK's server. Only the names in `tools` become part of a span's name."""

    def __init__(self, tools: Collection[str]) -> None:
        self._tools = tools
        self._tracer = trace.get_tracer(NAME)

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        def fail(error_type: str) -> None:
            span.set_attribute("error.type", error_type)
            span.set_status(trace.StatusCode.ERROR)

        name, attributes = self._describe(ctx)
        carrier = {key: value for key, value in (ctx.meta or {}).items() if isinstance(value, str)}
        with self._tracer.start_as_current_span(
            name,
            TraceContextTextMapPropagator().extract(carrier),
            trace.SpanKind.SERVER,
            attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                result = await call_next(ctx)
            except (MCPError, ValidationError) as error:
                code = str(error.code if isinstance(error, MCPError) else INVALID_PARAMS)
                span.set_attribute("rpc.response.status_code", code)
                fail(code)
                raise
            except Exception as error:
                fail(type(error).__name__)
                raise
            if isinstance(result, dict) and result.get("isError"):
                fail("tool_error")
            return result

    def _describe(self, context: Context) -> tuple[str, dict[str, str]]:
        """A span's name and attributes."""
        method = context.method if context.method in _METHODS else "_OTHER"
        attributes = {
            "mcp.method.name": method,
            "mcp.protocol.version": context.protocol_version,
            "network.transport": "tcp" if context.request else "pipe",
        }
        if context.request_id is not None:
            attributes["jsonrpc.request.id"] = str(context.request_id)[:128]
        if method != "tools/call":
            return method, attributes
        attributes["gen_ai.operation.name"] = "execute_tool"
        tool = (context.params or {}).get("name")
        if isinstance(tool, str) and tool in self._tools:
            return f"{method} {tool}", attributes | {"gen_ai.tool.name": tool}
        return method, attributes
