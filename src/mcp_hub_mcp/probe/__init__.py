"""An MCP client that connects to a server, does the handshake and lists the tools, or says why it cannot.

It calls no tool, and offers the server no sampling, roots or elicitation.
"""

import ssl
from collections.abc import Callable

import httpx2

from mcp_hub_mcp.probe.conversation import MAX_BYTES
from mcp_hub_mcp.probe.model import Cause, Command, Endpoint, Failure, ListedTool, Success
from mcp_hub_mcp.probe.quoting import Quoter
from mcp_hub_mcp.probe.remote import probe_endpoint
from mcp_hub_mcp.probe.sdk_logs import sdk_logs_muted
from mcp_hub_mcp.probe.stdio import probe_command

__all__ = ["Cause", "Command", "Endpoint", "Failure", "ListedTool", "Success", "probe"]


async def probe(
    target: Command | Endpoint,
    *,
    timeout: float,  # noqa: ASYNC109 - running out is a result to explain, which a caller's own scope could not do
    hide: Callable[[str], str],
    ssl_context: ssl.SSLContext | None = None,
    http_transport: httpx2.AsyncBaseTransport | None = None,
    max_bytes: int = MAX_BYTES,
    raw_tools: bool = False,
) -> Success | Failure:
    """Try one server. Whatever the server does, the outcome is returned and not raised.

    The server has `timeout` seconds to list its tools. Stopping its processes, or looking for the address
    that would have worked, can take some seconds more.

    `hide` removes secrets from a text, and is applied to all that the result quotes. With `raw_tools`, the tools
    are left as they were sent: cleaning megabytes of them would hold the event loop for seconds.

    `http_transport` carries every HTTP request in place of the default, which uses `ssl_context` and the
    environment's proxy. It stays open, so probes can share it, and it can refuse a request by raising
    an `ExpectedError`. `max_bytes` is how much a server may send over HTTP.
    """
    quote = Quoter(hide, raw_tools)
    with sdk_logs_muted():
        if isinstance(target, Command):
            return await probe_command(target, timeout, quote)
        return await probe_endpoint(target, timeout, quote, ssl_context, http_transport, max_bytes)
