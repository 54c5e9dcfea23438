"""Whether the gateway may call a server, and at which of its launches."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from mcp_hub_mcp import NAME
from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.errors import CallerError, OperatorError
from mcp_hub_mcp.gateway.errors import HeldError, NotRemoteError, label_of, who_can_approve
from mcp_hub_mcp.launch import HTTP, Launch
from mcp_hub_mcp.launch.values import HEADER_FLAGS
from mcp_hub_mcp.net.outbound import NotAllowedError, OutboundPolicy
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.trust.launch_changes import remote_address


def launch_to_call(server: Server, policy: OutboundPolicy) -> Launch:
    """The accepted launch at which a server is called. Raises an `ExpectedError` that says why there is none."""
    if not server.approved:
        raise CallerError(f"{label_of(server)} is not approved in the catalog, so it is not called.")
    if server.evidence.launch_changed_at:
        raise HeldError(
            f"{label_of(server)} is held, because its listing gives another address, command or headers than "
            f"those that were accepted. {who_can_approve(server)}"
        )
    if not _first_remote(server.launches):
        raise NotRemoteError(
            f"{label_of(server)} has no Streamable HTTP or SSE address of its own, and the gateway never runs "
            "a command."
        )
    launch = _first_remote(server.accepted_launches)
    if launch is None:
        raise OperatorError(
            f"{label_of(server)} is not in the catalog's history yet. A new listing can be called after the next "
            f"refresh, usually within minutes. If this lasts, the operator can find out why with `{NAME} doctor`."
        )
    if (host := host_of(launch)) and not policy.may_allow(host):
        raise NotAllowedError(
            f"{label_of(server)} is at {inline(host)}, which the operator has not allowed in "
            "MCP_HUB_CONNECT_HOSTS. get_install_config gives a config that connects to it directly."
        )
    return launch


def host_of(launch: Launch) -> str:
    """The host of a remote launch, or "" if its user supplies a part of it."""
    with suppress(ValueError):
        host = urlsplit(launch.url).hostname or ""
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
