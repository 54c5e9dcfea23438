"""Takes usage to the store in the background, so that no search waits for a disk."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable
from typing import NoReturn, Self

from mcp_hub_mcp.catalog.usage import writes
from mcp_hub_mcp.catalog.usage.events import InstallRequest, Search
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

_SAVE_SECONDS = 0.25
# A request waits this long, so that the search before it is in the store even if another replica answered that.
_SETTLE_SECONDS = 1
_RETRY_SECONDS = 5
_EXPIRY_SECONDS = 600
_MAX_UNSAVED = 5000  # of each kind, while the store is down


class UsageRecorder:
    """Queues searches and requests for install configs, saves them, and removes what has grown too old."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._days = settings.usage_days
        self._secret = settings.secret_key.get_secret_value() if settings.secret_key else ""
        self._searches: list[Search] = []
        self._requests: list[InstallRequest] = []
        self._failure = ""
        self._background = Background()

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        self._background.keep_running("saving usage", self._keep_saving)
        self._background.keep_running("expiring usage", self._keep_expiring)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        await self._attempt(self._save(requested_before=math.inf))

    def note_search(self, search: Search) -> None:
        if len(self._searches) < _MAX_UNSAVED:
            self._searches.append(search)

    def note_request(self, request: InstallRequest) -> None:
        if len(self._requests) < _MAX_UNSAVED:
            self._requests.append(request)

    async def _keep_saving(self) -> NoReturn:
        while True:
            worked = await self._attempt(self._save(requested_before=time.time() - _SETTLE_SECONDS))
            await asyncio.sleep(_SAVE_SECONDS if worked else _RETRY_SECONDS)

    async def _keep_expiring(self) -> NoReturn:
        while True:
            await self._attempt(self._store.write(writes.expire, time.time(), self._days))
            await asyncio.sleep(_EXPIRY_SECONDS)

    async def _save(self, requested_before: float) -> None:
        settled = [request for request in self._requests if request.at <= requested_before]
        if not self._searches and not settled:
            return
        searches, self._searches = self._searches, []
        self._requests = [request for request in self._requests if request.at > requested_before]
        try:
            # Shielded, so that a shutdown does not drop a batch that is waiting for its turn.
            await asyncio.shield(self._store.write(writes.record, searches, settled, self._secret))
        except ExpectedError:
            self._searches = [*searches, *self._searches][:_MAX_UNSAVED]
            self._requests = [*settled, *self._requests][:_MAX_UNSAVED]
            raise
        self._failure = ""

    async def _attempt(self, write: Awaitable[None]) -> bool:
        """Whether it worked. A failure is logged once, however long it lasts."""
        try:
            await write
        except ExpectedError as error:
            if str(error) != self._failure:
                logger.warning("Usage cannot be saved for now. %s", error)
            self._failure = str(error)
            return False
        return True
