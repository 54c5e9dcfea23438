"""This process's copy of the history, and the exchange that keeps it and the store in step."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import TypeAdapter

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.runtime.files import replace_file
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.storage import Step, Store
from mcp_hub_mcp.trust.history import reads, writes
from mcp_hub_mcp.trust.history.ledger import Identity, Ledger, Record, RecordKey
from mcp_hub_mcp.trust.history.reads import Position
from mcp_hub_mcp.trust.history.writes import Saved, Sighting
from mcp_hub_mcp.trust.model import Block, Change, Server, Verification

logger = logging.getLogger(__name__)

_MAX_UNSAVED_SIGHTINGS = 5  # of one source, while the store is down
_RECORDS = TypeAdapter(list[Record])


class History:
    """What the store knows of the sources in `origins`, which maps a source's name to its `origin`.

    Reading it takes no I/O. What is noted waits in memory until `sync` has saved it, so a store that is down only
    delays the history. It forgets no acceptance, and gives back those that a lost or restored store lacks. The file
    `copy` carries them across a restart. It is None for a store that ends with the process, as the demo's does.
    """

    def __init__(self, store: Store, origins: Mapping[str, str], copy: Path | None) -> None:
        self.is_loaded = False  # the store has been read at least once
        self.version = 0  # rises whenever this copy has changed
        self._store = store
        self._origins = origins
        self._all_origins = set(origins.values())  # with the earlier addresses of a source that has moved
        self._copy = copy
        self._position = Position()
        self._ledger = Ledger()  # replaced whole, so any thread may read it
        self._is_ahead_of_store = False
        self._baselines: Mapping[str, datetime] = {}
        self._verifications: dict[RecordKey, Verification] = {}
        self._changes: Sequence[tuple[RecordKey, Change]] = ()
        self._changes_by_key: Mapping[RecordKey, list[Change]] = {}
        self._replaced: Mapping[RecordKey, tuple[Launch, ...]] = {}
        self._snapshots: dict[str, Snapshot] = {}  # the last that was noted of each source
        self._last_read: dict[
            tuple[str, str], tuple[str, float]
        ] = {}  # a listing's digest and time, by its handle
        self._unsaved_sightings: defaultdict[str, list[Sighting]] = defaultdict(list)
        self._unsaved_checks: dict[RecordKey, tuple[Server, Verification]] = {}
        self._syncing = asyncio.Lock()
        self._outage = Outage(logger, "The catalog keeps no history for now.")

    async def open(self) -> None:
        self._ledger = await asyncio.to_thread(self._read_copy)

    async def close(self) -> None:
        """Waits for no store: the copy keeps what matters until the next start."""
        await self._remember_first_sightings()

    @property
    def failure(self) -> ExpectedError | None:
        """That of the latest sync."""
        return self._outage.failure

    @property
    def began_at(self) -> datetime | None:
        return min(
            (at for origin, at in self._baselines.items() if origin in self._all_origins), default=None
        )

    @property
    def changes(self) -> list[Change]:
        """Newest first."""
        return [change for (origin, _), change in self._changes if origin in self._all_origins]

    @property
    def withdrawn(self) -> list[Record]:
        """The records of the servers that were once offered, and are not now."""
        return [it for it in self._ledger.records if it.state.withdrawn_as]

    def record_of(self, listing: Listing) -> Record | None:
        return self._ledger.find(Identity.of(listing), self._origins[listing.source])

    def key_of(self, listing: Listing, record: Record | None) -> RecordKey:
        return record.key if record else (self._origins[listing.source], Identity.of(listing).ref)

    def is_outdated(self, listing: Listing, record: Record) -> bool:
        """Whether another process has recorded an edit to this listing since this one read it."""
        if listing.launch_digest == record.state.launch_digest:
            return False
        digest, read_at = self._last_read.get((listing.source, listing.handle), (None, 0))
        return listing.launch_digest == digest and not writes.is_newer(read_at, record.seen_at)

    def verification_of(self, key: RecordKey) -> Verification | None:
        verification = self._verifications.get(key)
        if verification is None or verification.checked_at is None:
            return None
        is_recent = datetime.now(UTC) - verification.checked_at < timedelta(days=writes.VERIFICATION_DAYS)
        return verification if is_recent else None

    def changes_of(self, listing: Listing) -> Sequence[Change]:
        return self._changes_by_key.get(self.key_of(listing, self.record_of(listing)), ())

    def earlier_launches_of(self, key: RecordKey) -> tuple[Launch, ...]:
        return self._replaced.get(key, ())

    def note_snapshot(self, source: str, snapshot: Snapshot) -> None:
        last, self._snapshots[source] = self._snapshots.get(source), snapshot
        if last is None or (last.taken_at, last.complete) != (snapshot.taken_at, snapshot.complete):
            times = snapshot.taken_at - snapshot.read_seconds, snapshot.taken_at
            self._note(source, Sighting(self._origins[source], snapshot.servers, *times, snapshot.complete))
            return
        # The same read with single records corrected, which are as new as this moment.
        unchanged, present = set(map(id, last.servers)), {listing.handle for listing in snapshot.servers}
        corrected = [listing for listing in snapshot.servers if id(listing) not in unchanged]
        self.note_listings(source, corrected, gone=[it for it in last.servers if it.handle not in present])

    def note_listings(self, source: str, listings: Sequence[Listing], gone: Sequence[Listing] = ()) -> None:
        """Notes records that were read just now, outside any list."""
        now = time.time()
        self._note(source, Sighting(self._origins[source], listings, now, now, gone=gone))

    def note_verification(self, server: Server, verification: Verification) -> None:
        key = self.key_of(server, self.record_of(server))
        self._verifications[key] = verification
        self._unsaved_checks[key] = (server, verification)
        self.version += 1

    def approving(self, server: Server, approver: str) -> Step:
        return lambda transaction: writes.approve(transaction, self._origins[server.source], server, approver)

    def blocking(self, server: Server, block: Block) -> Step:
        return lambda transaction: writes.block(transaction, self._origins[server.source], server, block)

    async def sync(self) -> None:
        """Reads what others have saved, and saves what was noted. A failure is kept in `failure`."""
        async with self._syncing:
            with self._outage.attempt():
                await self._load()  # first, since a store that can only be read still knows what is accepted
                if await self._save():
                    await self._load()
            if self.failure:
                await self._remember_first_sightings()

    def _note(self, source: str, sighting: Sighting) -> None:
        self._last_read.update(
            ((source, it.handle), (it.launch_digest, sighting.begun_at)) for it in sighting.listings
        )
        self._unsaved_sightings[source].append(sighting)

    async def _load(self) -> None:
        if news := await self._store.read(reads.news_since, self._position):
            if news.ledger:
                self._is_ahead_of_store = bool(
                    await asyncio.to_thread(news.ledger.merge, self._ledger.records)
                )
                await self._adopt(news.ledger)
            if news.changes is not None:
                by_key = defaultdict(list)
                for key, change in news.changes:
                    by_key[key].append(change)
                self._changes, self._changes_by_key = news.changes, dict(by_key)
            if news.replaced is not None:
                self._replaced = news.replaced
            self._verifications |= {
                k: it for k, it in news.verifications.items() if k not in self._unsaved_checks
            }
            self._position, self._baselines = news.position, news.baselines
            self.version += 1
        self.is_loaded = True

    async def _save(self) -> bool:
        """Says whether there was anything to save."""
        batches = {source: list(unsaved) for source, unsaved in self._unsaved_sightings.items() if unsaved}
        checks = dict(self._unsaved_checks)
        has_records = bool(batches) or self._is_ahead_of_store
        if has_records:
            sightings = [sighting for batch in batches.values() for sighting in batch]
            saved = await self._store.write(writes.save, sightings, self._ledger.records)
            for source, batch in batches.items():
                del self._unsaved_sightings[source][: len(batch)]
            self._all_origins |= saved.origins
            self._is_ahead_of_store = False
            self._log(saved)
        if checks:
            await self._store.write(writes.record_verifications, [(key, *it) for key, it in checks.items()])
            self._unsaved_checks = {
                k: it for k, it in self._unsaved_checks.items() if it is not checks.get(k)
            }
        return has_records or bool(checks)

    async def _remember_first_sightings(self) -> None:
        """Gives each unsaved new server a record in memory, after which most of the sightings can be dropped."""
        batches = {source: list(unsaved) for source, unsaved in self._unsaved_sightings.items() if unsaved}
        sightings = [sighting for batch in batches.values() for sighting in batch]
        if sightings and (ledger := await asyncio.to_thread(self._with_first_sightings, sightings)):
            self._is_ahead_of_store = True
            await self._adopt(ledger)
        for source, batch in batches.items():
            # The first stays, since it may be the baseline.
            del self._unsaved_sightings[source][1 : max(1, len(batch) + 1 - _MAX_UNSAVED_SIGHTINGS)]

    def _with_first_sightings(self, sightings: Sequence[Sighting]) -> Ledger | None:
        """None if they show no new server."""
        ledger, added = Ledger(self._ledger.records), []
        for sighting in sightings:
            for listing in sighting.listings:
                if listing.approved and not ledger.find(Identity.of(listing), sighting.origin):
                    added.append(ledger.add_first_sighting(listing, sighting.origin, sighting.seen_at))
        return ledger if added else None

    async def _adopt(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.version += 1
        if copy := self._copy:
            await asyncio.to_thread(lambda: replace_file(copy, _RECORDS.dump_json(ledger.records)))

    def _read_copy(self) -> Ledger:
        try:
            records = _RECORDS.validate_json(self._copy.read_bytes()) if self._copy else []
        except (FileNotFoundError, NotADirectoryError):
            records = []
        except (OSError, ValueError):
            logger.warning(
                "The cached copy of the history, %s, is unreadable and will be rebuilt.", self._copy
            )
            records = []
        return Ledger(record._replace(is_stored=False) for record in records)

    def _log(self, saved: Saved) -> None:
        location = self._store.location
        for origin in saved.new_baselines if self._copy else ():
            logger.warning(
                "Starting a new baseline of the %s in %s: the launch of each server that was not seen before is "
                "accepted as it stands. That is expected at the first start. Otherwise, restore the store.",
                origin,
                location,
            )
        for record in saved.reused_ids:
            logger.warning(
                "%s is now another server, %r. It inherits nothing from the earlier one, but an access rule "
                "that names the id now binds this one.",
                record.identity.ref,
                record.state.name,
            )
        if saved.written_back:
            logger.warning(
                "%s had lost what was accepted or blocked of %d servers, which was written back.",
                location,
                saved.written_back,
            )
