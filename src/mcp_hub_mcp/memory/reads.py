"""The queries on the memory store, for `Store.read`. Each is about one owner, except for `owners`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.memory.model import Memory, Value, resolve_key
from mcp_hub_mcp.storage import Transaction

_SELECT_VALUES = """
    SELECT k.key, v.version, v.content, v.metadata, v.updated_at
    FROM memory_keys k JOIN memory_values v ON v.memory = k.id WHERE k.owner = ?
"""
_SELECT_CURRENT = f"{_SELECT_VALUES} AND v.version = k.version"
_MAX_PARAMETERS = 900  # SQLite before 3.32 takes 999


@dataclass(frozen=True, slots=True)
class MemoryPage:
    """One page of a list of memories, and the length of the whole list."""

    memories: list[Memory]
    total: int


@dataclass(frozen=True, slots=True)
class MemoryChanges:
    """What an owner wrote since some revision. A deletion leaves no record, and shows only in `total`."""

    revision: int
    written: list[tuple[int, Memory]]  # each with the revision that wrote it, oldest first
    total: int


def owners(transaction: Transaction) -> dict[str, int]:
    """The number of memories of each owner who has any."""
    return dict(sorted(transaction.execute("SELECT owner, count(*) FROM memory_keys GROUP BY owner")))


def revision(transaction: Transaction, owner: str) -> int:
    """The number that each change to an owner's memories raises. It is 0 before the first."""
    rows = transaction.execute("SELECT revision FROM memory_owners WHERE owner = ?", [owner])
    return next((int(number) for (number,) in rows), 0)


def changes(transaction: Transaction, owner: str, since: int) -> MemoryChanges | None:
    """What changed after the revision `since`, or None if nothing did."""
    if (latest := revision(transaction, owner)) == since:
        return None
    if latest < since:  # the store was restored from a backup, so everything is read again
        since = 0
    select = _SELECT_CURRENT.replace("SELECT", "SELECT k.revision,")
    rows = transaction.execute(f"{select} AND k.revision > ? ORDER BY k.revision", [owner, since])
    written = [(written_at, _memory_from_row(row)) for written_at, *row in rows]
    return MemoryChanges(latest, written, _count(transaction, owner))


def keys(transaction: Transaction, owner: str) -> set[str]:
    return {key for (key,) in transaction.execute("SELECT key FROM memory_keys WHERE owner = ?", [owner])}


def stored_key(transaction: Transaction, owner: str, key: str) -> str:
    """`key` in the spelling under which it is stored, or is to be."""
    select = "SELECT 1 FROM memory_keys WHERE owner = ? AND key = ?"
    return resolve_key(key, lambda spelling: bool(list(transaction.execute(select, [owner, spelling]))))


def current(transaction: Transaction, owner: str, key: str) -> Memory | None:
    """The memory under exactly this spelling of a key."""
    rows = list(transaction.execute(f"{_SELECT_CURRENT} AND k.key = ?", [owner, key]))
    return _memory_from_row(rows[0]) if rows else None


def newest(transaction: Transaction, owner: str, limit: int, offset: int) -> MemoryPage:
    """A page of an owner's memories, the last written first."""
    rows = transaction.execute(
        f"{_SELECT_CURRENT} ORDER BY k.revision DESC LIMIT ? OFFSET ?", [owner, limit, offset]
    )
    return MemoryPage([_memory_from_row(row) for row in rows], _count(transaction, owner))


def history(transaction: Transaction, owner: str, key: str, limit: int, offset: int) -> MemoryPage:
    """A page of a key's values, from the current one back."""
    key = stored_key(transaction, owner, key)
    select = f"{_SELECT_VALUES} AND k.key = ? ORDER BY v.version DESC LIMIT ? OFFSET ?"
    memories = [_memory_from_row(row) for row in transaction.execute(select, [owner, key, limit, offset])]
    latest = current(transaction, owner, key)
    return MemoryPage(memories, latest.version if latest else 0)


def everything(transaction: Transaction, owner: str) -> dict[str, list[Value]]:
    """Each key's values. Keys and values are in the order of their writing."""
    found = defaultdict(list)
    for memory in map(
        _memory_from_row, transaction.execute(f"{_SELECT_VALUES} ORDER BY k.revision, v.version", [owner])
    ):
        found[memory.key].append(memory.value)
    return dict(found)


def vectors(transaction: Transaction, owner: str, model: str, digests: Sequence[bytes]) -> dict[bytes, bytes]:
    """The stored vectors of these passages, by digest. Those that have none are left out."""
    found: dict[bytes, bytes] = {}
    for start in range(0, len(digests), _MAX_PARAMETERS):
        batch = digests[start : start + _MAX_PARAMETERS]
        # The owner is checked by a subquery. With a join, the planner may scan all the owner's memories first.
        select = f"""
            SELECT digest, vector FROM memory_vectors v WHERE digest IN ({",".join("?" * len(batch))})
            AND model = ? AND (SELECT owner FROM memory_keys WHERE id = v.memory) = ?
        """
        found.update(transaction.execute(select, [*batch, model, owner]))
    return found


def _count(transaction: Transaction, owner: str) -> int:
    [(count,)] = transaction.execute("SELECT count(*) FROM memory_keys WHERE owner = ?", [owner])
    return int(count)


def _memory_from_row(row: Sequence[Any]) -> Memory:
    key, version, content, metadata, updated_at = row
    return Memory(key, version, Value(content, json.loads(metadata), updated_at))
