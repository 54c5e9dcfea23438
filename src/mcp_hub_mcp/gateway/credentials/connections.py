"""The table of connections: what each user has given for each listed server."""

import asyncio
import json
import secrets
import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mcp_hub_mcp.gateway.credentials.sealing import Sealer
from mcp_hub_mcp.storage import Store, Transaction

Kind = Literal["values", "oauth"]
Outcome = Literal["untried", "accepted", "refused"]  # what the server last made of a connection

# A read of the store would be a third of what a forwarded call costs, so a row is reused for this long.
_FRESH_SECONDS = 1
_MAX_REMEMBERED = 10_000

_COLUMNS = "owner, server, server_name, address, revision, saved_at, sealed"


@dataclass(frozen=True, slots=True)
class Connection:
    """One user's credentials for one listing, which are sent only while it has this address."""

    owner: str
    server: str  # a `Server.ref`
    server_name: str  # kept for when the listing is gone
    address: str  # see `values.address_of`
    kind: Kind | None  # None if it cannot be decrypted. With "oauth", the tokens are in the OAuth store
    values: dict[str, str] = field(repr=False)
    oauth_url: str = field(default="", repr=False)  # what the tokens are for: `address` with the values
    outcome: Outcome = "untried"
    revision: str = field(default_factory=lambda: secrets.token_hex(8))
    saved_at: int = field(default_factory=lambda: int(time.time()))


class Connections:
    """Reads and writes connections, encrypted. Once a write has returned, it holds on every replica."""

    def __init__(self, store: Store, sealer: Sealer, *, has_replicas: bool) -> None:
        self._store = store
        self._sealer = sealer
        self._has_replicas = has_replicas
        self._recent: dict[tuple[str, str], tuple[float, Connection | None]] = {}  # with when each was read
        self._written_at = 0.0

    async def recent(self, owner: str, server: str) -> Connection | None:
        """As `get`, but the row may come from a cache, up to a second old."""
        now = time.monotonic()
        if remembered := self._recent.get((owner, server)):
            read_at, connection = remembered
            if read_at > max(now - _FRESH_SECONDS, self._written_at):
                return connection
        connection = await self.get(owner, server)
        if len(self._recent) >= _MAX_REMEMBERED:
            self._recent.clear()
        self._recent[owner, server] = (now, connection)
        return connection

    def last_read(self, owner: str, server: str) -> Connection | None:
        """What `recent` last gave, however long ago."""
        return self._recent.get((owner, server), (0, None))[1]

    def forget_recent(self, owner: str, server: str) -> None:
        self._recent.pop((owner, server), None)

    async def get(self, owner: str, server: str) -> Connection | None:
        rows = await self._store.read(_select, "owner = ? AND server = ?", (owner, server))
        return self._opened(rows[0]) if rows else None

    async def of(self, owner: str) -> list[Connection]:
        rows = await self._store.read(_select, "owner = ?", (owner,))
        return sorted(map(self._opened, rows), key=lambda connection: connection.server_name.casefold())

    async def put(self, connection: Connection) -> None:
        """Takes the place of the owner's earlier connection to that server."""
        row = (
            connection.owner,
            connection.server,
            connection.server_name,
            connection.address,
            connection.revision,
            connection.saved_at,
            self._sealed(connection),
        )
        await self._store.write(_upsert, row)
        await self._expire_cached_rows()

    async def set_outcome(self, connection: Connection, outcome: Outcome) -> None:
        """Changes nothing if the user has saved or removed their connection since this one was read."""
        sealed = self._sealed(replace(connection, outcome=outcome))
        await self._store.write(_reseal, sealed, connection.owner, connection.server, connection.revision)
        self.forget_recent(connection.owner, connection.server)

    async def delete(self, owner: str, server: str) -> None:
        await self._store.write(_delete, owner, server)
        await self._expire_cached_rows()

    async def _expire_cached_rows(self) -> None:
        """Ends this replica's cached rows at once, and waits until those of the other replicas have expired."""
        self._written_at = time.monotonic()
        if self._has_replicas:
            await asyncio.sleep(_FRESH_SECONDS)

    def _sealed(self, connection: Connection) -> bytes:
        content = {key: getattr(connection, key) for key in ("kind", "values", "oauth_url", "outcome")}
        row = (connection.owner, connection.server, connection.address)
        return self._sealer.seal(json.dumps(content), "connection", *row)

    def _opened(self, row: Any) -> Connection:
        owner, server, name, address, revision, saved_at, sealed = row
        text = self._sealer.open(bytes(sealed), "connection", owner, server, address)
        content = json.loads(text) if text else {"kind": None, "values": {}}
        return Connection(owner, server, name, address, **content, revision=revision, saved_at=saved_at)


def has_any(transaction: Transaction, owner: str) -> bool:
    return bool(_select(transaction, "owner = ?", (owner,)))


def _select(transaction: Transaction, condition: str, parameters: tuple[str, ...]) -> list[Any]:
    return list(
        transaction.execute(f"SELECT {_COLUMNS} FROM catalog_connections WHERE {condition}", parameters)
    )


def _upsert(transaction: Transaction, row: tuple[object, ...]) -> None:
    transaction.execute(
        f"""INSERT INTO catalog_connections ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (owner, server) DO UPDATE SET server_name = excluded.server_name, address = excluded.address,
            revision = excluded.revision, saved_at = excluded.saved_at, sealed = excluded.sealed""",
        row,
    )


def _reseal(transaction: Transaction, sealed: bytes, owner: str, server: str, revision: str) -> None:
    transaction.execute(
        "UPDATE catalog_connections SET sealed = ? WHERE owner = ? AND server = ? AND revision = ?",
        (sealed, owner, server, revision),
    )


def _delete(transaction: Transaction, owner: str, server: str) -> None:
    transaction.execute("DELETE FROM catalog_connections WHERE owner = ? AND server = ?", (owner, server))
