"""Turning an HTTP request away, in a form that both MCP clients and people can read."""

from collections.abc import Mapping

from mcp_types import INVALID_REQUEST
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.metrics import REFUSALS

SERVER_ERROR = -32000  # the first of the codes that JSON-RPC leaves to the server


class Refusal(Exception):
    """Raised by a middleware or an endpoint to answer with an HTTP error, whose body is a JSON-RPC error."""

    def __init__(self, status: int, message: Message, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.headers = headers

    def response(self, scope: Scope) -> Response:
        """The reply to send: to a browser, only the sentence. Making it counts the refusal in `/metrics`."""
        REFUSALS.labels(self.status).inc()
        accepted = Headers(scope=scope).get("accept", "")
        if "text/html" in accepted and "json" not in accepted:
            return PlainTextResponse(str(self), self.status, self.headers)
        code = INVALID_REQUEST if self.status == 400 else SERVER_ERROR
        body = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": str(self)}}
        return JSONResponse(body, self.status, self.headers)


class SendRefusals:
    """Middleware that answers with any `Refusal` which the layers inside it raise."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Refusal as refusal:
            await refusal.response(scope)(scope, receive, send)
