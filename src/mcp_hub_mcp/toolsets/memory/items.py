"""A memory as one item of a result, whole or in part."""

import json
import re
from collections.abc import Callable
from typing import Any, Self, TypeVar

from mcp_hub_mcp.memory.model import Memory
from mcp_hub_mcp.toolkit import Part, Result, fit

R = TypeVar("R", bound=Result)

LONGEST_PART = 22_000  # characters of one memory's content
_SHORTEST_PART = 1000


class Shown(Part):
    key: str
    content: str
    metadata: dict[str, Any]
    version: int
    updated_at: str
    content_offset: int | None = None  # these two only where `content` is a part
    content_length: int | None = None

    @classmethod
    def of(cls, memory: Memory, start: int, room: int, **more: Any) -> Self:
        value = memory.value
        content = value.content[start : start + room]
        if len(content) < len(value.content):
            more |= {"content_offset": start, "content_length": len(value.content)}
        return cls(
            key=memory.key,
            content=content,
            metadata=value.metadata,
            version=memory.version,
            updated_at=f"{value.updated_at[:19]}Z",
            **more,
        )

    def block(self, *facts: str) -> str:
        """In a fence that the content cannot close, so that code and Markdown come back unchanged."""
        lines = [" · ".join((named(self.key), *facts, f"version {self.version}", self.updated_at))]
        if self.metadata:
            lines.append(f"Metadata: {json.dumps(self.metadata, ensure_ascii=False)}")
        if self.content_offset is not None:
            end = self.content_offset + len(self.content)
            lines.append(f"Characters {self.content_offset} to {end} of {self.content_length}:")
        fence = "`" * max([2, *map(len, re.findall("`+", self.content))]) + "`"
        return "\n".join((*lines, fence, self.content, fence))


def named(key: str) -> str:
    return json.dumps(key, ensure_ascii=False)


def cuts(items: tuple[Shown, ...]) -> tuple[str, ...]:
    notice = (
        "Long content is shown in part. To read more, call listContext with its key and a content_offset."
    )
    return (notice,) * any(item.content_offset is not None for item in items)


def fitted(build: Callable[[int, int], R], count: int, room: int) -> R:
    """`build(count, room)`, with less room for each content until it fits, and then with fewer items."""
    while room > _SHORTEST_PART:
        if (result := build(count, room)).fits:
            return result
        room = room * 3 // 4
    return fit(lambda fewer: build(fewer, min(room, _SHORTEST_PART)), count)
