"""What is kept of a client's file: its last few contents, and what it was before servers were added to it.

All of it is in the user's data folder, where only they can read it, since a file may hold secrets.
"""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock

from mcp_hub_mcp.workstation.atomic import replace_content

_KEPT = 10
_LOCK_SECONDS = 10


class Original(NamedTuple):
    """A file before `add`."""

    content: bytes | None  # None if it did not exist
    missing_folders: int = 0  # how many of the folders above it did not either


class Backups:
    """Those of one file."""

    def __init__(self, data_folder: Path, file: Path) -> None:
        self._name = file.name
        self._folder = (
            data_folder / "backups" / f"{file.name.lstrip('.')}-{_digest(os.fsencode(file.resolve()))}"
        )

    def lock(self) -> BaseFileLock:
        """Held while the file is changed. It binds our own commands, and no client."""
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        return FileLock(self._folder / "lock", timeout=_LOCK_SECONDS)

    def keep(self, content: bytes) -> Path:
        backup = self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{self._name}"
        replace_content(backup, content, new_mode=0o600)
        for old in sorted(self._folder.glob("[0-9]*"))[:-_KEPT]:
            old.unlink()
        return backup

    # Taking an entry out cannot tell whether `"mcpServers": {}`, or the file itself, was there before the entry.
    # So `add` notes the original under the digest of the remainder: what taking its entries out would leave.

    def note_original(self, remainder: bytes, original: Original) -> None:
        self.forget_original(remainder)
        if original.content is None:
            replace_content(self._note("absent", remainder), b"%d" % original.missing_folders, new_mode=0o600)
        elif original.content != remainder:
            replace_content(self._note("original", remainder), original.content, new_mode=0o600)

    def original_of(self, remainder: bytes) -> Original:
        absent, original = self._note("absent", remainder), self._note("original", remainder)
        if absent.exists():
            return Original(None, int(absent.read_bytes()))
        return Original(original.read_bytes() if original.exists() else remainder)

    def forget_original(self, remainder: bytes) -> None:
        for kind in ("absent", "original"):
            self._note(kind, remainder).unlink(missing_ok=True)

    def _note(self, kind: str, remainder: bytes) -> Path:
        return self._folder / f"{kind}-{_digest(remainder)}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
