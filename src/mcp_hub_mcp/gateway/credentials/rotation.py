"""Brings stored credentials over to a new secret key, and counts those that have yet to come."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mcp_hub_mcp.gateway.credentials.sealing import Sealer, Standing
from mcp_hub_mcp.storage import Store, Transaction

logger = logging.getLogger(__name__)

_ROWS_PER_WRITE = 200  # so that no other write waits long
_UPDATES = {
    "connection": "UPDATE catalog_connections SET sealed = ? "
    "WHERE sealed = ? AND owner = ? AND server = ? AND address = ?",
    "oauth": "UPDATE catalog_oauth_records SET sealed = ? WHERE sealed = ? AND record_key = ?",
}


class _Row(NamedTuple):
    sealed: bytes
    sealed_for: tuple[str, ...]  # a key of `_UPDATES`, and then the columns that find the row
    connection: tuple[str, str] | None  # the owner and server whose connection cannot work without it


class Census(NamedTuple):
    """How many connections there are. One counts with its OAuth tokens."""

    total: int
    needing_old_key: int
    unreadable: int


async def reseal(store: Store, sealer: Sealer) -> None:
    """Seals anew what only the old key opens, or what a key that was given up still does.

    A row that does not open is left as it is, and so is one that another process has written meanwhile.
    """
    changes = await store.read(_changes, sealer) if await store.exists() else []
    for start in range(0, len(changes), _ROWS_PER_WRITE):
        await store.write(_update, changes[start : start + _ROWS_PER_WRITE])
    if changes:
        await store.scrub()
        logger.info("Stored credentials were sealed anew with the secret key. Records: %d.", len(changes))


def census(transaction: Transaction, sealer: Sealer) -> Census:
    standings: defaultdict[tuple[str, str], set[Standing]] = defaultdict(set)
    for row in _rows(transaction):
        if row.connection:
            standings[row.connection].add(sealer.examine(row.sealed, *row.sealed_for)[1])
    return Census(
        len(standings),
        sum("needs_old_key" in it for it in standings.values()),
        sum("unreadable" in it for it in standings.values()),
    )


def _rows(transaction: Transaction) -> Iterator[_Row]:
    for owner, server, address, sealed in transaction.execute(
        "SELECT owner, server, address, sealed FROM catalog_connections"
    ):
        yield _Row(bytes(sealed), ("connection", owner, server, address), (owner, server))
    for key, owner, server, expires_at, sealed in transaction.execute(
        "SELECT record_key, owner, server, expires_at, sealed FROM catalog_oauth_records"
    ):
        yield _Row(bytes(sealed), ("oauth", key), (owner, server) if owner and expires_at is None else None)


def _changes(transaction: Transaction, sealer: Sealer) -> list[tuple[_Row, bytes]]:
    changes = []
    for row in _rows(transaction):
        text, standing = sealer.examine(row.sealed, *row.sealed_for)
        if text is not None and standing != "current":
            changes.append((row, sealer.seal(text, *row.sealed_for)))
    return changes


def _update(transaction: Transaction, changes: list[tuple[_Row, bytes]]) -> None:
    for row, resealed in changes:
        kind, *columns = row.sealed_for
        transaction.execute(_UPDATES[kind], [resealed, row.sealed, *columns])
