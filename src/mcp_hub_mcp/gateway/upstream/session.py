"""What a session does over any transport: the handshake, requests and their answers, progress and cancelling."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import mcp_types as types
from mcp.shared.dispatcher import coerce_request_id
from mcp.shared.inbound import (
    X_MCP_HEADER_KEY,
    encode_header_value,
    find_invalid_x_mcp_header,
    mcp_param_headers,
    x_mcp_header_map,
)
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import ExpectedError, UpstreamError
from mcp_hub_mcp.gateway.upstream.errors import (
    NotRunError,
    QuestionError,
    RpcError,
    SessionLostError,
    WrongTransportError,
)
from mcp_hub_mcp.gateway.upstream.http import Channel
from mcp_hub_mcp.gateway.upstream.messages import RpcMessage, read_messages, without_secrets
from mcp_hub_mcp.gateway.upstream.spans import traced
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.trust.pins.definitions import Definition, read_instructions

Progress = Callable[[float, float | None, str], Awaitable[None]]

_CLIENT_INFO = {"name": NAME, "version": __version__}
# What takes the handshake's place in each request, since 2026-07-28. We offer no elicitation, sampling or roots.
_ENVELOPE = {
    types.PROTOCOL_VERSION_META_KEY: LATEST_MODERN_VERSION,
    types.CLIENT_INFO_META_KEY: _CLIENT_INFO,
    types.CLIENT_CAPABILITIES_META_KEY: {},
}
_QUESTIONS = ("elicitation/create", "sampling/createMessage", "roots/list")
_QUESTION_CODES = (types.MISSING_REQUIRED_CLIENT_CAPABILITY, types.URL_ELICITATION_REQUIRED)
_BEST_EFFORT_SECONDS = 3  # for a message whose fate changes nothing for us


@dataclass
class Pending:
    """A request that waits for its answer."""

    answer: asyncio.Future[RpcMessage | ExpectedError]
    on_progress: Progress | None
    met_a_question: bool = False

    def settle(self, answer: RpcMessage | ExpectedError) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


class Answer(NamedTuple):
    """A request's result. `met_a_question` says that the server asked something on the way, and got no answer."""

    result: RpcMessage
    met_a_question: bool = False


class Session(ABC):
    """One user's session with one server. A subclass carries its messages."""

    def __init__(self, channel: Channel, background: Background) -> None:
        self.channel = channel
        self.version = ""  # of the protocol, once it is known
        self.instructions: Definition | None = None  # from the handshake
        self.is_retired = False
        self.tool_changes = 0  # how often the server has said that its tools changed
        self.best_effort_sends: set[asyncio.Task[None]] = set()  # cancellations and DELETEs under way
        self._background = background
        self._pending: dict[int | str, Pending] = {}
        self._ids = itertools.count(1)

    @property
    def is_stateless(self) -> bool:
        """Whether the server speaks a revision that has no handshake."""
        return self.version == LATEST_MODERN_VERSION

    async def open(self) -> None:
        """Sends `initialize`, and `server/discover` only if that is refused. probe/conversation.py says why."""
        hello = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT_INFO}
        try:
            greeting, _ = await self.request("initialize", hello)
        except WrongTransportError:
            if not await self._discover():
                raise
        except RpcError as refusal:  # whose words are not quoted, since other services speak JSON-RPC too
            if not await self._discover():
                raise WrongTransportError("forwarding.handshake_refused", error_code=refusal.code) from None
        else:
            if greeting.get("protocolVersion") not in HANDSHAKE_PROTOCOL_VERSIONS:
                raise UpstreamError("forwarding.unknown_revision")
            self.version = greeting["protocolVersion"]
            self.instructions = read_instructions(greeting.get("instructions"))
        self.channel.is_mcp = True
        if not self.is_stateless:
            await self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def _discover(self) -> bool:
        """Goes over to the revision that has no handshake, and says whether the server speaks it."""
        self.version = LATEST_MODERN_VERSION
        try:
            discovered, _ = await self.request("server/discover", {})
        except (RpcError, WrongTransportError):
            return False
        self.instructions = read_instructions(discovered.get("instructions"))
        versions = discovered.get("supportedVersions")
        return isinstance(versions, list) and self.version in versions

    async def call_tool(
        self, tool: Definition, arguments: RpcMessage, on_progress: Progress | None
    ) -> Answer:
        headers = _routing_headers(tool, arguments) if self.is_stateless else {}
        return await self.request(
            "tools/call", {"name": tool.name, "arguments": arguments}, headers, on_progress
        )

    async def request(
        self,
        method: str,
        params: RpcMessage,
        headers: Mapping[str, str] | None = None,
        on_progress: Progress | None = None,
    ) -> Answer:
        """Sends a request, once. errors.py says what each failure means."""
        if self.is_retired:
            raise SessionLostError
        request_id = next(self._ids)
        pending = self._pending[request_id] = Pending(asyncio.get_running_loop().create_future(), on_progress)
        meta: RpcMessage = dict(_ENVELOPE) if self.is_stateless else {}
        if on_progress:
            meta["progressToken"] = request_id
        try:
            with traced(method, params, request_id, self.channel.url, self.version, meta) as note_result:
                sent = params | {"_meta": meta} if meta else params
                message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": sent}
                await self._send_request(message, headers or {}, pending)
                result = await self._result_of(pending)
                note_result(result)
                return Answer(result, pending.met_a_question)
        except asyncio.CancelledError:
            if method == "tools/call":
                self._cancel(request_id)
            raise
        finally:
            del self._pending[request_id]
            if self.is_retired and not self._pending:
                self._close()

    def retire(self) -> None:
        """Takes no more requests, and closes once those in flight have ended."""
        if not self.is_retired:
            self.is_retired = True
            if not self._pending:
                self._close()

    @abstractmethod
    async def _send_request(self, message: RpcMessage, headers: Mapping[str, str], pending: Pending) -> None:
        """Sends a request. Its answer goes to `_receive`, before this returns or later."""

    @abstractmethod
    async def _send(self, message: RpcMessage) -> None:
        """Sends a message that has no answer."""

    @abstractmethod
    def _close(self) -> None: ...

    def _cancel(self, request_id: int) -> None:
        notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
        self._send_best_effort(lambda: self._send(notice))

    def _send_best_effort(self, send: Callable[[], Awaitable[object]]) -> None:
        async def try_briefly() -> None:
            with suppress(ExpectedError, TimeoutError):
                async with asyncio.timeout(_BEST_EFFORT_SECONDS):
                    await send()

        task = self._background.start("notifying a listed server", try_briefly)
        self.best_effort_sends.add(task)
        task.add_done_callback(self.best_effort_sends.discard)

    async def _receive(self, text: str, related: Pending | None = None) -> None:
        """Acts on an event from the server. `related` is the request on whose own stream it came, if any."""
        for message in read_messages(text):
            method = message.get("method")
            if method is None:
                # An error has no id if the server could not read the request's.
                request_id = message.get("id")
                if pending := related if request_id is None else self._pending_with(request_id):
                    pending.settle(message)
            elif "id" in message:
                await self._answer(message, related)
            elif method == "notifications/tools/list_changed":
                self.tool_changes += 1
            elif method == "notifications/progress":
                await self._relay_progress(message.get("params"))

    def _pending_with(self, request_id: object) -> Pending | None:
        """The request with this id, which some servers send back as a string."""
        return self._pending.get(coerce_request_id(request_id)) if isinstance(request_id, int | str) else None

    async def _answer(self, request: RpcMessage, related: Pending | None) -> None:
        """Answers a ping, and declines all else that a server may ask."""
        answer: RpcMessage = {"result": {}}
        if request["method"] != "ping":
            answer = {"error": {"code": types.METHOD_NOT_FOUND, "message": "The gateway cannot answer this."}}
        if request["method"] in _QUESTIONS:
            # On a shared stream, a question does not say which call it belongs to.
            for pending in [related] if related else self._pending.values():
                pending.met_a_question = True
        with suppress(ExpectedError):
            await self._send({"jsonrpc": "2.0", "id": request["id"], **answer})

    async def _relay_progress(self, params: Any) -> None:
        match params:
            case {"progressToken": token, "progress": int() | float() as done}:
                if (pending := self._pending_with(token)) and pending.on_progress:
                    total = params.get("total")
                    text = self.channel.quote.line(str(params.get("message") or ""))
                    await pending.on_progress(done, total if isinstance(total, int | float) else None, text)

    async def _result_of(self, pending: Pending) -> RpcMessage:
        match await pending.answer:
            case ExpectedError() as failure:
                raise failure
            case {"result": dict() as result}:
                failed_for_lack_of_an_answer = pending.met_a_question and result.get("isError")
                if failed_for_lack_of_an_answer or result.get("inputRequests"):
                    raise QuestionError
                if result.get("resultType") not in (None, "complete"):
                    raise UpstreamError("forwarding.deferred_result")
                return await without_secrets(result, self.channel.access)
            case {"error": dict() as error}:
                if pending.met_a_question or error.get("code") in _QUESTION_CODES:
                    raise QuestionError
                error = await without_secrets(error, self.channel.access)
                raise RpcError(error, self.channel.quote.line(str(error.get("message", ""))))
        raise UpstreamError("forwarding.invalid_answer")


def _routing_headers(tool: Definition, arguments: RpcMessage) -> dict[str, str]:
    """Since 2026-07-28, a call repeats the tool's name and some arguments as headers, for proxies to route by."""
    headers = {"mcp-name": encode_header_value(tool.name)}
    if X_MCP_HEADER_KEY not in tool.canonical:
        return headers
    if find_invalid_x_mcp_header(tool.input_schema):
        raise NotRunError("forwarding.bad_routing_header", key=X_MCP_HEADER_KEY)
    return headers | mcp_param_headers(x_mcp_header_map(tool.input_schema), arguments)
