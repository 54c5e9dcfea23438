"""Whether the gateway may call a server, and at which of its launches."""

from collections.abc import Sequence
from contextlib import suppress

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.errors import NotRemoteError
from mcp_hub_mcp.launch import HTTP, Launch
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.launch.values import HEADER_FLAGS
from mcp_hub_mcp.net.outbound import NotAllowedError, OutboundPolicy
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.trust.decision import label_of, launches_to_call
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.urls import parse_url


def launch_to_call(server: Server, policy: OutboundPolicy) -> Launch:
    """The accepted launch at which a server is called. Raises an `ExpectedError` that says why there is none."""
    launch = _first_remote(launches_to_call(server))
    if launch is None:
        raise NotRemoteError("gateway.not_remote", server=label_of(server))
    host = host_to_contact(launch)
    if policy.means_users_machine(host):
        raise NotRemoteError("gateway.users_machine", server=label_of(server), host=inline(host))
    if host and not policy.may_allow(host):
        raise NotAllowedError("gateway.host_not_allowed", server=label_of(server), host=inline(host))
    return launch


def can_call(policy: OutboundPolicy, server: Server) -> bool:
    with suppress(ExpectedError):
        return bool(launch_to_call(server, policy))
    return False


def host_to_contact(launch: Launch) -> str:
    """The host of a remote launch as it is looked up, or "" if its user supplies a part of it."""
    host = parse_url(launch.url).hostname
    with suppress(UnicodeError):
        return "" if "${" in host else host.encode("idna").decode()
    return ""


def _first_remote(launches: Sequence[Launch]) -> Launch | None:
    """The launch at which the server is verified too. A later one is never tried: it may be another environment."""
    address = remote_address(launches)
    if address is None:
        return None
    listed = address.launch
    if not listed.command:
        return listed
    # A bridge such as mcp-remote only relays to its address, so that is called without it. What its options and
    # variables add to a request is not guessed at.
    if listed.env or any(arg.partition("=")[0] in HEADER_FLAGS for arg in listed.args):
        return None
    inputs = tuple(item for item in listed.inputs if f"${{{item.name}}}" in address.url)
    return Launch(address.transport or HTTP, url=address.url, inputs=inputs)
