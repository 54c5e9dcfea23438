"""Asking the catalog for a server as an address or a form names it, and for what it has loaded."""

from contextlib import suppress
from itertools import islice

from mcp_hub_mcp.catalog.model import Server, ServerDetails
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.trust.view import Sort, View

MAX_KEY_CHARS = 300


def key_of(server: Server) -> str:
    """Its id, or its name if it has none."""
    return server.name if server.id is None else str(server.id)


def is_id(key: str) -> bool:
    """Longer numbers are names, as those of Azure API Center are."""
    return key.isascii() and key.isdecimal() and len(key) < 10 and int(key) > 0


async def look_up(catalog: Catalog, key: str) -> ServerDetails | list[Server] | None:
    """The server with this id or name, whatever its status, or several that share the name, or None."""
    if not key.strip() or len(key) > MAX_KEY_CHARS:
        return None
    try:
        return await (catalog.by_id(int(key)) if is_id(key) else catalog.by_name(key))
    except CallerError:
        return None


async def loaded_view(catalog: Catalog) -> View:
    """Every server, or none until a source has loaded: for a page that must neither wait for the Hub nor fail."""
    if any(mirror.snapshot for mirror in catalog.mirrors.values()):
        with suppress(ExpectedError):  # the page's notices say what is wrong
            view, _notices = await catalog.browse()
            return view
    return View()


def top_servers(view: View, sort: Sort, count: int) -> list[Server]:
    """The most favourited or the newest of the featured servers. One without a date is not new."""
    top = islice(filter(view.is_featured, view.ordered(sort, descending=True)), count)
    return [server for server in top if sort != "created_at" or server.created_at]
