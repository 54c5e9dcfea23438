"""Reads the history from the store, or only the parts that have changed since an earlier read."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import TypeAdapter

from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.storage import Transaction
from mcp_hub_mcp.trust.history.changes import REPLACED, ListingState, launches_from_json
from mcp_hub_mcp.trust.history.ledger import Acceptance, Ledger, Record, RecordKey
from mcp_hub_mcp.trust.model import Block, Change, Verification

VERIFICATION = TypeAdapter(Verification)
RECORD_COLUMNS = (
    "origin, ref, seen_at, accepted_launches, accepted_at, accepted_by, launch_changed_at, blocks, "
    + ", ".join(ListingState._fields)
)


class Position(NamedTuple):
    """How far a reader has got. Each is compared for equality, since a restored store goes back in time."""

    revision: int = -1
    servers_revision: int = -1
    last_change_id: int = -1


class News(NamedTuple):
    """What the store has. A part that is as it was at the reader's position is None."""

    position: Position
    ledger: Ledger | None
    changes: list[tuple[RecordKey, Change]] | None  # newest first
    replaced: dict[RecordKey, tuple[Launch, ...]] | None  # by approvals, the latest first
    verifications: dict[RecordKey, Verification]  # only the new ones
    baselines: dict[str, datetime]  # by origin


def news_since(transaction: Transaction, known: Position) -> News | None:
    """None if nothing at all was written."""
    [(revision,)] = transaction.execute("SELECT revision FROM catalog_revision")
    if revision == known.revision:
        return None
    [(servers_revision,)] = transaction.execute("SELECT COALESCE(MAX(revision), 0) FROM catalog_servers")
    [(last_change_id,)] = transaction.execute("SELECT COALESCE(MAX(id), 0) FROM catalog_changes")
    checks = transaction.execute(
        "SELECT origin, ref, verification FROM catalog_verifications WHERE revision > ?", [known.revision]
    )
    verifications = {(origin, ref): VERIFICATION.validate_json(text) for origin, ref, text in checks}
    return News(
        Position(revision, servers_revision, last_change_id),
        None if servers_revision == known.servers_revision else ledger(transaction),
        None if last_change_id == known.last_change_id else _changes(transaction),
        None if last_change_id == known.last_change_id else _replaced_launches(transaction),
        verifications,
        baselines(transaction),
    )


def ledger(transaction: Transaction) -> Ledger:
    records = []
    for row in transaction.execute(f"SELECT {RECORD_COLUMNS} FROM catalog_servers"):
        origin, ref, seen_at, accepted, accepted_at, accepted_by, changed_at, blocks_json, *columns = row
        state = ListingState(*columns)
        launches = state.launches if accepted == state.launches else accepted  # one copy in memory, not two
        acceptance = Acceptance(launches, accepted_at, accepted_by)
        blocks = tuple(map(Block._make, json.loads(blocks_json)))
        records.append(Record(origin, ref, state, seen_at, acceptance, changed_at, blocks, is_stored=True))
    return Ledger(records)


def baselines(transaction: Transaction) -> dict[str, datetime]:
    rows = transaction.execute("SELECT origin, taken_at FROM catalog_baselines")
    return {origin: datetime.fromtimestamp(taken_at, UTC) for origin, taken_at in rows}


def change_count(transaction: Transaction) -> int:
    [(count,)] = transaction.execute("SELECT COUNT(*) FROM catalog_changes WHERE kind <> ?", [REPLACED])
    return int(count)


def _changes(transaction: Transaction) -> list[tuple[RecordKey, Change]]:
    rows = transaction.execute(
        """SELECT origin, ref, kind, noticed_at, server_id, name, old_value, new_value FROM catalog_changes
           WHERE kind <> ? ORDER BY noticed_at DESC, id""",
        [REPLACED],
    )
    return [
        ((origin, ref), Change(kind, datetime.fromtimestamp(noticed_at, UTC), ref.partition(":")[0], *rest))
        for origin, ref, kind, noticed_at, *rest in rows
    ]


def _replaced_launches(transaction: Transaction) -> dict[RecordKey, tuple[Launch, ...]]:
    replaced: dict[RecordKey, tuple[Launch, ...]] = {}
    query = "SELECT origin, ref, old_value FROM catalog_changes WHERE kind = ? ORDER BY id DESC"
    for origin, ref, launches in transaction.execute(query, [REPLACED]):
        replaced[origin, ref] = replaced.get((origin, ref), ()) + launches_from_json(launches)
    return replaced
