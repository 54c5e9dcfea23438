"""Updates the history. Replicas and commands write side by side, so each update first locks out the others."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.storage import Transaction
from mcp_hub_mcp.trust.history import reads
from mcp_hub_mcp.trust.history.changes import (
    REMOVED,
    REPLACED,
    Difference,
    ListingState,
    differences,
    same_in_json,
    tool_differences,
)
from mcp_hub_mcp.trust.history.ledger import Acceptance, Identity, Ledger, Record, RecordKey
from mcp_hub_mcp.trust.history.reads import RECORD_COLUMNS, VERIFICATION
from mcp_hub_mcp.trust.model import Block, Server, Verification

CHANGE_DAYS = 365
VERIFICATION_DAYS = 7  # an older check says nothing about today
MAX_CHANGES = 10_000  # of one source
MAX_CHANGES_OF_SERVER = 50  # so that one owner's edits cannot push out everyone else's

_DAY = 86_400


class Sighting(NamedTuple):
    """Listings of one source, whatever their status, as a read from `begun_at` until `seen_at` found them."""

    origin: str
    listings: Sequence[Listing]
    begun_at: float
    seen_at: float
    is_whole: bool = False  # if so, a server that it lacks is gone
    gone: Sequence[Listing] = ()  # those that are known to be gone, where it is not whole


@dataclass
class Saved:
    """What saving came upon."""

    origins: set[str] = field(default_factory=set)  # every address at which the sighted sources have been
    new_baselines: list[str] = field(default_factory=list)  # origins
    reused_ids: list[Record] = field(default_factory=list)  # new servers whose id another had before
    written_back: int = 0  # acceptances that the store lacked, or had an inferior one of


def save(transaction: Transaction, sightings: Sequence[Sighting], remembered: Sequence[Record]) -> Saved:
    """Records what this process `remembered` that the store does not know, and then the sightings in order.

    The other way round, a forgetful store would take a known server for a new one, and might give it another's `ref`.
    """
    lock(transaction)
    ledger, saved = reads.ledger(transaction), Saved()
    before = set(ledger.records)
    merged = ledger.merge(remembered)
    saved.written_back = sum(record.is_stored for record in merged)
    unannounced = {record.key for record in merged} - {record.key for record in before}
    for sighting in sightings:
        _record_sighting(transaction, ledger, sighting, unannounced, saved)
    changed = [record for record in ledger.records if record not in before]
    if changed or saved.new_baselines:
        _save_records(transaction, changed)
        _prune(transaction, saved.origins)
    return saved


def is_newer(seen_at: float, recorded_at: float) -> bool:
    """A record from the future was written by a wrong clock, and must not hide every change until then."""
    return seen_at >= recorded_at or recorded_at > time.time()


def _record_sighting(
    transaction: Transaction, ledger: Ledger, sighting: Sighting, unannounced: set[RecordKey], saved: Saved
) -> None:
    """Records how the listings differ from what was last seen. A source's first whole list is only the baseline.

    A server among the `unannounced` has a record already, but is as new to the store as one that has none.
    """
    approved = [it for it in sighting.listings if it.approved]
    found = [(listing, ledger.find(Identity.of(listing), sighting.origin)) for listing in approved]
    known = [(record, ListingState.of(listing)) for listing, record in found if record]
    # A source that lists servers which were first seen at another address is that source, and has moved.
    origins = {sighting.origin, *(record.origin for record, _ in known)}
    saved.origins |= origins
    has_baseline = bool(origins & reads.baselines(transaction).keys())

    listed = {record.key for record, _ in known}
    states = [*known, *_withdrawals(ledger, sighting, origins, listed)]
    for record, state in sorted(states, key=lambda pair: pair[1].server_id or 0):
        updated = record if state == record.state else record.seen_as(state, sighting.seen_at)
        # Neither an old snapshot nor a slow read may undo what another replica has seen meanwhile.
        if updated.state != record.state and is_newer(sighting.begun_at, record.seen_at):
            ledger.put(updated)
            if has_baseline:
                _add_changes(transaction, updated, differences(record.state, state))
    for listing, remembered in found:
        if remembered and remembered.key not in unannounced:
            continue
        added = remembered or ledger.add_first_sighting(listing, sighting.origin, sighting.seen_at)
        unannounced.discard(added.key)
        if added.ref != added.identity.ref:
            saved.reused_ids.append(added)
        if has_baseline:
            _add_changes(transaction, added, [Difference("added")])

    if sighting.is_whole and not has_baseline:
        transaction.execute(
            "INSERT INTO catalog_baselines VALUES (?, ?)", [sighting.origin, sighting.seen_at]
        )
        saved.new_baselines.append(sighting.origin)


def _withdrawals(
    ledger: Ledger, sighting: Sighting, origins: set[str], listed: set[RecordKey]
) -> Iterator[tuple[Record, ListingState]]:
    """The source's records whose servers the sighting shows to be gone or no longer approved, with their states."""
    statuses = {Identity.of(it).ref: it.status for it in sighting.listings if not it.approved}
    gone = {Identity.of(listing).ref for listing in sighting.gone}
    for record in ledger.in_force(sighting.origin):
        if record.origin not in origins or record.key in listed:
            continue
        ref, state = record.identity.ref, record.state
        if ref in statuses:
            yield record, state.withdrawn(statuses[ref])
        elif sighting.is_whole or ref in gone:
            yield record, state.withdrawn(state.withdrawn_as or REMOVED)


def approve(transaction: Transaction, origin: str, listing: Listing, approver: str) -> None:
    """Makes this listing's launches the accepted ones. If a later edit is on record, that still awaits approval."""
    lock(transaction)
    ledger, state, now = reads.ledger(transaction), ListingState.of(listing), time.time()
    record = ledger.find(Identity.of(listing), origin) or ledger.add_first_sighting(listing, origin, now)
    # Later than the one that it replaces, even if that was made by a clock that is ahead of ours.
    acceptance = Acceptance(state.launches, max(now, record.acceptance.at + 0.001), approver)
    _save_records(transaction, [record.accepting(acceptance)])
    if not same_in_json(record.acceptance.launches, state.launches):
        row = (now, state.server_id, state.name, REPLACED, record.acceptance.launches, "")
        _insert_changes(transaction, record.key, [row])


def block(transaction: Transaction, origin: str, listing: Listing, new: Block) -> None:
    """Sets or lifts a block."""
    lock(transaction)
    ledger = reads.ledger(transaction)
    record = ledger.find(Identity.of(listing), origin) or ledger.add_first_sighting(listing, origin, new.at)
    at = max([new.at, *(old.at + 0.001 for old in record.blocks)])  # as in `approve`
    _save_records(transaction, [record.with_blocks([new._replace(at=at)])])


def record_verifications(
    transaction: Transaction, checks: Sequence[tuple[RecordKey, Server, Verification]]
) -> None:
    """Keeps each result, and records the tools that a running server has gained or lost."""
    revision = _next_revision(transaction)
    for key, server, new in checks:
        assert new.checked_at
        checked_at = new.checked_at.timestamp()
        stored = "SELECT checked_at, verification FROM catalog_verifications WHERE origin = ? AND ref = ?"
        previous = list(transaction.execute(stored, key))
        if previous and not is_newer(checked_at, previous[0][0]):
            continue
        if previous:
            found = _live_tool_differences(VERIFICATION.validate_json(previous[0][1]), new)
            _insert_changes(transaction, key, [(checked_at, server.id, server.name, *it) for it in found])
        transaction.execute("DELETE FROM catalog_verifications WHERE origin = ? AND ref = ?", key)
        transaction.execute(
            "INSERT INTO catalog_verifications VALUES (?, ?, ?, ?, ?)",
            [*key, revision, checked_at, VERIFICATION.dump_json(new, exclude_defaults=True).decode()],
        )
    _prune(transaction, {origin for (origin, _), _, _ in checks})


def _live_tool_differences(old: Verification, new: Verification) -> Iterable[Difference]:
    were_known = old.state == "working" or bool(old.tools)  # a failed check keeps the tools from before it
    if not (were_known and old.tools_complete and new.tools_complete and new.state == "working"):
        return ()
    old_names, new_names = ([tool.name for tool in it.tools] for it in (old, new))
    return tool_differences(old_names, new_names, " (on the running server)")


def lock(transaction: Transaction) -> None:
    """Holds off every other writer until this transaction ends. It changes nothing."""
    transaction.execute("UPDATE catalog_revision SET revision = revision")


def _next_revision(transaction: Transaction) -> int:
    """The time in microseconds. A counter would repeat its numbers after a restore, and readers would miss that."""
    lock(transaction)
    [(last,)] = transaction.execute("SELECT revision FROM catalog_revision")
    revision = max(int(last) + 1, time.time_ns() // 1000)
    transaction.execute("UPDATE catalog_revision SET revision = ?", [revision])
    return revision


def _save_records(transaction: Transaction, records: Sequence[Record]) -> None:
    revision = _next_revision(transaction)
    keys = [record.key for record in records]
    transaction.executemany("DELETE FROM catalog_servers WHERE origin = ? AND ref = ?", keys)
    blanks = ", ".join("?" for _ in RECORD_COLUMNS.split(","))
    transaction.executemany(
        f"INSERT INTO catalog_servers (revision, {RECORD_COLUMNS}) VALUES (?, {blanks})",
        [
            (
                revision,
                it.origin,
                it.ref,
                it.seen_at,
                *it.acceptance,
                it.changed_at,
                json.dumps(it.blocks),
                *it.state,
            )
            for it in records
        ],
    )


def _add_changes(transaction: Transaction, record: Record, found: Iterable[Difference]) -> None:
    rows = [(record.seen_at, record.state.server_id, record.state.name, *it) for it in found]
    _insert_changes(transaction, record.key, rows)


def _insert_changes(transaction: Transaction, key: RecordKey, rows: Sequence[tuple[object, ...]]) -> None:
    if not rows:
        return
    transaction.executemany(
        """INSERT INTO catalog_changes (origin, ref, noticed_at, server_id, name, kind, old_value, new_value)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        [(*key, *row) for row in rows],
    )
    _keep_latest_changes(transaction, MAX_CHANGES_OF_SERVER, "origin = ? AND ref = ?", key)


def _prune(transaction: Transaction, origins: Iterable[str]) -> None:
    now = time.time()
    transaction.execute("DELETE FROM catalog_changes WHERE noticed_at < ?", [now - CHANGE_DAYS * _DAY])
    transaction.execute(
        "DELETE FROM catalog_verifications WHERE checked_at < ?", [now - VERIFICATION_DAYS * _DAY]
    )
    for origin in origins:
        _keep_latest_changes(transaction, MAX_CHANGES, "origin = ?", [origin])


def _keep_latest_changes(transaction: Transaction, count: int, where: str, parameters: Sequence[str]) -> None:
    transaction.execute(
        f"""DELETE FROM catalog_changes WHERE {where} AND id <=
            (SELECT id FROM catalog_changes WHERE {where} ORDER BY id DESC LIMIT 1 OFFSET {count})""",
        [*parameters, *parameters],
    )
