"""The page to return to after signing in: a path and query under the public prefix, and never anything else."""

import string
from urllib.parse import quote

from starlette.requests import Request

from mcp_hub_mcp.transport.middleware.authentication import OPEN_PAGES
from mcp_hub_mcp.transport.middleware.paths import is_mcp_path
from mcp_hub_mcp.web.frame import path_of, stays_on_the_site

_MAX_CHARS = 2500  # it must fit in a cookie


def destination_of(request: Request) -> str:
    """The page that the sign-in page stands in for, or else the one that its `next` parameter names."""
    if asked_path := request.scope.get("asked_path"):
        return this_page(request, asked_path)
    return on_this_site(request.query_params.get("next", ""))


def this_page(request: Request, asked_path: str = "") -> str:
    """The address to which `request` was sent."""
    path = quote(asked_path or request.scope["path"], safe="/:@")
    query = quote(request.scope["query_string"], safe=string.punctuation)
    return on_this_site(f"{path}?{query}" if query else path)


def on_this_site(address: str) -> str:
    """`address` if it is one of our pages, and one to return to. Otherwise the front page."""
    address = quote(address, safe=string.punctuation)
    path = path_of(address).rstrip("/")
    is_a_page = path not in OPEN_PAGES and not is_mcp_path(path)
    return address if stays_on_the_site(address) and is_a_page and len(address) <= _MAX_CHARS else "/"
