"""The routes for orchestrators and monitoring: `/health`, `/ready` and `/metrics`."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Histogram, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mcp_hub_mcp import NAME
from mcp_hub_mcp.runtime.metrics import CALL_SECONDS, CALLS

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas


def monitoring_routes(
    readiness: Callable[[], dict[str, Any]], draining: asyncio.Event, replicas: "Replicas | None"
) -> list[Route]:
    async def health(request: Request) -> Response:
        return JSONResponse({"status": "healthy", "service": NAME})

    async def ready(request: Request) -> Response:
        report = dict(readiness())
        if replicas:
            report["redis"] = replicas.state
        if draining.is_set():
            report |= {"ready": False, "draining": True}
        return JSONResponse(report, 200 if report["ready"] else 503)

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(), headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})

    return [Route("/health", health), Route("/ready", ready), Route("/metrics", metrics)]


def record_tool_call(tool: str, outcome: str, seconds: float) -> None:
    calls, durations = _call_metrics(tool, outcome)
    calls.inc()
    durations.observe(seconds)


@cache  # finding a metric by its labels costs more than updating it
def _call_metrics(tool: str, outcome: str) -> tuple[Counter, Histogram]:
    return CALLS.labels(tool, outcome), CALL_SECONDS.labels(tool, outcome)
