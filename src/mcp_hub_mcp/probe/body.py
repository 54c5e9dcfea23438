"""A response body that wraps another, so that the probe can count its chunks."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

import httpx2


class Body(httpx2.AsyncByteStream):
    """Hands out `chunks`, which are made from `response`. Closing it closes both.

    It is an iterator and not a generator. A reader that stops early drops httpx's generators, and asyncio closes
    those, and any generator that they read, in a task of its own, which would collide with `aclose`.
    """

    def __init__(self, response: httpx2.Response, chunks: AsyncGenerator[bytes]) -> None:
        self._response = response
        self._chunks = chunks

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        return await anext(self._chunks)

    async def aclose(self) -> None:
        async with aclosing(self._response):
            await self._chunks.aclose()
