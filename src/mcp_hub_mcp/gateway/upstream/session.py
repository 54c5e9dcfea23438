"""What a session does over any transport: the handshake, requests and their answers, progress and cancelling."""

import asyncio
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2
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
from mcp_hub_mcp.gateway.upstream.answers import as_tool_result
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.gateway.upstream.errors import (
    NotRunError,
    QuestionError,
    RpcError,
    SessionLostError,
    WrongTransportError,
    code_of,
)
from mcp_hub_mcp.gateway.upstream.events import Event
from mcp_hub_mcp.gateway.upstream.http import (
    Channel,
    Judge,
    Verdict,
    answers_in,
    is_labelled_html,
    leave_alone,
    status_of,
    wait_asked_by,
)
from mcp_hub_mcp.gateway.upstream.large import LARGE_BYTES
from mcp_hub_mcp.gateway.upstream.messages import (
    RpcMessage,
    decode,
    hide_secrets,
    is_answer,
    is_failure,
    is_more_than_a_receipt,
    without_secrets,
)
from mcp_hub_mcp.gateway.upstream.spans import traced
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.toolkit.relayed import compact_json, text_block
from mcp_hub_mcp.trust.pins.definitions import Definition, read_instructions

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
_QUOTED_CHARS = 150  # of a body, which an error quotes whole up to here
_MAX_KEPT_TEXTS = 1_000  # that came in place of one call's answer

# The protocol has 404 for a session that the server has lost. Servers in the field also send the others.
_MAY_MEAN_LOST = (400, 401, 403, 404, 410)
# These refuse the request itself. Any other may tell of what the tool met, as 404 and 409 do, or of a timeout.
_TURNED_AWAY = (400, 402, 403, 405, 406, 407, 411, 413, 414, 415, 421, 426, 428, 429, 431)


@dataclass(slots=True)
class Pending:
    """A request that waits for its answer."""

    id: int
    method: str
    delivery: Delivery
    answer: asyncio.Future[RpcMessage | ExpectedError]
    met_a_question: bool = False
    was_challenged: bool = False
    is_refused_alike: bool | None = (
        None  # whether a harmless request got the same refusal, once one was tried
    )

    @property
    def is_call(self) -> bool:
        return self.method == "tools/call"

    def settle(
        self, answer: RpcMessage | ExpectedError, size: int = 0, memory: ExitStack | None = None
    ) -> None:
        """Hands the answer over, with the room that it takes."""
        if not self.answer.done():
            self.answer.set_result(answer)
            self.delivery.size = size
            if memory:
                self.delivery.memory.push(memory.pop_all())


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
        self._has_listed = False  # so the server has taken the user's credentials

    @property
    def is_stateless(self) -> bool:
        """Whether the server speaks a revision that has no handshake."""
        return self.version == LATEST_MODERN_VERSION

    # The handshake

    async def open(self) -> None:
        """Sends `initialize`, and `server/discover` only if that is refused. probe/conversation.py says why."""
        try:
            await self._initialize(LATEST_HANDSHAKE_VERSION)
        except WrongTransportError:
            if not await self._discover():
                raise
        except RpcError as refusal:  # whose words are not quoted, since other services speak JSON-RPC too
            if not await self._discover() and not await self._initialize_older(refusal):
                raise WrongTransportError("forwarding.handshake_refused", error_code=refusal.code) from None
        self.channel.is_mcp = True
        if not self.is_stateless:
            await self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    async def _initialize(self, version: str) -> None:
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": _CLIENT_INFO}
        greeting = await self.request("initialize", hello)
        if greeting.get("protocolVersion") not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise UpstreamError("forwarding.unknown_revision")
        self.version = greeting["protocolVersion"]
        self._take_instructions(greeting)

    async def _initialize_older(self, refusal: RpcError) -> bool:
        """Offers the older revisions that a refusal names, or all if it only blames ours. Says whether one works."""
        words = str(refusal.answer.get("error"))
        older = sorted(set(HANDSHAKE_PROTOCOL_VERSIONS) - {LATEST_HANDSHAKE_VERSION}, reverse=True)
        blames_ours = refusal.code == types.INVALID_PARAMS or re.search("version", words, re.IGNORECASE)
        for version in [it for it in older if it in words] or (older if blames_ours else []):
            with suppress(RpcError, WrongTransportError):
                await self._initialize(version)
                return True
        return False

    async def _discover(self) -> bool:
        """Goes over to the revision that has no handshake if the server speaks it, and says whether it does."""
        self.version = LATEST_MODERN_VERSION
        with suppress(RpcError, WrongTransportError):
            discovered = await self.request("server/discover", {})
            versions = discovered.get("supportedVersions")
            if isinstance(versions, list) and self.version in versions:
                self._take_instructions(discovered)
                return True
        self.version = ""
        return False

    def _take_instructions(self, greeting: RpcMessage) -> None:
        sent = read_instructions(greeting.get("instructions"))
        self.instructions = sent and without_secrets(sent, self.channel.access.secrets)

    # Requests

    async def call_tool(self, tool: Definition, arguments: RpcMessage, delivery: Delivery) -> RpcMessage:
        """The tool's result, with the user's secrets hidden. A JSON-RPC error is a result too."""
        headers = _routing_headers(tool, arguments) if self.is_stateless else {}
        try:
            return await self._ask(
                "tools/call", {"name": tool.name, "arguments": arguments}, headers, delivery
            )
        except RpcError as error:
            return as_tool_result(error.answer)

    async def request(self, method: str, params: RpcMessage) -> RpcMessage:
        """The result of a request that changes nothing, as the server sent it."""
        delivery = Delivery()
        with delivery.memory:
            result = await self._ask(method, params, {}, delivery)
        self._has_listed |= method == "tools/list"
        return result

    async def _ask(
        self, method: str, params: RpcMessage, headers: Mapping[str, str], delivery: Delivery
    ) -> RpcMessage:
        """Sends a request, once. errors.py says what each failure means."""
        if self.is_retired:
            raise SessionLostError
        pending = Pending(next(self._ids), method, delivery, asyncio.get_running_loop().create_future())
        self._pending[pending.id] = pending
        meta: RpcMessage = {"progressToken": pending.id} if delivery.on_progress else {}
        try:
            with traced(method, params, pending.id, self.channel.url, self.version, meta) as note_result:
                await self._send_request(self._message(pending.id, method, params, meta), headers, pending)
                result = await self._result_of(pending)
                note_result(result)
                return result
        except asyncio.CancelledError:
            if pending.is_call and delivery.may_have_run:
                self._cancel(pending.id)
            raise
        finally:
            del self._pending[pending.id]
            if self.is_retired and not self._pending:
                self._close()

    def _message(self, request_id: int, method: str, params: RpcMessage, meta: RpcMessage) -> RpcMessage:
        meta = _ENVELOPE | meta if self.is_stateless else meta
        sent = params | {"_meta": meta} if meta else params
        return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": sent}

    async def _result_of(self, pending: Pending) -> RpcMessage:
        answer = await pending.answer
        if isinstance(answer, ExpectedError):
            raise answer
        if pending.is_call:
            await hide_secrets(answer, pending.delivery.size, self.channel.access.secrets)
            return self._call_result(answer, pending)
        match answer:
            case {"result": dict() as result}:
                return result
            case {"error": dict()}:
                raise self._rpc_error(answer)
        raise UpstreamError("forwarding.invalid_answer")

    def _call_result(self, answer: RpcMessage, pending: Pending) -> RpcMessage:
        result = as_tool_result(answer)
        failed_for_lack_of_an_answer = pending.met_a_question and result.get("isError")
        if failed_for_lack_of_an_answer or result.get("inputRequests") or code_of(answer) in _QUESTION_CODES:
            pending.delivery.said = result
            raise QuestionError
        if result.get("resultType") not in (None, "complete"):
            pending.delivery.said = result
            raise UpstreamError("forwarding.deferred_result")
        if is_failure(answer):
            raise self._rpc_error(answer)
        if "result" not in answer and not result["content"]:
            raise UpstreamError("forwarding.invalid_answer")
        if pending.met_a_question:
            pending.delivery.notices.append(Message("gateway.unanswered_question"))
        return result

    def _rpc_error(self, answer: RpcMessage) -> RpcError:
        error = answer["error"]
        words = error.get("message", "") if isinstance(error, dict) else error
        return RpcError(answer, self.channel.quote.line(words if isinstance(words, str) else ""))

    def retire(self) -> None:
        """Takes no more requests, and closes once those in flight have ended."""
        if not self.is_retired:
            self.is_retired = True
            if not self._pending:
                self._close()

    # What a transport adds

    @property
    @abstractmethod
    def _has_id(self) -> bool:
        """Whether the server knows this session by an id, and so can lose it."""

    @abstractmethod
    async def _post(
        self,
        message: RpcMessage,
        headers: Mapping[str, str],
        judge: Judge | None = None,
        delivery: Delivery | None = None,
    ) -> httpx2.Response: ...

    @abstractmethod
    async def _await_answer(self, response: httpx2.Response, message: RpcMessage, pending: Pending) -> None:
        """Goes on from the success of a request's POST. Its answer settles `pending`, now or later."""

    @abstractmethod
    def _close(self) -> None: ...

    # Posting a request, and what its refusal proves

    async def _send_request(self, message: RpcMessage, headers: Mapping[str, str], pending: Pending) -> None:
        response = await self._post(message, headers, partial(self._judge, pending), pending.delivery)
        if response.is_success:
            await self._await_answer(response, message, pending)
        elif answer := self._answer_in(response, pending):
            if not is_failure(answer):  # then only the status may tell that something went wrong
                pending.delivery.notices.append(Message("forwarding.with_status", status=status_of(response)))
            if (seconds := wait_asked_by(response)) is not None:
                pending.delivery.notices.append(Message("forwarding.wait", seconds=seconds))
            if pending.is_call and await self._has_lost_session(response, pending):
                self.retire()  # for the next call. This one has its answer
            pending.settle(answer, len(response.content))
        elif pending.is_call and await self._has_lost_session(response, pending):
            pending.delivery.may_have_run = False
            self.retire()
            raise SessionLostError
        else:
            raise self._failure(response, response.content, pending)

    def _answer_in(self, refusal: httpx2.Response, pending: Pending) -> RpcMessage | None:
        """An answer under a call's id is the answer, whatever the status: the tool may have run, and failed."""
        answers = answers_in(refusal)
        if pending.is_call:
            return next((it for it in answers if self._pending_with(it.get("id")) is pending), None)
        if refusal.status_code in (401, 403, 429) or not refusal.is_client_error:
            return None
        return next((it for it in answers if "error" in it), None)  # whose id may be null

    async def _judge(self, pending: Pending, refusal: httpx2.Response) -> Verdict:
        """Servers also send 401 for a session that they have lost, and 403 for one tool or one record."""
        if not self._has_listed:
            return Verdict.AT_FAULT
        challenge = refusal.headers.get("www-authenticate", "")
        if self._answer_in(refusal, pending):
            return Verdict.ANSWERED if challenge else Verdict.NOT_AT_FAULT
        is_first_challenge = bool(challenge) and not pending.was_challenged
        pending.was_challenged = True
        if "insufficient_scope" in challenge or (is_first_challenge and self.channel.access.has_oauth):
            return Verdict.AT_FAULT
        if await self._is_refused_alike(refusal, pending):
            return Verdict.NOT_AT_FAULT if self._has_id else Verdict.AT_FAULT  # a new session will tell
        if refusal.status_code != 401:
            return Verdict.NOT_AT_FAULT
        return Verdict.AT_FAULT if challenge else Verdict.SUSPECT

    async def _has_lost_session(self, refusal: httpx2.Response, pending: Pending) -> bool:
        is_possible = self._has_id and refusal.status_code in _MAY_MEAN_LOST
        return is_possible and await self._is_refused_alike(refusal, pending)

    async def _is_refused_alike(self, refusal: httpx2.Response, pending: Pending) -> bool:
        """Whether a list of tools, which has worked in this session, is now refused in the same way.

        That proves that the refusal was not the tool's. A ping would not, since many servers know none.
        """
        if not pending.is_call:
            return True
        if pending.is_refused_alike is None:
            pending.is_refused_alike = False
            with suppress(ExpectedError):  # which would tell of the list's fate, and not of the call's
                listing = self._message(next(self._ids), "tools/list", {}, {})
                async with aclosing(await self._post(listing, {}, leave_alone)) as response:
                    pending.is_refused_alike = response.status_code == refusal.status_code
        return pending.is_refused_alike

    def _failure(self, response: httpx2.Response, body: bytes, pending: Pending) -> UpstreamError:
        kind = UpstreamError
        if not self.channel.is_mcp and response.status_code != 429 and not response.is_server_error:
            kind = WrongTransportError
        elif response.status_code in _TURNED_AWAY:
            kind, pending.delivery.may_have_run = NotRunError, False
        words = self.channel.words_of(response, body)
        if len(words) > _QUOTED_CHARS or is_labelled_html(response):  # the error itself quotes any other
            self._keep_words(words, pending)
        return self.channel.failure(kind, response, body)

    def _keep_words(self, words: str, pending: Pending) -> None:
        """Keeps what came in place of a call's answer, for the caller to read if the call fails."""
        delivery = pending.delivery
        if not pending.is_call or pending.answer.done() or not words.strip():
            return
        delivery.said = delivery.said or {"content": []}
        if len(delivery.said["content"]) < _MAX_KEPT_TEXTS and delivery.size < LARGE_BYTES:
            delivery.said["content"].append(text_block(self.channel.access.hide(words)))
            delivery.size += len(words)

    # Messages that have no answer

    async def _send(self, message: RpcMessage) -> None:
        await self._discard(await self._post(message, {}))

    async def _discard(self, response: httpx2.Response) -> None:
        """Reads a short body to its end, so that its connection can be used again."""
        async with aclosing(response):
            if "content-length" in response.headers:
                with ExitStack() as memory:
                    await self.channel.read(response, memory)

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

    # What the server sends

    async def _receive(self, event: Event, memory: ExitStack, related: Pending | None = None) -> None:
        """Acts on an event from the server. `related` is the request on whose own stream it came, if any."""
        messages = await self.channel.parse(event.data, memory, event.charset)
        says_something = event.name in (b"", b"message", b"error") or event.data.startswith((b"{", b"["))
        if related and not messages and says_something:
            self._keep_words(decode(event.data, event.charset), related)
        for message in messages:
            method = message.get("method")
            if is_answer(message):
                self._take_answer(message, len(event.data), memory, related)
            elif message.get("id") is not None:
                await self._answer(message, related)
            elif method == "notifications/tools/list_changed":
                self.tool_changes += 1
            elif method == "notifications/progress":
                await self._relay_progress(message.get("params"))

    def _take_answer(self, answer: RpcMessage, size: int, memory: ExitStack, related: Pending | None) -> None:
        """Settles the request that an answer is for. One that fits none is kept, in case no other comes."""
        # An error has no id if the server could not read the request's.
        lacks_only_an_id = answer.get("id") is None and is_more_than_a_receipt(answer)
        if pending := related if lacks_only_an_id else self._pending_with(answer.get("id")):
            pending.settle(answer, size, memory)
        elif related or lacks_only_an_id:  # on a shared stream, it may be for any call
            words = compact_json(answer).decode()
            for waiting in [related] if related else self._pending.values():
                self._keep_words(words, waiting)

    def _pending_with(self, request_id: object) -> Pending | None:
        """The request with this id, which some servers send back as a string, or as 1.0."""
        if isinstance(request_id, float) and request_id.is_integer():
            request_id = int(request_id)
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
                if (pending := self._pending_with(token)) and (report := pending.delivery.on_progress):
                    total = params.get("total")
                    text = self.channel.quote.line(str(params.get("message") or ""))
                    await report(done, total if isinstance(total, int | float) else None, text)


def _routing_headers(tool: Definition, arguments: RpcMessage) -> dict[str, str]:
    """Since 2026-07-28, a call repeats the tool's name and some arguments as headers, for proxies to route by."""
    headers = {"mcp-name": encode_header_value(tool.name)}
    if X_MCP_HEADER_KEY not in tool.canonical:
        return headers
    if find_invalid_x_mcp_header(tool.input_schema):
        raise NotRunError("forwarding.bad_routing_header", key=X_MCP_HEADER_KEY)
    return headers | mcp_param_headers(x_mcp_header_map(tool.input_schema), arguments)
