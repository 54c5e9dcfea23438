"""Runs functions in transactions of the configured database, off the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, NoReturn, ParamSpec, Self, TypeVar

from mcp_hub_mcp.errors import OperatorError, missing_extra
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage.database import MAX_READERS, Database, Transaction
from mcp_hub_mcp.storage.definition import StoreDefinition
from mcp_hub_mcp.storage.sqlite import SQLite

P = ParamSpec("P")
R = TypeVar("R")

Operation = Callable[Concatenate[Transaction, P], R]

Step = Callable[[Transaction], None]  # one service's part of a write that several share


class Store:
    """One store: in PostgreSQL if the settings name a database, and otherwise in a SQLite file in `folder`.

    It is created or migrated on first use, since a database server may come up later than this process.
    Settings that can never work raise at once, unless the store is `optional`: then each use of it fails instead.
    """

    def __init__(
        self, definition: StoreDefinition, folder: Path, settings: Settings, *, optional: bool = False
    ) -> None:
        try:
            self._database = _database_for(definition, folder, settings)
        except OperatorError as error:
            if not optional:
                raise
            self._database = _Unusable(error.message)
        self.location = self._database.location
        # Threads of its own, so that waiting for a busy database holds up nothing else.
        self._readers = ThreadPoolExecutor(MAX_READERS, f"{definition.label} reader")
        self._writers = ThreadPoolExecutor(self._database.max_writers, f"{definition.label} writer")
        self._prepare_lock = threading.Lock()
        self._prepared = False
        self._unfinished: dict[Future[Any], float] = {}  # when each was submitted

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for threads in (self._writers, self._readers):
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)
        await asyncio.to_thread(self._database.close)

    @property
    def longest_wait(self) -> float:
        """The seconds for which the oldest unfinished read or write has gone on, or 0."""
        now = time.monotonic()
        return now - min(self._unfinished.copy().values(), default=now)

    async def exists(self) -> bool:
        """Whether the store has been created, as any `read` or `write` would do."""
        return self._prepared or await asyncio.wrap_future(self._readers.submit(self._database.exists))

    async def inspect(self) -> int:
        """For a diagnosis: the store's format version, or 0 if there is none. It neither creates nor migrates."""
        return await asyncio.wrap_future(self._readers.submit(self._database.inspect))

    async def read(self, operation: Operation[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls `operation(transaction, ...)` in a reading transaction."""
        return await self._submit(lambda transaction: operation(transaction, *args, **kwargs), write=False)

    async def write(self, operation: Operation[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls `operation(transaction, ...)` in a writing transaction, and returns once that is on disk."""
        return await self._submit(lambda transaction: operation(transaction, *args, **kwargs), write=True)

    async def write_together(self, *steps: Step) -> None:
        """Saves what all the steps write, or nothing."""
        await self.write(lambda transaction: [step(transaction) for step in steps])

    async def scrub(self) -> None:
        """Erases what deleted rows left behind, as far as that is cheap."""
        await asyncio.wrap_future(self._writers.submit(self._database.scrub))

    async def _submit(self, operation: Callable[[Transaction], R], *, write: bool) -> R:
        threads = self._writers if write else self._readers
        job = threads.submit(self._run, operation, write=write)
        self._unfinished[job] = time.monotonic()
        job.add_done_callback(self._unfinished.pop)
        return await asyncio.wrap_future(job)

    def _run(self, operation: Callable[[Transaction], R], *, write: bool) -> R:
        with self._prepare_lock:
            if not self._prepared:
                self._database.prepare()
                self._prepared = True
        with self._database.transaction(write=write) as transaction:
            return operation(transaction)


class _Unusable:
    """The `Database` of an optional store whose settings are wrong."""

    location = "MCP_HUB_DATABASE_URL"
    max_writers = 1

    def __init__(self, problem: Message) -> None:
        self._problem = problem

    def exists(self) -> NoReturn:
        self.prepare()

    def inspect(self) -> NoReturn:
        self.prepare()

    def prepare(self) -> NoReturn:
        raise OperatorError(self._problem)

    def transaction(self, *, write: bool) -> NoReturn:
        self.prepare()

    def scrub(self) -> None:
        """There is nothing to erase."""

    def close(self) -> None:
        """Nothing was opened."""


def _database_for(definition: StoreDefinition, folder: Path, settings: Settings) -> Database:
    if settings.database_url is None:
        return SQLite(definition, folder)
    with missing_extra("postgres", "MCP_HUB_DATABASE_URL"):
        from mcp_hub_mcp.storage.postgres import Postgres
    return Postgres(definition, settings.database_url.get_secret_value(), settings.ca_file)
