"""The questions put to a store. Each is about one owner, except for `owners`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.memory.keys import resolved
from mcp_hub_mcp.memory.model import Memory, Value
from mcp_hub_mcp.storage import Transaction

_VALUES = """
    SELECT k.key, v.version, v.content, v.metadata, v.updated_at
    FROM memory_keys k JOIN memory_values v ON v.memory = k.id WHERE k.owner = ?
"""
_CURRENT = f"{_VALUES} AND v.version = k.version"
_MOST_PARAMETERS = 900  # SQLite before 3.32 takes 999


@dataclass(frozen=True, slots=True)
class Page:
    memories: list[Memory]
    total: int


@dataclass(frozen=True, slots=True)
class Changes:
    revision: int
    written: list[tuple[int, Memory]]  # each with the revision that wrote it, oldest first
    total: int


def owners(store: Transaction) -> dict[str, int]:
    """Those who have memories, and how many."""
    return dict(sorted(store.execute("SELECT owner, count(*) FROM memory_keys GROUP BY owner")))


def revision(store: Transaction, owner: str) -> int:
    rows = store.execute("SELECT revision FROM memory_owners WHERE owner = ?", [owner])
    return next((int(number) for (number,) in rows), 0)


def changes(store: Transaction, owner: str, since: int) -> Changes | None:
    """None if there are none. A deletion leaves no record, and shows only in `total`."""
    if (latest := revision(store, owner)) == since:
        return None
    since = since if since < latest else 0  # it went back, so the store was restored from a backup
    select = _CURRENT.replace("SELECT", "SELECT k.revision,")
    rows = store.execute(f"{select} AND k.revision > ? ORDER BY k.revision", [owner, since])
    return Changes(latest, [(row[0], _memory(row[1:])) for row in rows], _count(store, owner))


def keys(store: Transaction, owner: str) -> set[str]:
    return {key for (key,) in store.execute("SELECT key FROM memory_keys WHERE owner = ?", [owner])}


def stored_key(store: Transaction, owner: str, key: str) -> str:
    """`key` in the spelling under which it is stored, or is to be."""
    select = "SELECT 1 FROM memory_keys WHERE owner = ? AND key = ?"
    return resolved(key, lambda spelling: bool(list(store.execute(select, [owner, spelling]))))


def current(store: Transaction, owner: str, key: str) -> Memory | None:
    return next(map(_memory, list(store.execute(f"{_CURRENT} AND k.key = ?", [owner, key]))), None)


def newest(store: Transaction, owner: str, limit: int, offset: int) -> Page:
    rows = store.execute(f"{_CURRENT} ORDER BY k.revision DESC LIMIT ? OFFSET ?", [owner, limit, offset])
    return Page([_memory(row) for row in rows], _count(store, owner))


def history(store: Transaction, owner: str, key: str, limit: int, offset: int) -> Page:
    """A key's values, from the current one back."""
    key = stored_key(store, owner, key)
    select = f"{_VALUES} AND k.key = ? ORDER BY v.version DESC LIMIT ? OFFSET ?"
    memories = [_memory(row) for row in store.execute(select, [owner, key, limit, offset])]
    now = current(store, owner, key)
    return Page(memories, now.version if now else 0)


def everything(store: Transaction, owner: str) -> dict[str, list[Value]]:
    """Each key's values. Keys and values are in the order of their writing."""
    found = defaultdict(list)
    for memory in map(_memory, store.execute(f"{_VALUES} ORDER BY k.revision, v.version", [owner])):
        found[memory.key].append(memory.value)
    return dict(found)


def vectors(store: Transaction, owner: str, model: str, digests: Sequence[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    for start in range(0, len(digests), _MOST_PARAMETERS):
        some = digests[start : start + _MOST_PARAMETERS]
        # As a subquery the owner is only checked. As a join, a planner may start from all of their memories.
        select = f"""
            SELECT digest, vector FROM memory_vectors v WHERE digest IN ({",".join("?" * len(some))})
            AND model = ? AND (SELECT owner FROM memory_keys WHERE id = v.memory) = ?
        """
        found.update(store.execute(select, [*some, model, owner]))
    return found


def _count(store: Transaction, owner: str) -> int:
    [(count,)] = store.execute("SELECT count(*) FROM memory_keys WHERE owner = ?", [owner])
    return int(count)


def _memory(row: Sequence[Any]) -> Memory:
    key, version, content, metadata, updated_at = row
    return Memory(key, version, Value(content, json.loads(metadata), updated_at))
