"""The one deadline of a request to the gateway, from its arrival to its reply."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.errors import DeadlineError, StoreDeadlineError
from mcp_hub_mcp.storage import Store

_LAST_STEP_SECONDS = 0.5
_STALLED_SECONDS = 1  # a store that has kept anything waiting this long is what holds a request up


class Deadline:
    """Each step of a request runs within it, and says what to report if the time runs out there."""

    def __init__(self, seconds: float, store: Store) -> None:
        self.seconds = seconds
        self._at = asyncio.get_running_loop().time() + seconds
        self._store = store

    def allow_last_step(self) -> None:
        """Leaves a moment to finish in, or a result that came just in time would be lost."""
        self._at = max(self._at, asyncio.get_running_loop().time() + _LAST_STEP_SECONDS)

    @asynccontextmanager
    async def covering(self, late: Callable[[], ExpectedError]) -> AsyncIterator[None]:
        """Ends the block at the deadline, and raises `late()`."""
        try:
            async with asyncio.timeout_at(self._at):
                yield
        except TimeoutError:
            raise late() from None

    def finding_the_server(self) -> AbstractAsyncContextManager[None]:
        """Covers the first step, which asks the catalog and perhaps the Hub."""
        return self.covering(
            lambda: self.unless_the_store(DeadlineError("gateway.lookup_deadline", seconds=self.seconds))
        )

    def store_error(self) -> StoreDeadlineError:
        return StoreDeadlineError("gateway.store_deadline", seconds=self.seconds)

    def unless_the_store(self, error: ExpectedError) -> ExpectedError:
        """For a step that may have waited for the store, if only behind another call or a token's renewal."""
        is_stalled = self._store.longest_wait >= min(_STALLED_SECONDS, self.seconds / 2)
        return self.store_error() if is_stalled else error
