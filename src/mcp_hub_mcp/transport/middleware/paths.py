"""Gives each route one spelling, so that the layers inside can compare paths exactly."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

MCP_PATHS = ("/mcp", "/sse", "/messages")
PROBE_PATHS = ("/health", "/ready")  # open to anyone, under any Host


class NormalizePath:
    """Middleware that removes a trailing slash, and the public URL's `prefix` if the proxy kept it."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/")
        if self._prefix and self._starts_with_prefix(path, scope):
            path = path.removeprefix(self._prefix)
        scope["path"] = path or "/"
        await self._app(scope, receive, send)

    def _starts_with_prefix(self, path: str, scope: Scope) -> bool:
        if path == self._prefix and path in MCP_PATHS:
            # Under the prefix /mcp, the path /mcp is the front page if the proxy kept the prefix, and the
            # endpoint if it removed it. Only a browser asks for HTML.
            return "text/html" in Headers(scope=scope).get("accept", "")
        return f"{path}/".startswith(f"{self._prefix}/")
