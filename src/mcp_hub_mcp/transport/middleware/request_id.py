"""Request ids, which tie a request's log lines to each other and to a proxy's."""

import re
from uuid import uuid4

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.runtime import logs
from mcp_hub_mcp.transport.asgi import with_header

_SAFE_TO_LOG = re.compile(r"[\w.:-]{1,128}", re.ASCII)


class AssignRequestId:
    """Middleware that takes the id from `X-Request-Id`, or makes one, and repeats it in the response."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id = Headers(scope=scope).get("x-request-id", "")
        if not _SAFE_TO_LOG.fullmatch(request_id):
            request_id = uuid4().hex
        logs.request_id.set(request_id)
        # An SSE call runs in its stream's task, which does not see the context variable.
        scope["request_id"] = request_id
        await self._app(scope, receive, with_header(send, "x-request-id", request_id))
