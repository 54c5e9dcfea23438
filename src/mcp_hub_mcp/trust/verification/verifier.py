"""Decides which servers are checked when, and hands the results to the catalog."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, NoReturn, Self

import httpx2

from mcp_hub_mcp.errors import BusyError, ExpectedError
from mcp_hub_mcp.launch.remote import RemoteAddress, remote_address
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.net.outbound import GuardedTransport, NotAllowedError, OutboundPolicy
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.metrics import VERIFICATIONS
from mcp_hub_mcp.trust.decision import block_of
from mcp_hub_mcp.trust.model import Server, Verification
from mcp_hub_mcp.trust.service import AssessedCatalog
from mcp_hub_mcp.trust.verification.check import CHECK_SECONDS, CheckResult, check, url_without_credentials
from mcp_hub_mcp.urls import parse_url

logger = logging.getLogger(__name__)

_MAX_AT_ONCE = 20
_START_GAP_SECONDS = 0.1  # a check takes some 20 ms of the event loop, and calls need most of the rest
_SAVE_SECONDS = 2  # how often a round's results so far are handed over
_LOOK_SECONDS = 2  # how often the catalog is looked at for servers that are due

_INTERVAL_SECONDS = 3600
_FIRST_RETRY_SECONDS = 60  # after a failure. The pause then grows with the length of the outage
_FALSE_ALARM_SECONDS = 60  # between checks that calls ask for, after one that found nothing new


class CheckTarget(NamedTuple):
    """A server whose address the policy may allow."""

    server: Server
    address: RemoteAddress
    url: str  # the address without credentials
    host: str


class Verifier:
    """Checks the catalog's approved remote servers, as far as `policy` allows."""

    def __init__(self, catalog: AssessedCatalog, policy: OutboundPolicy, network: Network) -> None:
        self._catalog = catalog
        self._policy = policy
        self._transport = GuardedTransport(policy, network)
        self._background = Background()
        self._left_alone_until: dict[tuple[str, str], float] = {}  # by ref and URL, after the policy refused
        self._doubted: dict[str, Server | None] = {}  # by ref. None while no further check is asked for
        # Replicas share their results. With intervals of their own, the first to be due spares the others.
        self._interval_scale = random.uniform(0.85, 1.15)

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        await self._transport.aclose()

    def start(self) -> None:
        """Keeps every server's verification fresh from now on."""
        self._background.keep_running("verifying servers", self._follow_catalog)

    def check_soon(self, server: Server) -> None:
        """Checks a server out of turn, because a call has found it otherwise than its last check did."""
        is_under_way = server.ref in self._doubted
        self._doubted[server.ref] = server
        if not is_under_way:
            self._background.start("verifying a server again", partial(self._check_while_doubted, server.ref))

    def target_for(self, server: Server) -> CheckTarget | Message:
        """What to connect to, or the reason why the server is not checked."""
        if block_of(server):
            return Message("verification.blocked")
        if not (address := remote_address(server.launches)):
            return Message("verification.no_address")
        if not (url := url_without_credentials(address.url)):
            return Message("verification.address_needs_a_value")
        try:
            host = httpx2.URL(url).raw_host.decode()
        except (httpx2.InvalidURL, ValueError):
            return Message("verification.invalid_url")
        return self._policy.why_not(host) or CheckTarget(server, address, url, host)

    async def verify(
        self, targets: Sequence[CheckTarget], on_done: Callable[[Server, CheckResult], None] = lambda *_: None
    ) -> None:
        """Checks these servers now, a few at a time, and returns when the catalog has the results."""
        results: list[tuple[Server, Verification]] = []
        free = asyncio.Semaphore(_MAX_AT_ONCE)

        async def check_one(target: CheckTarget) -> None:
            try:
                outcome = await self._check(target)
            finally:
                free.release()
            if outcome.verification.checked_at:
                results.append((target.server, outcome.verification))
            on_done(target.server, outcome)

        async def check_all() -> None:
            async with asyncio.TaskGroup() as checks:
                for target in targets:
                    await free.acquire()
                    checks.create_task(check_one(target))
                    await asyncio.sleep(_START_GAP_SECONDS)

        async with asyncio.TaskGroup() as group:
            checking = group.create_task(check_all())
            while results or not checking.done():
                await asyncio.wait([checking], timeout=_SAVE_SECONDS)
                batch, results[:] = results[:], []
                await self._catalog.record_verifications(batch)

    async def _check_while_doubted(self, ref: str) -> None:
        try:
            while doubted := self._doubted[ref]:
                self._doubted[ref] = None
                server = self._catalog.reassessed(doubted)
                if server.verification.has_failed != doubted.verification.has_failed:
                    continue  # a check since that call has settled it
                await self.verify(self.targets_among([server]))
                if self._catalog.reassessed(server).verification.has_failed == server.verification.has_failed:
                    await asyncio.sleep(_FALSE_ALARM_SECONDS)
        finally:
            del self._doubted[ref]

    async def _check(self, target: CheckTarget) -> CheckResult:
        try:
            await self._require_allowed(target.host)
            outcome = await check(target.address, target.url, self._transport)
        except (NotAllowedError, BusyError) as error:
            self._left_alone_until[target.server.ref, target.url] = time.monotonic() + _INTERVAL_SECONDS
            return CheckResult(Verification(reason=error.message))
        VERIFICATIONS.labels(outcome.verification.state).inc()
        return outcome._replace(verification=_following(target.server.verification, outcome.verification))

    async def _require_allowed(self, host: str) -> None:
        """Asked apart from the probe, to which a refusal would look like a server that is down."""
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                await self._policy.addresses_for(host)
        except (OSError, UnicodeError):
            if not self._policy.lists_name(host):  # the probe will report a listed name that is unknown
                raise NotAllowedError("verification.unresolved", host=host) from None

    async def _follow_catalog(self) -> NoReturn:
        servers: Sequence[Server] = ()
        targets: list[CheckTarget] = []
        while True:
            try:
                view, _ = await self._catalog.browse()
            except ExpectedError:
                pass  # the catalog reports its own outages
            else:
                if view.servers is not servers:
                    servers = view.servers
                    targets = await asyncio.to_thread(self.targets_among, servers)
                    await self._withdraw_checks_of_our_own_machine(servers)
                now = datetime.now(UTC)
                due = [target for target in targets if self._is_due(target, now)]
                random.shuffle(due)  # so that replicas which start together check different servers first
                # A part at a time: a new server, and another replica's results, are then seen soon.
                due.sort(key=lambda target: not target.server.in_house)
                if due:
                    await self.verify(due[: 10 * _MAX_AT_ONCE])
                    continue
            await asyncio.sleep(_LOOK_SECONDS)

    async def _withdraw_checks_of_our_own_machine(self, servers: Sequence[Server]) -> None:
        """What answered at `localhost` while only this machine called us says nothing of its users' machines."""
        now, reason = datetime.now(UTC), Message("verification.users_machine")
        withdrawn = [
            (server, Verification(checked_at=now, since=now, url=last.url, reason=reason))
            for server in servers
            if (last := server.verification).state != "not_checked"
            and self._policy.means_users_machine(parse_url(last.url).hostname)
        ]
        if withdrawn:
            await self._catalog.record_verifications(withdrawn)

    def targets_among(self, servers: Sequence[Server]) -> list[CheckTarget]:
        return [target for server in servers if isinstance(target := self.target_for(server), CheckTarget)]

    def _is_due(self, target: CheckTarget, now: datetime) -> bool:
        if self._left_alone_until.get((target.server.ref, target.url), 0) > time.monotonic():
            return False
        last = target.server.verification
        if not last.checked_at or not last.since:
            return True
        interval: float = _INTERVAL_SECONDS
        if last.has_failed:
            interval = min(
                interval, max(_FIRST_RETRY_SECONDS, (last.checked_at - last.since).total_seconds())
            )
        return abs((now - last.checked_at).total_seconds()) >= interval * self._interval_scale


def _following(last: Verification, new: Verification) -> Verification:
    """`new`, with what it carries over from the check before it."""
    new = replace(new, since=last.since if last.state == new.state and last.since else new.checked_at)
    if new.state == "working":
        return new
    # A server that is down for an hour should still be found by its tools.
    return replace(
        new,
        tools=last.tools,
        tools_complete=last.tools_complete,
        has_hidden_characters=last.has_hidden_characters,
    )
