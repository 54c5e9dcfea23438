"""Takes usage to the store in the background, so that no search waits for a disk."""

import asyncio
import logging
import math
import time
from typing import NoReturn, Self

from mcp_hub_mcp.discovery.usage import writes
from mcp_hub_mcp.discovery.usage.events import InstallRequest, Search
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

_SAVE_SECONDS = 0.25
# A request waits this long, so that the search before it is in the store even if another replica answered that.
_SETTLE_SECONDS = 1
_RETRY_SECONDS = 5
_MAX_UNSAVED = 5000  # of each kind, while the store is down


class UsageRecorder:
    """Queues searches and requests for install configs, and saves them."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._secret = settings.secret_key.get_secret_value() if settings.secret_key else ""
        self._searches: list[Search] = []
        self._requests: list[InstallRequest] = []
        self._saving = asyncio.Lock()
        self._outage = Outage(logger, "Usage cannot be saved for now.")
        self._background = Background()

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        self._background.keep_running("saving usage", self._keep_saving)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        async with self._saving:  # cancelling a batch that waits for its turn at the store would lose it
            await self._background.__aexit__()
        await self._save(requested_before=math.inf)

    def note_search(self, search: Search) -> None:
        if len(self._searches) < _MAX_UNSAVED:
            self._searches.append(search)

    def note_request(self, request: InstallRequest) -> None:
        if len(self._requests) < _MAX_UNSAVED:
            self._requests.append(request)

    async def _keep_saving(self) -> NoReturn:
        while True:
            async with self._saving:
                await self._save(requested_before=time.time() - _SETTLE_SECONDS)
            await asyncio.sleep(_RETRY_SECONDS if self._outage.failure else _SAVE_SECONDS)

    async def _save(self, requested_before: float) -> None:
        """What cannot be saved goes back into the queue."""
        settled = [request for request in self._requests if request.at <= requested_before]
        if not self._searches and not settled:
            return
        searches, self._searches = self._searches, []
        self._requests = [request for request in self._requests if request.at > requested_before]
        with self._outage.attempt():
            await self._store.write(writes.record, searches, settled, self._secret)
        if self._outage.failure:
            self._searches = [*searches, *self._searches][:_MAX_UNSAVED]
            self._requests = [*settled, *self._requests][:_MAX_UNSAVED]
