"""Reads the history from the store, or only what has changed since an earlier read."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import TypeAdapter

from mcp_hub_mcp.catalog.model import Change, Verification
from mcp_hub_mcp.storage import Transaction

VERIFICATION = TypeAdapter(Verification)


class Acceptance(NamedTuple):
    """A server's accepted launches, in JSON, and when its listing last moved away from them."""

    launches: str
    changed_at: datetime | None
    listed_digest: str  # the `launch_digest` of the listing as it was last recorded
    seen_at: float  # when that was read


@dataclass(frozen=True)
class News:
    """What the store has gained. The mappings are by `Server.ref`."""

    revision: int
    last_change_id: int
    acceptances: dict[str, Acceptance] = field(default_factory=dict)
    verifications: dict[str, Verification] = field(default_factory=dict)
    # All of them, newest first, or None if there is no new one.
    changes: list[tuple[str, Change]] | None = None
    began_at: datetime | None = None


def news_since(
    transaction: Transaction, origins: Collection[str], revision: int, last_change_id: int
) -> News | None:
    """What was written about these sources after `revision`. None if nothing was written at all."""
    [(current,)] = transaction.execute("SELECT revision FROM catalog_revision")
    if current == revision:
        return None
    if current < revision:  # the store was restored from a backup
        revision = -1
    ours = f"origin IN ({', '.join('?' for _ in origins)})"
    newer = [*origins, revision]

    rows = transaction.execute(
        f"""SELECT ref, accepted_launches, launch_changed_at, launch_digest, seen_at FROM catalog_servers
            WHERE {ours} AND revision > ?""",
        newer,
    )
    acceptances = {
        ref: Acceptance(launches, _moment(changed_at), *rest) for ref, launches, changed_at, *rest in rows
    }
    rows = transaction.execute(
        f"SELECT ref, verification FROM catalog_verifications WHERE {ours} AND revision > ?", newer
    )
    verifications = {ref: VERIFICATION.validate_json(text) for ref, text in rows}
    [(began_at,)] = transaction.execute(
        f"SELECT MIN(taken_at) FROM catalog_baselines WHERE {ours}", [*origins]
    )
    [(newest_id,)] = transaction.execute("SELECT COALESCE(MAX(id), 0) FROM catalog_changes")
    changes = None if newest_id == last_change_id else _changes(transaction, ours, origins)
    return News(current, newest_id, acceptances, verifications, changes, _moment(began_at))


def _changes(transaction: Transaction, ours: str, origins: Collection[str]) -> list[tuple[str, Change]]:
    rows = transaction.execute(
        f"""SELECT ref, kind, noticed_at, server_id, name, old_value, new_value FROM catalog_changes
            WHERE {ours} ORDER BY noticed_at DESC, id""",
        [*origins],
    )
    return [
        (ref, Change(kind, datetime.fromtimestamp(noticed_at, UTC), ref.partition(":")[0], *rest))
        for ref, kind, noticed_at, *rest in rows
    ]


def totals(transaction: Transaction) -> tuple[int, int, list[int]]:
    """How many servers and changes are kept, and the ids whose launches await approval, the latest change first.

    A registry's servers have no ids and are left out: each new release of one changes its launch.
    """
    [(servers,)] = transaction.execute("SELECT COUNT(*) FROM catalog_servers")
    [(changes,)] = transaction.execute("SELECT COUNT(*) FROM catalog_changes")
    waiting = transaction.execute(
        """SELECT server_id FROM catalog_servers
           WHERE launch_changed_at IS NOT NULL AND withdrawn_as IS NULL AND server_id IS NOT NULL
           ORDER BY launch_changed_at DESC, server_id"""
    )
    return servers, changes, [server_id for (server_id,) in waiting]


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
