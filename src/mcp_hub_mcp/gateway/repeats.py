"""Keeps a write from running twice when a proxy sends its request again, as nginx does if a replica crashes.

Before a call is forwarded, a digest of it and of its request's ids goes into the store, where a repeat finds it.
"""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from typing import Any

from mcp_hub_mcp.gateway.errors import RepeatedError
from mcp_hub_mcp.storage import Store, Transaction
from mcp_hub_mcp.toolkit import Caller

_KEPT_MINUTES = 10  # far longer than a proxy goes on trying


def digest_of(caller: Caller, server: str, tool: str, arguments: dict[str, Any]) -> str:
    """The same only for the very same request. Some callers use one id for many, so the call is part of it."""
    parts = [caller.owner, caller.request_key, server, tool, arguments]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Repeats:
    """The writes that any replica has forwarded in the last minutes, by digest."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def claim(self, digest: str) -> None:
        """Records a call before it is sent. Raises `RepeatedError` if it is recorded already."""
        if not await self._store.write(_insert, digest):
            raise RepeatedError("forwarding.repeated")

    async def release(self, digest: str) -> None:
        """Lets a call that did not run be made again."""
        await self._store.write(_delete, digest)

    async def drop_expired(self) -> None:
        now = datetime.now(UTC).isoformat()
        if await self._store.read(_has_expired, now):
            await self._store.write(_delete_expired, now)


def _insert(transaction: Transaction, digest: str) -> bool:
    expires_at = datetime.now(UTC) + timedelta(minutes=_KEPT_MINUTES)
    inserted = transaction.execute(
        "INSERT INTO catalog_claimed_calls VALUES (?, ?) ON CONFLICT DO NOTHING",
        [digest, expires_at.isoformat()],
    )
    return inserted.rowcount == 1


def _delete(transaction: Transaction, digest: str) -> None:
    transaction.execute("DELETE FROM catalog_claimed_calls WHERE digest = ?", [digest])


def _has_expired(transaction: Transaction, now: str) -> bool:
    rows = transaction.execute("SELECT 1 FROM catalog_claimed_calls WHERE expires_at <= ? LIMIT 1", [now])
    return bool(list(rows))


def _delete_expired(transaction: Transaction, now: str) -> None:
    transaction.execute("DELETE FROM catalog_claimed_calls WHERE expires_at <= ?", [now])
