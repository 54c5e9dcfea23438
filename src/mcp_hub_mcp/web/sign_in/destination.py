"""The page to return to after signing in: a path and query under the public prefix, and never anything else."""

import string
from urllib.parse import quote, unquote

from starlette.requests import Request

from mcp_hub_mcp.transport.middleware.authentication import OPEN_PAGES
from mcp_hub_mcp.transport.middleware.paths import MCP_PATHS

_MAX_CHARS = 2500  # it must fit in a cookie


def destination_of(request: Request) -> str:
    """The page that the sign-in page stands in for, or else the one that its `next` parameter names."""
    if asked_path := request.scope.get("asked_path"):
        path = quote(asked_path, safe="/:@")
        query = quote(request.scope["query_string"], safe=string.punctuation)
        return on_this_site(f"{path}?{query}" if query else path)
    return on_this_site(request.query_params.get("next", ""))


def on_this_site(address: str) -> str:
    """`address` if a browser can only take it for one of our pages, and otherwise the front page.

    Browsers read `//host` and `/\\host` as another host, drop tabs and line breaks first, and resolve dot
    segments, which could lead out of the prefix to another application.
    """
    address = quote(address, safe=string.punctuation)
    path = unquote(address.partition("#")[0].partition("?")[0])
    leaves_the_site = (
        not address.startswith("/")
        or path.startswith("//")
        or "\\" in path
        or not path.isprintable()
        or ".." in path.split("/")
        or "." in path.split("/")
    )
    is_no_page = path.rstrip("/") in (*OPEN_PAGES, *MCP_PATHS)
    return "/" if leaves_the_site or is_no_page or len(address) > _MAX_CHARS else address
