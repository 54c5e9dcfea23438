"""A result that another MCP server made, and that we pass on as it is."""

import json
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from mcp_hub_mcp.toolkit.results import Result

Block = dict[str, Any]  # one of MCP's content blocks, as it is on the wire

_LONG_JSON = 10_000


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def json_block(value: Any) -> Block:
    """The value as JSON text, with spaces to read it by unless it is long."""
    compact = compact_json(value)
    return text_block(
        json.dumps(value, ensure_ascii=False) if len(compact) < _LONG_JSON else compact.decode()
    )


def compact_json(value: Any) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except ValueError:  # it is nested too deeply for pydantic
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


class Relayed(Result):
    """Another server's content blocks, between words of ours. A tool that returns one has no output schema."""

    heading: str  # says whose result it is
    blocks: tuple[Block, ...]
    ending: str = ""  # says how to read on, if there is more
    structured_content: dict[str, Any] | None = None
    meta: dict[str, Any] | None = None  # its `_meta`, which is for the client and not for the model
    is_error: bool = False

    @property
    def content(self) -> list[Block]:
        opening = "\n\n".join([*(f"Note: {notice}" for notice in self.notices), self.heading])
        content = [text_block(opening), *self.blocks]
        if self.ending:
            content.append(text_block(self.ending))
        return content

    def render(self) -> str:
        """For a reader of text alone, such as the agent's model."""
        return "\n\n".join(filter(None, [self.heading, *map(_as_text, self.blocks), self.ending]))

    @cached_property
    def size(self) -> int:
        """Of its text. Whoever makes one leaves out structured content that is too long."""
        return len(self.text)

    @cached_property
    def structured(self) -> dict[str, Any]:
        return self.structured_content or {}


def _as_text(block: Block) -> str:
    match block:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return text
        case {"type": "resource_link", "uri": uri}:
            return f"[a link to {uri}]"
    return f"[{block['type']} left out]"
