"""The spans that a collector receives."""

import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.runtime import tracing
from mock_hub import running
from tests.gateway.support import User, answer, gateways
from tests.gateway.upstream import text
from tests.support.product import call_message, eventually

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def attributes(holder):
    return {it.key: it.value.string_value or it.value.int_value for it in holder.attributes}


def test_a_call_continues_its_callers_trace_and_passes_on_only_the_ids(listed, upstream, tmp_path):
    async def collector(scope, receive, send):
        exported.extend(
            ExportTraceServiceRequest.FromString(await Request(scope, receive).body()).resource_spans
        )
        await Response()(scope, receive, send)

    exported = []
    upstream.add("look").add("fail", text("private words") | {"isError": True})
    message = call_message(
        "call_read_only_tool", server_id=upstream.id, tool="look", arguments={"q": "private"}
    )
    message["params"]["_meta"] = {
        "traceparent": f"00-{TRACE}-{PARENT}-01",
        "tracestate": "a=private",
        "baggage": "user=private",
    }
    with (
        running(collector, lifespan="off") as endpoint,
        gateways(1, tmp_path, listed, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint) as [product],
    ):
        ada = User(product, "ada")
        answer(product.post("/mcp", json=message, headers=ada.headers).json()["result"])
        ada.read(upstream, "fail")
        eventually(lambda: "verifications_total{" in product.get("/metrics", headers=ada.headers).text)
        product.post("/mcp", json=call_message("private_name"), headers=ada.headers)

    assert attributes(exported[0].resource)["service.name"] == "mcp-hub-mcp"
    assert {scope.scope.name for batch in exported for scope in batch.scope_spans} == {"mcp-hub-mcp"}
    spans = [span for batch in exported for scope in batch.scope_spans for span in scope.spans]
    named = {span.name: span for span in reversed(spans)}
    served, sent = named["tools/call call_read_only_tool"], named["tools/call look"]
    assert (served.kind, served.trace_id.hex(), served.parent_span_id.hex()) == (
        Span.SPAN_KIND_SERVER,
        TRACE,
        PARENT,
    )
    assert (sent.kind, sent.parent_span_id) == (Span.SPAN_KIND_CLIENT, served.span_id)
    assert attributes(sent) == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": "2025-11-25",
        "jsonrpc.request.id": "3",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "look",
        "network.transport": "tcp",
        "server.address": "127.0.0.1",
        "server.port": upstream.port,
    }
    assert upstream.runs[0].meta == {"traceparent": f"00-{TRACE}-{sent.span_id.hex()}-01"}
    assert attributes(named["tools/call fail"])["error.type"] == "tool_error"
    assert attributes(named["tools/call"])["error.type"] == "-32602"
    assert not any("private" in span.name + str(attributes(span)) + span.status.message for span in spans)


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({}, ""),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_SDK_DISABLED": "true"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none", "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1"}, ""),
        ({"OTEL_TRACES_EXPORTER": "otlp"}, 'pip install ".[otel]"'),
    ],
)
def test_without_the_variables_or_the_extra_tracing_stays_off(monkeypatch, caplog, variables, warning):
    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with tracing.exporting_spans():
        assert not tracing.is_on()
    assert bool(caplog.text) == bool(warning)
    assert warning in caplog.text
