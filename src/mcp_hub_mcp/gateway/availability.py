"""Which servers a user could call now, as far as can be told without contacting any. Search marks its hits so."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials import Credentials
from mcp_hub_mcp.gateway.routes import host_to_contact, launch_to_call
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.net.outbound import NotAllowedError, OutboundPolicy
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import LoadingCache
from mcp_hub_mcp.trust.model import Server

State = Literal["callable", "needs_credentials", "not_callable"]

_HOST_TTL_SECONDS = 60
_WAIT_SECONDS = 0.5  # a search does not wait longer for a name server or for the store


class Availability:
    """Judges servers by their listing, their last verification, the outbound policy and the user's connections."""

    def __init__(self, policy: OutboundPolicy, credentials: Credentials, background: Background) -> None:
        self._policy = policy
        self._credentials = credentials
        self._hosts: LoadingCache[str, bool] = LoadingCache("gateway_hosts", _HOST_TTL_SECONDS, background)

    async def states(self, servers: Sequence[Server], owner: str) -> list[State]:
        states = await asyncio.gather(*map(self._state_for_a_new_user, servers))
        connected: set[str] = set()
        if "needs_credentials" in states:
            with suppress(ExpectedError, TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    connected = await self._credentials.connected(owner)
        return [
            "callable" if state == "needs_credentials" and server.ref in connected else state
            for server, state in zip(servers, states, strict=True)
        ]

    async def _state_for_a_new_user(self, server: Server) -> State:
        verified = server.verification.state
        if server.verification.has_failed:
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
