"""Requests a minute per caller: an identity if it has one, otherwise an address."""

import math
import time
from collections import OrderedDict
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.transport.middleware.authentication import owner_of
from mcp_hub_mcp.transport.middleware.host_check import PROBES
from mcp_hub_mcp.transport.refusal import Refusal

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas

_WINDOW_SECONDS = 60


class RateLimit:
    def __init__(self, app: ASGIApp, limit: int, replicas: "Replicas | None") -> None:
        self._app, self._limit, self._replicas = app, limit, replicas
        self._windows: OrderedDict[str, tuple[int, float]] = OrderedDict()  # count and end, oldest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in (*PROBES, "/metrics"):
            caller = owner_of(scope) if "user" in scope else (scope.get("client") or ("unknown",))[0]
            # Counted here as well, so that the limit holds per replica when Redis goes away.
            count, left = self._count(caller)
            if self._replicas and count <= self._limit:
                count, left = await self._replicas.count(caller, _WINDOW_SECONDS) or (count, left)
            if count > self._limit:
                wait = max(1, math.ceil(left))
                message = f"Over the rate limit of {self._limit} requests a minute. Try again in {wait} s."
                raise Refusal(429, message, {"retry-after": str(wait)})
        await self._app(scope, receive, send)

    def _count(self, caller: str) -> tuple[int, float]:
        now = time.monotonic()
        while self._windows and self._windows[oldest := next(iter(self._windows))][1] <= now:
            del self._windows[oldest]
        count, end = self._windows.get(caller, (0, now + _WINDOW_SECONDS))
        self._windows[caller] = (count + 1, end)
        return count + 1, end - now
