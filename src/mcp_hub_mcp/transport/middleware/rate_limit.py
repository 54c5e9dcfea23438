"""Limits the requests a minute of each caller: an identity if it has one, otherwise an address."""

import math
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.asgi import is_authenticated, owner_of
from mcp_hub_mcp.transport.middleware.paths import PROBE_PATHS
from mcp_hub_mcp.transport.refusal import Refusal

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas

_WINDOW_SECONDS = 60
_UNLIMITED_PATHS = (*PROBE_PATHS, "/metrics")


@dataclass(slots=True)
class _Window:
    """One caller's present minute, which began with their first request in it."""

    ends_at: float
    requests: int = 0


class RateLimit:
    """Middleware that refuses a caller's requests past `limit` in a window. Replicas share their counts."""

    def __init__(self, app: ASGIApp, limit: int, replicas: "Replicas | None") -> None:
        self._app = app
        self._limit = limit
        self._replicas = replicas
        self._windows: OrderedDict[str, _Window] = OrderedDict()  # by caller, oldest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in _UNLIMITED_PATHS:
            caller = _caller(scope)
            # Always counted here, so that the limit holds for each replica when Redis goes away.
            count, seconds_left = self._count_locally(caller)
            if self._replicas and count <= self._limit:
                shared = await self._replicas.count(caller, _WINDOW_SECONDS)
                if shared:
                    count, seconds_left = shared
            if count > self._limit:
                wait = max(1, math.ceil(seconds_left))
                message = Message("transport.rate_limited", limit=self._limit, seconds=wait)
                raise Refusal(429, message, {"retry-after": str(wait)})
        await self._app(scope, receive, send)

    def _count_locally(self, caller: str) -> tuple[int, float]:
        """Counts a request. Returns the caller's count in their window, and the seconds left of it."""
        now = time.monotonic()
        while self._windows and next(iter(self._windows.values())).ends_at <= now:
            self._windows.popitem(last=False)
        if caller not in self._windows:
            self._windows[caller] = _Window(ends_at=now + _WINDOW_SECONDS)
        window = self._windows[caller]
        window.requests += 1
        return window.requests, window.ends_at - now


def _caller(scope: Scope) -> str:
    if is_authenticated(scope):
        return owner_of(scope)
    address, _port = scope.get("client") or ("unknown", 0)
    return str(address)
