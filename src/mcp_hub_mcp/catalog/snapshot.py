"""A source's servers as last read, and the file that keeps them across restarts."""

import hashlib
import logging
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from mcp_hub_mcp import __version__
from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.runtime.files import replace_file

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


_HEADER = TypeAdapter(tuple[str, str, Snapshot])  # the format, a checksum, and the snapshot without servers
_SERVER = TypeAdapter(Listing)


@cache
def _file_format() -> str:
    """Identifies the program that translated a file's listings. Any other ignores the file.

    Another may mask less, or read a launch otherwise, and an unchanged record is never translated again. The
    version alone would not do, since it stays the same from one commit to the next.
    """
    code = hashlib.sha256()
    for module in sorted(Path(__file__).parents[1].rglob("*.py")):
        code.update(module.read_bytes())
    return f"{__version__} {sys.version_info.major}.{sys.version_info.minor} {code.hexdigest()}"


class SnapshotFile:
    """One source's snapshot on disk.

    It has a header line and then a line per server, so that no single parse holds the GIL for long.
    """

    def __init__(self, folder: Path, key: str) -> None:
        self._path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.jsonl"

    def load(self) -> Snapshot | None:
        """The saved snapshot, or None if there is none that can be used."""
        try:
            header, _, lines = self._path.read_bytes().partition(b"\n")
            file_format, checksum, snapshot = _HEADER.validate_json(header)
            if file_format != _file_format():
                return None
            if checksum != hashlib.sha256(lines).hexdigest():
                raise ValueError("checksum")
            return replace(snapshot, servers=tuple(map(_SERVER.validate_json, lines.splitlines())))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError):
            logger.warning("The cached snapshot %s is unreadable and will be rebuilt.", self._path)
            return None

    def save(self, snapshot: Snapshot | None) -> None:
        """Replaces the file, or with None removes it."""
        if snapshot is None:
            replace_file(self._path, None)
            return
        lines = b"\n".join(_SERVER.dump_json(server, exclude_defaults=True) for server in snapshot.servers)
        header = (_file_format(), hashlib.sha256(lines).hexdigest(), replace(snapshot, servers=()))
        replace_file(self._path, _HEADER.dump_json(header) + b"\n" + lines)
