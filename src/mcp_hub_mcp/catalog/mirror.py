"""Keeps a snapshot of one source: loaded from disk at the start, and refreshed while someone is asking."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.reconciliation import Corrections, corrected, missing_servers
from mcp_hub_mcp.catalog.snapshot import Snapshot, SnapshotFile, UnconfirmedLoss
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.messages import Message, ago
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.metrics import SNAPSHOT_AGE

logger = logging.getLogger(__name__)

_CONFIRM_SECONDS = 30  # a large loss must last this long, or a whole refresh interval, to be believed

Publish = Callable[[str, Snapshot | None], Awaitable[None]]
"""Takes a source's name and its new snapshot, or None when its data is dropped."""


class _Backoff:
    """When a source that has failed is read again. Times are `time.monotonic()`'s."""

    def __init__(self, longest_pause: float) -> None:
        self.allowed_at = 0.0  # no read begins earlier, however badly it is needed
        self.due_at = 0.0  # when the next read begins, unless a call has no data and skips the backoff
        self._longest_pause = longest_pause
        self._failures = 0

    def record_failure(self, retry_after: float) -> None:
        now = time.monotonic()
        self._failures += 1
        demanded_pause = min(retry_after, waiting.MAX_RETRY_AFTER_SECONDS)
        self.allowed_at = now + max(waiting.MIN_RETRY_SECONDS, demanded_pause)
        growing_pause = waiting.MIN_RETRY_SECONDS * 2 ** min(self._failures, 10)
        self.due_at = max(self.allowed_at, now + min(growing_pause, self._longest_pause))

    def record_success(self) -> None:
        self._failures = 0


class Mirror:
    """The local copy of one source, and the task (`run`) that keeps it up to date.

    Each new snapshot is given to `publish` before it becomes `snapshot`, so that whatever is built from it is
    ready by then. It is kept on disk in `folder`, if there is one.
    """

    def __init__(
        self, source: CatalogSource, folder: Path | None, publish: Publish, background: Background
    ) -> None:
        self.source = source
        self.snapshot: Snapshot | None = None
        self.failure: UpstreamError | None = None  # of the latest read
        self.busy_since: float | None = time.monotonic()  # when the read under way was asked for
        self.done_waiting = asyncio.Event()  # set unless a read is under way that calls should wait for
        self._label = f"The {source.title}"
        self._file = SnapshotFile(folder, source.snapshot_key) if folder else None
        self._publish = publish
        self._background = background
        self._backoff = _Backoff(min(waiting.MAX_RETRY_SECONDS, source.refresh_seconds))
        self._refresh_wanted = asyncio.Event()
        self._storing = asyncio.Lock()
        self._corrections: Corrections = {}  # learnt since the latest read began, and so newer than it
        self._correcting: asyncio.Task[None] | None = None
        SNAPSHOT_AGE.labels(source.name).set_function(
            lambda: self.snapshot.age if self.snapshot else math.nan
        )

    # The state of the copy

    @property
    def is_loading(self) -> bool:
        """Whether the first copy is under way."""
        return self.failure is None and not (self.snapshot and self.snapshot.complete)

    @property
    def is_refused(self) -> bool:
        return isinstance(self.failure, UpstreamRefusedError)

    @property
    def is_due(self) -> bool:
        """Whether the snapshot is missing, or old enough to be refreshed."""
        return self.snapshot is None or self.snapshot.age >= self.source.refresh_seconds

    @property
    def is_overdue(self) -> bool:
        """Whether the snapshot is too old to answer from while it is refreshed, as it is after a quiet spell."""
        return self.snapshot is None or self.snapshot.age >= 2 * self.source.refresh_seconds

    def notices(self) -> list[Message]:
        """What an answer from this copy must say about data that is old or missing."""
        source, snapshot = self.source.title, self.snapshot
        if snapshot is None:
            return [Message("catalog.missing", source=source, cause=self.why_unavailable())]
        notices = []
        if self.failure:
            notices.append(Message("catalog.stale", age=ago(snapshot.age), cause=self.failure.message))
        elif self.is_overdue:
            notices.append(Message("catalog.refreshing", source=source, age=ago(snapshot.age)))
        if not snapshot.complete:
            notices.append(Message("catalog.partly_copied", source=source, count=len(snapshot.servers)))
        if snapshot.skipped:
            notices.append(Message("catalog.malformed_records", source=source, count=snapshot.skipped))
        return notices

    def why_unavailable(self) -> Message:
        """Why there is no snapshot, and what to do about it."""
        return self.failure.message if self.failure else Message("catalog.loading", source=self.source.title)

    def status(self) -> dict[str, Any]:
        """This source's part of /ready."""
        if self.snapshot is None:
            return {"state": self._state(), "age_seconds": None}
        return {
            "state": self._state(),
            "age_seconds": round(self.snapshot.age),
            "servers": self.snapshot.approved_count,
            "skipped": self.snapshot.skipped,
        }

    def _state(self) -> str:
        if self.is_refused:
            return "refused"
        if self.failure:
            return "stale" if self.snapshot else "down"
        return "loading" if self.is_loading else "ok"

    # What calls tell the mirror

    def refresh_if_due(self, *, skip_backoff: bool = False) -> None:
        """Starts a refresh in the background, if one is due and none is under way.

        `skip_backoff` cuts the pause after a failure short, though not one that the source has demanded.
        """
        now = time.monotonic()
        is_due = (skip_backoff or now >= self._backoff.due_at) if self.failure else self.is_due
        is_allowed_soon = now + waiting.MIN_RETRY_SECONDS >= self._backoff.allowed_at
        if not is_due or not is_allowed_soon or self.busy_since is not None:
            return
        self.busy_since = now
        if self.is_overdue or self.failure:
            self.done_waiting.clear()
        self._refresh_wanted.set()

    def correct(self, corrections: Corrections) -> None:
        """Puts records that were just read in the place of the snapshot's, in the background."""
        pending = self._corrections  # a read that begins meanwhile starts a new collection
        pending.update(corrections)

        async def apply() -> None:
            async with self._storing:
                if self.snapshot:
                    await self._store(await asyncio.to_thread(corrected, self.snapshot, dict(pending)))

        self._correcting = self._background.start(f"correcting the {self.source.name} snapshot", apply)

    async def wait_for_corrections(self) -> None:
        """Waits until the snapshot agrees with the details that callers have been given."""
        if self._correcting and not self._correcting.done():
            await asyncio.wait([self._correcting], timeout=waiting.CORRECTION_SECONDS)

    def is_withdrawn(self, server_id: int | None) -> bool:
        """Whether the server was found to be gone or unapproved since the latest read began."""
        if server_id is None or server_id not in self._corrections:
            return False
        server = self._corrections[server_id]
        return server is None or not server.approved

    async def record_failure(self, error: UpstreamError) -> None:
        """Notes that the list could not be read. If access to it was refused, the snapshot is dropped."""
        if self.failure is None or self.failure.message != error.message:
            logger.warning("%s", error)
        self.failure = error
        self._backoff.record_failure(error.retry_after or 0)
        if self.is_refused and self.snapshot:
            self.snapshot = None  # at once: no call may be answered from it while we wait for the lock
            async with self._storing:
                await self._store(None)
            self._refresh_wanted.set()

    # The background task

    async def run(self) -> NoReturn:
        """Follows the source until it is cancelled."""
        try:
            await self._load_from_disk()
            # A restart does not read a fresh snapshot again, but it does ask whether we may still show it.
            needs_refresh = self.is_due or self._must_read_unasked
            await self._attempt(self._refresh if needs_refresh else self.source.check)
            while True:
                await self._wait_for_next_refresh()
                await self._attempt(self._refresh)
        except Exception:
            self._end_attempt()  # no call should wait for a task that has crashed
            self.failure = self._internal_error()
            raise

    async def _load_from_disk(self) -> None:
        if self._file is None or self.snapshot is not None:
            return
        saved = await asyncio.to_thread(self._file.load)
        if saved is None:
            return
        try:
            await self._publish(self.source.name, saved)
        except Exception:
            await asyncio.to_thread(self._file.save, None)  # or every restart would trip over it
            raise
        self.snapshot = saved

    @property
    def _must_read_unasked(self) -> bool:
        """Whether to read the source without waiting for a call.

        Until there is a snapshot `/ready` fails, so a load balancer sends no call that could start a read.
        """
        if self.snapshot is None or not self.snapshot.complete:
            return True
        return self.snapshot.unconfirmed_loss is not None

    async def _wait_for_next_refresh(self) -> None:
        seconds = self._backoff.due_at - time.monotonic() if self._must_read_unasked else None
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._refresh_wanted.wait()
        self._refresh_wanted.clear()
        if self.busy_since is None:
            self.busy_since = time.monotonic()
        await asyncio.sleep(self._backoff.allowed_at - time.monotonic())

    async def _attempt(self, step: Callable[[], Awaitable[None]]) -> None:
        """Runs a refresh or a check, and records how it went."""
        try:
            await step()
        except UpstreamError as error:
            await self.record_failure(error)
        except Exception:
            logger.exception("%s could not be read", self._label)
            await self.record_failure(self._internal_error())
        else:
            self.failure = None
            self._backoff.record_success()
        self._end_attempt()

    def _end_attempt(self) -> None:
        self.busy_since = None
        self.done_waiting.set()

    def _internal_error(self) -> UpstreamError:
        return UpstreamError("catalog.internal_error", source=self.source.title)

    async def _refresh(self) -> None:
        self._corrections = {}
        async for snapshot in self.source.read(self.snapshot):
            is_routine = not self.failure and self.snapshot and self.snapshot.skipped == snapshot.skipped
            async with self._storing:
                await self._reject_unconfirmed_loss(snapshot)
                await self._store(await asyncio.to_thread(corrected, snapshot, dict(self._corrections)))
            self.failure = None
            self.done_waiting.set()
            logger.log(
                logging.DEBUG if is_routine else logging.INFO,
                "%s: %d servers, %d malformed records skipped",
                self._label,
                snapshot.approved_count,
                snapshot.skipped,
            )

    async def _reject_unconfirmed_loss(self, new: Snapshot) -> None:
        """Raises if `new` lacks many servers, unless a read of long enough ago lacked them too."""
        current = self.snapshot
        if current is None:
            return
        missing = await asyncio.to_thread(missing_servers, current, new)
        if not missing.is_large_loss:
            return
        confirm_seconds = min(_CONFIRM_SECONDS, self.source.refresh_seconds)
        loss = current.unconfirmed_loss
        if loss is None or missing.apart_from(loss.servers).is_large_loss:
            loss = UnconfirmedLoss(missing.keys, time.time())
            await self._store(replace(current, unconfirmed_loss=loss))
        elif loss.age >= confirm_seconds:
            logger.warning("%s has confirmed that %d servers are gone.", self._label, len(missing.keys))
            return
        error = UpstreamError(
            "catalog.unconfirmed_loss",
            source=self.source.title,
            count=len(missing.keys),
            total=missing.approved_before,
        )
        error.retry_after = confirm_seconds - loss.age  # when a read can confirm it
        raise error

    async def _store(self, snapshot: Snapshot | None) -> None:
        """Publishes, saves and adopts a snapshot. The caller holds `_storing`."""
        if snapshot is not None and snapshot is self.snapshot:
            return
        await self._publish(self.source.name, snapshot)
        if self._file:
            await asyncio.to_thread(self._file.save, snapshot)
        self.snapshot = snapshot
