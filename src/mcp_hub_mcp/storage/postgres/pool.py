"""Connections to PostgreSQL from psycopg-pool, with failures that come quickly and name their cause."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg_pool import ConnectionPool, PoolTimeout

R = TypeVar("R")

_STATEMENT_SECONDS = 35  # a little over the server's own limit, whose error says more
_BEGIN_SECONDS = 5  # an idle connection that takes longer to begin a transaction counts as dead
_FAILURE_POLL_SECONDS = 0.1
_CLOSE_SECONDS = 1

# The pool warns of every failed attempt. Our callers report an outage themselves, once.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class PooledConnection(psycopg.Connection[Any]):
    """A connection that gives up on a frozen server. Keepalives miss those, since the kernel still answers."""

    reply_seconds: float | None = _STATEMENT_SECONDS

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        """Connects, and tells the option `on_failure` why an attempt failed and when it began."""
        on_failure, started = options.pop("on_failure"), time.monotonic()
        try:
            return super().connect(conninfo, **options)
        except Exception as error:
            on_failure(error, started)
            raise

    def wait(self, gen: PQGen[R], interval: float = 0.1, timeout: float | None = None) -> R:
        return super().wait(gen, interval, self.reply_seconds if timeout is None else timeout)

    def try_begin(self, begin: str) -> bool:
        """Begins a transaction. A connection that turns out to be dead is closed, and gives False."""
        self.reply_seconds = _BEGIN_SECONDS
        try:
            self.execute(begin)
        except psycopg.Error:
            self.close()
            return False
        self.reply_seconds = _STATEMENT_SECONDS
        return True


class PostgresPool:
    """Up to `size` connections to one database, made when they are needed."""

    def __init__(self, conninfo: str, size: int) -> None:
        self._last_failure: tuple[Exception, float] | None = None
        self._connections = ConnectionPool(
            conninfo,
            connection_class=PooledConnection,
            # No prepared statements: behind PgBouncer the next transaction may run in another session.
            kwargs={"autocommit": True, "prepare_threshold": None, "on_failure": self._record_failure},
            min_size=0,
            max_size=size,
            reconnect_timeout=0,  # the next caller tries again, so recovery never waits for a back-off
            open=False,
        )

    @contextmanager
    def begun(self, begin: str) -> Iterator[PooledConnection]:
        """A connection on which the statement `begin` has run. An error in the block rolls everything back.

        `begin` doubles as the health check. The pool's own would cost each transaction another round trip.
        """
        started = time.monotonic()
        with self._borrowed(started) as connection:
            if connection.try_begin(begin):
                yield connection
                return
        self._connections.drain()  # most likely the server restarted, so the others are dead as well
        with self._borrowed(started) as connection:
            connection.reply_seconds = _STATEMENT_SECONDS
            connection.execute(begin)
            yield connection

    def close(self) -> None:
        self._connections.close(_CLOSE_SECONDS)

    @contextmanager
    def _borrowed(self, started: float) -> Iterator[PooledConnection]:
        connection = self._acquire(started)
        try:
            yield connection
        except BaseException:
            connection.close()  # unlike a rollback, this needs no answer from the server
            raise
        finally:
            self._connections.putconn(connection)

    def _acquire(self, started: float) -> PooledConnection:
        """Waits for a connection, or raises the error of an attempt to connect that began after `started`.

        The pool connects in its own threads, and by itself would turn a wrong password into a mere timeout.
        """
        self._connections.open()
        while True:
            try:
                return self._connections.getconn(_FAILURE_POLL_SECONDS)
            except PoolTimeout:
                if self._last_failure:
                    error, attempted = self._last_failure
                    if attempted >= started:
                        raise error from None

    def _record_failure(self, error: Exception, attempted: float) -> None:
        self._last_failure = error, attempted
