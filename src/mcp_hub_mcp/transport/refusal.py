"""Turning a request away, in a form that both MCP clients and people can read."""

from collections.abc import Mapping

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.runtime.metrics import REFUSALS


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers

    def response(self) -> JSONResponse:
        REFUSALS.labels(self.status).inc()
        error = {"code": -32600 if self.status == 400 else -32000, "message": str(self)}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, self.status, self.headers)


def sending_refusals(app: ASGIApp) -> ASGIApp:
    async def refusing(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)

    return refusing
