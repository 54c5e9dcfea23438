"""A session over the older HTTP+SSE transport: messages are posted, and all answers come on one stream."""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack, aclosing, suppress

import httpx2

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.gateway.upstream.errors import WrongTransportError
from mcp_hub_mcp.gateway.upstream.events import EVENT_STREAM
from mcp_hub_mcp.gateway.upstream.http import Channel, Judge, is_event_stream
from mcp_hub_mcp.gateway.upstream.messages import RpcMessage, is_more_than_a_receipt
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
            raise self.channel.failure(WrongTransportError, response, b"")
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

    @property
    def _has_id(self) -> bool:
        return True  # in the endpoint's address

    async def _post(
        self,
        message: RpcMessage,
        headers: Mapping[str, str],
        judge: Judge | None = None,
        delivery: Delivery | None = None,
    ) -> httpx2.Response:
        headers = {"content-type": "application/json"}
        return await self.channel.send(
            "POST", headers, message, self._endpoint, judge=judge, delivery=delivery
        )

    async def _await_answer(self, response: httpx2.Response, message: RpcMessage, pending: Pending) -> None:
        """Some servers answer in the response, and not on the stream. Others only acknowledge a request there."""
        with ExitStack() as memory, suppress(UpstreamError):  # the stream may still bring the answer
            body = await self.channel.read(response, memory)
            for answer in await self.channel.parse(body, memory) if body.startswith(b"{") else ():
                if self._pending_with(answer.get("id")) is pending and is_more_than_a_receipt(answer):
                    pending.settle(answer, len(body), memory)

    def _close(self) -> None:
        if self._listener:
            self._listener.cancel()

    async def _listen(self, response: httpx2.Response) -> None:
        reason = Message("forwarding.closed_early")
        try:
            with ExitStack() as memory:
                async with aclosing(self.channel.events(response, memory)) as events:
                    async for event in events:
                        if event.name == b"endpoint" and not self._named_endpoint.done():
                            self._named_endpoint.set_result(event.data.decode(errors="replace"))
                        else:
                            await self._receive(event, memory)
        except UpstreamError as error:
            reason = error.message
        finally:
            self.is_retired = True
            self._named_endpoint.cancel()
            for pending in self._pending.values():
                pending.settle(UpstreamError(reason))
