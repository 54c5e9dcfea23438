"""A session over Streamable HTTP, in the revisions with a handshake and in those without."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass

import httpx2

from mcp_hub_mcp.errors import ExpectedError, UpstreamError
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.gateway.upstream.errors import WrongTransportError
from mcp_hub_mcp.gateway.upstream.events import EVENT_STREAM, Event
from mcp_hub_mcp.gateway.upstream.http import Channel, Judge, is_event_stream, leave_alone
from mcp_hub_mcp.gateway.upstream.messages import RpcMessage, is_answer
from mcp_hub_mcp.gateway.upstream.session import Pending, Session
from mcp_hub_mcp.runtime.background import Background

_LINGER_SECONDS = 0.1  # for a stream to end after its answer, so that its connection can be used again
_MIN_RETRY_SECONDS = 0.1
_MISSED_ANSWER_SECONDS = 1  # after which an answer counts as sent before the session's stream was open


@dataclass
class _Position:
    """How far a stream has been read, and how long its server wants us to wait before reading on."""

    event_id: str = ""
    retry_seconds: float = 1

    def advance(self, event: Event) -> None:
        if event.id:  # a resumed stream has none until its server sends the next
            event_id = event.id.decode("latin-1")
            self.event_id = event_id if _fits_a_header(event_id) else ""
        if event.retry is not None:
            self.retry_seconds = max(_MIN_RETRY_SECONDS, min(event.retry, 60_000) / 1000)


class StreamableClientSession(Session):
    """Posts each message, and reads a request's answer from the response."""

    def __init__(self, channel: Channel, background: Background) -> None:
        super().__init__(channel, background)
        self._session_id = ""
        self._listener: asyncio.Task[None] | None = None
        self._stream_was_tried = asyncio.Event()  # the listener's GET has been answered, or has failed
        self._offers_stream = True
        self._answers_on_stream = False

    @property
    def _has_id(self) -> bool:
        return bool(self._session_id)

    async def _send_request(self, message: RpcMessage, headers: Mapping[str, str], pending: Pending) -> None:
        self._keep_listening()
        if self._answers_on_stream and self._listener:
            await self._stream_was_tried.wait()
        await super()._send_request(message, headers, pending)

    async def _post(
        self,
        message: RpcMessage,
        headers: Mapping[str, str],
        judge: Judge | None = None,
        delivery: Delivery | None = None,
    ) -> httpx2.Response:
        all_headers = {**self._headers(), "content-type": "application/json", **headers}
        if self.is_stateless and "method" in message:
            all_headers["mcp-method"] = message["method"]
        return await self.channel.send("POST", all_headers, message, judge=judge, delivery=delivery)

    async def _await_answer(self, response: httpx2.Response, message: RpcMessage, pending: Pending) -> None:
        if pending.method == "initialize":
            session_id = response.headers.get("mcp-session-id", "")
            self._session_id = session_id if _fits_a_header(session_id) else ""
        if is_event_stream(response):
            await self._read_until_answered(response, pending)
            return
        with ExitStack() as memory:
            body = await self.channel.read(response, memory)
            answers = list(
                filter(is_answer, await self.channel.parse(body, memory, response.charset_encoding))
            )
            if answers:  # whatever its id, which is null in some errors
                own = (it for it in answers if self._pending_with(it.get("id")) is pending)
                pending.settle(next(own, answers[0]), len(body), memory)
                return
        if response.status_code != 202 or not (self.channel.is_mcp or self._session_id):
            raise self._failure(response, body, pending)
        if body.startswith((b"{", b"[")):  # such as the id of a job
            self._keep_words(self.channel.words_of(response, body), pending)
        await self._await_on_stream(message, pending)

    async def _await_on_stream(self, message: RpcMessage, pending: Pending) -> None:
        """Some servers take a request with 202, and answer on the session's own stream, as over SSE."""
        may_be_missed = not self._answers_on_stream and not pending.is_call
        self._answers_on_stream = pending.delivery.is_awaited_on_stream = True
        self._keep_listening()  # never without a session, since that stream could hold another user's answers
        if self._listener:
            ends: list[asyncio.Future[object]] = [pending.answer, self._listener]  # type: ignore[list-item]
            seconds = _MISSED_ANSWER_SECONDS if may_be_missed else None
            if not (await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED))[0]:
                await self._send_request(message, {}, pending)
        if not pending.answer.done():
            raise UpstreamError("forwarding.accepted_without_answer")

    def _cancel(self, request_id: int) -> None:
        if not self.is_stateless:  # there, hanging up says it
            super()._cancel(request_id)

    def _close(self) -> None:
        async def end_session() -> None:
            await self._discard(await self.channel.send("DELETE", self._headers(), judge=leave_alone))

        if self._listener:
            self._listener.cancel()
        if self._session_id:
            self._send_best_effort(end_session)

    def _headers(self) -> dict[str, str]:
        headers = {"accept": f"application/json, {EVENT_STREAM}"}
        if self.version:
            headers["mcp-protocol-version"] = self.version
        if self._session_id:
            headers["mcp-session-id"] = self._session_id
        return headers

    # Event streams

    async def _read_until_answered(self, response: httpx2.Response, pending: Pending) -> None:
        """Reads a request's stream. One that breaks off is resumed if it can be, which sends no request again."""
        position = _Position()
        await self._read_events(response, position, pending)
        while not pending.answer.done() and position.event_id and not self.is_stateless:
            await asyncio.sleep(position.retry_seconds)
            try:
                resumed = await self._open_stream(position)
            except ExpectedError:
                break
            if resumed is None:
                break
            await self._read_events(resumed, position, pending)
        if not pending.answer.done():
            kind = UpstreamError if self.channel.is_mcp else WrongTransportError
            raise kind("forwarding.closed_early")

    async def _read_events(
        self, response: httpx2.Response, position: _Position, pending: Pending | None = None
    ) -> None:
        """Receives a stream's messages until it ends or breaks, or `pending` is answered."""
        with suppress(TimeoutError), ExitStack() as memory:
            async with (
                aclosing(self.channel.events(response, memory)) as events,
                asyncio.timeout(None) as linger,
            ):
                async for event in events:
                    if event.name == b"endpoint" and not self.channel.is_mcp:
                        raise WrongTransportError("forwarding.speaks_sse")
                    position.advance(event)
                    await self._receive(event, memory, pending)
                    if pending and pending.answer.done() and linger.when() is None:
                        linger.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)

    async def _open_stream(self, position: _Position) -> httpx2.Response | None:
        headers = self._headers() | {"accept": EVENT_STREAM}
        if position.event_id:
            headers["last-event-id"] = position.event_id
        judge = None if self.channel.access.has_oauth else leave_alone  # a token can be renewed
        response = await self.channel.send("GET", headers, judge=judge)
        if is_event_stream(response):
            return response
        await response.aclose()
        return None

    def _keep_listening(self) -> None:
        """Opens the session's own stream, on which a server sends pings, questions and news of its tools."""
        if self._session_id and self._offers_stream and (self._listener is None or self._listener.done()):
            self._stream_was_tried.clear()
            self._listener = self._background.start("listening to a listed server", self._listen)

    async def _listen(self) -> None:
        try:
            if response := await self._open_stream(_Position()):
                self._stream_was_tried.set()
                await self._read_events(response, _Position())
            else:
                self._offers_stream = False
        except ExpectedError as error:  # the next request opens it again
            for pending in self._pending.values():
                if pending.delivery.is_awaited_on_stream:
                    pending.settle(UpstreamError(error.message))
        finally:
            self._stream_was_tried.set()


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
