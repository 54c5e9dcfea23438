"""The catalog's own store, whose tables are the same in SQLite and PostgreSQL. docs/trust.md describes it.

Each feature keeps its own tables beside its code. Every later release must read what this one wrote:
to change the format, append a migration to `CATALOG_STORE`.
"""

from mcp_hub_mcp.access import tables as access
from mcp_hub_mcp.discovery.usage import tables as usage
from mcp_hub_mcp.gateway import tables as gateway
from mcp_hub_mcp.storage import StoreDefinition
from mcp_hub_mcp.trust.history import tables as history
from mcp_hub_mcp.trust.pins import tables as pins

_FORMAT_1 = (*history.FORMAT_1, *usage.FORMAT_1, *pins.FORMAT_1, *gateway.FORMAT_1)
_FORMAT_2 = (*history.FORMAT_2, *pins.FORMAT_2, *access.FORMAT_2)

CATALOG_STORE = StoreDefinition(
    file_name="mcp-hub-catalog.sqlite3",
    format_table="catalog_format",
    application_id=int.from_bytes(b"MHMc"),
    migrations=(_FORMAT_1, _FORMAT_2),
    label="catalog store",
    folder_setting="MCP_HUB_DATA_DIR",
)
