"""Looks, every few seconds, for what needs the operator. Each finding gives a log line, a gauge and a webhook."""

import asyncio
import hashlib
import logging
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn, get_args

from mcp_hub_mcp.access.alerts.model import Alert, Findings, Kind, Known, take_news
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.metrics import ALERTS
from mcp_hub_mcp.trust.decision import block_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.view import View
from mcp_hub_mcp.usecases.approve import Waiting, waiting_in
from mcp_hub_mcp.usecases.services import Services

if TYPE_CHECKING:
    from mcp_hub_mcp.access.alerts.announcer import Announcer

logger = logging.getLogger(__name__)

LOOK_SECONDS = 3

# Or three refresh intervals, if that is less. A restart of the Hub or the store is shorter.
_LASTING_SECONDS = 120
_OF_SERVERS: tuple[Kind, ...] = ("approval_waiting", "server_down", "secret_in_listing")


class Watch:
    """One replica's watch. Without an `announcer` there is no webhook."""

    def __init__(self, services: Services, announcer: "Announcer | None") -> None:
        settings = services.settings
        self._services = services
        self._announcer = announcer
        # One person's own server has no operator to tell, and leaves the Hub alone while they are not asking.
        self._reads_unasked = bool(announcer or settings.exposed or settings.authenticates)
        self._lasting_seconds = min(_LASTING_SECONDS, 3 * settings.refresh_seconds)
        self._failing_since: dict[str, float] = {}
        self._of_view: tuple[View, list[Alert], list[Alert]] = (View(), [], [])
        self._logged: Known = {}

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self.look()

    async def look(self) -> None:
        findings = await self._find()
        for news in take_news(self._logged, findings):
            level = logging.INFO if news.has_ended else logging.WARNING
            fields = {"event": "alert", "type": news.type, **news.data}
            # The demo's alerts are part of its sample data.
            logger.log(
                logging.DEBUG if self._services.demo else level, "%s", news.message, extra={"fields": fields}
            )
        counts = Counter(key.partition(" ")[0] for key in self._logged)
        for kind in get_args(Kind):
            ALERTS.labels(kind).set(counts[kind])
        if self._announcer:
            await self._announcer.announce(findings)

    async def _find(self) -> Findings:
        services, catalog = self._services, self._services.catalog
        if self._reads_unasked:
            with suppress(ExpectedError):  # the mirrors keep their failures
                await catalog.refresh()
        store_failure = catalog.history_failure or (self._announcer and self._announcer.failure)
        waiting = None
        if not catalog.history_failure and catalog.view.servers:
            try:
                waiting = await waiting_in(services, catalog.view)
            except ExpectedError as error:
                store_failure = error

        failing, working = self._of_servers(catalog.view)
        alerts, ended = [*failing, *map(_waiting_alert, waiting or ())], [*working]
        mirrors, now = catalog.listings.mirrors, time.monotonic()
        failures = [
            (Alert("source_failing", name, mirror.source.title), mirror.failure)
            for name, mirror in mirrors.items()
            if mirror.failure
            or mirror.busy_since is None  # of a first read that is under way, nothing is known
        ]
        for alert, failure in [*failures, (Alert("store_failing"), store_failure)]:
            if not failure:
                self._failing_since.pop(alert.key, None)
                ended.append(alert)
            elif now - self._failing_since.setdefault(alert.key, now) >= self._lasting_seconds:
                alerts.append(alert)
        (alerts if services.access.failure else ended).append(Alert("access_file_bad"))

        whole = [
            name for name, it in mirrors.items() if waiting is not None and it.snapshot and not it.is_loading
        ]
        return Findings(
            alerts, ended, [Alert(kind, f"{name}:").key for kind in _OF_SERVERS for name in whole]
        )

    def _of_servers(self, view: View) -> tuple[list[Alert], list[Alert]]:
        """The alerts about the company's own servers, and those that are seen not to hold."""
        if view is not self._of_view[0]:
            ours = [server for server in view.servers if server.in_house]
            alerts = [_about(it, "secret_in_listing") for it in ours if it.has_exposed_secret]
            checked = [server for server in ours if server.verification.checked_at and not block_of(server)]
            alerts += [_about(it, "server_down") for it in checked if it.verification.has_failed]
            working = [_about(it, "server_down") for it in checked if not it.verification.has_failed]
            self._of_view = (view, alerts, working)
        return self._of_view[1:]


def _about(server: Server, kind: Kind) -> Alert:
    since = server.verification.since if kind == "server_down" else server.updated_at
    return Alert(kind, server.ref, server.name, server.id, since)


def _waiting_alert(waiting: Waiting) -> Alert:
    """A held tool counts by its name: one whose description has the time in it would otherwise be news each time."""
    server, change = waiting.server, waiting.launch_change
    texts = [*(tool.name for tool in waiting.tools), *([repr(server.launches)] if change else [])]
    parts = frozenset(hashlib.sha256(repr(text).encode()).hexdigest()[:12] for text in texts)
    return Alert("approval_waiting", server.ref, server.name, server.id, waiting.since, parts)
