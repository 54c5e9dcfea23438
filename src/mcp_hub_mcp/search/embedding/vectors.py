"""Storage for vectors between runs, so that a restart embeds only the texts that changed."""

import asyncio
import hashlib
import logging
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.outage import Outage

logger = logging.getLogger(__name__)

_DAY = 86_400
_KEEP_UNUSED = 90 * _DAY
_MARK_USED_AFTER = 7 * _DAY  # so that most starts write nothing
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS vectors (
        model TEXT, digest BLOB, used INTEGER, vector BLOB, PRIMARY KEY (model, digest)
    );
    CREATE INDEX IF NOT EXISTS vectors_by_use ON vectors (used);
"""


def digest_of(text: str) -> bytes:
    """The key under which a text's vector is stored. Any text has one, even with a lone surrogate."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()


class VectorStore(Protocol):
    """A place that keeps float32 vectors as bytes, by the model's identity and the `digest_of` their text.

    `load` is asked for up to 1,000 at a time, and leaves out those it lacks. A store that fails raises an
    `ExpectedError`; the index logs it and goes on.
    """

    async def load(self, model: str, digests: Sequence[bytes]) -> Mapping[bytes, bytes]: ...

    async def save(self, model: str, vectors: Mapping[bytes, bytes]) -> None: ...


class VectorCache:
    """The default `VectorStore`: a SQLite file that processes may share.

    If it is deleted, damaged or full, only time is lost.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._outage = Outage(logger, "Some texts will be embedded again.")

    async def load(self, model: str, digests: Sequence[bytes]) -> Mapping[bytes, bytes]:
        found: dict[bytes, bytes] = {}

        def read(database: sqlite3.Connection) -> None:
            placeholders = ",".join("?" * len(digests))
            wanted = f"model = ? AND digest IN ({placeholders})"
            select = f"SELECT digest, used, vector FROM vectors WHERE {wanted}"
            rows = database.execute(select, (model, *digests)).fetchall()
            found.update((digest, vector) for digest, _, vector in rows)
            now = int(time.time())
            if any(used < now - _MARK_USED_AFTER for _, used, _ in rows):
                database.execute(f"UPDATE vectors SET used = ? WHERE {wanted}", (now, model, *digests))

        await asyncio.to_thread(self._transact, read)
        return found

    async def save(self, model: str, vectors: Mapping[bytes, bytes]) -> None:
        def write(database: sqlite3.Connection) -> None:
            now = int(time.time())
            rows = [(model, digest, now, vector) for digest, vector in vectors.items()]
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)
            database.execute("DELETE FROM vectors WHERE used < ?", (now - _KEEP_UNUSED,))

        await asyncio.to_thread(self._transact, write)

    def _transact(self, work: Callable[[sqlite3.Connection], None]) -> None:
        """Runs `work` in one transaction. A failure is logged once, and a damaged file is deleted."""
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                database.executescript(_SCHEMA)
                work(database)
        except (sqlite3.Error, OSError) as error:
            self._outage.note(
                OperatorError("embedding.vector_cache_failed", file=self._file, problem=str(error))
            )
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the upper bits give details
            if primary_code in _DAMAGED:
                with suppress(OSError):
                    self._file.unlink()
