"""A change to a client's file: how it is shown, and how it is saved."""

import difflib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.workstation.atomic import replace_content
from mcp_hub_mcp.workstation.backups import Backups, Original
from mcp_hub_mcp.workstation.client_file import ClientFile, content_of, mentions
from mcp_hub_mcp.workstation.places import shown
from mcp_hub_mcp.workstation.withholding import private_values

_CONTEXT_LINES = 2
_ROOM_FOR_MASKS = 3  # no line is cut: in a file that is all on one, the change is at its end


@dataclass(frozen=True)
class Change:
    before: ClientFile
    after: ClientFile
    remainder: bytes | None = (
        None  # what is left without the entries that are added or removed. See backups.py
    )
    public: object = None  # what the catalog gave for it, in which nothing is hidden

    @property
    def is_empty(self) -> bool:
        return self.before.content == self.after.content

    def difference(self) -> Iterator[str]:
        """The lines of a unified diff, without secrets or the values of the user's variables and headers."""
        path = self.before.place.path
        name = shown(path) + (f" (a link to {shown(path.resolve())})" if path.is_symlink() else "")
        old_name, new_name = ("/dev/null" if it.content is None else name for it in (self.before, self.after))
        old, new = (it.text.removeprefix("\ufeff").splitlines() for it in (self.before, self.after))
        private = private_values(self.before.servers().document)
        private = {value for value in private if not mentions(self.public, value)}
        lines = difflib.unified_diff(old, new, old_name, new_name, n=_CONTEXT_LINES, lineterm="")
        for number, line in enumerate(lines):
            if number < 2 or line.startswith("@@"):
                yield line
            else:
                words = line[1:].lstrip(" \t")
                yield line.removesuffix(words) + clean(words, _ROOM_FOR_MASKS * len(words), secrets=private)

    def save(self, data_folder: Path, *, adds_entries: bool = False) -> Path | None:
        """Returns the backup, if there was a file. Raises a `CallerError`, and leaves the file alone, if it cannot."""
        path = self.before.place.path
        backups = Backups(data_folder, path)
        try:
            with backups.lock():
                self._require_unchanged()
                if self.before.content is not None and not os.access(path, os.W_OK):
                    raise CallerError("workstation.read_only", file=shown(path))
                backup = None if self.before.content is None else backups.keep(self.before.content)
                if self.remainder is not None and adds_entries:
                    missing = sum(not folder.exists() for folder in path.parents)
                    backups.note_original(self.remainder, Original(self.before.content, missing))
                self._write(backups)
                if self.remainder is not None and not adds_entries:
                    backups.forget_original(self.remainder)
                return backup
        except OSError as error:
            reason = error.strerror or str(error)
            raise CallerError(
                "workstation.not_written", file=shown(path), reason=reason, at=error.filename or path
            ) from None

    def _write(self, backups: Backups) -> None:
        place = self.before.place
        if self.after.content is not None:
            place.path.parent.mkdir(parents=True, exist_ok=True)
            mode = 0o600 if place.scope == "user" else 0o666
            replace_content(place.path, self.after.content, new_mode=mode, last_check=self._require_unchanged)
            return
        missing_folders = backups.original_of(self.remainder or b"").missing_folders
        place.path.resolve().unlink()
        with suppress(OSError):  # something else has been put there since
            for folder in place.path.parents[:missing_folders]:
                folder.rmdir()

    def _require_unchanged(self) -> None:
        path = self.before.place.path
        if content_of(path) != self.before.content:
            raise CallerError("workstation.changed_meanwhile", file=shown(path))
