"""The defence against forged forms (CSRF), for each form that changes something on the server.

A form carries a token that another site cannot know. It is the session's, or where there is no session, that of a
cookie of its own. Templates get it as `csrf_token` from `render_form`.
"""

import hmac
import re
import secrets

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.cookies import Cookie
from mcp_hub_mcp.transport.middleware.authentication import session_of
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.web.forms import read_form
from mcp_hub_mcp.web.frame import Frame

_CSRF_COOKIE = Cookie("mcp_hub_csrf")

FORGED = Message("sign_in.forged")


class ForgedFormError(Refusal):
    """A posted form does not prove that it came from one of our pages."""

    def __init__(self) -> None:
        super().__init__(403, FORGED)


def csrf_token(request: Request, settings: Settings) -> str:
    """The token that this browser's forms must carry, or "" if it has been given none."""
    if session := session_of(request.scope):
        return session.csrf_token
    token = _CSRF_COOKIE.read(request, settings)
    return token if re.fullmatch(r"[\w-]{43}", token, re.ASCII) else ""


def render_form(
    frame: Frame, request: Request, template: str, status: int = 200, /, **values: object
) -> Response:
    """`frame.render`, for a page whose forms `checked_form` will read."""
    settings = frame.site.settings
    known = csrf_token(request, settings)
    token = known or secrets.token_urlsafe(32)
    response = frame.render(request, template, status, csrf_token=token, **values)
    if not known:
        _CSRF_COOKIE.set(request, response, settings, token, None)
    return response


async def checked_form(request: Request, settings: Settings) -> ImmutableMultiDict[str, str]:
    """The fields of a posted form. Raises `ForgedFormError`."""
    form = await read_form(request)
    expected = csrf_token(request, settings)
    # Another port of this host, or another host of the domain, can plant a cookie, but not fake this header.
    is_from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    given = form.get("csrf_token", "")
    if is_from_elsewhere or not expected or not hmac.compare_digest(given.encode(), expected.encode()):
        raise ForgedFormError
    return form
