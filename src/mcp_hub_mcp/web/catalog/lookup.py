"""How an address or a form names a server."""

from mcp_hub_mcp.catalog.model import Server, ServerDetails
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.errors import CallerError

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
