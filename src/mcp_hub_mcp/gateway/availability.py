"""Which servers a user could call now, as far as can be told without contacting any. Search marks its hits so."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials import Credentials
from mcp_hub_mcp.gateway.routes import host_of, launch_to_call
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.probe.outbound import NotAllowedError, OutboundPolicy
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import LoadingCache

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
        return await asyncio.gather(*(self._state(server, owner) for server in servers))

    async def _state(self, server: Server, owner: str) -> State:
        if server.evidence.verification.state in ("unreachable", "not_mcp"):
            return "not_callable"
        with suppress(ExpectedError, TimeoutError):
            launch = launch_to_call(server, self._policy)
            async with asyncio.timeout(_WAIT_SECONDS):
                if await self._is_allowed(server, launch):
                    return (
                        "needs_credentials"
                        if await self._lacks_credentials(server, launch, owner)
                        else "callable"
                    )
        return "not_callable"

    async def _is_allowed(self, server: Server, launch: Launch) -> bool:
        """A list of networks says nothing of a name until it is resolved, as verifying the server has done."""
        host = host_of(launch)
        if not host or server.evidence.verification.state in ("working", "needs_sign_in"):
            return True
        return await self._hosts.get(host, self._resolves_to_an_allowed_address)

    async def _resolves_to_an_allowed_address(self, host: str) -> bool:
        try:
            return bool(await self._policy.addresses_for(host))
        except (NotAllowedError, OSError):
            return False

    async def _lacks_credentials(self, server: Server, launch: Launch, owner: str) -> bool:
        if not launch.inputs and server.evidence.verification.state != "needs_sign_in":
            return False
        connection = await self._credentials.connection(owner, server.ref)
        return connection is None or connection.address != launch.url
