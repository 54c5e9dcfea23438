"""A short-lived cache in which identical requests in flight share one load."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.metrics import CACHE_LOOKUPS

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_CAPACITY = 2000


class Cache(Generic[K, V]):
    """Values by key, loaded on demand in `background` so that one caller leaving does not fail the others.

    `seconds` is how long a value is fresh, or a function that says so. Failures are not kept.
    """

    def __init__(self, name: str, seconds: float | Callable[[V], float], background: Background) -> None:
        self._name, self._background = name, background
        self._lifetime = seconds if callable(seconds) else lambda value: seconds
        self._values: dict[K, tuple[V, float]] = {}
        self._loads: dict[K, asyncio.Future[V]] = {}
        self._hit, self._miss, self._merged = (
            CACHE_LOOKUPS.labels(name, way) for way in ("hit", "miss", "merged")
        )

    def last(self, key: K) -> tuple[V, float] | None:
        """The value and its age, however old."""
        kept = self._values.get(key)
        return kept and (kept[0], time.monotonic() - kept[1])

    def is_fresh(self, key: K) -> bool:
        kept = self.last(key)
        return kept is not None and kept[1] < self._lifetime(kept[0])

    async def get(self, key: K, load: Callable[[K], Awaitable[V]]) -> V:
        if self.is_fresh(key):
            self._hit.inc()
            return self._values[key][0]
        if key in self._loads:
            self._merged.inc()
        else:
            self._miss.inc()
            self._begin(key, load)
        return await asyncio.shield(self._loads[key])

    def items(self) -> list[tuple[K, V]]:
        return [(key, value) for key, (value, _) in self._values.items()]

    def clear(self) -> None:
        self._values.clear()

    def discard(self, key: K) -> None:
        self._values.pop(key, None)

    def _begin(self, key: K, load: Callable[[K], Awaitable[V]]) -> None:
        outcome = self._loads[key] = asyncio.get_running_loop().create_future()

        async def run() -> None:
            try:
                value = await load(key)
            except Exception as error:
                outcome.set_exception(error)
                outcome.exception()  # every caller may have left, which asyncio need not complain of
                if not isinstance(error, ExpectedError):
                    raise
            else:
                self._keep(key, value)
                outcome.set_result(value)
            finally:
                del self._loads[key]

        task = self._background.start(f"loading {self._name}", run)
        task.add_done_callback(lambda _: outcome.cancel())  # at shutdown, no caller is left waiting

    def _keep(self, key: K, value: V) -> None:
        self.discard(key)
        self._values[key] = (value, time.monotonic())
        if len(self._values) > _CAPACITY:
            self.discard(next(iter(self._values)))
