"""One HTTP connection, with the limits that uvicorn lacks. They matter where no proxy stands in front."""

import asyncio
import logging
import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

logger = logging.getLogger(__name__)

UNREAD_SECONDS = 20
MAX_HEAD_BYTES = 64 * 2**10
_HEAD_SECONDS = 20
_H2C = re.compile(rb"\r\nupgrade: *h2c *(?=\r\n)", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    _head_bytes: int | None = 0  # None while a body is due
    _head_timer: asyncio.TimerHandle | None = None
    _unread_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(_HEAD_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._head_timer, self._unread_timer)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            room = MAX_HEAD_BYTES - self._head_bytes
            first, data = data[:room], data[room:]
            self._head_bytes += len(first)
            super().data_received(_without_h2c(first))
            if self._head_bytes == MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The headers are over the limit of {MAX_HEAD_BYTES >> 10} KiB.")
        if data and not self.transport.is_closing():
            super().data_received(data)
        # What has arrived stopped uvicorn's idle timer, which starts again only when a reply ends.
        between_requests = self.cycle is None or self.cycle.response_complete
        if between_requests and not self._head_timer:
            is_idle = self._head_bytes == 0  # that was the end of a body which we had refused unread
            seconds = self.timeout_keep_alive if is_idle else _HEAD_SECONDS
            self._head_timer = self.loop.call_later(seconds, self.transport.abort)

    def on_headers_complete(self) -> None:
        self._expect(None)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._expect(0)
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._unread_timer = self._unread_timer or self.loop.call_later(UNREAD_SECONDS, self._drop)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._unread_timer:
            self._unread_timer.cancel()
        self._unread_timer = None

    def _expect(self, head_bytes: int | None) -> None:
        if self._head_timer:
            self._head_timer.cancel()
        self._head_bytes, self._head_timer = head_bytes, None

    def _drop(self) -> None:
        logger.warning("Closed a connection that its client had not read for %d s.", UNREAD_SECONDS)
        self.transport.abort()


def _without_h2c(data: bytes) -> bytes:
    """Java's client offers this upgrade, at which the parser would drop the body."""
    if b"h2c" not in data:
        return data
    head, end, body = data.partition(b"\r\n\r\n")
    return _H2C.sub(b"", head + end) + body
