"""The app of all the sections' routes, which turns what goes wrong in a handler into an error page."""

import logging
from functools import partial
from importlib import import_module

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from mcp_hub_mcp.errors import BusyError, CallerError, ExpectedError
from mcp_hub_mcp.runtime.phrases import Phrase
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.sections import SECTIONS
from mcp_hub_mcp.web.site import Site

logger = logging.getLogger(__name__)


def site_app(site: Site) -> Starlette:
    frame = Frame(site)
    sections = [import_module(f"{__package__}.{name}") for name in SECTIONS]
    error_page = partial(_error_page, frame)
    return Starlette(
        routes=[route for section in sections for route in section.routes(frame)],
        exception_handlers={404: partial(_not_found, frame), ExpectedError: error_page, Refusal: error_page},
    )


async def _not_found(frame: Frame, request: Request, _error: Exception) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return frame.render(request, "not_found.html", 404)
    places = f"MCP is at {frame.link('/mcp')} and {frame.link('/sse')}, and the site at {frame.link()}"
    return PlainTextResponse(f"Not Found. {places}", 404)


async def _error_page(frame: Frame, request: Request, error: Exception) -> Response:
    message = error.args[0]  # `str(error)` would make a plain string of a `Phrase`
    if isinstance(error, Refusal):
        response = frame.problem(request, error.status, Phrase("That did not work"), message)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, CallerError):
        return frame.problem(request, 400, Phrase("That did not work"), message)
    if isinstance(error, BusyError):
        return frame.problem(request, 503, Phrase("This server is busy"), Phrase("Try again in a moment."))
    # Its message names settings and addresses, which only the operator can do anything about.
    logger.warning("A page could not be shown. %s", error)
    advice = Phrase(
        "A service that this page needs is not answering. Nothing is wrong on your side. "
        "Try again in a few minutes, and tell whoever runs this site if it lasts."
    )
    return frame.problem(request, 503, Phrase("Not available right now"), advice)
