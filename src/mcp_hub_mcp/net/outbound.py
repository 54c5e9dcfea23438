"""The outbound policy: which of the addresses that strangers list may be contacted.

Everything that connects to a listed address does so through a `GuardedTransport`:

    async with GuardedTransport(OutboundPolicy(settings.connect_hosts), Network.of(settings)) as transport:
        client = httpx2.AsyncClient(transport=transport)

Each request is checked by itself, so neither a redirect nor an address that a server names gets around the list.
"""

import asyncio
import socket
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.direct import transport_to
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.urls import is_loopback

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a host name's addresses, or raises `OSError`."""
Connector = Callable[[httpx2.URL], httpx2.AsyncBaseTransport]
"""Makes the transport for one origin. The requests that it is given name a checked address."""

# Never contacted, whatever the list says. Clouds hand out a machine's credentials at link-local addresses.
_FORBIDDEN = tuple(
    ip_network(network)
    for network in (
        *("169.254.0.0/16", "fe80::/10"),  # link-local
        *("fd00:ec2::254/128", "100.100.100.200/32"),  # the same service at AWS over IPv6, and at Alibaba
        *("0.0.0.0/8", "::/128"),  # "any address", which leads to this machine
        *("224.0.0.0/3", "ff00::/8"),  # multicast, reserved and broadcast
    )
)
_NAT64 = ip_network("64:ff9b::/96")

_ADDRESS_TTL_SECONDS = 30
_MAX_ORIGINS = 1_000
_CONNECT_SECONDS = 5  # for each address, so that one that is silent leaves time for the next

# A look-up cannot be interrupted, so a silent name server must not get the threads that searches run in.
_RESOLVING = ThreadPoolExecutor(16, "resolver")


class NotAllowedError(OperatorError):
    """The policy does not allow an address. Nothing was sent."""


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _RESOLVING, socket.getaddrinfo, host, None, 0, socket.SOCK_STREAM
    )
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class OutboundPolicy:
    """The operator's list of host names, addresses and networks. An empty one allows nothing.

    `exposed` says that our users are on other machines.
    """

    def __init__(self, rules: Sequence[str], resolve: Resolver = _resolve, *, exposed: bool = False) -> None:
        self._exposed = exposed
        self._networks = [ip_network(rule) for rule in rules if "/" in rule]
        self._names = [rule for rule in rules if "/" not in rule]
        self._resolve = resolve

    @property
    def is_empty(self) -> bool:
        return not self._networks and not self._names

    def lists_name(self, host: str) -> bool:
        return any(fnmatchcase(host.lower().rstrip("."), pattern) for pattern in self._names)

    def means_users_machine(self, host: str) -> bool:
        """Whether this is `localhost` or a name under it, and would lead us to another machine than it leads users."""
        return self._exposed and host.lower().rstrip(".").rpartition(".")[2] == "localhost"

    def why_not(self, host: str) -> Message | None:
        """Why `host` is refused, if that can be told without resolving it."""
        if address := _as_address(host):
            return self._why_refused(host, address)
        if self.means_users_machine(host):
            return Message("outbound.users_machine", host=host)
        # A name that is not listed is looked up only if it could lead into a listed network.
        could_be_inside = any(is_loopback(host) or not network.is_loopback for network in self._networks)
        return None if could_be_inside or self.lists_name(host) else Message("outbound.not_listed", host=host)

    def may_allow(self, host: str) -> bool:
        return self.why_not(host) is None

    async def addresses_for(self, host: str) -> list[Address]:
        """The addresses of `host` that may be contacted. Raises `NotAllowedError` if there is none."""
        if refusal := self.why_not(host):
            raise NotAllowedError(refusal)  # before any look-up, which would tell the name server of the host
        literal = _as_address(host)
        addresses = [literal] if literal else [ip_address(address) for address in await self._resolve(host)]

        # One forbidden address refuses the name: no honest server has one beside its real address.
        if any(map(_is_forbidden, addresses)):
            raise NotAllowedError("outbound.reserved_address", host=host)
        refusals = {address: self._why_refused(host, address) for address in addresses}
        if allowed := [address for address, refusal in refusals.items() if refusal is None]:
            return allowed
        raise NotAllowedError(
            next(filter(None, refusals.values()), Message("outbound.not_listed", host=host))
        )

    def _why_refused(self, host: str, address: Address) -> Message | None:
        if _is_forbidden(address):
            return Message("outbound.reserved_address", host=host)
        address = _unwrapped(address)
        networks = [network for network in self._networks if address in network]
        if address.is_loopback:
            if any(network.is_loopback for network in networks):  # listing 0.0.0.0/0 does not allow loopback
                return None
            return Message("outbound.own_machine", host=host, address=str(address))
        return None if networks or self.lists_name(host) else Message("outbound.not_listed", host=host)


def _as_address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it stands for one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_forbidden(address: Address) -> bool:
    return any(_unwrapped(address) in network for network in _FORBIDDEN)


class _Origin:
    """The connections to one scheme, host and port, and the addresses that were last checked for it."""

    def __init__(self, transport: httpx2.AsyncBaseTransport) -> None:
        self.transport = transport
        self.addresses: list[Address] = []
        self.expires_at = 0.0

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self.transport.handle_async_request(request)
        except AttributeError as error:
            # On uvloop, a connection that is reset as it opens has no socket left, which anyio does not expect.
            if error.name != "getpeername":
                raise
            raise httpx2.ConnectError("it was reset as soon as it was made") from None


class GuardedTransport(httpx2.AsyncBaseTransport):
    """An HTTP transport that sends each request to an address that the policy has checked.

    The address takes the name's place in the URL, so nothing below resolves the name again: not a proxy either.
    The Host header and the certificate check keep the name. It holds no cookies, so any clients can share it.
    """

    def __init__(self, policy: OutboundPolicy, network: Network, connect: Connector | None = None) -> None:
        self._policy = policy
        self._connect = connect or (lambda url: transport_to(str(url), network))
        # One pool for all would reuse a connection that was verified for one name for another at that address.
        self._origins: OrderedDict[tuple[str, str, int | None], _Origin] = OrderedDict()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        origin = await self._checked_origin(request.url, host)
        *others, last = origin.addresses
        for address in others:
            try:
                return await origin.send(_addressed(request, host, address))
            except (httpx2.ConnectError, httpx2.ConnectTimeout):  # so nothing was sent
                origin.addresses = [*(other for other in origin.addresses if other != address), address]
        return await origin.send(_addressed(request, host, last))

    async def aclose(self) -> None:
        while self._origins:
            await self._origins.popitem()[1].transport.aclose()

    async def _checked_origin(self, url: httpx2.URL, host: str) -> _Origin:
        key = (url.scheme, host, url.port)
        if (origin := self._origins.get(key)) and time.monotonic() < origin.expires_at:
            self._origins.move_to_end(key)
            return origin
        try:
            addresses = await self._policy.addresses_for(host)
        except OSError as error:
            raise httpx2.ConnectError(str(error)) from error
        origin = self._origins.pop(key, None) or _Origin(self._connect(url))
        origin.addresses, origin.expires_at = addresses, time.monotonic() + _ADDRESS_TTL_SECONDS
        self._origins[key] = origin
        if len(self._origins) > _MAX_ORIGINS:
            await self._origins.popitem(last=False)[1].transport.aclose()
        return origin


def _addressed(request: httpx2.Request, host: str, address: Address) -> httpx2.Request:
    """`request` as it is sent to one address of its host."""
    timeouts = request.extensions.get("timeout", {})
    timeouts = timeouts | {"connect": timeouts.get("connect") or _CONNECT_SECONDS}
    url = request.url if host == str(address) else request.url.copy_with(host=str(address))
    return httpx2.Request(
        request.method,
        url,
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": host, "timeout": timeouts},
    )
