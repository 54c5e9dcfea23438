"""The collection: servers that a visitor picks as they browse, for one config that has them all.

The browser keeps it in a cookie. The address of its page names the servers, so it can be shared.
"""

import asyncio
from collections.abc import Iterable
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.model import Server, ServerDetails
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import MAX_SERVERS_TOGETHER, choose_together, launches_by_key, render
from mcp_hub_mcp.web.catalog.lookup import MAX_KEY_CHARS, look_up
from mcp_hub_mcp.web.catalog.target import redirect_to_shareable, target_of
from mcp_hub_mcp.web.catalog.usage import note_install_request
from mcp_hub_mcp.web.forms import read_form
from mcp_hub_mcp.web.frame import Frame

_COOKIE = "mcp_hub_collection"
_MAX_COOKIE_CHARS = 3800  # a browser silently drops a cookie of over 4,096 bytes


def collected(request: Request) -> list[str]:
    """The keys of the servers in the visitor's own collection."""
    return _distinct(map(unquote, request.cookies.get(_COOKIE, "").split("|")))[:MAX_SERVERS_TOGETHER]


class CollectionPage:
    def __init__(self, frame: Frame, catalog: Catalog) -> None:
        self._frame = frame
        self._catalog = catalog

    async def show(self, request: Request) -> Response:
        own, named = collected(request), _distinct(request.query_params.getlist("server"))
        keys = named or own
        if len(keys) > MAX_SERVERS_TOGETHER:
            raise _full_error()
        missing_params = {} if named else {"server": keys}
        if keys and (redirect := redirect_to_shareable(self._frame, request, **missing_params)):
            return redirect

        target, found = target_of(request), await self._approved(keys)
        servers = {server.key: server for server in found.values() if server}  # an id and a name may mean one
        note_install_request(self._catalog, request, servers.values())
        choices = choose_together(servers.values(), target.client)
        launches = launches_by_key(choices)
        return self._frame.render(
            request,
            "catalog/collection.html",
            keys=keys,
            is_own=set(keys) == set(own),
            choices=choices,
            gone=[key for key, server in found.items() if server is None],
            target=target,
            config=render(launches, target.client, target.system) if launches else None,
        )

    async def change(self, request: Request) -> Response:
        """Adds and removes servers, and returns to the page that the form was on."""
        form = await read_form(request)
        wanted = _distinct([*collected(request), *form.getlist("add")])
        keys = [key for key in wanted if key not in form.getlist("remove")]
        cookie = "|".join(quote(key, safe="") for key in keys)
        if len(keys) > MAX_SERVERS_TOGETHER or len(cookie) > _MAX_COOKIE_CHARS:
            raise _full_error()
        back = form.get("back", "")
        response = self._frame.redirect(
            back if self._frame.is_ours(back) else self._frame.link("/collection")
        )
        self._frame.remember(request, response, _COOKIE, cookie)
        return response

    async def _approved(self, keys: list[str]) -> dict[str, Server | None]:
        found = await asyncio.gather(*(look_up(self._catalog, key) for key in keys))
        return {
            key: entry.server if isinstance(entry, ServerDetails) and entry.server.approved else None
            for key, entry in zip(keys, found, strict=True)
        }


def _distinct(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(key[:MAX_KEY_CHARS] for key in keys if key))


def _full_error() -> CallerError:
    return CallerError("site.collection_full", count=MAX_SERVERS_TOGETHER)
