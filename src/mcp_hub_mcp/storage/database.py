"""The interface that SQLite and PostgreSQL both implement. Every call blocks, so `Store` makes it in a thread."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

MAX_READERS = 4  # how many transactions read at once


class Rows(Iterable[Any], Protocol):
    """What a statement selected."""

    @property
    def rowcount(self) -> int:
        """How many rows it changed. Use this and not `RETURNING`, which Debian 11's SQLite 3.34 lacks."""


class Transaction(Protocol):
    """An open transaction. Statements are in SQL that both databases accept, with `?` for a parameter."""

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Rows: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    """The database that holds one store.

    Its failures are `UpstreamError` where they may pass by themselves, and `OperatorError` otherwise.
    """

    location: str  # for messages, so it holds no password
    max_writers: int  # how many transactions can usefully write at once

    def exists(self) -> bool:
        """Whether the store has been created. Asking does not create it."""

    def inspect(self) -> int:
        """The store's format version, or 0 if it has yet to be created. It changes nothing.

        Raises what `prepare` would, as far as that can be told.
        """

    def prepare(self) -> None:
        """Creates or migrates the store. A newer store, or another program's data, is refused untouched."""

    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """Opens a transaction, which is committed to disk when the block ends without an error.

        A reading transaction sees one consistent snapshot.
        """

    def scrub(self) -> None:
        """Erases what deleted rows left behind in the file, as far as that is cheap. It never fails."""

    def close(self) -> None: ...
