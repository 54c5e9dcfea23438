"""Which servers a user could call now, as far as can be told without contacting any. Search marks its hits so.

What a call learns is evidence too. It counts at once for its own user. For the others it only has the server verified
again, since the failure may be due to that user's values.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials import Credentials
from mcp_hub_mcp.gateway.credentials.connections import Connection
from mcp_hub_mcp.gateway.credentials.service import USABLE
from mcp_hub_mcp.gateway.routes import host_to_contact, launch_to_call
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.net.outbound import NotAllowedError, OutboundPolicy
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import LoadingCache
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.verification.verifier import Verifier

State = Literal["callable", "needs_credentials", "not_callable"]

_HOST_TTL_SECONDS = 60
_WAIT_SECONDS = 0.5  # a search does not wait longer for a name server or for the store
_FINDING_LASTS = timedelta(minutes=10)
_MAX_FINDINGS = 10_000


class _Finding(NamedTuple):
    """Whether a server answered a user's latest call."""

    answered: bool
    at: datetime

    def stands_against(self, server: Server) -> bool:
        """Whether it is still the best evidence. A check that was only asked to sign in has not seen as much."""
        check = server.verification
        is_conclusive = check.state == "working" or check.has_failed
        if is_conclusive and check.checked_at and check.checked_at > self.at:
            return False
        return datetime.now(UTC) - self.at < _FINDING_LASTS


class Availability:
    """Judges servers by their listing and verification, what is allowed, and the user's connections and calls."""

    def __init__(
        self,
        policy: OutboundPolicy,
        credentials: Credentials,
        verifier: Verifier | None,
        access: Access,
        background: Background,
    ) -> None:
        self._policy = policy
        self._access = access
        self._credentials = credentials
        self._verifier = verifier
        self._findings: dict[tuple[str, str], _Finding] = {}  # by owner and server, the oldest first
        self._hosts: LoadingCache[str, bool] = LoadingCache("gateway_hosts", _HOST_TTL_SECONDS, background)

    def note_answer(self, server: Server, owner: str) -> None:
        if server.verification.has_failed:
            self._keep(server, owner, answered=True)
            self._verify_again(server)
        else:
            self._findings.pop((owner, server.ref), None)

    def note_failure(self, server: Server, owner: str, *, was_sent: bool) -> None:
        """A call that fails after it was sent may only have met a slow or faulty tool."""
        if not was_sent:
            self._keep(server, owner, answered=False)
        if not server.verification.has_failed:
            self._verify_again(server)

    async def states(self, servers: Sequence[Server], caller: Identity) -> list[State]:
        states = await asyncio.gather(*(self._state_without_credentials(it, caller) for it in servers))
        with suppress(ExpectedError, TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                connections = {it.server: it for it in await self._credentials.connections_of(caller.owner)}
                for index, server in enumerate(servers):
                    if states[index] != "not_callable" and (connection := connections.get(server.ref)):
                        states[index] = await self._state_with(connection, server, states[index])
        return states

    async def _state_with(self, connection: Connection, server: Server, without_it: State) -> State:
        state = await self._credentials.state_of(connection, launch_to_call(server, self._policy))
        # Such a connection is not sent. That the user once needed it counts, until the server is seen to work without.
        if state in ("moved", "unreadable") and server.verification.state == "working":
            return without_it
        return "callable" if state in USABLE else "needs_credentials"

    def _keep(self, server: Server, owner: str, *, answered: bool) -> None:
        self._findings.pop((owner, server.ref), None)
        self._findings[owner, server.ref] = _Finding(answered, datetime.now(UTC))
        if len(self._findings) > _MAX_FINDINGS:
            del self._findings[next(iter(self._findings))]

    def _verify_again(self, server: Server) -> None:
        if self._verifier:
            self._verifier.check_soon(server)

    def _is_down(self, server: Server, owner: str) -> bool:
        finding = self._findings.get((owner, server.ref))
        if finding and finding.stands_against(server):
            return not finding.answered
        return server.verification.has_failed

    async def _state_without_credentials(self, server: Server, caller: Identity) -> State:
        verified = server.verification.state
        if self._is_down(server, caller.owner) or not self._access.decide(caller, server).is_allowed:
            return "not_callable"
        with suppress(ExpectedError, TimeoutError):
            launch = launch_to_call(server, self._policy)
            async with asyncio.timeout(_WAIT_SECONDS):
                if await self._is_allowed(server, launch):
                    return "needs_credentials" if launch.inputs or verified == "needs_sign_in" else "callable"
        return "not_callable"

    async def _is_allowed(self, server: Server, launch: Launch) -> bool:
        """A list of networks says nothing of a name until it is resolved, as verifying the server has done."""
        host = host_to_contact(launch)
        if not host or server.verification.state in ("working", "needs_sign_in"):
            return True
        return await self._hosts.get(host, self._resolves_to_an_allowed_address)

    async def _resolves_to_an_allowed_address(self, host: str) -> bool:
        try:
            return bool(await self._policy.addresses_for(host))
        except (NotAllowedError, OSError):
            return False
