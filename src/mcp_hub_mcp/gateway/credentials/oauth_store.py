"""The store that the SDK's OAuth client keeps its records in: a table of the catalog's store, encrypted."""

import time

from mcp.client.oauth import StoreKey

from mcp_hub_mcp.gateway.credentials.sealing import Sealer
from mcp_hub_mcp.storage import Store, Transaction


class SealedOAuthStore:
    """An `OAuthStore`. Replicas that share it spend a refresh token only once, through `compare_and_set`."""

    def __init__(self, store: Store, sealer: Sealer) -> None:
        self._store = store
        self._sealer = sealer

    async def get(self, key: StoreKey, /) -> str | None:
        return self._opened(key, await self._store.read(_select, str(key)))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await self._store.write(self._swap, key, expected, value, ttl)

    async def delete_all(self, owner: str, server: str) -> None:
        """Deletes a user's records for one listing, whichever address they were for."""
        statement = "DELETE FROM catalog_oauth_records WHERE owner = ? AND server = ?"
        await self._store.write(lambda transaction: transaction.execute(statement, (owner, server)))

    async def delete_all_of(self, owner: str) -> None:
        statement = "DELETE FROM catalog_oauth_records WHERE owner = ?"
        await self._store.write(lambda transaction: transaction.execute(statement, (owner,)))

    def _swap(
        self,
        transaction: Transaction,
        key: StoreKey,
        expected: str | None,
        value: str | None,
        ttl: int | None,
    ) -> bool:
        now = int(time.time())
        transaction.execute("DELETE FROM catalog_oauth_records WHERE expires_at <= ?", (now,))
        found = _select(transaction, str(key))
        if self._opened(key, found) != expected:
            return False

        # In PostgreSQL another replica may write after that read, so each statement checks for itself.
        if value is None:
            statement = "DELETE FROM catalog_oauth_records WHERE record_key = ? AND sealed = ?"
            return _changes_a_row(transaction, statement, str(key), found)
        sealed = self._sealer.seal(value, "oauth", str(key))
        expires_at = None if ttl is None else now + ttl
        if found is not None:
            statement = """UPDATE catalog_oauth_records SET sealed = ?, expires_at = ?
                WHERE record_key = ? AND sealed = ?"""
            return _changes_a_row(transaction, statement, sealed, expires_at, str(key), found)
        owner, server = (key.context.user_id, key.context.account or "") if key.context else ("", "")
        statement = (
            "INSERT INTO catalog_oauth_records (record_key, owner, server, expires_at, sealed) "
            "VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        )
        return _changes_a_row(transaction, statement, str(key), owner, server, expires_at, sealed)

    def _opened(self, key: StoreKey, sealed: bytes | None) -> str | None:
        return None if sealed is None else self._sealer.open(sealed, "oauth", str(key))


def _select(transaction: Transaction, key: str) -> bytes | None:
    rows = transaction.execute(
        "SELECT sealed FROM catalog_oauth_records WHERE record_key = ? AND (expires_at IS NULL OR expires_at > ?)",
        (key, int(time.time())),
    )
    return next((bytes(sealed) for (sealed,) in list(rows)), None)


def _changes_a_row(transaction: Transaction, statement: str, *parameters: object) -> bool:
    return transaction.execute(statement, parameters).rowcount > 0
