"""The changes to the memory store, for `Store.write`. Each locks its owner first, so revisions commit in order."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from mcp_hub_mcp.memory import reads
from mcp_hub_mcp.memory.model import Memory, Value, timestamp
from mcp_hub_mcp.storage import Transaction

WriteOutcome = Literal["created", "updated", "unchanged"]


class Vector(NamedTuple):
    """One passage's embedding, as it is stored."""

    model: str
    digest: bytes
    data: bytes


def put(
    transaction: Transaction,
    owner: str,
    key: str,
    content: str,
    metadata: dict[str, Any] | None,
    vectors: Sequence[Vector],
) -> tuple[WriteOutcome, Memory]:
    """Stores a value as the key's current one. With `metadata` None, the memory keeps the metadata that it has."""
    revision = _lock_and_read_revision(transaction, owner)
    key = reads.stored_key(transaction, owner, key)
    old = reads.current(transaction, owner, key)
    if metadata is None:
        metadata = old.value.metadata if old else {}
    # A clock that is behind another replica's must not put the history out of order.
    value = Value(content, metadata, max(timestamp(), old.value.updated_at if old else ""))
    if old and old.value.comparable == value.comparable:
        return "unchanged", old
    version = old.version + 1 if old else 1
    memory_id = _upsert_keys(transaction, owner, revision, {key: version})[key]
    _add_values(transaction, [(memory_id, version, value)])
    transaction.execute("DELETE FROM memory_vectors WHERE memory = ?", [memory_id])
    transaction.executemany(
        "INSERT INTO memory_vectors VALUES (?, ?, ?, ?)", [(memory_id, *vector) for vector in vectors]
    )
    return "updated" if old else "created", Memory(key, version, value)


def delete(transaction: Transaction, owner: str, key: str) -> int:
    """Deletes a key with all its values and vectors, and returns the number of values."""
    revision = _lock_and_read_revision(transaction, owner)
    key = reads.stored_key(transaction, owner, key)
    if not (old := reads.current(transaction, owner, key)):
        return 0
    transaction.execute("DELETE FROM memory_keys WHERE owner = ? AND key = ?", [owner, key])
    transaction.execute("UPDATE memory_owners SET revision = ? WHERE owner = ?", [revision + 1, owner])
    return old.version


def add_vectors(transaction: Transaction, owner: str, vectors: Iterable[tuple[int, Vector]]) -> None:
    """Stores vectors, each paired with the revision that wrote its memory.

    A vector whose memory has since been changed or deleted is dropped.
    """
    lock(transaction, owner)
    transaction.executemany(
        """INSERT INTO memory_vectors SELECT id, ?, ?, ? FROM memory_keys WHERE owner = ? AND revision = ?
        ON CONFLICT (memory, model, digest) DO UPDATE SET vector = excluded.vector""",
        [(*vector, owner, revision) for revision, vector in vectors],
    )


def replace_histories(transaction: Transaction, owner: str, histories: Mapping[str, Sequence[Value]]) -> None:
    """Gives each key these values, oldest first, in place of those it has."""
    revision = _lock_and_read_revision(transaction, owner)
    ids = _upsert_keys(transaction, owner, revision, {key: len(values) for key, values in histories.items()})
    transaction.executemany("DELETE FROM memory_values WHERE memory = ?", [[each] for each in ids.values()])
    rows = (
        (ids[key], version, value)
        for key, values in histories.items()
        for version, value in enumerate(values, 1)
    )
    _add_values(transaction, rows)


def probe(transaction: Transaction) -> None:
    """Proves that the store can be written, by a real write that changes no memory."""
    lock(transaction, "local")
    transaction.execute("UPDATE memory_owners SET revision = revision + 1 WHERE owner = 'local'")


def lock(transaction: Transaction, owner: str) -> None:
    """Keeps others from changing this owner's memories until the transaction ends."""
    # The update changes nothing. It is there because it locks the owner's row.
    transaction.execute(
        "INSERT INTO memory_owners VALUES (?, 0) ON CONFLICT (owner) DO UPDATE SET revision = memory_owners.revision",
        [owner],
    )


def _lock_and_read_revision(transaction: Transaction, owner: str) -> int:
    lock(transaction, owner)
    return reads.revision(transaction, owner)


def _upsert_keys(
    transaction: Transaction, owner: str, revision: int, versions: Mapping[str, int]
) -> dict[str, int]:
    """Gives each key its version and a revision after `revision`, and returns the keys' ids."""
    transaction.executemany(
        """INSERT INTO memory_keys (owner, key, version, revision) VALUES (?, ?, ?, ?)
        ON CONFLICT (owner, key) DO UPDATE SET version = excluded.version, revision = excluded.revision""",
        [(owner, key, versions[key], number) for number, key in enumerate(versions, revision + 1)],
    )
    transaction.execute(
        "UPDATE memory_owners SET revision = ? WHERE owner = ?", [revision + len(versions), owner]
    )
    select = "SELECT key, id FROM memory_keys WHERE owner = ? AND revision > ?"
    return dict(transaction.execute(select, [owner, revision]))


def _add_values(transaction: Transaction, values: Iterable[tuple[int, int, Value]]) -> None:
    """Inserts values, each given with its memory's id and its version."""
    rows = (
        (memory_id, version, value.updated_at, json.dumps(value.metadata, ensure_ascii=False), value.content)
        for memory_id, version, value in values
    )
    transaction.executemany("INSERT INTO memory_values VALUES (?, ?, ?, ?, ?)", rows)
