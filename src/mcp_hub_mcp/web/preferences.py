"""Remembers the client or the language that a visitor has just picked, and keeps that out of the address bar.

The form for the client adds `chosen` to the address, and the link to a language adds `switched`. Either would
overwrite the choice of a colleague who was sent that address, so no page is ever shown at it.
"""

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.web.catalog.target import remember_target
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.languages import LANGUAGE_COOKIE, language_of


class RememberPreferences:
    """Middleware that sets the cookie, and redirects to the same page."""

    def __init__(self, app: ASGIApp, frame: Frame) -> None:
        self._app = app
        self._frame = frame

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        is_a_pick = request.method == "GET" and {"chosen", "switched"} & request.query_params.keys()
        await (self._redirect(request) if is_a_pick else self._app)(scope, receive, send)

    def _redirect(self, request: Request) -> Response:
        frame, params = self._frame, request.query_params
        # `here` leaves out what is None or empty, as the launch is when the best one is wanted.
        response = frame.redirect(
            frame.here(request, chosen=None, switched=None, launch=params.get("launch"))
        )
        if "chosen" in params:
            remember_target(frame, request, response)
        if "lang" in params:
            frame.remember(request, response, LANGUAGE_COOKIE, language_of(request))
        return response
