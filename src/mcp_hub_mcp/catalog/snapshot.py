"""A source's servers as last read, and the file that keeps them across restarts."""

import hashlib
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.runtime.files import DerivedFile

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class UnconfirmedLoss:
    """Servers that a read no longer found, too many to be believed until a later read agrees."""

    servers: frozenset[int | str]  # ids, or names where the source has none
    noticed_at: float  # seconds since the epoch

    @property
    def age(self) -> float:
        return _seconds_since(self.noticed_at)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """All the servers of one source, whatever their status, at one moment."""

    servers: tuple[Listing, ...]
    taken_at: float  # seconds since the epoch
    skipped: int = 0  # records that could not be read
    complete: bool = True  # false part-way through a first copy
    bookmark: Mapping[str, str] = field(default_factory=dict)  # where the source resumes its next read
    # Kept on disk, so that a command's next run can confirm it.
    unconfirmed_loss: UnconfirmedLoss | None = None
    read_seconds: float = 0  # how long the read took, and so how much older than `taken_at` a record may be

    @property
    def age(self) -> float:
        return _seconds_since(self.taken_at)

    @property
    def approved_count(self) -> int:
        return sum(1 for server in self.servers if server.approved)


def _seconds_since(moment: float) -> float:
    """A moment in the future, after the clock was set back, counts as old and not as fresh."""
    return abs(time.time() - moment)


_HEADER = TypeAdapter(Snapshot)  # without its servers
_SERVER = TypeAdapter(Listing)


class SnapshotFile:
    """One source's snapshot on disk.

    It has a header line and then a line per server, so that no single parse holds the GIL for long.
    """

    def __init__(self, folder: Path, key: str) -> None:
        self._file = DerivedFile(
            folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.jsonl", "snapshot"
        )

    def load(self) -> Snapshot | None:
        """The saved snapshot, or None if there is none that can be used."""
        if (content := self._file.load()) is None:
            return None
        header, *lines = content.splitlines()
        try:
            return replace(_HEADER.validate_json(header), servers=tuple(map(_SERVER.validate_json, lines)))
        except ValueError:
            logger.warning("A cached snapshot is unreadable and will be rebuilt.")
            return None

    def save(self, snapshot: Snapshot | None) -> None:
        """Replaces the file, or with None removes it."""
        if snapshot is None:
            self._file.save(None)
            return
        lines = (_SERVER.dump_json(server, exclude_defaults=True) for server in snapshot.servers)
        self._file.save(b"\n".join([_HEADER.dump_json(replace(snapshot, servers=())), *lines]))
