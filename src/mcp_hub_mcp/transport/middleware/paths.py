"""Gives each route one spelling, so that the layers inside can compare paths exactly."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.urls import SERVER_ENDPOINTS_PATH

PROBE_PATHS = ("/health", "/ready")  # open to anyone, under any Host


def is_mcp_path(path: str) -> bool:
    return path in ("/mcp", "/sse", "/messages") or path.startswith(SERVER_ENDPOINTS_PATH)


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
        if not f"{path}/".startswith(f"{self._prefix}/"):
            return False
        # Under the prefix /mcp, the paths /mcp and /mcp/servers/12 are pages if the proxy kept the prefix, and
        # endpoints if it removed it. Only a browser asks for HTML.
        return not is_mcp_path(path) or "text/html" in Headers(scope=scope).get("accept", "")
