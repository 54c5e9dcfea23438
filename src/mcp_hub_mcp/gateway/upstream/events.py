"""Parses an event stream, as bytes: a long message is never decoded on its way to the JSON parser."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

EVENT_STREAM = "text/event-stream"

_LINE_END = re.compile(rb"\r\n?")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_STARTS_OF_JSON = (b"{", b"}", b"[", b"]", b'"', b" ", b"\t")  # in any line of it, if it is indented


@dataclass(slots=True)
class Event:
    """One server-sent event. `retry` is in milliseconds."""

    name: bytes = b""
    data: bytes = b""
    id: bytes = b""
    retry: int | None = None
    charset: str | None = None  # that its stream names


class EventParser:
    """Takes a stream's chunks, and gives the events that each completes."""

    def __init__(self, charset: str | None = None) -> None:
        self._charset = charset
        self._event: Event | None = None
        self._data = bytearray()
        self._line = bytearray()  # the start of one that has not ended yet
        self._ended_in_cr = False

    @property
    def size(self) -> int:
        """The bytes of the event that is under way."""
        return len(self._data) + len(self._line)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if self._ended_in_cr:
            chunk = chunk.removeprefix(b"\n")
        self._ended_in_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = _LINE_END.sub(b"\n", chunk)
        *lines, rest = chunk.split(b"\n")
        for line in lines:
            self._line += line
            if event := self._end_line():
                yield event
        self._line += rest

    def finish(self) -> Iterator[Event]:
        """The last event, from a server that ends its stream without the empty line that should follow it."""
        for event in self.feed(b"\r\r"):
            if event.data:  # which may have been cut short, so the stream must be resumed from before it
                event.id = b""
            yield event

    def _end_line(self) -> Event | None:
        line, self._line = self._line, bytearray()
        if not line:
            event, self._event = self._event, None
            if event:
                del self._data[-1:]
                event.data, self._data = bytes(self._data), bytearray()
            return event
        if line.startswith(b":"):
            return None
        if line.startswith(_BYTE_ORDER_MARK):
            del line[: len(_BYTE_ORDER_MARK)]
        if line.startswith(_STARTS_OF_JSON):  # some servers leave `data:` out, or write it only once
            field = b"data"
        else:
            colon = line.find(b":")
            field = bytes(line[: colon if colon > 0 else None])
            del line[: colon + 1 + line.startswith(b" ", colon + 1) if colon > 0 else None]
        self._event = self._event or Event(charset=self._charset)
        if field == b"data":
            line += b"\n"
            if self._data:
                self._data += line
            else:
                self._data = line
        elif field == b"event":
            self._event.name = bytes(line)
        elif field == b"id":
            self._event.id = bytes(line)
        elif field == b"retry" and line.isdigit() and len(line) < 10:
            self._event.retry = int(line)
        return None
