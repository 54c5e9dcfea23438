"""The gateway's MCP client: a session with a listed server, over Streamable HTTP or SSE.

docs/contributing/architecture.md says why it is not the SDK's client.

    session.py                  the handshake, requests and their answers. errors.py sorts their failures
    delivery.py                 what is known of a call's fate
    streamable.py, sse.py       the two transports, on http.py's requests
    events.py, messages.py      reading what the server sends. large.py bounds the memory that this takes
    answers.py, tool_list.py    a call's result, and the list of tools
"""

from collections.abc import Callable

from mcp_hub_mcp.gateway.upstream.errors import WrongTransportError
from mcp_hub_mcp.gateway.upstream.http import Channel
from mcp_hub_mcp.gateway.upstream.session import Session
from mcp_hub_mcp.gateway.upstream.sse import SseClientSession
from mcp_hub_mcp.gateway.upstream.streamable import StreamableClientSession
from mcp_hub_mcp.gateway.upstream.tool_list import list_tools
from mcp_hub_mcp.launch.model import SSE
from mcp_hub_mcp.runtime.background import Background

__all__ = ["Channel", "Session", "list_tools", "open_session"]


async def open_session(channel: Channel, transport: str, background: Background) -> Session:
    """A session over `transport` or, since listings are often wrong about it, over the other one."""
    kinds: list[Callable[[Channel, Background], Session]] = [StreamableClientSession, SseClientSession]
    listed, other = reversed(kinds) if transport == SSE else kinds
    try:
        return await _opened(listed(channel, background))
    except WrongTransportError as first_error:
        try:
            return await _opened(other(channel, background))
        except WrongTransportError:
            raise first_error from None


async def _opened(session: Session) -> Session:
    try:
        await session.open()
    except BaseException:
        session.retire()
        raise
    return session
