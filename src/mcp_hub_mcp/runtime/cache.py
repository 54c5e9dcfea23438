"""A short-lived cache that loads what it lacks, and in which identical requests share one load."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.metrics import CACHE_LOOKUPS

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_CAPACITY = 2000  # past it, the value that was loaded longest ago is dropped


class Cached(NamedTuple, Generic[V]):
    """A value, and the seconds since it was loaded."""

    value: V
    age: float


class LoadingCache(Generic[K, V]):
    """Values by key, each loaded when it is first asked for and again once it has expired.

    `time_to_live` is in seconds, or a function that gives them for a value. An expired value stays, for `peek`.
    Failures are not kept. Loads run in `background`, so that one caller leaving does not fail the others.
    `name` labels the metrics.
    """

    def __init__(self, name: str, time_to_live: float | Callable[[V], float], background: Background) -> None:
        self._name = name
        self._background = background
        self._time_to_live = time_to_live if callable(time_to_live) else lambda value: time_to_live
        self._entries: dict[K, tuple[V, float]] = {}  # each with the time of its load, oldest first
        self._loads: dict[K, asyncio.Future[V]] = {}
        self._hits = CACHE_LOOKUPS.labels(name, "hit")
        self._misses = CACHE_LOOKUPS.labels(name, "miss")
        self._merges = CACHE_LOOKUPS.labels(name, "merged")

    async def get(self, key: K, load: Callable[[K], Awaitable[V]]) -> V:
        """The fresh value, or else the result of the load under way, or else that of `load(key)`."""
        outcome = self.request(key, load)
        return outcome.result() if outcome.done() else await asyncio.shield(outcome)

    def request(self, key: K, load: Callable[[K], Awaitable[V]]) -> asyncio.Future[V]:
        """As `get`, for a caller who has more to do meanwhile. Others share the future, so it must not be cancelled."""
        if self.is_fresh(key):
            self._hits.inc()
            outcome = asyncio.get_running_loop().create_future()
            outcome.set_result(self._entries[key][0])
            return outcome
        if key in self._loads:
            self._merges.inc()
        else:
            self._misses.inc()
            self._start_load(key, load)
        return self._loads[key]

    def is_fresh(self, key: K) -> bool:
        if key not in self._entries:
            return False
        value, loaded_at = self._entries[key]
        return time.monotonic() - loaded_at < self._time_to_live(value)

    def peek(self, key: K) -> Cached[V] | None:
        """The value, even if it has expired. Nothing is loaded."""
        if key not in self._entries:
            return None
        value, loaded_at = self._entries[key]
        return Cached(value, time.monotonic() - loaded_at)

    def items(self) -> list[tuple[K, V]]:
        return [(key, value) for key, (value, _) in self._entries.items()]

    def clear(self) -> None:
        self._entries.clear()

    def discard(self, key: K) -> None:
        self._entries.pop(key, None)

    def _start_load(self, key: K, load: Callable[[K], Awaitable[V]]) -> None:
        outcome = self._loads[key] = asyncio.get_running_loop().create_future()

        async def run() -> None:
            try:
                value = await load(key)
            except Exception as error:
                outcome.set_exception(error)
                outcome.exception()  # marks it as seen, or asyncio would complain when every caller has left
                if not isinstance(error, ExpectedError):
                    raise
            else:
                self._store(key, value)
                outcome.set_result(value)
            finally:
                del self._loads[key]

        task = self._background.start(f"loading {self._name}", run)
        task.add_done_callback(lambda _: outcome.cancel())  # at shutdown, no caller is left waiting

    def _store(self, key: K, value: V) -> None:
        self.discard(key)  # so that it moves to the end
        self._entries[key] = (value, time.monotonic())
        if len(self._entries) > _CAPACITY:
            self.discard(next(iter(self._entries)))
