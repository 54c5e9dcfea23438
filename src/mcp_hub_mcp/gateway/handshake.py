"""Tries a user's credentials at a server, as the site does when they are saved."""

import httpx2

from mcp_hub_mcp.gateway.credentials import Access
from mcp_hub_mcp.gateway.upstream import Channel, list_tools, open_session
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.runtime.background import Background


async def try_handshake(
    transport: httpx2.AsyncBaseTransport, background: Background, launch: Launch, access: Access
) -> None:
    """Opens a session of its own and lists the tools, or raises what a call would. No tool is called or pinned."""
    session = await open_session(Channel(transport, access), launch.transport, background)
    try:
        await list_tools(session)
    finally:
        session.retire()
