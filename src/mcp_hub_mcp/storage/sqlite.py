"""The store as one SQLite file, which processes may share.

It uses a rollback journal, not WAL: at rest the one file is the whole store, and no log keeps deleted text.
Each transaction opens the file anew, so a write can never go to a file that was since moved or deleted.
"""

import logging
import re
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.memory import schema

logger = logging.getLogger(__name__)

FILE_NAME = "mcp-hub-memory.sqlite3"

_TYPES = {"id": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}
_HEADER = struct.Struct(">16s44xi4xi")  # the magic words, user_version and application_id
_BUSY_SECONDS = 30
_LARGEST_SCRUBBED = 32 << 20  # bytes; about 10,000 short memories
# EXTRA also syncs the folder once the journal is gone. Without that a power cut could undo a commit.
_PRAGMAS = """
    PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
"""
_WRITABLE = "Check that the file exists, and that this user may write to it and to its folder."
_ADVICE = {
    sqlite3.SQLITE_BUSY: f"Another program has held it for {_BUSY_SECONDS} seconds. Try again.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check the disk, its free space and any quota.",
    sqlite3.SQLITE_READONLY: _WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _WRITABLE,
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_NOTADB: "Restore it from a backup.",
}


class SQLite:
    writers = 1

    def __init__(self, folder: Path) -> None:
        self._file = (folder / FILE_NAME).absolute()
        self.place = str(self._file)

    def prepare(self) -> None:
        try:
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not self._file.exists():
                self._file.touch(0o600)
            with self._file.open("rb") as file:
                header = file.read(_HEADER.size)
        except OSError as error:
            raise OperatorError(
                f"The memory store {self.place} could not be opened: {error.strerror}. "
                "Set RAG_CONTEXT_DATA_DIR to a folder that this user may write to."
            ) from None
        if header:  # judged by its bytes, since SQLite may replay a file's journal just by opening it
            magic, version, application = _HEADER.unpack(header.ljust(_HEADER.size))
            schema.check(self.place, application if magic == b"SQLite format 3\0" else 0, version)
        with self._connected("opened") as connection:
            if _stamp(connection) == (schema.APPLICATION_ID, len(schema.STEPS)):
                return  # so that a read-only store can still be searched and exported
            connection.execute("BEGIN IMMEDIATE")
            application, version = _stamp(connection)  # another process may have been first
            if application or version:
                schema.check(self.place, application, version)
            for statement in schema.steps_after(version, _TYPES):
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {len(schema.STEPS)}")
            connection.execute("COMMIT")

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        with self._connected("written" if write else "read") as connection:
            # A writer that began as a reader would be refused at once by a busy store, and not wait.
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            schema.check_current(self.place, *_stamp(connection))
            yield connection
            connection.execute("COMMIT")

    def scrub(self) -> None:
        # secure_delete zeroes a row where it lies, but not the stale copies left when it moved between pages.
        try:
            with suppress(OSError), self._connected("compacted") as connection:
                if self._file.stat().st_size <= _LARGEST_SCRUBBED:
                    connection.execute("VACUUM")
        except OperatorError as error:
            logger.warning("%s", error)

    def close(self) -> None:
        """Nothing stays open."""

    @contextmanager
    def _connected(self, done: str) -> Iterator[sqlite3.Connection]:
        """Closing rolls back whatever was not committed."""
        # `as_uri` puts a Windows share's host where SQLite allows none.
        uri = re.sub("^file://(?!/)", "file:////", self._file.as_uri()) + "?mode=rw"
        try:
            with closing(
                sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
            ) as connection:
                connection.executescript(_PRAGMAS)
                yield connection
        except sqlite3.Error as error:
            advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
            message = f"The memory store {self.place} could not be {done}: {error}. {advice}"
            raise OperatorError(message.rstrip()) from None


def _stamp(connection: sqlite3.Connection) -> tuple[int, int]:
    application, version = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    return application, version
