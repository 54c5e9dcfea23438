"""A store as one SQLite file, which processes may share.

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
from tempfile import TemporaryFile

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.storage.definition import Stamp, StoreDefinition

logger = logging.getLogger(__name__)

_COLUMN_TYPES = {"id": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}
_MAGIC = b"SQLite format 3\0"
_HEADER = struct.Struct(">16s44xi4xi")  # the magic string, user_version and application_id
_BUSY_SECONDS = 30
_MAX_SCRUBBED_BYTES = 32 << 20  # scrubbing rewrites the whole file
# EXTRA also syncs the folder once the journal is gone. Without that a power cut could undo a commit.
_PRAGMAS = """
    PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
"""
_CHECK_PERMISSIONS = Message("storage.check_permissions")
_ADVICE = {
    sqlite3.SQLITE_BUSY: Message("storage.locked", seconds=_BUSY_SECONDS),
    sqlite3.SQLITE_FULL: Message("storage.free_space"),
    sqlite3.SQLITE_IOERR: Message("storage.check_disk"),
    sqlite3.SQLITE_READONLY: _CHECK_PERMISSIONS,
    sqlite3.SQLITE_CANTOPEN: _CHECK_PERMISSIONS,
    sqlite3.SQLITE_CORRUPT: Message("storage.restore"),
    sqlite3.SQLITE_NOTADB: Message("storage.restore"),
}


class SQLite:
    """The `Database` of a store that is kept in a file."""

    max_writers = 1

    def __init__(self, definition: StoreDefinition, folder: Path) -> None:
        self._definition = definition
        self._file = (folder / definition.file_name).absolute()
        self.location = str(self._file)

    def exists(self) -> bool:
        try:
            return self._file.exists()
        except OSError as error:
            raise self._error("opened", error.strerror, _CHECK_PERMISSIONS) from None

    def inspect(self) -> int:
        if not self.exists():
            try:
                check_can_create_in(self._file.parent)
            except OSError as error:
                raise self._folder_error(error) from None
            return 0
        if not (header := self._create_and_read_header()):
            return 0
        self._definition.check_can_open(self.location, found := _stamp_in_header(header))
        return found.version

    def prepare(self) -> None:
        definition = self._definition
        # The file is judged by its bytes first, since merely opening it may replay another program's journal.
        if header := self._create_and_read_header():
            definition.check_can_open(self.location, _stamp_in_header(header))
        with self._connected("opened") as connection:
            if _read_stamp(connection) == definition.stamp:
                return  # without a write, so that a read-only store can still be read
            connection.execute("BEGIN IMMEDIATE")
            found = _read_stamp(connection)  # again, since another process may have been first
            if found != Stamp():
                definition.check_can_open(self.location, found)
            for statement in definition.statements_after(found.version, _COLUMN_TYPES):
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {definition.application_id}")
            connection.execute(f"PRAGMA user_version = {definition.stamp.version}")
            connection.execute("COMMIT")

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        with self._connected("written" if write else "read") as connection:
            # IMMEDIATE waits for a busy store. A reader that starts to write would be refused at once.
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            self._definition.check_is_current(self.location, _read_stamp(connection))
            yield connection
            connection.execute("COMMIT")

    def scrub(self) -> None:
        # secure_delete zeroes a row where it lies, but not the stale copies left when it moved between pages.
        try:
            with suppress(OSError), self._connected("compacted") as connection:
                if self._file.stat().st_size <= _MAX_SCRUBBED_BYTES:
                    connection.execute("VACUUM")
        except OperatorError as error:
            logger.warning("%s", error)

    def close(self) -> None:
        """Nothing stays open."""

    def _create_and_read_header(self) -> bytes:
        """The file's first bytes. A missing file is created empty, for this user alone."""
        try:
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not self._file.exists():
                self._file.touch(0o600)
            with self._file.open("rb") as file:
                return file.read(_HEADER.size)
        except OSError as error:
            raise self._folder_error(error) from None

    def _folder_error(self, error: OSError) -> OperatorError:
        advice = Message("storage.choose_folder", setting=self._definition.folder_setting)
        return self._error("opened", error.strerror, advice)

    @contextmanager
    def _connected(self, action: str) -> Iterator[sqlite3.Connection]:
        """A new connection. Closing it rolls back whatever was not committed."""
        # `as_uri` puts a Windows share's host where SQLite allows none.
        uri = re.sub("^file://(?!/)", "file:////", self._file.as_uri()) + "?mode=rw"
        try:
            connection = sqlite3.connect(uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
            with closing(connection):
                connection.executescript(_PRAGMAS)
                yield connection
        except sqlite3.Error as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise self._error(action, str(error), _ADVICE.get(primary_code)) from None

    def _error(self, action: str, reason: str | None, advice: Message | None) -> OperatorError:
        label = self._definition.label
        error = OperatorError(
            "storage.file_failed", label=label, location=self.location, action=action, reason=reason
        )
        if advice:
            error.add_context("storage.with_advice", advice=advice)
        return error


def check_can_create_in(folder: Path) -> None:
    """Raises `OSError` unless a file could be made in `folder`, which need not exist yet. It leaves nothing behind."""
    TemporaryFile(dir=next(it for it in (folder, *folder.absolute().parents) if it.exists())).close()


def _stamp_in_header(header: bytes) -> Stamp:
    magic, version, application_id = _HEADER.unpack(header.ljust(_HEADER.size))
    return Stamp(application_id, version) if magic == _MAGIC else Stamp()


def _read_stamp(connection: sqlite3.Connection) -> Stamp:
    [(application_id,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    return Stamp(application_id, version)
