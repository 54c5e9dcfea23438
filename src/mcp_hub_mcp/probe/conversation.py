"""What a probe says to a server over any transport: the handshake, and then `tools/list`."""

import time
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.client.session import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from mcp_hub_mcp import __version__
from mcp_hub_mcp.probe.model import Cause, Failure, ListedTool, Success, Transport
from mcp_hub_mcp.probe.quoting import Quoter

MAX_BYTES = 16 * 2**20
MAX_MESSAGES = 5_000
MAX_TOOLS = 1_000
MAX_PAGES = 200

REPORT_IT = "Check that the server is up to date. If it is, report this to whoever maintains it."

_CLIENT = types.Implementation(name="mcp-hub-mcp", version=__version__)
_DISCOVER_SECONDS = 5


class Conversation:
    """One attempt to list a server's tools, within a time limit and a limit on what the server sends.

    The SDK reports most faults of a transport in the same words, or only logs them. So the transport's own
    code watches for them and calls `fail`. The first outcome stands: later ones are its consequences.
    """

    def __init__(
        self, transport: Transport, seconds: float, quote: Quoter, max_bytes: int = MAX_BYTES
    ) -> None:
        self.transport = transport
        self.seconds = seconds
        self.step = "initialize"
        self.connected = False
        self._quote = quote
        self._outcome: Success | Failure | None = None
        self._started = time.monotonic()
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + seconds)
        self._max_bytes = max_bytes
        self._bytes = 0
        self._messages = 0

    async def run(self, connection: AbstractAsyncContextManager[Any]) -> Success | Failure:
        """Talk over `connection`, which yields the pair of streams that the SDK's transports do."""
        try:
            with self._scope:
                async with connection as (read, write):
                    self.connected = True
                    async with ClientSession(read, write, client_info=_CLIENT) as session:
                        await self._talk(session)
        except Exception as error:  # noqa: BLE001 - a server can make the SDK raise nearly anything
            self.fail(self._explain(error))
        return self._outcome or Failure(
            Cause.TIMEOUT,
            f"The server did not answer {self.step} within {self.seconds:g} s.",
            "Allow more time if the server is slow to start. Otherwise see its log for what it is waiting on.",
        )

    def fail(self, failure: Failure) -> None:
        """End the conversation, from any task."""
        self._outcome = self._outcome or failure
        self._scope.cancel()

    def count(self, size: int, messages: int) -> bool:
        """Count what the server has sent. Past the limits, end the conversation and return False."""
        self._bytes += size
        self._messages += messages
        if self._bytes <= self._max_bytes and self._messages <= MAX_MESSAGES:
            return True
        amount = (
            f"{self._max_bytes // 2**20} MiB"
            if self._bytes > self._max_bytes
            else f"{MAX_MESSAGES:,} messages"
        )
        message = f"The server sent more than {amount} without finishing its answer to {self.step}."
        self.fail(Failure(Cause.TOO_MUCH_OUTPUT, message, REPORT_IT))
        return False

    async def _talk(self, session: ClientSession) -> None:
        # The outcome is settled before the connection closes, so that a rough goodbye cannot change it.
        try:
            await _handshake(session)
            self.step = "tools/list"
            tools, cut_short = await _list_tools(session)
        except (MCPError, ValidationError, RuntimeError) as error:
            self._outcome = self._outcome or self._explain(error)
        else:
            self._outcome = self._outcome or self._success(session, tools, cut_short)
        self._scope.deadline = anyio.current_time() + 1  # time to end an HTTP session politely

    def _success(self, session: ClientSession, tools: list[types.Tool], cut_short: str | None) -> Success:
        quote, server = self._quote, session.server_info
        warnings = []
        if cut_short:
            warnings.append(cut_short)
        if session.discover_result:
            warnings.append("The server refuses initialize, so clients that still send it cannot connect.")
        return Success(
            server_name=quote.line(server.name) if server else "",
            server_version=quote.line(server.version) if server else "",
            protocol_version=session.protocol_version or "",
            transport=self.transport,
            tools=tuple(quote.tool(_listed(tool)) for tool in tools),
            tools_complete=cut_short is None,
            warnings=tuple(warnings),
            seconds=time.monotonic() - self._started,
        )

    def _explain(self, error: Exception) -> Failure:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError | anyio.BrokenResourceError | anyio.ClosedResourceError):
            message = f"The server closed the connection before it answered {self.step}."
            return Failure(Cause.CONNECTION_FAILED, message, "See the server's log for the reason.")

        # Pydantic's own text holds a shortened copy of the input, in which `hide` could miss half a secret.
        # The SDK puts that text in its parse errors, so neither is quoted.
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            detail = self._quote.line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
            message = f"The server's answer to {self.step} is not valid MCP ({detail})."
        elif isinstance(error, MCPError) and error.code == types.PARSE_ERROR:
            message = f"{self.step} ended in a JSON-RPC parse error."
        elif isinstance(error, MCPError):
            message = f'The server answered {self.step} with error {error.code}: "{self._quote.line(error.message)}".'
        else:
            message = f"{self.step} failed: {self._quote.line(str(error) or type(error).__name__)}."
        return Failure(Cause.PROTOCOL_ERROR, message, REPORT_IT, speaks_mcp=self.step != "initialize")


def _listed(tool: types.Tool) -> ListedTool:
    return ListedTool(
        name=tool.name,
        description=tool.description or "",
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        read_only=tool.annotations.read_only_hint if tool.annotations else None,
    )


async def _handshake(session: ClientSession) -> None:
    """Send `initialize`, and `server/discover` only if that is refused.

    The SDK's own order is the reverse. But most clients open with `initialize`, and some servers that work
    with them hang or crash on any other first message.
    """
    try:
        await session.initialize()
    except ConnectionClosedError:
        raise
    except MCPError:
        with anyio.move_on_after(_DISCOVER_SECONDS), suppress(MCPError, ValidationError, RuntimeError):
            await session.discover()
            return
        raise


async def _list_tools(session: ClientSession) -> tuple[list[types.Tool], str | None]:
    """The tools on every page, and the reason if the list had to be cut short."""
    tools: list[types.Tool] = []
    if not session.server_capabilities or session.server_capabilities.tools is None:
        return tools, None

    params = None
    cursors = set()
    for _ in range(MAX_PAGES):
        page = await session.list_tools(params=params)
        if page.next_cursor in cursors:
            return (
                tools,
                "The server's pages of tools repeat, so a client that reads them all never finishes.",
            )
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            return tools[:MAX_TOOLS], f"The server has more than {MAX_TOOLS:,} tools. The rest were left out."
        if not page.next_cursor:
            return tools, None
        cursors.add(page.next_cursor)
        params = types.PaginatedRequestParams(cursor=page.next_cursor)
    return tools, f"The server has more than {MAX_PAGES} pages of tools. The rest were left out."
