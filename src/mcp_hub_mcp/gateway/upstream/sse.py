"""A session over the older HTTP+SSE transport: messages are posted, and all answers come on one stream."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress

import httpx2

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.gateway.upstream.errors import NotRunError, SessionLostError, WrongTransportError
from mcp_hub_mcp.gateway.upstream.http import EVENT_STREAM, Channel, is_event_stream, read_events
from mcp_hub_mcp.gateway.upstream.messages import RpcMessage
from mcp_hub_mcp.gateway.upstream.session import Pending, Session
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background

_ENDPOINT_SECONDS = 5  # a server names its endpoint at once. One on Streamable HTTP may open a silent stream


class SseClientSession(Session):
    """It lasts as long as its stream."""

    def __init__(self, channel: Channel, background: Background) -> None:
        super().__init__(channel, background)
        self._named_endpoint: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._endpoint = channel.url
        self._listener: asyncio.Task[None] | None = None

    async def open(self) -> None:
        response = await self.channel.send("GET", {"accept": EVENT_STREAM})
        if not is_event_stream(response):
            await response.aclose()
            raise WrongTransportError(self.channel.describe(response, b""))
        self._listener = self._background.start(
            "listening to a listed server", lambda: self._listen(response)
        )
        await asyncio.wait([self._named_endpoint], timeout=_ENDPOINT_SECONDS)
        if self.is_retired or not self._named_endpoint.done():
            raise WrongTransportError("forwarding.no_sse_endpoint")
        self._endpoint = self._checked_endpoint(self._named_endpoint.result())
        await super().open()

    def _checked_endpoint(self, named: str) -> httpx2.URL:
        with suppress(httpx2.InvalidURL, ValueError):
            if self.channel.is_same_origin(endpoint := self.channel.url.join(named.strip())):
                return endpoint
        raise UpstreamError("forwarding.foreign_sse_endpoint")

    async def _send_request(self, message: RpcMessage, headers: Mapping[str, str], pending: Pending) -> None:
        await self._send(message)

    async def _send(self, message: RpcMessage) -> None:
        response = await self.channel.send(
            "POST", {"content-type": "application/json"}, message, self._endpoint
        )
        body = await self.channel.read(response)
        if response.status_code in (404, 410) and self.channel.is_mcp:  # before that, the endpoint is wrong
            self.retire()
            raise SessionLostError
        if not response.is_success:
            kind = NotRunError if response.is_client_error else UpstreamError
            raise kind(self.channel.describe(response, body))

    def _close(self) -> None:
        if self._listener:
            self._listener.cancel()

    async def _listen(self, response: httpx2.Response) -> None:
        reason = Message("forwarding.closed_early")
        try:
            async with aclosing(read_events(response)) as events:
                async for event in events:
                    if event.event == "endpoint" and not self._named_endpoint.done():
                        self._named_endpoint.set_result(event.data)
                    else:
                        await self._receive(event.data)
        except UpstreamError as error:
            reason = error.message
        finally:
            self.is_retired = True
            self._named_endpoint.cancel()
            for pending in self._pending.values():
                pending.settle(UpstreamError(reason))
