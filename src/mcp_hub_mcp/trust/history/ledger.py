"""A record for each server that was ever seen, with the launches that are accepted for it, and its blocks.

The store and each process have a ledger of their own, and any of them can lose records or fall behind. So records are
never deleted, and two ledgers can always be merged: `Acceptance.outranks` says which of two acceptances counts.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.trust.history.changes import ListingState, creation_time, same_in_json
from mcp_hub_mcp.trust.model import Block

_SAME_TIME_SECONDS = 1  # the Hub gives a time with or without its fraction

RecordKey = tuple[str, str]  # a record's origin and ref


class Acceptance(NamedTuple):
    """Launches in JSON, accepted at a time: by an approver, or with `by` None because they were the first seen."""

    launches: str
    at: float
    by: str | None = None

    def outranks(self, other: Self) -> bool:
        """An approval beats a first sighting. Of two approvals the later counts, and of two sightings the earlier."""
        if self.by is None:
            return other.by is None and self.at < other.at
        return other.by is None or self.at > other.at


class Identity(NamedTuple):
    """What tells which server a listing is. `ref` is a `Server.ref` without the incarnation."""

    ref: str
    created_at: float | None
    owner: str
    name: str

    @classmethod
    def of(cls, listing: Listing) -> Self:
        ref = f"{listing.source}:{listing.handle}"
        return cls(ref, creation_time(listing), listing.author_username, listing.name)


class Record(NamedTuple):
    """One server: a row of `catalog_servers`."""

    origin: str  # the address of its source when it was first seen
    ref: str
    state: ListingState
    seen_at: float  # when `state` was read
    acceptance: Acceptance
    changed_at: float | None = None  # when the launches of `state` stopped being the accepted ones
    blocks: tuple[Block, ...] = ()  # the latest for each tool, lifted ones too
    is_stored: bool = False  # the store has confirmed it to this process

    @property
    def key(self) -> RecordKey:
        return self.origin, self.ref

    @property
    def identity(self) -> Identity:
        state = self.state
        ref = self.ref if state.server_id is None else self.ref.partition("@")[0]
        return Identity(ref, state.created_at, state.owner, state.name)

    @property
    def is_blocked(self) -> bool:
        return any(block.reason and not block.tool for block in self.blocks)

    def is_of(self, other: Identity) -> bool:
        """Whether a listing with this id is this server. In doubt it is, since its launches then stay held.

        A Hub that is restored from a backup gives the same ids to other servers, which have other creation times.
        """
        ours = self.state
        if other.created_at is None:
            return True
        if ours.created_at is None:  # format 1 kept none
            return other.name == ours.name or other.created_at <= self.seen_at
        is_imported_anew = (other.owner, other.name) == (ours.owner, ours.name)
        return self.was_created_with(other) or is_imported_anew

    def was_created_with(self, other: Identity) -> bool:
        ours, theirs = self.state.created_at, other.created_at
        return ours is not None and theirs is not None and abs(ours - theirs) < _SAME_TIME_SECONDS

    def seen_as(self, state: ListingState, seen_at: float) -> Self:
        """This record with a newer state. What is accepted stays so, even if the server is withdrawn and comes back."""
        if state.created_at is None:
            state = state._replace(created_at=self.state.created_at)
        changed_at = self.changed_at if state.has_launches_of(self.state) else seen_at
        acceptance = self.acceptance
        if changed_at is None or same_in_json(acceptance.launches, state.launches):
            acceptance, changed_at = acceptance._replace(launches=state.launches), None
        return self._replace(state=state, seen_at=seen_at, acceptance=acceptance, changed_at=changed_at)

    def accepting(self, acceptance: Acceptance) -> Self:
        """This record with other launches accepted. If its listing has yet others, those still await approval."""
        is_as_listed = same_in_json(acceptance.launches, self.state.launches)
        changed_at = None if is_as_listed else self.changed_at or self.seen_at
        return self._replace(acceptance=acceptance, changed_at=changed_at)

    def with_blocks(self, blocks: Iterable[Block]) -> Self:
        """This record with these blocks too. Of two on the same thing the later counts."""
        latest = {block.tool: block for block in sorted([*self.blocks, *blocks], key=lambda it: it.at)}
        return self._replace(blocks=tuple(sorted(latest.values())))


class Ledger:
    """The records, found by a server's identity and not by its source's address, so they follow a Hub that moves."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._by_ref: defaultdict[str, dict[RecordKey, Record]] = defaultdict(dict)
        for record in records:
            self.put(record)

    @property
    def records(self) -> list[Record]:
        return [record for namesakes in self._by_ref.values() for record in namesakes.values()]

    def find(self, identity: Identity, origin: str) -> Record | None:
        """The record of a server that the source at `origin` lists."""
        fitting = [it for it in self._by_ref.get(identity.ref, {}).values() if it.is_of(identity)]
        if len(fitting) < 2:
            return fitting[0] if fitting else None

        # Format 1 had a history for each address of a Hub, so one server can have several records. The one that
        # is chosen gets a creation time, and so goes on being chosen at any address.
        def preference(record: Record) -> tuple[bool, bool, bool, bool, float]:
            return (
                record.was_created_with(identity),
                record.state.created_at is not None,
                record.origin == origin,
                record.changed_at is not None,
                record.seen_at,
            )

        return max(fitting, key=preference)

    def listed(self, origin: str = "") -> list[Record]:
        """One record for each server that is not withdrawn."""
        return [it for it in self.in_force(origin) if not it.state.withdrawn_as]

    def in_force(self, origin: str) -> list[Record]:
        """One record for each server."""
        return [it for it in self.records if self.find(it.identity, origin) is it]

    def waiting_ids(self, origin: str) -> list[int]:
        """The listed servers whose launches await approval, the latest change first.

        A registry's servers have no ids and are left out: each new release of one changes its launch.
        """
        waiting = [it for it in self.listed(origin) if it.changed_at and not it.is_blocked]
        waiting.sort(key=lambda it: (-(it.changed_at or 0), it.state.server_id or 0))
        return [it.state.server_id for it in waiting if it.state.server_id]

    def put(self, record: Record) -> None:
        self._by_ref[record.identity.ref][record.key] = record

    def add(self, record: Record) -> Record:
        """Adds a server that `find` does not know. If another has its `ref`, it gets one of its own."""
        identity = record.identity
        if any(ref == record.ref for _, ref in self._by_ref.get(identity.ref, ())):
            record = record._replace(ref=f"{identity.ref}@{identity.created_at or 0:.0f}")
        self.put(record)
        return record

    def add_first_sighting(self, listing: Listing, origin: str, seen_at: float) -> Record:
        state = ListingState.of(listing)
        return self.add(
            Record(origin, Identity.of(listing).ref, state, seen_at, Acceptance(state.launches, seen_at))
        )

    def merge(self, others: Iterable[Record]) -> list[Record]:
        """Takes in the servers that it lacks, better acceptances and later blocks. Gives the changed records."""
        changed = []
        # The latest first, for a server of which format 1 left several records.
        for other in sorted(others, key=lambda it: it.seen_at, reverse=True):
            identity = other.identity
            ours = self._by_ref.get(identity.ref, {}).get(other.key)
            if ours is None or not ours.is_of(identity):
                ours = self.find(identity, other.origin)
            if ours is None:
                changed.append(self.add(other))
                continue
            merged = ours.accepting(other.acceptance) if other.acceptance.outranks(ours.acceptance) else ours
            if other.blocks:
                merged = merged.with_blocks(other.blocks)
            if merged != ours:
                changed.append(merged)
                self.put(merged)
        return changed
