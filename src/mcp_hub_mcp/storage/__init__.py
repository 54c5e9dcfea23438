"""SQLite and PostgreSQL behind one interface, with format checks and migrations.

This package does not know what is stored. Each kind of data brings a `StoreDefinition`, and gets a SQLite file
of its own, or tables of its own in the database that `MCP_HUB_DATABASE_URL` names:

    def titles(transaction: Transaction, author: str) -> list[str]:
        return [title for (title,) in transaction.execute("SELECT title FROM books WHERE author = ?", [author])]

    async with Store(BOOKS, folder, settings) as store:
        found = await store.read(titles, "Austen")
"""

from mcp_hub_mcp.storage.database import Transaction
from mcp_hub_mcp.storage.definition import StoreDefinition
from mcp_hub_mcp.storage.store import Step, Store

__all__ = ["Step", "Store", "StoreDefinition", "Transaction"]
