"""Updates the history. Replicas and commands write side by side, so each update first locks out the others."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mcp_hub_mcp.catalog.model import Server, Verification
from mcp_hub_mcp.storage import Transaction
from mcp_hub_mcp.trust.history.reads import VERIFICATION
from mcp_hub_mcp.trust.history.states import (
    REMOVED,
    Difference,
    ServerState,
    differences,
    same_in_json,
    tool_differences,
)

KEPT_DAYS = 365  # for a change, and for a server after it was withdrawn
VERIFICATION_DAYS = 7  # an older check says nothing about today
MAX_CHANGES = 10_000  # of one source
MAX_CHANGES_OF_SERVER = 50  # so that one owner's edits cannot push out everyone else's

_DAY = 86_400
_STATE_COLUMNS = ", ".join(ServerState._fields)


@dataclass(frozen=True)
class Sighting:
    """One source's servers, whatever their status, as a read from `begun_at` until `seen_at` found them."""

    origin: str
    servers: Sequence[Server]
    begun_at: float
    seen_at: float
    is_whole: bool  # if so, a server that it lacks is gone
    gone: Sequence[str] = ()  # the refs of servers that are known to be gone, where it is not whole


class _Row(NamedTuple):
    seen_at: float
    accepted_launches: str
    launch_changed_at: float | None
    state: ServerState


def record_sighting(transaction: Transaction, sighting: Sighting) -> None:
    """Records how the servers differ from what was last seen. A source's first whole list is only the baseline."""
    origin, seen_at = sighting.origin, sighting.seen_at
    _lock(transaction)
    rows = _rows(transaction, origin)
    baselines = transaction.execute("SELECT taken_at FROM catalog_baselines WHERE origin = ?", [origin])
    has_baseline = bool(list(baselines))

    updated: dict[str, _Row] = {}
    for ref, state in _states(sighting, rows).items():
        row = rows.get(ref)
        # Neither an old snapshot nor a slow read may undo what another replica has seen meanwhile.
        if row is None or (row.state != state and is_newer(sighting.begun_at, row.seen_at)):
            updated[ref] = _next_row(row, state, seen_at)
            if has_baseline:
                _add_changes(transaction, origin, ref, state, seen_at, differences(row and row.state, state))

    is_baseline = sighting.is_whole and not has_baseline
    if is_baseline:
        transaction.execute("INSERT INTO catalog_baselines VALUES (?, ?)", [origin, seen_at])
    if updated or is_baseline:
        _save(transaction, origin, updated)
        _prune(transaction, origin)


def is_newer(seen_at: float, recorded_at: float) -> bool:
    """A record from the future was written by a wrong clock, and must not hide every change until then."""
    return seen_at >= recorded_at or recorded_at > time.time()


def _states(sighting: Sighting, rows: Mapping[str, _Row]) -> dict[str, ServerState]:
    """The state of each server that the sighting tells of. One that was never approved is of no interest."""
    gone = rows if sighting.is_whole else rows.keys() & sighting.gone
    states = {ref: rows[ref].state.withdrawn(rows[ref].state.withdrawn_as or REMOVED) for ref in gone}
    for server in sighting.servers:
        if server.approved:
            states[server.ref] = ServerState.of(server)
        elif row := rows.get(server.ref):
            states[server.ref] = row.state.withdrawn(server.status)
    return states


def _next_row(row: _Row | None, state: ServerState, seen_at: float) -> _Row:
    """The first launches that are seen are accepted. They stay so even if the server is withdrawn and comes back."""
    if row is None or same_in_json(row.accepted_launches, state.launches):
        return _Row(seen_at, state.launches, None, state)
    changed_at = row.launch_changed_at if state.has_launches_of(row.state) else seen_at
    accepted = state.launches if changed_at is None else row.accepted_launches
    return _Row(seen_at, accepted, changed_at, state)


def accept_launches(transaction: Transaction, origin: str, server: Server) -> None:
    """Makes this server's launches the accepted ones. If a later edit is on record, that still awaits approval."""
    _lock(transaction)
    state, now = ServerState.of(server), time.time()
    row = _rows(transaction, origin).get(server.ref) or _next_row(None, state, now)
    changed_at = None if state.has_launches_of(row.state) else row.launch_changed_at or now
    accepted = row._replace(accepted_launches=state.launches, launch_changed_at=changed_at)
    _save(transaction, origin, {server.ref: accepted})


def record_verifications(
    transaction: Transaction, checks: Sequence[tuple[str, Server, Verification]]
) -> None:
    """Keeps each origin, server and result, and records the tools that a running server has gained or lost."""
    revision = _next_revision(transaction)
    for origin, server, new in checks:
        assert new.checked_at
        key, checked_at = [origin, server.ref], new.checked_at.timestamp()
        stored = "SELECT checked_at, verification FROM catalog_verifications WHERE origin = ? AND ref = ?"
        previous = list(transaction.execute(stored, key))
        if previous and not is_newer(checked_at, previous[0][0]):
            continue
        if previous:
            found = _live_tool_differences(VERIFICATION.validate_json(previous[0][1]), new)
            _add_changes(transaction, origin, server.ref, ServerState.of(server), checked_at, found)
        transaction.execute("DELETE FROM catalog_verifications WHERE origin = ? AND ref = ?", key)
        transaction.execute(
            "INSERT INTO catalog_verifications VALUES (?, ?, ?, ?, ?)",
            [*key, revision, checked_at, VERIFICATION.dump_json(new, exclude_defaults=True).decode()],
        )
    for origin in {origin for origin, _, _ in checks}:
        _prune(transaction, origin)


def _live_tool_differences(old: Verification, new: Verification) -> Iterable[Difference]:
    were_known = old.state == "working" or bool(old.tools)  # a failed check keeps the tools from before it
    if not (were_known and old.tools_complete and new.tools_complete and new.state == "working"):
        return ()
    old_names, new_names = ([tool.name for tool in it.tools] for it in (old, new))
    return tool_differences(old_names, new_names, " (on the running server)")


def probe(transaction: Transaction) -> None:
    """A write that changes nothing, to learn whether writing works."""
    _lock(transaction)


def _lock(transaction: Transaction) -> None:
    """Holds off every other writer until this transaction ends."""
    transaction.execute("UPDATE catalog_revision SET revision = revision")


def _next_revision(transaction: Transaction) -> int:
    transaction.execute("UPDATE catalog_revision SET revision = revision + 1")
    [(revision,)] = transaction.execute("SELECT revision FROM catalog_revision")
    return int(revision)


def _rows(transaction: Transaction, origin: str) -> dict[str, _Row]:
    rows = transaction.execute(
        f"""SELECT ref, seen_at, accepted_launches, launch_changed_at, {_STATE_COLUMNS}
            FROM catalog_servers WHERE origin = ?""",
        [origin],
    )
    return {
        ref: _Row(seen_at, accepted, changed_at, ServerState(*state))
        for ref, seen_at, accepted, changed_at, *state in rows
    }


def _save(transaction: Transaction, origin: str, rows: Mapping[str, _Row]) -> None:
    revision = _next_revision(transaction)
    keys = [(origin, ref) for ref in rows]
    transaction.executemany("DELETE FROM catalog_servers WHERE origin = ? AND ref = ?", keys)
    transaction.executemany(
        f"""INSERT INTO catalog_servers
            (origin, ref, revision, seen_at, accepted_launches, launch_changed_at, {_STATE_COLUMNS})
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            (origin, ref, revision, row.seen_at, row.accepted_launches, row.launch_changed_at, *row.state)
            for ref, row in rows.items()
        ],
    )


def _add_changes(
    transaction: Transaction,
    origin: str,
    ref: str,
    state: ServerState,
    noticed_at: float,
    found: Iterable[Difference],
) -> None:
    rows = [(origin, ref, noticed_at, state.server_id, state.name, *difference) for difference in found]
    if not rows:
        return
    transaction.executemany(
        """INSERT INTO catalog_changes (origin, ref, noticed_at, server_id, name, kind, old_value, new_value)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        rows,
    )
    _keep_latest_changes(transaction, MAX_CHANGES_OF_SERVER, "origin = ? AND ref = ?", [origin, ref])


def _prune(transaction: Transaction, origin: str) -> None:
    now = time.time()
    long_ago = now - KEPT_DAYS * _DAY
    transaction.execute("DELETE FROM catalog_changes WHERE noticed_at < ?", [long_ago])
    transaction.execute(
        "DELETE FROM catalog_servers WHERE withdrawn_as IS NOT NULL AND seen_at < ?", [long_ago]
    )
    transaction.execute(
        "DELETE FROM catalog_verifications WHERE checked_at < ?", [now - VERIFICATION_DAYS * _DAY]
    )
    _keep_latest_changes(transaction, MAX_CHANGES, "origin = ?", [origin])


def _keep_latest_changes(transaction: Transaction, count: int, where: str, parameters: list[str]) -> None:
    transaction.execute(
        f"""DELETE FROM catalog_changes WHERE {where} AND id <=
            (SELECT id FROM catalog_changes WHERE {where} ORDER BY id DESC LIMIT 1 OFFSET {count})""",
        [*parameters, *parameters],
    )
