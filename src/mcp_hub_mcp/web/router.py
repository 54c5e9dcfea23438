"""The app of all the sections' routes, which turns what goes wrong in a handler into an error page."""

import logging
from functools import partial
from uuid import uuid4

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.errors import BusyError, CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.web import admin, catalog, connections, sign_in
from mcp_hub_mcp.web.frame import HEADERS, Frame
from mcp_hub_mcp.web.languages import language_of
from mcp_hub_mcp.web.preferences import RememberPreferences
from mcp_hub_mcp.web.site import Site

logger = logging.getLogger(__name__)


def site_app(site: Site) -> Starlette:
    frame = Frame(site, catalog.template_helpers(site))
    error_page = partial(_error_page, frame)
    return Starlette(
        routes=[
            route for section in (catalog, connections, admin, sign_in) for route in section.routes(frame)
        ],
        middleware=[Middleware(_ShowFaults, frame), Middleware(RememberPreferences, frame)],
        exception_handlers={404: partial(_not_found, frame), ExpectedError: error_page, Refusal: error_page},
    )


async def _not_found(frame: Frame, request: Request, _error: Exception) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return frame.render(request, "not_found.html", 404)
    places = Message("transport.not_found", mcp=frame.link("/mcp"), sse=frame.link("/sse"), site=frame.link())
    return PlainTextResponse(str(places), 404)


async def _error_page(frame: Frame, request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        response = frame.problem(request, error.status, Message("site.did_not_work"), error.message)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, CallerError):
        return frame.problem(request, 400, Message("site.did_not_work"), error.message)
    if isinstance(error, BusyError):
        return frame.problem(request, 503, Message("site.busy"), Message("site.try_again"))
    # Its message names settings and addresses, which only the operator can do anything about.
    logger.warning("A page could not be shown. %s", error)
    advice = Message("site.service_down")
    return frame.problem(request, 503, Message("site.unavailable"), advice)


class _ShowFaults:
    """Middleware that logs an unexpected exception, and answers with a page that has only the id to find it by.

    Starlette's handler for 500 would raise it again, for uvicorn to log without the id and drop the connection.
    """

    def __init__(self, app: ASGIApp, frame: Frame) -> None:
        self._app = app
        self._frame = frame

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception:  # no page is streamed, so nothing has been sent
            request_id = scope.get("request_id") or uuid4().hex  # only JSON logs give every request one
            logger.exception("A page failed. Its request id is %s.", request_id)
            await self._page(Request(scope), request_id)(scope, receive, send)

    def _page(self, request: Request, request_id: str) -> Response:
        advice = Message("site.fault", id=request_id)
        try:
            return self._frame.problem(request, 500, Message("site.something_wrong"), advice)
        except Exception:  # noqa: BLE001 (the fault is in what all pages share, and has just been logged)
            return PlainTextResponse(advice.worded(language_of(request)), 500, HEADERS)
