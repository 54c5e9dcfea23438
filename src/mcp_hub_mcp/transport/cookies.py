"""The site's cookies. No script can read them, and no other site's form sends them."""

import re
from dataclasses import dataclass

from starlette.requests import HTTPConnection
from starlette.responses import Response

from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.urls import parse_url


@dataclass(frozen=True)
class Cookie:
    """A cookie for signing in. Where possible its name starts with `__Host-`, so that no other host can set it."""

    name: str

    def read(self, request: HTTPConnection, settings: Settings) -> str:
        """Its value, or "" if the request has none."""
        return request.cookies.get(self._full_name(request, settings), "")

    def set(
        self, request: HTTPConnection, response: Response, settings: Settings, value: str, seconds: int | None
    ) -> None:
        set_cookie(request, response, settings, self._full_name(request, settings), value, seconds)

    def delete(self, request: HTTPConnection, response: Response, settings: Settings) -> None:
        self.set(request, response, settings, "", 0)

    def variants(self, request: HTTPConnection, settings: Settings) -> dict["Cookie", str]:
        """The request's cookies whose names start with this one's, and their values. Browsers send the oldest first."""
        start = self._full_name(request, settings)
        return {
            Cookie(self.name + name.removeprefix(start)): value
            for name, value in request.cookies.items()
            if re.fullmatch(rf"{re.escape(start)}\w*", name, re.ASCII)
        }

    def _full_name(self, request: HTTPConnection, settings: Settings) -> str:
        # Browsers let no other host of the domain set a `__Host-` cookie, but it must then be for every path.
        if _is_https(request, settings) and not settings.prefix:
            return f"__Host-{self.name}"
        return self.name


SESSION_COOKIE = Cookie("mcp_hub_session")


def set_cookie(
    request: HTTPConnection,
    response: Response,
    settings: Settings,
    name: str,
    value: str,
    seconds: int | None,
) -> None:
    """Sets a cookie that is sent only to our own paths, and over HTTPS only to HTTPS.

    With `seconds` as None, it lasts until the browser closes.
    """
    response.set_cookie(
        name,
        value,
        max_age=seconds,
        path=settings.prefix or "/",
        secure=_is_https(request, settings),
        httponly=True,
        samesite="lax",  # `strict` would leave it out when a link or the issuer sends the browser here
    )


def _is_https(request: HTTPConnection, settings: Settings) -> bool:
    """Whether the browser uses HTTPS. A proxy that ends TLS may not say so, or not be trusted to."""
    public = parse_url(settings.public_url or "")
    is_public_host = request.headers.get("host", "").lower() in (
        public.host_and_port.lower(),
        public.hostname,
    )
    return request.scope["scheme"] == "https" or (public.scheme == "https" and is_public_host)
