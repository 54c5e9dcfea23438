"""The progress of one pass over a registry's list, which a snapshot saves so that another process can go on."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources.registry.records import RegistryRow

PageQuery = dict[str, str | int]

_PAGE_SIZE = 100
_OVERLAP_SECONDS = 3600  # an update reaches this far back before the last, in case our clock is ahead


class RegistrySync:
    """One pass over the list: the first copy of all of it, or an update with what has changed since `last`."""

    def __init__(self, last: Snapshot | None) -> None:
        bookmark = last.bookmark if last else {}
        self.listings = {listing.name: listing for listing in last.servers} if last else {}
        self.malformed = set(bookmark.get("malformed", "").split())  # the keys of rows that cannot be read
        self.cursor = bookmark.get("cursor", "")  # of the next page; empty at the start and at the end
        self._started_at = float(bookmark.get("started", time.time()))
        self._changed_since = last.taken_at if last and last.complete else None

    @property
    def is_first_copy(self) -> bool:
        return self._changed_since is None

    @property
    def query(self) -> PageQuery:
        """The parameters that ask for the next page."""
        query: PageQuery = {"limit": _PAGE_SIZE}
        if self.cursor:
            query["cursor"] = self.cursor
        if self._changed_since is None:
            query["version"] = "latest"
        else:  # all versions, since deleting the latest one may bring back the one before
            since = datetime.fromtimestamp(self._changed_since - _OVERLAP_SECONDS, UTC)
            query["updated_since"] = f"{since:%Y-%m-%dT%H:%M:%SZ}"
        return query

    def count_with(self, rows: Iterable[RegistryRow]) -> int:
        """How many servers, malformed ones included, there would be with these rows."""
        new_keys = {row.key for row in rows if not row.deleted and row.key not in self.listings}
        return len(self.listings) + len(self.malformed) + len(new_keys - self.malformed)

    def snapshot(self) -> Snapshot:
        """What has been read so far."""
        bookmark = {"malformed": " ".join(sorted(self.malformed))}
        # It is as old as the start of the pass, because pages that were read may have changed since.
        taken_at = self._started_at
        if self.cursor:
            bookmark |= {"cursor": self.cursor, "started": str(self._started_at)}
            if self._changed_since is not None:
                taken_at = self._changed_since  # an unfinished update makes the data no younger
        return Snapshot(
            tuple(self.listings[name] for name in sorted(self.listings)),
            taken_at=taken_at,
            skipped=len(self.malformed),
            complete=not (self.is_first_copy and self.cursor),
            bookmark=bookmark,
        )
