"""The unread pages of long results, kept in the store for a while so that any replica can hand them out.

A result's pages are encrypted with a key that is part of the continuation, and is kept nowhere else. So the store
and its backups reveal nothing. The caller's identity is sealed in too, so a continuation is of no use to another.
"""

import asyncio
import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic_core import from_json, to_json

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


@dataclass(frozen=True, slots=True, eq=False)
class SealedPages:
    """The encrypted pages of one result, from `first` on."""

    owner: str
    first: Continuation
    pages: list[bytes]


def seal(owner: str, pages: Sequence[Any], first_number: int) -> SealedPages:
    """Encrypts pages, which may be any JSON values, for the caller whose result they are part of."""
    first = Continuation(secrets.token_bytes(16), first_number)
    cipher, continuation, sealed = AESGCM(first.key), first, []
    for page in pages:
        sealed.append(cipher.encrypt(continuation.nonce, to_json(page), owner.encode()))
        continuation = continuation.following
    return SealedPages(owner, first, sealed)


class StoredPages:
    """The pages of all users' results."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: list[SealedPages] = []
        self._writing = asyncio.Lock()
        self._uncounted: Counter[str] = Counter()  # each user's bytes since their share was last added up

    async def keep(self, result: SealedPages) -> None:
        """Stores the pages. Results that come while one is being written share the next transaction."""
        self._unwritten.append(result)
        try:
            async with self._writing:
                if result in self._unwritten:
                    batch = list(self._unwritten)
                    await self._store.write(_insert, batch, self._due_for_counting(batch))
                    self._unwritten = [it for it in self._unwritten if it not in batch]
        finally:
            if result in self._unwritten:
                self._unwritten.remove(result)

    def _due_for_counting(self, batch: list[SealedPages]) -> list[str]:
        """The users whose share to add up now. That reads all their rows, so it is not done for each result."""
        for result in batch:
            self._uncounted[result.owner] += sum(map(len, result.pages))
        due = [it.owner for it in batch if self._uncounted[it.owner] > MAX_BYTES_PER_USER // 16]
        for owner in due:
            del self._uncounted[owner]
        return sorted(set(due))

    async def read(self, owner: str, text: str) -> tuple[Any, Continuation]:
        """The page that a continuation names. It can be read again, as a client may have lost the answer."""
        if parts := _CONTINUATION.fullmatch(text.strip()):
            continuation = Continuation(bytes.fromhex(parts[1]), int(parts[2]))
            if (page := await self._store.read(_select, owner, continuation)) is not None:
                return page, continuation
        raise CallerError("forwarding.unknown_continuation", minutes=KEPT_MINUTES)

    async def drop_all_of(self, owner: str) -> None:
        statement = "DELETE FROM catalog_result_pages WHERE owner = ?"
        await self._store.write(lambda transaction: transaction.execute(statement, [owner]))

    async def drop_expired(self) -> None:
        if await self._store.read(_has_expired):
            await self._store.write(_delete_expired)


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _insert(transaction: Transaction, batch: list[SealedPages], owners_to_count: list[str]) -> None:
    now = datetime.now(UTC)
    rows = []
    for position, result in enumerate(batch):
        name, expires_at = result.first.result, now + timedelta(minutes=KEPT_MINUTES, microseconds=position)
        for number, sealed in enumerate(result.pages, result.first.page):
            rows.append((name, number, result.owner, expires_at.isoformat(), sealed))
    # A batch may have been written already, by a call that then did not wait to hear of it.
    transaction.executemany(
        "INSERT INTO catalog_result_pages VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows
    )
    for owner in owners_to_count:
        _drop_oldest(transaction, owner)


def _drop_oldest(transaction: Transaction, owner: str) -> None:
    newest_first = transaction.execute(
        """SELECT result, sum(length(sealed)) FROM catalog_result_pages WHERE owner = ?
           GROUP BY result, expires_at ORDER BY expires_at DESC""",
        [owner],
    )
    kept = 0
    for position, (result, size) in enumerate(list(newest_first)):
        kept += size
        if position and kept > MAX_BYTES_PER_USER:
            transaction.execute("DELETE FROM catalog_result_pages WHERE result = ?", [result])


def _select(transaction: Transaction, owner: str, continuation: Continuation) -> Any:
    rows = transaction.execute(
        "SELECT sealed FROM catalog_result_pages WHERE result = ? AND page = ? AND expires_at > ?",
        [continuation.result, continuation.page, _now()],
    )
    for (sealed,) in rows:
        try:
            return from_json(AESGCM(continuation.key).decrypt(continuation.nonce, sealed, owner.encode()))
        except InvalidTag:  # it is another caller's
            return None
    return None


def _has_expired(transaction: Transaction) -> bool:
    rows = transaction.execute("SELECT 1 FROM catalog_result_pages WHERE expires_at <= ? LIMIT 1", [_now()])
    return bool(list(rows))


def _delete_expired(transaction: Transaction) -> None:
    transaction.execute("DELETE FROM catalog_result_pages WHERE expires_at <= ?", [_now()])
