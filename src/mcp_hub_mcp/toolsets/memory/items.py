"""A memory as one item of a result, whole or in part."""

import json
from collections.abc import Callable
from typing import Any, Self, TypeVar

from mcp_hub_mcp.memory.model import Memory
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import fenced
from mcp_hub_mcp.toolkit import Part, Result, fit

R = TypeVar("R", bound=Result)

MAX_SHOWN_CHARS = 22_000  # characters of one memory's content
_MIN_SHOWN_CHARS = 1000


class MemoryItem(Part):
    """A memory as the tools return it."""

    key: str
    content: str
    metadata: dict[str, Any]
    version: int
    updated_at: str
    content_offset: int | None = None  # these two only where `content` is a part
    content_length: int | None = None

    @classmethod
    def of(cls, memory: Memory, start: int, max_chars: int, **extra_fields: Any) -> Self:
        """The item that shows up to `max_chars` of a memory's content, from `start`."""
        value = memory.value
        content = value.content[start : start + max_chars]
        if len(content) < len(value.content):
            extra_fields |= {"content_offset": start, "content_length": len(value.content)}
        return cls(
            key=memory.key,
            content=content,
            metadata=value.metadata,
            version=memory.version,
            updated_at=f"{value.updated_at[:19]}Z",
            **extra_fields,
        )

    def render(self, *facts: str) -> str:
        """The item as text, with `facts` in its heading. The content is fenced, so that it comes back unchanged."""
        lines = [" · ".join((quoted_key(self.key), *facts, f"version {self.version}", self.updated_at))]
        if self.metadata:
            lines.append(f"Metadata: {json.dumps(self.metadata, ensure_ascii=False)}")
        if self.content_offset is not None:
            end = self.content_offset + len(self.content)
            lines.append(f"Characters {self.content_offset} to {end} of {self.content_length}:")
        return "\n".join((*lines, fenced(self.content)))


def quoted_key(key: str) -> str:
    return json.dumps(key, ensure_ascii=False)


def partial_content_notices(items: tuple[MemoryItem, ...]) -> list[Message]:
    """A notice on how to read on, if any item shows only a part of its content."""
    if all(item.content_offset is None for item in items):
        return []
    return [Message("memory.shown_in_part")]


def shrink_to_fit(build: Callable[[int, int], R], count: int, longest: int) -> R:
    """The result of `build(count, max_chars)`, made to fit: first by shorter contents, then by fewer items.

    No content is longer than `longest`, so a limit above that would give the first result again.
    """
    max_chars = MAX_SHOWN_CHARS
    while max_chars > _MIN_SHOWN_CHARS:
        is_worth_trying = max_chars == MAX_SHOWN_CHARS or max_chars < longest
        if is_worth_trying and (result := build(count, max_chars)).fits:
            return result
        max_chars = max_chars * 3 // 4
    return fit(lambda fewer: build(fewer, min(max_chars, _MIN_SHOWN_CHARS)), count)
