"""The changes made to a store. Each first takes its owner's turn, so revisions are committed in order."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from mcp_hub_mcp.memory import reads
from mcp_hub_mcp.memory.model import Memory, Value, timestamp
from mcp_hub_mcp.storage import Transaction

Outcome = Literal["created", "updated", "unchanged"]


class Vector(NamedTuple):
    model: str
    digest: bytes
    data: bytes


def put(
    store: Transaction,
    owner: str,
    key: str,
    content: str,
    metadata: dict[str, Any] | None,
    vectors: Sequence[Vector],
) -> tuple[Outcome, Memory]:
    """With `metadata` None, the memory keeps what it has."""
    revision = _take_turn(store, owner)
    key = reads.stored_key(store, owner, key)
    old = reads.current(store, owner, key)
    if metadata is None:
        metadata = old.value.metadata if old else {}
    # A clock that is behind another replica's must not put the history out of order.
    value = Value(content, metadata, max(timestamp(), old.value.updated_at if old else ""))
    if old and old.value.substance == value.substance:
        return "unchanged", old
    version = old.version + 1 if old else 1
    id = _mark(store, owner, revision, {key: version})[key]
    _add_values(store, [(id, version, value)])
    store.execute("DELETE FROM memory_vectors WHERE memory = ?", [id])
    store.executemany("INSERT INTO memory_vectors VALUES (?, ?, ?, ?)", [(id, *each) for each in vectors])
    return "updated" if old else "created", Memory(key, version, value)


def delete(store: Transaction, owner: str, key: str) -> int:
    """How many values went with the key. Its vectors go too, for every model."""
    revision = _take_turn(store, owner)
    key = reads.stored_key(store, owner, key)
    if not (old := reads.current(store, owner, key)):
        return 0
    store.execute("DELETE FROM memory_keys WHERE owner = ? AND key = ?", [owner, key])
    store.execute("UPDATE memory_owners SET revision = ? WHERE owner = ?", [revision + 1, owner])
    return old.version


def add_vectors(store: Transaction, owner: str, vectors: Iterable[tuple[int, Vector]]) -> None:
    """Each for the memory that a revision wrote, unless that has since been changed or deleted."""
    _take_turn(store, owner)
    store.executemany(
        """INSERT INTO memory_vectors SELECT id, ?, ?, ? FROM memory_keys WHERE owner = ? AND revision = ?
        ON CONFLICT (memory, model, digest) DO UPDATE SET vector = excluded.vector""",
        [(*vector, owner, revision) for revision, vector in vectors],
    )


def replace_histories(store: Transaction, owner: str, histories: Mapping[str, Sequence[Value]]) -> None:
    """Gives each key these values, oldest first, in place of those it has."""
    revision = _take_turn(store, owner)
    ids = _mark(store, owner, revision, {key: len(values) for key, values in histories.items()})
    store.executemany("DELETE FROM memory_values WHERE memory = ?", [[id] for id in ids.values()])
    _add_values(
        store,
        ((ids[key], *numbered) for key, values in histories.items() for numbered in enumerate(values, 1)),
    )


def probe(store: Transaction) -> None:
    """A real write that changes no memory."""
    lock(store, "local")
    store.execute("UPDATE memory_owners SET revision = revision + 1 WHERE owner = 'local'")


def lock(store: Transaction, owner: str) -> None:
    """Until the transaction ends, nobody else changes this owner's memories."""
    store.execute(
        "INSERT INTO memory_owners VALUES (?, 0) ON CONFLICT (owner) DO UPDATE SET revision = memory_owners.revision",
        [owner],
    )


def _take_turn(store: Transaction, owner: str) -> int:
    lock(store, owner)
    return reads.revision(store, owner)


def _mark(store: Transaction, owner: str, revision: int, versions: Mapping[str, int]) -> dict[str, int]:
    """Gives each key its version and a revision after `revision`, and returns the keys' ids."""
    store.executemany(
        """INSERT INTO memory_keys (owner, key, version, revision) VALUES (?, ?, ?, ?)
        ON CONFLICT (owner, key) DO UPDATE SET version = excluded.version, revision = excluded.revision""",
        [(owner, key, versions[key], number) for number, key in enumerate(versions, revision + 1)],
    )
    store.execute("UPDATE memory_owners SET revision = ? WHERE owner = ?", [revision + len(versions), owner])
    return dict(
        store.execute("SELECT key, id FROM memory_keys WHERE owner = ? AND revision > ?", [owner, revision])
    )


def _add_values(store: Transaction, values: Iterable[tuple[int, int, Value]]) -> None:
    store.executemany(
        "INSERT INTO memory_values VALUES (?, ?, ?, ?, ?)",
        (
            (id, version, value.updated_at, json.dumps(value.metadata, ensure_ascii=False), value.content)
            for id, version, value in values
        ),
    )
