"""Lets a handler reply with a large value that it has already written as JSON, in a thread.

The SDK would copy and check every part of that value several times, on the event loop. So it is given a small
stand-in, which is replaced in the bytes that it sends.
"""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def stand_in_for(encoded: bytes, scope: Scope) -> dict[str, int]:
    """An object to put in the reply in place of `encoded`, which must be JSON on one line."""
    key = secrets.token_hex(16)
    scope["splices"][b'{"%b":0}' % key.encode()] = encoded
    return {key: 0}


@dataclass(frozen=True)
class Splicing:
    """Wraps an ASGI app whose handlers use `stand_in_for`."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        splices: dict[bytes, bytes] = {}
        scope["splices"] = splices

        async def send_spliced(message: Message) -> None:
            if splices and message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            for stand_in in [it for it in splices if it in message.get("body", b"")]:
                message = {**message, "body": message["body"].replace(stand_in, splices.pop(stand_in))}
            await send(message)

        await self.app(scope, receive, send_spliced)
