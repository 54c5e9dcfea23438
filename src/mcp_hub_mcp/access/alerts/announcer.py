"""Has one replica, the announcer, deliver each piece of news.

The announcer is named in the store, where it leaves a heartbeat and the alerts that it has told. It is chosen in
advance, since the news may be that the store is down. Another takes over once it has itself seen the heartbeat stand
still, so neither a wrong clock nor an outage of the store changes the announcer.
"""

import asyncio
import json
import logging
import secrets
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, NoReturn, Self

from mcp_hub_mcp.access.alerts.model import Findings, Known, News, take_news
from mcp_hub_mcp.access.alerts.webhook import Webhook
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.storage import Store, Transaction

logger = logging.getLogger(__name__)

TAKE_OVER_SECONDS = 15
RETRY_FOR = timedelta(hours=1)

_FIRST_PAUSE_SECONDS = 1
_MAX_PAUSE_SECONDS = 120
_RESIGN_SECONDS = 1


class _Post(NamedTuple):
    """The row of `catalog_announcer`."""

    replica: str
    heartbeat: int
    told: str


class Announcer:
    """One replica's part. `failure` is that of its latest exchange with the store."""

    def __init__(self, store: Store, webhook: Webhook) -> None:
        self.failure: ExpectedError | None = None
        self._store = store
        self._webhook = webhook
        self._replica = secrets.token_hex(8)
        self._is_announcer: bool | None = None  # None until the store has said
        self._last_seen: tuple[_Post, float] | None = None  # another's heartbeat, and since when
        self._known: Known = {}
        self._undelivered: deque[News] = deque()
        self._has_news = asyncio.Event()
        self._outage = Outage(logger, "An alert has not been delivered yet.")
        self._background = Background()

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        self._background.keep_running("delivering alerts", self._keep_delivering)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        if self._is_announcer:  # so that the next one need not wait
            with suppress(ExpectedError, TimeoutError):
                async with asyncio.timeout(_RESIGN_SECONDS):
                    await self._store.write(_beat, self._replica, "", self._told())

    async def announce(self, findings: Findings) -> None:
        """Queues what is news, if this replica is the announcer. Call it every few seconds: it is the heartbeat too."""
        await self._meet_the_others()
        if self._is_announcer is None:  # nobody can be chosen, and silence would be worse than a repeat
            findings = Findings([it for it in findings.alerts if it.kind == "store_failing"], (), ())
        if self._is_announcer is not False:
            self._undelivered += take_news(self._known, findings)
            self._has_news.set()

    async def _meet_the_others(self) -> None:
        try:
            if self._is_announcer:
                post = await self._store.write(_beat, self._replica, self._replica, self._told())
            else:
                post = await self._store.read(_post)
                if self._is_vacant(post):
                    post = await self._store.write(_take_over, post, self._replica)
        except ExpectedError as error:
            self.failure, self._last_seen = error, None
            return
        is_announcer = post.replica == self._replica
        if not is_announcer:
            self._known = {}
        elif not self._is_announcer:
            self._known |= {key: frozenset(parts) for key, parts in json.loads(post.told).items()}
        self.failure, self._is_announcer = None, is_announcer

    def _is_vacant(self, post: _Post) -> bool:
        if self._last_seen is None or self._last_seen[0] != post:
            self._last_seen = (post, time.monotonic())
        return not post.replica or time.monotonic() - self._last_seen[1] >= TAKE_OVER_SECONDS

    def _told(self) -> str | None:
        """None while something is undelivered: the next announcer must then find it to be news."""
        return None if self._undelivered else json.dumps({key: sorted(it) for key, it in self._known.items()})

    async def _keep_delivering(self) -> NoReturn:
        """In order, so that a server never comes back before it has gone down."""
        while True:
            await self._has_news.wait()
            self._has_news.clear()
            while self._undelivered:
                await self._deliver(self._undelivered[0])
                self._undelivered.popleft()

    async def _deliver(self, news: News) -> None:
        """It is tried at least once, however long it has waited behind one that the receiver would not take."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            with self._outage.attempt():
                await self._webhook.post(news)
            if not self._outage.failure:
                return
            if datetime.now(UTC) + timedelta(seconds=pause) - news.noticed_at > RETRY_FOR:
                break
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)
        logger.warning("This alert was never delivered: %s", news.message)


def _post(transaction: Transaction) -> _Post:
    [row] = transaction.execute("SELECT replica, heartbeat, told FROM catalog_announcer")
    return _Post(*row)


def _take_over(transaction: Transaction, seen: _Post, replica: str) -> _Post:
    """Of several replicas that saw the same, the first succeeds."""
    transaction.execute(
        "UPDATE catalog_announcer SET replica = ?, heartbeat = heartbeat + 1 WHERE replica = ? AND heartbeat = ?",
        [replica, seen.replica, seen.heartbeat],
    )
    return _post(transaction)


def _beat(transaction: Transaction, replica: str, successor: str, told: str | None) -> _Post:
    transaction.execute(
        """UPDATE catalog_announcer SET replica = ?, heartbeat = heartbeat + 1, told = COALESCE(?, told)
           WHERE replica IN (?, '')""",
        [successor, told, replica],
    )
    return _post(transaction)
