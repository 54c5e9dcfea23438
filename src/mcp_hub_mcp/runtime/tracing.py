"""OpenTelemetry tracing. It is on if the standard `OTEL_` variables name an exporter and the extra is installed."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import OperatorError, missing_extra

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

logger = logging.getLogger(__name__)

_SDK_TRACER = "mcp-python-sdk"

_is_on = False


def is_on() -> bool:
    return _is_on


@contextmanager
def exporting_spans() -> Iterator[None]:
    """Turns tracing on for the block, if the environment asks for it, and sends the last spans at its end."""
    global _is_on
    try:
        provider = _start_provider()
    except OperatorError as error:
        # A platform often sets these variables for every program, so they must not stop this one.
        logger.warning("No spans are exported. %s", error)
        provider = None
    _is_on = provider is not None
    try:
        yield
    finally:
        _is_on = False
        if provider:
            provider.shutdown()


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _start_provider() -> "TracerProvider | None":
    has_endpoint = _variable("EXPORTER_OTLP_TRACES_ENDPOINT") or _variable("EXPORTER_OTLP_ENDPOINT")
    exporters = _variable("TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    if exporters == "none" or _variable("SDK_DISABLED") == "true":
        return None

    with missing_extra("otel", "Tracing"):
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    names = {name.strip() for name in exporters.split(",")}
    if not names <= {"otlp", "console"}:
        raise OperatorError("runtime.unknown_exporter")
    protocol = _variable("EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("EXPORTER_OTLP_PROTOCOL")
    if "otlp" in names and protocol not in ("", "http/protobuf"):
        raise OperatorError("runtime.unknown_otlp_protocol")

    defaults = Resource.create({"service.name": NAME, "service.version": __version__})

    class OwnSpansOnly(TracerProvider):
        """The SDK's client makes spans during verification and OAuth, and puts a server's error text on them."""

        def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> trace.Tracer:
            if instrumenting_module_name == _SDK_TRACER:
                return trace.NoOpTracer()
            return super().get_tracer(instrumenting_module_name, *args, **kwargs)

    provider = OwnSpansOnly(resource=defaults.merge(OTELResourceDetector().detect()))
    if "otlp" in names:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    if "console" in names:  # on stderr, since stdout may carry the protocol
        provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(out=sys.stderr)))
    trace.set_tracer_provider(provider)
    return provider
