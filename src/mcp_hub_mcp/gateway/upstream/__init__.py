"""The gateway's MCP client: a session with a listed server, over Streamable HTTP or SSE.

It is not the SDK's client, which reports a refused connection, a 401 and a 500 alike, so that nobody could tell
whether a tool ran. That one also sends the caller's trace baggage along, and never recovers a lost session.
"""

from collections.abc import Callable

from mcp_hub_mcp.gateway.upstream.errors import WrongTransportError
from mcp_hub_mcp.gateway.upstream.http import Channel
from mcp_hub_mcp.gateway.upstream.session import Session
from mcp_hub_mcp.gateway.upstream.sse import SseSession
from mcp_hub_mcp.gateway.upstream.streamable import StreamableSession
from mcp_hub_mcp.launch.model import SSE
from mcp_hub_mcp.runtime.background import Background

__all__ = ["Channel", "Session", "open_session"]


async def open_session(channel: Channel, transport: str, background: Background) -> Session:
    """A session over `transport` or, since listings are often wrong about it, over the other one."""
    kinds: list[Callable[[Channel, Background], Session]] = [StreamableSession, SseSession]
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
