"""What every page has in common: the base template, the links, the cookies and the security headers."""

import base64
import hashlib
from collections.abc import Mapping
from functools import partial
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.asgi import identity_of, is_authenticated
from mcp_hub_mcp.transport.cookies import set_cookie
from mcp_hub_mcp.web.health import health_of
from mcp_hub_mcp.web.languages import LANGUAGE_COOKIE, language_of
from mcp_hub_mcp.web.site import Site
from mcp_hub_mcp.web.templating import SCRIPT, STYLE, environment

_COOKIE_SECONDS = 365 * 86400


def _csp_hash(source: str) -> str:
    """How a Content-Security-Policy names one inline style or script."""
    digest = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; style-src {_csp_hash(STYLE)}; script-src {_csp_hash(SCRIPT)}; img-src data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    # A repository's host need not learn what was searched for. With `no-referrer`, a browser would post our
    # own forms with `Origin: null`.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Frame:
    """Makes the responses of a section's handlers. Every template can use `helpers`."""

    def __init__(self, site: Site, helpers: Mapping[str, object]) -> None:
        self.site = site
        self._helpers = helpers

    def render(self, request: Request, template: str, status: int = 200, /, **values: object) -> Response:
        """A template filled with `values`, in the visitor's language."""
        language, signed_in = language_of(request), self.is_signed_in(request)
        common: dict[str, object] = {
            "request": request,
            "site": self.site,
            "signed_in": signed_in,
            "is_admin": self.is_admin(request) or self.must_sign_in_again(request),  # for the links to /admin
            "can_browse": signed_in and self.site.services is not None,
            "health": health_of(self.site.readiness(), counts=signed_in),
            "link": self.link,
            "base_url": partial(self.base_url, request),
            "here": partial(self.here, request),
        }
        html = environment(language).get_template(template).render({**self._helpers, **common, **values})
        response = HTMLResponse(html, status, HEADERS | {"content-language": language})
        if request.query_params.get("lang") == language:
            self.remember(request, response, LANGUAGE_COOKIE, language)
        return response

    def problem(self, request: Request, status: int, title: Message, message: Message) -> Response:
        """The error page."""
        may_retry = status == 503 and request.method == "GET"
        return self.render(request, "problem.html", status, title=title, message=message, may_retry=may_retry)

    def redirect(self, address: str) -> Response:
        """Sends the browser on, with a GET, to an address that `link` or `here` made."""
        return RedirectResponse(address, 303, HEADERS)

    def link(self, path: str = "/", /, **params: object) -> str:
        """The address of a page, under the public prefix. A parameter that is None or empty is left out."""
        query = urlencode({name: it for name, it in params.items() if it not in (None, "")}, doseq=True)
        address = self.site.settings.prefix + quote(path)
        return f"{address}?{query}" if query else address

    def base_url(self, request: Request) -> str:
        """The site's whole address, with no slash at its end: the public one, or else the one that was used."""
        return self.site.settings.public_url or str(request.base_url).rstrip("/")

    def here(self, request: Request, /, **changes: object) -> str:
        """The address of the page that was asked for, with some parameters changed."""
        params = request.query_params
        kept = {name: params.getlist(name) for name in params if name != "lang"}
        path = request.scope.get("asked_path", request.scope["path"])  # the sign-in page stands in for others
        # One slash only: a browser would read `//example.com` as another host.
        return self.link("/" + path.lstrip("/"), **kept | changes)

    def is_ours(self, address: str) -> bool:
        """Whether an address from a form leads to one of our pages, and to no other site."""
        prefix = self.site.settings.prefix
        return address.startswith(prefix) and stays_on_the_site(address.removeprefix(prefix))

    def is_signed_in(self, request: Request) -> bool:
        """Whether the visitor may see the catalog, as everyone may where there is no authentication."""
        return is_authenticated(request.scope) or not self.site.settings.authenticates

    def is_admin(self, request: Request) -> bool:
        """A stranger has no identity, and must not pass for `local`."""
        if self.site.services is None or not self.is_signed_in(request):
            return False
        return self.site.services.access.is_admin(identity_of(request.scope))

    def must_sign_in_again(self, request: Request) -> bool:
        """Whether the visitor would be an administrator, were their sign-in a recent one."""
        services = self.site.services
        return services is not None and services.access.must_sign_in_again(identity_of(request.scope))

    def remember(self, request: Request, response: Response, cookie: str, value: str) -> None:
        """Keeps a preference in the browser for a year. An empty value forgets it."""
        set_cookie(request, response, self.site.settings, cookie, value, _COOKIE_SECONDS if value else 0)


def path_of(address: str) -> str:
    return unquote(address.partition("#")[0].partition("?")[0])


def stays_on_the_site(address: str) -> bool:
    """Whether a browser can only take `address`, which is without the public prefix, for one of our pages.

    Browsers read `//host` and `/\\host` as another host, drop tabs and line breaks first, and resolve dot
    segments, which could lead out of the prefix to another application.
    """
    path = path_of(address)
    return (
        address.startswith("/")
        and not path.startswith("//")
        and "\\" not in path
        and path.isprintable()
        and not {".", ".."} & set(path.split("/"))
    )
