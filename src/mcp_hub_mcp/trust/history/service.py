"""This process's copy of the history, and the exchange that keeps it and the store in step."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from mcp_hub_mcp.catalog.model import Change, Server, Verification
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.trust.history import reads, writes
from mcp_hub_mcp.trust.history.reads import Acceptance, News
from mcp_hub_mcp.trust.history.writes import Sighting

logger = logging.getLogger(__name__)

_MAX_UNSAVED_SIGHTINGS = 5  # of one source, while the store is down


class History:
    """What the store knows of the sources in `origins`, which maps a source's name to its `origin`.

    Reading it takes no I/O. What is noted waits in memory until `sync` has saved it, so a store that is down
    only delays the history.
    """

    def __init__(self, store: Store, origins: Mapping[str, str]) -> None:
        self.is_loaded = False
        self.version = 0  # rises whenever this copy has changed
        self.began_at: datetime | None = None
        self.changes: Sequence[Change] = ()  # newest first
        self._store = store
        self._origins = origins
        self._revision, self._last_change_id = -1, -1
        self._acceptances: dict[str, Acceptance] = {}
        self._verifications: dict[str, Verification] = {}
        self._changes_by_ref: Mapping[str, list[Change]] = {}
        self._snapshots: dict[str, Snapshot] = {}  # the last that was noted of each source
        self._sighted: dict[
            str, tuple[str, float]
        ] = {}  # the `launch_digest` that was last noted, and its time
        self._unsaved_sightings: defaultdict[str, list[Sighting]] = defaultdict(list)
        self._unsaved_checks: dict[str, tuple[str, Server, Verification]] = {}
        self._syncing = asyncio.Lock()
        self._outage = Outage(logger, "The catalog keeps no history for now.")

    @property
    def failure(self) -> ExpectedError | None:
        """That of the latest sync."""
        return self._outage.failure

    def acceptance_of(self, server: Server) -> Acceptance | None:
        return self._acceptances.get(server.ref)

    def is_outdated(self, server: Server) -> bool:
        """Whether another process has recorded an edit to this listing since this one read it."""
        acceptance, sighted = self._acceptances.get(server.ref), self._sighted.get(server.ref)
        if acceptance is None or sighted is None or server.launch_digest == acceptance.listed_digest:
            return False
        digest, read_at = sighted
        return server.launch_digest == digest and not writes.is_newer(read_at, acceptance.seen_at)

    def verification_of(self, server: Server) -> Verification | None:
        verification = self._verifications.get(server.ref)
        if verification is None or verification.checked_at is None:
            return None
        is_recent = datetime.now(UTC) - verification.checked_at < timedelta(days=writes.VERIFICATION_DAYS)
        return verification if is_recent else None

    def changes_of(self, server: Server) -> Sequence[Change]:
        return self._changes_by_ref.get(server.ref, ())

    def note_snapshot(self, source: str, snapshot: Snapshot) -> None:
        origin, last = self._origins[source], self._snapshots.get(source)
        self._snapshots[source] = snapshot
        if last is None or (last.taken_at, last.complete) != (snapshot.taken_at, snapshot.complete):
            begun_at = snapshot.taken_at - snapshot.read_seconds
            sighting = Sighting(origin, snapshot.servers, begun_at, snapshot.taken_at, snapshot.complete)
        else:
            # The same read with single records corrected, which are as new as this moment.
            unchanged = set(map(id, last.servers))
            corrected = [server for server in snapshot.servers if id(server) not in unchanged]
            gone = {server.ref for server in last.servers} - {server.ref for server in snapshot.servers}
            now = time.time()
            sighting = Sighting(origin, corrected, now, now, is_whole=False, gone=tuple(gone))
        self._sighted.update((it.ref, (it.launch_digest, sighting.begun_at)) for it in sighting.servers)
        unsaved = self._unsaved_sightings[source]
        unsaved.append(sighting)
        if len(unsaved) > _MAX_UNSAVED_SIGHTINGS:
            del unsaved[1]  # the first stays, since it may be the baseline

    def note_verification(self, server: Server, verification: Verification) -> None:
        self._verifications[server.ref] = verification
        self._unsaved_checks[server.ref] = (self._origins[server.source], server, verification)
        self.version += 1

    async def accept(self, server: Server) -> None:
        """Makes this server's launches the accepted ones."""
        await self._store.write(writes.accept_launches, self._origins[server.source], server)

    async def sync(self) -> None:
        """Saves what was noted, and reads what others have saved. A failure is kept in `failure`."""
        async with self._syncing:
            with self._outage.attempt():
                try:
                    await self._save()
                finally:
                    await self._load()  # a store that can only be read still knows the accepted launches

    async def _save(self) -> None:
        for unsaved in list(self._unsaved_sightings.values()):
            while unsaved:
                await self._store.write(writes.record_sighting, unsaved[0])
                del unsaved[0]
        if checks := dict(self._unsaved_checks):
            await self._store.write(writes.record_verifications, list(checks.values()))
            for ref, check in checks.items():
                if self._unsaved_checks[ref] is check:
                    del self._unsaved_checks[ref]

    async def _load(self) -> None:
        origins = list(self._origins.values())
        if news := await self._store.read(reads.news_since, origins, self._revision, self._last_change_id):
            self._take_in(news)
        self.is_loaded = True

    def _take_in(self, news: News) -> None:
        self._revision, self._last_change_id = news.revision, news.last_change_id
        self.began_at = news.began_at
        self._acceptances.update(news.acceptances)
        for ref, verification in news.verifications.items():
            if ref not in self._unsaved_checks:
                self._verifications[ref] = verification
        if news.changes is not None:
            by_ref = defaultdict(list)
            for ref, change in news.changes:
                by_ref[ref].append(change)
            self.changes, self._changes_by_ref = [change for _, change in news.changes], dict(by_ref)
        self.version += 1
