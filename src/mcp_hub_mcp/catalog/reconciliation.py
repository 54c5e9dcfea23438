"""How a snapshot changes: what a new read has lost, and single records that are known to be newer."""

from dataclasses import replace

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.snapshot import Snapshot

Corrections = dict[int, Server | None]  # by id; None for a server that is gone

# People withdraw servers a few at a time.
_LARGE_SHARE, _LARGE_COUNT = 0.25, 3


def lost_servers(old: Snapshot, new: Snapshot) -> tuple[frozenset[int | str], int]:
    """The listed servers of `old` that `new` lacks, and how many were listed.

    One that is still there with another status is not lost: the source has said what became of it.
    """
    listed = frozenset(_key(server) for server in old.servers if server.approved)
    return listed.difference(map(_key, new.servers)), len(listed)


def is_large_loss(lost: int, listed: int) -> bool:
    return lost == listed > 0 or (lost >= _LARGE_COUNT and lost > _LARGE_SHARE * listed)


def corrected(snapshot: Snapshot, corrections: Corrections) -> Snapshot:
    """`snapshot` with these records in the place of its own. It is the same object if that changes nothing."""
    if not corrections:
        return snapshot
    by_id = {server.id: server for server in snapshot.servers if server.id is not None}
    if all(by_id.get(server_id) == server for server_id, server in corrections.items()):
        return snapshot
    merged = by_id | corrections
    return replace(snapshot, servers=tuple(server for key in sorted(merged) if (server := merged[key])))


def _key(server: Server) -> int | str:
    return server.name if server.id is None else server.id
