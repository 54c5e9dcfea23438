"""The collection: servers that a visitor picks as they browse, for one config that has them all.

The browser keeps it in a cookie. The address of its page names the servers, so it can be shared. It also has a
random mark from the cookie, by which the owner's browser knows an older address of its own, as after going Back.
"""

import secrets
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from starlette.datastructures import ImmutableMultiDict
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
_MARK = "!"  # starts the cookie's item that is its mark. In the other items it is quoted

Picks = dict[str, str]  # by a server's id or name, the label of the launch that was chosen for it, or ""


def collected(request: Request) -> Picks:
    """The visitor's own collection."""
    items = [item.partition(":") for item in _items(request) if not item.startswith(_MARK)]
    return _picks((unquote(key), unquote(label)) for key, _, label in items[:MAX_SERVERS_TOGETHER])


class CollectionPage(CatalogPage):
    async def show(self, request: Request) -> Response:
        params, mark = request.query_params, _mark_of(request)
        own, named = collected(request), _picks_in(params, "server")
        if named and named != own and mark and params.get("by") == mark:
            target_params = {name: params.get(name) for name in ("client", "os")}
            return self._frame.redirect(self._frame.link("/collection", **target_params))
        picks = named or own
        if len(picks) > MAX_SERVERS_TOGETHER:
            raise _full_error()
        missing_params = {} if named else {"server": list(own), **_launch_params(own), "by": mark}
        if picks and (redirect := redirect_to_shareable(self._frame, request, **missing_params)):
            return redirect

        plan, found = await plan_together(self._services, list(picks), target_of(request), picks)
        note_install_request(self._services, request, (choice.server for choice in plan.choices))
        gone = [key for key, details in found.items() if not isinstance(details, ServerDetails)]
        values = {"picks": picks, "is_own": picks == own, "plan": plan, "gone": gone}
        return self._frame.render(request, "catalog/collection.html", **values)

    async def change(self, request: Request) -> Response:
        """Adds and removes servers, and returns to the page that the form was on."""
        form = await read_form(request)
        wanted = collected(request) | _picks_in(form, "add")
        items = [
            quote(key, safe="") + (label and f":{quote(label, safe='')}")
            for key, label in wanted.items()
            if key not in form.getlist("remove")
        ]
        cookie = "|".join([*items, _MARK + (_mark_of(request) or secrets.token_hex(4))])
        if len(items) > MAX_SERVERS_TOGETHER or len(cookie) > _MAX_COOKIE_CHARS:
            raise _full_error()
        back = form.get("back", "")
        response = self._frame.redirect(
            back if self._frame.is_ours(back) else self._frame.link("/collection")
        )
        self._frame.remember(request, response, _COOKIE, cookie)
        return response


def _items(request: Request) -> list[str]:
    return request.cookies.get(_COOKIE, "").split("|")


def _mark_of(request: Request) -> str:
    return next((item.removeprefix(_MARK) for item in _items(request) if item.startswith(_MARK)), "")


def _picks_in(params: ImmutableMultiDict[str, str], name: str) -> Picks:
    """From an address or a form: `server=4&launch.4=hosted`."""
    return _picks((key, params.get(f"launch.{key}", "")) for key in params.getlist(name))


def _launch_params(picks: Mapping[str, str]) -> dict[str, str]:
    return {f"launch.{key}": label for key, label in picks.items()}


def _picks(pairs: Iterable[tuple[str, str]]) -> Picks:
    return {key[:MAX_NAME_CHARS]: label[:MAX_NAME_CHARS] for key, label in pairs if key}


def _full_error() -> CallerError:
    return CallerError("site.collection_full", count=MAX_SERVERS_TOGETHER)
