"""The collection: servers that a visitor picks as they browse, for one config that has them all.

The browser keeps it in a cookie. The address of its page names the servers, so it can be shared.
"""

from collections.abc import Iterable
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import MAX_SERVERS_TOGETHER
from mcp_hub_mcp.trust.model import ServerDetails
from mcp_hub_mcp.usecases.install_plan import plan_together
from mcp_hub_mcp.usecases.resolve import MAX_NAME_CHARS
from mcp_hub_mcp.web.catalog.target import redirect_to_shareable, target_of
from mcp_hub_mcp.web.catalog.visit import CatalogPage, note_install_request
from mcp_hub_mcp.web.forms import read_form

_COOKIE = "mcp_hub_collection"
_MAX_COOKIE_CHARS = 3800  # a browser silently drops a cookie of over 4,096 bytes


def collected(request: Request) -> list[str]:
    """The keys of the servers in the visitor's own collection."""
    return _distinct(map(unquote, request.cookies.get(_COOKIE, "").split("|")))[:MAX_SERVERS_TOGETHER]


class CollectionPage(CatalogPage):
    async def show(self, request: Request) -> Response:
        own, named = collected(request), _distinct(request.query_params.getlist("server"))
        keys = named or own
        if len(keys) > MAX_SERVERS_TOGETHER:
            raise _full_error()
        missing_params = {} if named else {"server": keys}
        if keys and (redirect := redirect_to_shareable(self._frame, request, **missing_params)):
            return redirect

        plan, found = await plan_together(self._services, keys, target_of(request))
        note_install_request(self._services, request, (choice.server for choice in plan.choices))
        gone = [key for key, details in found.items() if not isinstance(details, ServerDetails)]
        values = {"keys": keys, "is_own": set(keys) == set(own), "plan": plan, "gone": gone}
        return self._frame.render(request, "catalog/collection.html", **values)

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


def _distinct(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(key[:MAX_NAME_CHARS] for key in keys if key))


def _full_error() -> CallerError:
    return CallerError("site.collection_full", count=MAX_SERVERS_TOGETHER)
