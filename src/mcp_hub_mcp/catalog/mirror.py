"""Keeps one source's snapshot: warm from disk, refreshed while someone is asking, honest about its age."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.reconciliation import Corrections, corrected, is_large_loss, lost_servers
from mcp_hub_mcp.catalog.snapshot import Loss, Snapshot, SnapshotFile
from mcp_hub_mcp.catalog.sources import Source
from mcp_hub_mcp.errors import ExpectedError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.metrics import SNAPSHOT_AGE
from mcp_hub_mcp.runtime.upstream import BadReplyError

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0  # between failed attempts
_CONFIRM_SECONDS = 30  # a large loss must last this long, or a whole refresh interval, to be believed
_CORRECTION_SECONDS = 4  # how long a call waits for the index to take in a correction


class _UnconfirmedLossError(UpstreamError):
    """The source answered, but without many of its servers. `retry_after` is when a read can confirm that."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def ago(seconds: float) -> str:
    unit, length = next(
        (pair for pair in (("days", 86400), ("h", 3600), ("min", 60)) if seconds >= 2 * pair[1]), ("s", 1)
    )
    return f"{seconds / length:.0f} {unit} ago"


def outage_notice(failure: ExpectedError, age: float) -> str:
    return f"This may be stale: it is cached data from {ago(age)}. {failure}"


class Mirror:
    """The local copy of one source.

    `publish` is awaited before a snapshot counts as held, so that whatever is built from it is ready.
    """

    def __init__(
        self,
        source: Source,
        folder: Path | None,
        publish: Callable[[str, Snapshot | None], Awaitable[None]],
        background: Background,
    ) -> None:
        self.source = source
        self.snapshot: Snapshot | None = None
        self.failure: UpstreamError | None = None
        self.busy_since: float | None = time.monotonic()
        self.settled = asyncio.Event()  # set whenever waiting longer would bring nothing better
        self._file = folder and SnapshotFile(folder, source.key)
        self._publish, self._background = publish, background
        self._wake = asyncio.Event()
        self._holding = asyncio.Lock()
        self._corrections: Corrections = {}  # learnt since the latest read began, and so newer than it
        self._correcting: asyncio.Task[None] | None = None
        self._failures = 0
        self._retry_at = self._allowed_at = 0.0
        SNAPSHOT_AGE.labels(source.name).set_function(
            lambda: self.snapshot.age if self.snapshot else math.nan
        )

    @property
    def stale(self) -> bool:
        return self.snapshot is None or self.snapshot.age >= self.source.refresh_seconds

    @property
    def loading(self) -> bool:
        return self.failure is None and not (self.snapshot and self.snapshot.complete)

    def ask(self, *, urgently: bool = False) -> None:
        """Someone wants the data: refresh it if that is due. `urgently` cuts a pause after failures short."""
        now = time.monotonic()
        due = (now >= self._retry_at or urgently) if self.failure else self.stale
        if due and self.busy_since is None and now + _SHORTEST_PAUSE >= self._allowed_at:
            self.busy_since = now
            # Under steady use a refresh goes unnoticed. After a quiet spell the data is old enough to wait for.
            if not self.snapshot or self.snapshot.age >= 2 * self.source.refresh_seconds or self.failure:
                self.settled.clear()
            self._wake.set()

    def notices(self) -> list[str]:
        label, snapshot = self.source.label, self.snapshot
        if snapshot is None:
            return [f"{label}'s servers are missing from this answer. {self.absence()}"]
        notices = []
        if self.failure:
            notices.append(outage_notice(self.failure, snapshot.age))
        elif snapshot.age >= 2 * self.source.refresh_seconds:
            notices.append(
                f"{label}'s data may be stale: it is from {ago(snapshot.age)} and is being refreshed."
            )
        if not snapshot.complete:
            notices.append(f"{label} is only partly copied: {len(snapshot.servers):,} servers so far.")
        if snapshot.skipped:
            notices.append(f"{label} has malformed records, which are skipped: {snapshot.skipped:,}.")
        return notices

    def absence(self) -> UpstreamError:
        """Why there is no snapshot."""
        return UpstreamError(
            str(self.failure)
            if self.failure
            else f"{self.source.label} is slow to send its catalog, which is still loading. Try again in a minute."
        )

    def status(self) -> dict[str, Any]:
        state = {"state": self._state()}
        if self.snapshot is None:
            return state | {"age_seconds": None}
        approved = sum(server.approved for server in self.snapshot.servers)
        return state | {
            "age_seconds": round(self.snapshot.age),
            "servers": approved,
            "skipped": self.snapshot.skipped,
        }

    def correct(self, server_id: int, server: Server | None) -> None:
        """Puts a record that was just read in the place of the snapshot's. None says that it is gone."""
        self._corrections[server_id] = server
        corrections = self._corrections  # a read that begins meanwhile starts a new collection

        async def apply() -> None:
            async with self._holding:
                if self.snapshot:
                    await self._hold(await asyncio.to_thread(corrected, self.snapshot, dict(corrections)))

        self._correcting = self._background.start(f"correcting the {self.source.name} snapshot", apply)

    async def wait_for_corrections(self) -> None:
        """Comes before an answer from the snapshot, so that it agrees with the details that were just given."""
        if self._correcting and not self._correcting.done():
            await asyncio.wait([self._correcting], timeout=_CORRECTION_SECONDS)

    def is_withdrawn(self, server_id: int | None) -> bool:
        """Whether the server was found to be gone or unapproved since the latest read began."""
        if server_id is None or server_id not in self._corrections:
            return False
        server = self._corrections[server_id]
        return server is None or not server.approved

    async def fail(self, error: UpstreamError) -> None:
        if str(error) != str(self.failure):
            logger.warning("%s", error)
        self.failure, self._failures = error, self._failures + 1
        asked_for = error.retry_after or 0 if isinstance(error, BadReplyError | _UnconfirmedLossError) else 0
        self._allowed_at = time.monotonic() + max(_SHORTEST_PAUSE, min(asked_for, 3600))
        pause = min(
            _SHORTEST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE, self.source.refresh_seconds
        )
        self._retry_at = max(self._allowed_at, time.monotonic() + pause)
        if isinstance(error, UpstreamRefusedError) and self.snapshot:
            self.snapshot = None
            async with self._holding:
                await self._hold(None)
            self._wake.set()

    async def run(self) -> NoReturn:
        try:
            await self._follow_source()
        except Exception:
            self._end_attempt()  # no call should wait for a task that has crashed
            self.failure = self._own_fault()
            raise

    async def _follow_source(self) -> NoReturn:
        if self._file and not self.snapshot and (kept := await asyncio.to_thread(self._file.load)):
            try:
                await self._publish(self.source.name, kept)
            except Exception:
                await asyncio.to_thread(self._file.save, None)  # or every restart would trip over it
                raise
            self.snapshot = kept
        # A restart does not read a fresh snapshot again, but it does ask whether we may still show it.
        await self._attempt(self._refresh if self.stale or self._needs_a_read else self.source.check)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._retry_at - time.monotonic() if self._needs_a_read else None):
                    await self._wake.wait()
            self._wake.clear()
            self.busy_since = self.busy_since or time.monotonic()
            await asyncio.sleep(self._allowed_at - time.monotonic())
            await self._attempt(self._refresh)

    @property
    def _needs_a_read(self) -> bool:
        """Whether to read though nobody asks. Without data we are not ready, so no balancer sends a call."""
        return not (self.snapshot and self.snapshot.complete) or self.snapshot.unconfirmed_loss is not None

    def _state(self) -> str:
        if isinstance(self.failure, UpstreamRefusedError):
            return "refused"
        if self.failure:
            return "stale" if self.snapshot else "down"
        return "loading" if self.loading else "ok"

    async def _attempt(self, step: Callable[[], Awaitable[None]]) -> None:
        try:
            await step()
            self.failure, self._failures = None, 0
        except UpstreamError as error:
            await self.fail(error)
        except Exception:
            logger.exception("%s could not be read", self.source.label)
            await self.fail(self._own_fault())
        self._end_attempt()

    def _own_fault(self) -> UpstreamError:
        return UpstreamError(f"{self.source.label} could not be read. This server's log says why.")

    def _end_attempt(self) -> None:
        self.busy_since = None
        self.settled.set()

    async def _refresh(self) -> None:
        self._corrections = {}
        async for snapshot in self.source.read(self.snapshot):
            is_news = self.failure or not self.snapshot or self.snapshot.skipped != snapshot.skipped
            async with self._holding:
                await self._doubt_large_loss(snapshot)
                await self._hold(await asyncio.to_thread(corrected, snapshot, dict(self._corrections)))
            self.failure = None
            self.settled.set()
            approved = sum(server.approved for server in snapshot.servers)
            message = "%s: %d servers, %d malformed records skipped"
            logger.log(
                logging.INFO if is_news else logging.DEBUG,
                message,
                self.source.label,
                approved,
                snapshot.skipped,
            )

    async def _doubt_large_loss(self, new: Snapshot) -> None:
        """Raises unless `new` can be believed. A source that is being restored also answers 200, with less."""
        if (held := self.snapshot) is None:
            return
        lost, listed = await asyncio.to_thread(lost_servers, held, new)
        if not is_large_loss(len(lost), listed):
            return
        loss = held.unconfirmed_loss
        if loss is None or is_large_loss(len(lost - loss.servers), listed):
            loss = Loss(lost, time.time())
            await self._hold(replace(held, unconfirmed_loss=loss))
        elif abs(time.time() - loss.noticed_at) >= self._confirm_seconds:
            logger.warning("%s has confirmed that %d servers are gone.", self.source.label, len(lost))
            return
        raise _UnconfirmedLossError(
            f"{self.source.label} suddenly lacks {len(lost):,} of its {listed:,} servers. "
            "They stay listed until a later read confirms that.",
            retry_after=self._confirm_seconds - abs(time.time() - loss.noticed_at),
        )

    @property
    def _confirm_seconds(self) -> float:
        return min(_CONFIRM_SECONDS, self.source.refresh_seconds)

    async def _hold(self, snapshot: Snapshot | None) -> None:
        if snapshot is not None and snapshot is self.snapshot:
            return
        await self._publish(self.source.name, snapshot)
        if self._file:
            await asyncio.to_thread(self._file.save, snapshot)
        self.snapshot = snapshot
