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
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe.model import Cause, Failure, ListedTool, Success, Transport
from mcp_hub_mcp.probe.quoting import Quoter
from mcp_hub_mcp.probe.tool_pages import ToolPage, read_all_pages

MAX_BYTES = 16 * 2**20
MAX_MESSAGES = 5_000

_REPORT_IT = Message("probe.report_it_fix")
_CLIENT = types.Implementation(name="mcp-hub-mcp", version=__version__)
_DISCOVER_SECONDS = 5
_UNANNOUNCED_LIST_SECONDS = 2


class Conversation:
    """One attempt to list a server's tools, within a time limit and a limit on what the server sends.

    The SDK reports most faults of a transport in the same words, or only logs them. So the transport's own
    code watches for them and calls `fail`. The first outcome stands: later ones are its consequences.
    """

    def __init__(
        self,
        transport: Transport,
        seconds: float,
        quote: Quoter,
        max_bytes: int = MAX_BYTES,
        revision: str = "",
    ) -> None:
        self.transport = transport
        self.seconds = seconds
        self.step = "initialize"
        self.connected = False
        self._quote = quote
        self._revision = revision
        self._null_fields: set[str] = set()
        self._outcome: Success | Failure | None = None
        self._outcome_if_refused: Success | None = None  # while a request is out that may be refused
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
        timeout = Message("probe.timeout", step=self.step, seconds=self.seconds)
        return self._outcome or Failure(Cause.TIMEOUT, timeout, Message("probe.timeout_fix"))

    def fail(self, failure: Failure) -> None:
        """End the conversation, from any task."""
        self._outcome = self._outcome or self._outcome_if_refused or failure
        self._scope.cancel()

    def count(self, size: int, messages: int) -> bool:
        """Count what the server has sent. Past the limits, end the conversation and return False."""
        self._bytes += size
        self._messages += messages
        if self._bytes > self._max_bytes:
            message = Message("probe.too_many_bytes", mebibytes=self._max_bytes // 2**20, step=self.step)
        elif self._messages > MAX_MESSAGES:
            message = Message("probe.too_many_messages", count=MAX_MESSAGES, step=self.step)
        else:
            return True
        self._outcome_if_refused = None  # a flood is no refusal
        self.fail(Failure(Cause.TOO_MUCH_OUTPUT, message, _REPORT_IT))
        return False

    async def _talk(self, session: ClientSession) -> None:
        # The outcome is settled before the connection closes, so that an error while closing cannot change it.
        try:
            await _handshake(session, self._revision)
            self.step = "tools/list"
            tools, cut_short = await self._list_tools(session)
        except (MCPError, ValidationError, RuntimeError) as error:
            self._outcome = self._outcome or self._explain(error)
        else:
            self._outcome = self._outcome or self._success(session, tools, cut_short)
        self._scope.deadline = anyio.current_time() + 1  # time to end an HTTP session politely

    async def _list_tools(self, session: ClientSession) -> tuple[list[types.Tool], Message | None]:
        """The tools on every page, and the reason if the list had to be cut short."""
        if not session.server_capabilities or session.server_capabilities.tools is None:
            # Some servers have tools and omit the capability, and some clients list them all the same.
            self._outcome_if_refused = self._success(session, [], None)
            with anyio.move_on_after(_UNANNOUNCED_LIST_SECONDS), suppress(MCPError, ValidationError):
                return await self._read_pages(session, self._outcome_if_refused)
            return [], None
        return await self._read_pages(session, None)

    async def _read_pages(
        self, session: ClientSession, if_refused: Success | None
    ) -> tuple[list[types.Tool], Message | None]:
        seen: list[types.Tool] = []

        async def read_page(cursor: str | None) -> ToolPage:
            # A server may refuse the cursor "" with an HTTP error, which calls `fail` and raises nothing here.
            self._outcome_if_refused = self._success(session, seen, None) if cursor == "" else if_refused
            params = None if cursor is None else types.PaginatedRequestParams(cursor=cursor)
            page = await session.list_tools(params=params)
            seen.extend(page.tools)
            self._null_fields.update(_null_fields(page))
            return ToolPage(page.tools, page.next_cursor)

        tools, cut_short = await read_all_pages(read_page, _names_of, (MCPError, ValidationError))
        if cut_short and cut_short.code == "probe.pages_repeat":
            tools = list({tool.name: tool for tool in tools}.values())
        return tools, cut_short

    def _success(self, session: ClientSession, tools: list[types.Tool], cut_short: Message | None) -> Success:
        quote, server = self._quote, session.server_info
        warnings = [cut_short] if cut_short else []
        if session.discover_result:
            warnings.append(Message("probe.refuses_initialize"))
        return Success(
            server_name=quote.line(server.name) if server else "",
            server_version=quote.line(server.version) if server else "",
            protocol_version=session.protocol_version or "",
            transport=self.transport,
            tools=tuple(quote.tool(_listed(tool)) for tool in tools),
            tools_complete=cut_short is None,
            warnings=tuple(warnings),
            seconds=time.monotonic() - self._started,
            null_fields=tuple(sorted(self._null_fields)),
        )

    def _explain(self, error: Exception) -> Failure:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError | anyio.BrokenResourceError | anyio.ClosedResourceError):
            message = Message("probe.connection_closed", step=self.step)
            return Failure(Cause.CONNECTION_FAILED, message, Message("probe.connection_closed_fix"))

        # Pydantic's own text holds a shortened copy of the input, in which `hide` could miss half a secret.
        # The SDK puts that text in its parse errors, so neither is quoted.
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            detail = self._quote.line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
            message = Message("probe.invalid_answer", step=self.step, detail=detail)
        elif isinstance(error, MCPError) and error.code == types.PARSE_ERROR:
            message = Message("probe.parse_error", step=self.step)
        elif isinstance(error, MCPError):
            text = self._quote.line(error.message)
            message = Message("probe.rpc_error", step=self.step, code=error.code, text=text)
        else:
            detail = self._quote.line(str(error) or type(error).__name__)
            message = Message("probe.step_failed", step=self.step, detail=detail)
        return Failure(Cause.PROTOCOL_ERROR, message, _REPORT_IT, speaks_mcp=self.step != "initialize")


def _names_of(tools: list[types.Tool]) -> set[str]:
    return {tool.name for tool in tools}


def _listed(tool: types.Tool) -> ListedTool:
    return ListedTool(
        name=tool.name,
        description=tool.description or "",
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        read_only=tool.annotations.read_only_hint if tool.annotations else None,
    )


def _null_fields(page: types.ListToolsResult) -> set[str]:
    names = {
        "next_cursor": "nextCursor",
        "description": "description",
        "annotations": "annotations",
        "output_schema": "outputSchema",
    }
    return {
        names[field]
        for part in (page, *page.tools)
        for field in part.model_fields_set & names.keys()
        if getattr(part, field) is None
    }


async def _initialize(session: ClientSession, revision: str) -> None:
    """As `session.initialize`, which can offer only the latest revision."""
    params = types.InitializeRequestParams(
        protocol_version=revision, capabilities=types.ClientCapabilities(), client_info=_CLIENT
    )
    session.adopt(await session.send_request(types.InitializeRequest(params=params), types.InitializeResult))
    await session.send_notification(types.InitializedNotification())


async def _handshake(session: ClientSession, revision: str) -> None:
    """Send `initialize`, and `server/discover` only if that is refused.

    The SDK's own order is the reverse. But most clients open with `initialize`, and some servers that work
    with them hang or crash on any other first message.
    """
    try:
        await (_initialize(session, revision) if revision else session.initialize())
    except ConnectionClosedError:
        raise
    except MCPError:
        with anyio.move_on_after(_DISCOVER_SECONDS), suppress(MCPError, ValidationError, RuntimeError):
            await session.discover()
            return
        raise
