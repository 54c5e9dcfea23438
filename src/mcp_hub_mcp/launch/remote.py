"""Where a server is reached over HTTP, whether its launch names the address or a bridge relays to it."""

from collections.abc import Sequence
from typing import NamedTuple

from mcp_hub_mcp.launch.addresses import bridged_url, transport_suggested_by
from mcp_hub_mcp.launch.model import HTTP, PLACEHOLDER, SSE, Launch

# A listing's own value for one of these would be somebody's key, whatever it looks like.
CREDENTIAL_HEADERS = ("authorization", "cookie")
# With these a listing could reach another site at the same address, or garble a request.
TRANSPORT_HEADERS = (
    *("host", "connection", "content-length", "transfer-encoding", "upgrade", "te"),
    *("proxy-authorization", "mcp-session-id"),
)


class RemoteAddress(NamedTuple):
    """Where a server is reached over HTTP. `url` may hold placeholders for the inputs of `launch`."""

    url: str
    transport: str  # as it is listed. Empty behind a bridge, which tries both
    launch: Launch


def remote_address(launches: Sequence[Launch]) -> RemoteAddress | None:
    """The first address among the launches, or None for a server that its users must start themselves."""
    for launch in launches:
        if launch.url and not launch.command and launch.transport in (HTTP, SSE):
            return RemoteAddress(launch.url, launch.transport, launch)
        if launch.command and (url := bridged_url(launch)):
            return RemoteAddress(url, SSE if transport_suggested_by(url) == SSE else "", launch)
    return None


def headers_to_send(launch: Launch) -> dict[str, str]:
    """The listed headers that the gateway and verification send. Some may hold placeholders for a user's values."""
    return {
        name: text
        for name, text in launch.headers.items()
        if name.lower() not in TRANSPORT_HEADERS
        and (name.lower() not in CREDENTIAL_HEADERS or PLACEHOLDER.search(text))
    }
