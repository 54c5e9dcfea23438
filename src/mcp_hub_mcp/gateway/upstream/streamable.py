"""A session over Streamable HTTP, in the revisions with a handshake and in those without."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass

import httpx2

from mcp_hub_mcp.errors import ExpectedError, UpstreamError
from mcp_hub_mcp.gateway.upstream.errors import NotRunError, SessionLostError, WrongTransportError
from mcp_hub_mcp.gateway.upstream.http import EVENT_STREAM, Channel, is_event_stream, read_events
from mcp_hub_mcp.gateway.upstream.messages import RpcMessage, read_messages
from mcp_hub_mcp.gateway.upstream.session import Pending, Session
from mcp_hub_mcp.runtime.background import Background

_LINGER_SECONDS = 0.1  # for a stream to end after its answer, so that its connection can be used again
_MIN_RETRY_SECONDS = 0.1


@dataclass
class _Position:
    """How far a stream has been read, and how long its server wants us to wait before reading on."""

    event_id: str = ""
    retry_seconds: float = 1

    def advance(self, event: httpx2.ServerSentEvent) -> None:
        if event.id:  # a resumed stream has none until its server sends the next
            self.event_id = event.id if event.id.isascii() else ""  # no other can be sent back
        if event.retry is not None:
            self.retry_seconds = max(_MIN_RETRY_SECONDS, min(event.retry, 60_000) / 1000)


class StreamableClientSession(Session):
    """Posts each message, and reads a request's answer from the response."""

    def __init__(self, channel: Channel, background: Background) -> None:
        super().__init__(channel, background)
        self._session_id = ""
        self._listener: asyncio.Task[None] | None = None
        self._offers_stream = True

    async def _send_request(self, message: RpcMessage, headers: Mapping[str, str], pending: Pending) -> None:
        method = message["method"]
        if self.is_stateless:
            headers = {"mcp-method": method, **headers}
        self._keep_listening()
        response = await self._post(message, headers)
        if method == "initialize" and response.is_success:
            session_id = response.headers.get("mcp-session-id", "")
            self._session_id = session_id if session_id.isascii() else ""  # no other can be sent back
        if is_event_stream(response):
            await self._read_until_answered(response, pending)
            return

        body = await self.channel.read(response)
        if await self._has_lost_session(response):
            self._session_id = ""
            self.retire()
            raise SessionLostError
        answer = next((it for it in read_messages(body) if "method" not in it), None)
        if answer and (response.is_success or ("error" in answer and response.status_code < 500)):
            pending.settle(answer)  # whatever its id, which is null in some errors
        else:
            raise self._kind_of_failure(response)(self.channel.describe(response, body))

    def _kind_of_failure(self, response: httpx2.Response) -> type[UpstreamError]:
        if response.is_server_error:
            return UpstreamError
        if not self.channel.is_mcp and response.status_code != 429:
            return WrongTransportError
        return NotRunError if response.is_client_error else UpstreamError

    async def _send(self, message: RpcMessage) -> None:
        await self.channel.read(await self._post(message, {}))

    def _cancel(self, request_id: int) -> None:
        if not self.is_stateless:  # there, hanging up says it
            super()._cancel(request_id)

    def _close(self) -> None:
        async def end_session() -> None:
            await self.channel.read(await self.channel.send("DELETE", self._headers()))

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

    async def _post(self, message: RpcMessage, headers: Mapping[str, str]) -> httpx2.Response:
        all_headers = {**self._headers(), "content-type": "application/json", **headers}
        return await self.channel.send("POST", all_headers, message)

    async def _has_lost_session(self, response: httpx2.Response) -> bool:
        """Whether a request was turned away because the server does not know its session.

        The protocol says so with 404. Many servers send 400, which may mean anything, so a ping settles it.
        """
        session_id = response.request.headers.get("mcp-session-id")
        if not session_id or response.status_code not in (400, 404):
            return False
        if response.status_code == 404:
            return True
        ping = {"jsonrpc": "2.0", "id": next(self._ids), "method": "ping"}
        try:
            async with aclosing(await self._post(ping, {"mcp-session-id": session_id})) as pong:
                return pong.status_code in (400, 404)
        except ExpectedError:  # which would tell of the ping's fate, and not of the request's
            return False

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
        with suppress(TimeoutError):
            async with aclosing(read_events(response)) as events, asyncio.timeout(None) as linger:
                async for event in events:
                    if event.event == "endpoint" and not self.channel.is_mcp:
                        raise WrongTransportError("forwarding.speaks_sse")
                    position.advance(event)
                    await self._receive(event.data, pending)
                    if pending and pending.answer.done() and linger.when() is None:
                        linger.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)

    async def _open_stream(self, position: _Position) -> httpx2.Response | None:
        headers = self._headers() | {"accept": EVENT_STREAM}
        if position.event_id:
            headers["last-event-id"] = position.event_id
        response = await self.channel.send("GET", headers)
        if is_event_stream(response):
            return response
        await response.aclose()
        return None

    def _keep_listening(self) -> None:
        """Opens the session's own stream, on which a server sends pings, questions and news of its tools."""
        if self._session_id and self._offers_stream and (self._listener is None or self._listener.done()):
            self._listener = self._background.start("listening to a listed server", self._listen)

    async def _listen(self) -> None:
        with suppress(ExpectedError):  # the next request opens it again
            if response := await self._open_stream(_Position()):
                await self._read_events(response, _Position())
            else:
                self._offers_stream = False
