"""Pinning: the tools that a server first lists are accepted, and any other definition is held.

A server has one set of accepted definitions for all users. With one for each user, a changed tool would be
accepted by everyone who came after the change. A tool can have several, since users may be offered different ones.
"""

from collections.abc import Collection
from datetime import UTC, datetime

from mcp_hub_mcp.storage import Store, Transaction
from mcp_hub_mcp.trust.pins.definitions import Definition


async def find_held(store: Store, server: str, owner: str, offered: Collection[Definition]) -> frozenset[str]:
    """The names of the held tools among those that `server` offers `owner`. They are noted for `approve`."""
    held = await store.read(_held_if_noted, server, owner, offered)
    if held is None:
        held = await store.write(_note, server, owner, offered)
    return frozenset(definition.name for definition in held)


def lock_server(transaction: Transaction, server: str) -> None:
    """Makes other replicas' changes to this server's pins wait for the end of the transaction."""
    transaction.execute("UPDATE catalog_pinned_servers SET pinned_at = pinned_at WHERE server = ?", [server])


def _held_if_noted(
    transaction: Transaction, server: str, owner: str, offered: Collection[Definition]
) -> list[Definition] | None:
    """The held definitions, or None if the store has something to learn from this list."""
    if not list(transaction.execute("SELECT 1 FROM catalog_pinned_servers WHERE server = ?", [server])):
        return None
    held = _unaccepted(transaction, server, offered)
    noted = transaction.execute(
        "SELECT digest FROM catalog_tool_sightings WHERE server = ? AND owner = ?", [server, owner]
    )
    return held if {digest for (digest,) in noted} == {definition.digest for definition in held} else None


def _note(
    transaction: Transaction, server: str, owner: str, offered: Collection[Definition]
) -> list[Definition]:
    now = datetime.now(UTC).isoformat()
    is_first_list = list(
        transaction.execute(
            "INSERT INTO catalog_pinned_servers VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING server",
            [server, now],
        )
    )
    lock_server(transaction, server)
    new = _unaccepted(transaction, server, offered)
    transaction.executemany(
        "INSERT INTO catalog_tool_definitions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [(server, it.digest, it.name, it.canonical, now, now if is_first_list else None) for it in new],
    )
    if is_first_list:
        return []

    transaction.execute("DELETE FROM catalog_tool_sightings WHERE server = ? AND owner = ?", [server, owner])
    transaction.executemany(
        "INSERT INTO catalog_tool_sightings VALUES (?, ?, ?)", [(server, owner, it.digest) for it in new]
    )
    transaction.execute(
        """DELETE FROM catalog_tool_definitions WHERE server = ? AND accepted_at IS NULL
           AND digest NOT IN (SELECT digest FROM catalog_tool_sightings WHERE server = ?)""",
        [server, server],
    )
    return new


def _unaccepted(transaction: Transaction, server: str, offered: Collection[Definition]) -> list[Definition]:
    rows = transaction.execute(
        "SELECT digest FROM catalog_tool_definitions WHERE server = ? AND accepted_at IS NOT NULL", [server]
    )
    accepted = {digest for (digest,) in rows}
    return [definition for definition in offered if definition.digest not in accepted]
