"""The unread pages of long results, kept in the store for a while so that any replica can hand them out.

A result's pages are encrypted with a key that is part of the continuation, and is kept nowhere else. So the store
and its backups reveal nothing. The caller's identity is sealed in too, so a continuation is of no use to another.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.storage import Store, Transaction

KEPT_MINUTES = 15
MAX_BYTES_PER_USER = 64 * 2**20  # past it, that user's oldest results are dropped

_CONTINUATION = re.compile(r"([0-9a-f]{32})-(\d{1,6})")


@dataclass(frozen=True, slots=True, repr=False)
class Continuation:
    """Names one page of one result, and unlocks it."""

    key: bytes
    page: int

    def __str__(self) -> str:
        return f"{self.key.hex()}-{self.page}"

    @property
    def following(self) -> "Continuation":
        return Continuation(self.key, self.page + 1)

    @property
    def result(self) -> str:
        """What the result is stored under."""
        return hashlib.sha256(self.key).hexdigest()

    @property
    def nonce(self) -> bytes:
        return self.page.to_bytes(12)  # a key seals each page once


class StoredPages:
    """Keeps pages, which may be any JSON values, for the caller whose result they are part of."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def keep(self, owner: str, pages: Sequence[Any], first_number: int) -> Continuation:
        """Stores the pages, and returns the continuation of the first."""
        first = Continuation(secrets.token_bytes(16), first_number)
        await self._store.write(_insert, owner, first, pages)
        return first

    async def read(self, owner: str, text: str) -> tuple[Any, Continuation]:
        """The page that a continuation names. It can be read again, as a client may have lost the answer."""
        if parts := _CONTINUATION.fullmatch(text.strip()):
            continuation = Continuation(bytes.fromhex(parts[1]), int(parts[2]))
            if (page := await self._store.read(_select, owner, continuation)) is not None:
                return page, continuation
        raise CallerError("forwarding.unknown_continuation", minutes=KEPT_MINUTES)

    async def drop_expired(self) -> None:
        if await self._store.read(_has_expired):
            await self._store.write(_delete_expired)


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _insert(transaction: Transaction, owner: str, first: Continuation, pages: Sequence[Any]) -> None:
    expires_at = (datetime.now(UTC) + timedelta(minutes=KEPT_MINUTES)).isoformat()
    rows, continuation = [], first
    for page in pages:
        plain = json.dumps(page, ensure_ascii=False).encode()
        sealed = AESGCM(first.key).encrypt(continuation.nonce, plain, owner.encode())
        rows.append((first.result, continuation.page, owner, expires_at, sealed))
        continuation = continuation.following

    kept = sum(len(sealed) for *_, sealed in rows)
    newest_first = transaction.execute(
        """SELECT result, sum(length(sealed)) FROM catalog_result_pages WHERE owner = ?
           GROUP BY result, expires_at ORDER BY expires_at DESC""",
        [owner],
    )
    for result, size in list(newest_first):
        kept += size
        if kept > MAX_BYTES_PER_USER:
            transaction.execute("DELETE FROM catalog_result_pages WHERE result = ?", [result])
    transaction.executemany("INSERT INTO catalog_result_pages VALUES (?, ?, ?, ?, ?)", rows)


def _select(transaction: Transaction, owner: str, continuation: Continuation) -> Any:
    rows = transaction.execute(
        "SELECT sealed FROM catalog_result_pages WHERE result = ? AND page = ? AND expires_at > ?",
        [continuation.result, continuation.page, _now()],
    )
    for (sealed,) in rows:
        try:
            return json.loads(AESGCM(continuation.key).decrypt(continuation.nonce, sealed, owner.encode()))
        except InvalidTag:  # it is another caller's
            return None
    return None


def _has_expired(transaction: Transaction) -> bool:
    rows = transaction.execute("SELECT 1 FROM catalog_result_pages WHERE expires_at <= ? LIMIT 1", [_now()])
    return bool(list(rows))


def _delete_expired(transaction: Transaction) -> None:
    transaction.execute("DELETE FROM catalog_result_pages WHERE expires_at <= ?", [_now()])
