"""The open sessions, one for each user and server, with the tools that each was last offered."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx2

from mcp_hub_mcp.access.rules import Verdict
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.gateway.credentials import Access
from mcp_hub_mcp.gateway.upstream import Channel, Session, list_tools, open_session
from mcp_hub_mcp.gateway.upstream.large import LargeMessages
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.metrics import GATEWAY_CONNECTIONS
from mcp_hub_mcp.trust.pins.definitions import INSTRUCTIONS, Definition, is_plain_name
from mcp_hub_mcp.trust.pins.service import Pins

MAX_CONNECTIONS = 500
MAX_CONNECTIONS_PER_USER = 32  # so that nobody can push everyone else's sessions out
IDLE_SECONDS = 600


@dataclass(frozen=True, slots=True)
class ToolList:
    """The tools that a server offered in `session`. The verdict on them holds for that session alone."""

    session: Session
    tools: dict[str, Definition]
    held: frozenset[str]  # the names of tools, and perhaps `INSTRUCTIONS`
    is_complete: bool
    listed_at: float
    tool_changes: int  # the session's count at that time
    refusals: tuple[Verdict, ...] = ()  # one for each tool that the access rules took out of it
    left_out: frozenset[str] = frozenset()  # the names of those tools, and of the blocked ones

    @property
    def held_names(self) -> list[str]:
        """The held tools that can be named to a model. An odd name is unreviewed text like any other."""
        return sorted(filter(is_plain_name, self.held))

    @property
    def instructions(self) -> Definition | None:
        """The server's instructions, if they are accepted."""
        return self.session.instructions if self.tools and INSTRUCTIONS not in self.held else None

    def is_valid_since(self, moment: float) -> bool:
        session = self.session
        return (
            self.listed_at >= moment and not session.is_retired and session.tool_changes == self.tool_changes
        )


class PooledSession:
    """One user's tie to one server. It opens a session when there is none, and replaces one that has failed."""

    def __init__(self, pool: "Pool", owner: str, server: str) -> None:
        self.calls = 0  # in flight
        self.last_used = time.monotonic()
        self._pool = pool
        self._owner = owner
        self._server = server
        self._opened_with: tuple[Launch, str] | None = None  # and the revision of the credentials
        self._tool_list: ToolList | None = None
        self._pinned_at: str | None = None  # of the pins that it was judged by
        self._lock = asyncio.Lock()  # calls that come together share one handshake and one list

    async def tool_list(self, launch: Launch, access: Access, since: float) -> ToolList:
        """The server's tools, from a list that was asked for no earlier than `since`."""
        async with self._lock:
            if self._opened_with != (launch, access.revision):
                self.close()
                self._opened_with = (launch, access.revision)
            if self._tool_list and self._tool_list.is_valid_since(since):
                return self._tool_list
            if self._tool_list and not self._tool_list.session.is_retired:
                try:
                    return await self._list(self._tool_list.session)
                except UpstreamError as error:  # listing is harmless, so a new session may try again
                    if error.retry_after is not None:
                        raise
            # The old session, in which the server may keep the user's state, ends only once a new one works.
            channel = Channel(self._pool.transport, access, self._pool.large_messages)
            session = await open_session(channel, launch.transport, self._pool.background)
            replaced = self._tool_list
            try:
                tool_list = await self._list(session)
            except UpstreamError:
                session.retire()
                raise
            if replaced:
                replaced.session.retire()
            return tool_list

    def close(self) -> Session | None:
        """Retires its session, if it has one, and returns that."""
        tool_list, self._tool_list = self._tool_list, None
        if tool_list is None:
            return None
        tool_list.session.retire()
        return tool_list.session

    async def _list(self, session: Session) -> ToolList:
        previous, listed_at, tool_changes = self._tool_list, time.monotonic(), session.tool_changes
        try:
            tools, is_complete = await list_tools(session)
            is_unchanged = previous and (previous.tools, previous.session.instructions) == (
                tools,
                session.instructions,
            )
            pins = self._pool.pins
            if (
                previous
                and is_unchanged
                and not previous.held
                and self._pinned_at == pins.pinned_at(self._server)
            ):
                held = previous.held  # what was accepted stays so
            else:
                offered = list(tools.values())
                if offered and session.instructions:  # alone, they would make an empty list the first
                    offered.append(session.instructions)
                held = await pins.find_held(self._server, self._owner, offered)
                self._pinned_at = pins.pinned_at(self._server)
        except UpstreamError:
            raise
        except BaseException:
            session.retire()  # also at a deadline, since a session that has gone silent may stay so
            raise
        self._tool_list = ToolList(session, tools, held, is_complete, listed_at, tool_changes)
        return self._tool_list


class Pool:
    """The connections, within their limits. The one that has been idle longest makes room for a new one."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, pins: Pins, background: Background) -> None:
        self.transport = transport
        self.pins = pins
        self.large_messages = LargeMessages()
        self.background = background
        # By owner and server, with the least recently used first.
        self._connections: OrderedDict[tuple[str, str], PooledSession] = OrderedDict()
        GATEWAY_CONNECTIONS.set_function(lambda: len(self._connections))

    @contextmanager
    def connection(self, owner: str, server: str) -> Iterator[PooledSession]:
        """The connection of `owner` to `server`, which stays open until the block ends."""
        key = (owner, server)
        if key not in self._connections:
            self._make_room(
                [other for other in self._connections if other[0] == owner], MAX_CONNECTIONS_PER_USER
            )
            self._make_room(list(self._connections), MAX_CONNECTIONS)
            self._connections[key] = PooledSession(self, owner, server)
        self._connections.move_to_end(key)
        connection = self._connections[key]
        connection.calls += 1
        try:
            yield connection
        finally:
            connection.calls -= 1
            connection.last_used = time.monotonic()

    def close_idle(self, seconds: float) -> None:
        """Closes the connections that have not been used for this long."""
        for key, connection in list(self._connections.items()):
            if not connection.calls and time.monotonic() - connection.last_used >= seconds:
                self._connections.pop(key).close()

    def close_those_of(self, owners: Collection[str]) -> None:
        """Closes these users' connections, but for any that a call is still using."""
        for key in [key for key, it in self._connections.items() if key[0] in owners and not it.calls]:
            self._connections.pop(key).close()

    async def close(self, seconds: float) -> None:
        """Closes all connections, and waits this long for their servers to hear of it."""
        sessions = [session for connection in self._connections.values() if (session := connection.close())]
        self._connections.clear()
        if sends := [task for session in sessions for task in session.best_effort_sends]:
            await asyncio.wait(sends, timeout=seconds)

    def _make_room(self, keys: list[tuple[str, str]], limit: int) -> None:
        """Closes idle connections among `keys` until one more fits. Those in use may pass the limit for a while."""
        excess = max(0, len(keys) + 1 - limit)
        for key in [key for key in keys if not self._connections[key].calls][:excess]:
            self._connections.pop(key).close()
