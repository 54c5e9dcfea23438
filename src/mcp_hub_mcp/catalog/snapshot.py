"""A source's servers as last read, and the file that keeps them across restarts."""

import hashlib
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from pydantic import TypeAdapter

from mcp_hub_mcp import __version__
from mcp_hub_mcp.catalog.model import Server

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Loss:
    """Servers that a read no longer found, too many to be believed until a later read agrees."""

    servers: frozenset[int | str]  # ids, or names where the source has none
    noticed_at: float  # seconds since the epoch


@dataclass(frozen=True, slots=True)
class Snapshot:
    servers: tuple[Server, ...]
    taken_at: float  # seconds since the epoch
    skipped: int = 0  # records that could not be read
    complete: bool = True  # false part-way through a first copy
    bookmark: Mapping[str, str] = field(default_factory=dict)  # the source's own note of where to go on
    unconfirmed_loss: Loss | None = None  # kept on disk, so that a command's next run can confirm it

    @property
    def age(self) -> float:
        return abs(time.time() - self.taken_at)


_HEADER = TypeAdapter(tuple[str, str, Snapshot])
_SERVER = TypeAdapter(Server)


class SnapshotFile:
    """A header line with a checksum, then a line per server, so that no single parse holds the GIL for long."""

    def __init__(self, folder: Path, key: str) -> None:
        self._path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.jsonl"

    def load(self) -> Snapshot | None:
        try:
            header, _, lines = self._path.read_bytes().partition(b"\n")
            version, checksum, snapshot = _HEADER.validate_json(header)
            if version != __version__:  # another release may have masked less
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
        """Replace the file in one step, or with None remove it. Serving goes on if that fails."""
        draft = self._path.with_suffix(f".{uuid4().hex}.tmp")
        try:
            if snapshot is None:
                self._path.unlink(missing_ok=True)
                return
            lines = b"\n".join(
                _SERVER.dump_json(server, exclude_defaults=True) for server in snapshot.servers
            )
            header = (__version__, hashlib.sha256(lines).hexdigest(), replace(snapshot, servers=()))
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(_HEADER.dump_json(header) + b"\n" + lines)
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            logger.warning("Cannot keep the snapshot on disk (%s). Check MCP_HUB_CACHE_DIR.", error)
