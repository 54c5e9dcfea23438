"""What the store needs of a database. Everything here blocks, and is called in the store's threads."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Transaction(Protocol):
    """Statements are in the SQL that both databases read, with `?` for a parameter."""

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Iterable[Any]: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(Protocol):
    """A failure is an `ExpectedError`: an `UpstreamError` where it may pass by itself."""

    place: str  # for messages, so it holds no password
    writers: int  # how many transactions can usefully write at once

    def prepare(self) -> None:
        """Creates or migrates the store. One that is newer or foreign is refused untouched."""

    def transaction(self, *, write: bool) -> AbstractContextManager[Transaction]:
        """A reader sees one moment. What a writer did is on disk when the block ends without an error."""

    def scrub(self) -> None:
        """Clears away what is left of deleted rows, as far as that is cheap. It never fails."""

    def close(self) -> None: ...
