"""The OpenTelemetry span of a request to a listed server, named as the conventions for MCP ask."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import httpx2
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from mcp_hub_mcp import NAME
from mcp_hub_mcp.gateway.upstream.errors import RpcError
from mcp_hub_mcp.runtime import tracing

NoteResult = Callable[[dict[str, Any]], None]

_UNTRACED: AbstractContextManager[NoteResult] = nullcontext(lambda result: None)


def traced(
    method: str, params: dict[str, Any], request_id: int, url: httpx2.URL, version: str, meta: dict[str, Any]
) -> AbstractContextManager[NoteResult]:
    """A span around one request, which is named in `meta`. It yields a function to tell of the result."""
    if not tracing.is_on():
        return _UNTRACED
    name = method
    attributes: dict[str, str | int] = {
        "mcp.method.name": method,
        "jsonrpc.request.id": str(request_id),
        "network.transport": "tcp",
        "server.address": url.host,
        "server.port": url.port or (443 if url.scheme == "https" else 80),
    }
    if version:
        attributes["mcp.protocol.version"] = version
    if method == "tools/call":
        name = f"{method} {params['name']}"
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": params["name"]}
    return _span(name, attributes, meta)


@contextmanager
def _span(name: str, attributes: dict[str, str | int], meta: dict[str, Any]) -> Iterator[NoteResult]:
    def fail(error_type: str) -> None:
        span.set_attribute("error.type", error_type)
        span.set_status(trace.StatusCode.ERROR)

    def note_result(result: dict[str, Any]) -> None:
        if result.get("isError"):
            fail("tool_error")

    # An error's text stays off the span, since a server's words may repeat the arguments.
    with trace.get_tracer(NAME).start_as_current_span(
        name,
        kind=trace.SpanKind.CLIENT,
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        # Only the ids go to the server. Baggage and `tracestate` are the caller's own data.
        context: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(context)
        if "traceparent" in context:
            meta["traceparent"] = context["traceparent"]
        try:
            yield note_result
        except RpcError as error:
            span.set_attribute("rpc.response.status_code", str(error.code))
            fail(str(error.code))
            raise
        except BaseException as error:
            fail(type(error).__name__)
            raise
