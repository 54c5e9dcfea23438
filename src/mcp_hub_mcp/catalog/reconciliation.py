"""What to believe when a source contradicts its snapshot: by a list that lacks servers, or by a single record."""

from dataclasses import dataclass, replace

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot

Corrections = dict[int, Listing | None]
"""Records that are newer than a snapshot, by id. None stands for a server that is gone."""

# People withdraw servers a few at a time. A source that is being restored answers 200 too, but with far less.
_LARGE_LOSS_SHARE = 0.25
_LARGE_LOSS_COUNT = 3


@dataclass(frozen=True, slots=True)
class MissingServers:
    """The approved servers of one snapshot that the next one lacks."""

    keys: frozenset[int | str]  # ids, or names where the source has none
    approved_before: int

    @property
    def is_large_loss(self) -> bool:
        """Whether too many are missing for one read to be believed."""
        count = len(self.keys)
        if count > 0 and count == self.approved_before:
            return True
        return count >= _LARGE_LOSS_COUNT and count > _LARGE_LOSS_SHARE * self.approved_before

    def apart_from(self, keys: frozenset[int | str]) -> "MissingServers":
        return replace(self, keys=self.keys - keys)


def missing_servers(old: Snapshot, new: Snapshot) -> MissingServers:
    """Compares two reads. A server with another status is not missing: the source has said what became of it."""
    approved = frozenset(_key(server) for server in old.servers if server.approved)
    present = {_key(server) for server in new.servers}
    return MissingServers(approved - present, len(approved))


def corrections_from(server_id: int, listed: Listing | None, record: Listing | None) -> Corrections:
    """What must change for a snapshot, which has `listed`, to agree with a `record` that was just read.

    Only the status and the launches count, since people act on those. The rest can wait for the next refresh.
    """
    if listed is None:
        # A new approved server waits too. An unapproved one is added, so that the checker can warn of it.
        return {server_id: record} if record and not record.approved else {}
    if record is None:
        return {server_id: None}
    if record.approved:
        if listed.approved and record.launches == listed.launches:
            return {}
        return {server_id: replace(record, favorites_count=listed.favorites_count)}
    if record.status == listed.status:
        return {}
    # It was withdrawn. People's configs hold the launches that we listed, whatever the record says now.
    earlier = tuple(launch for launch in listed.launches if launch not in record.launches)
    return {server_id: replace(record, launches=record.launches + earlier)}


def corrected(snapshot: Snapshot, corrections: Corrections) -> Snapshot:
    """`snapshot` with the corrections applied. It is the same object if they change nothing."""
    if not corrections:
        return snapshot
    by_id = {server.id: server for server in snapshot.servers if server.id is not None}
    if all(by_id.get(server_id) == server for server_id, server in corrections.items()):
        return snapshot
    merged = by_id | corrections
    in_order = (merged[server_id] for server_id in sorted(merged))
    return replace(snapshot, servers=tuple(server for server in in_order if server is not None))


def _key(server: Listing) -> int | str:
    return server.name if server.id is None else server.id
