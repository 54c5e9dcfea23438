"""Makes a listed server's result one that every client accepts, and drops nothing of it.

What the protocol has no place for would be refused by a client, or dropped by the SDK. It becomes JSON text.
"""

import string
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp_types.methods import serialize_server_result
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from mcp_hub_mcp.toolkit.relayed import Block, json_block

MAX_BLOCKS = 10_000  # further ones are passed on together, since each costs far more than its bytes

_MAX_NESTING = 190  # pydantic reads 200 levels, of which a message takes a few
_BASE64 = f"{string.ascii_letters}{string.digits}+/={string.whitespace}".encode()
_PROTOCOL_META = (
    "io.modelcontextprotocol/"  # such keys tell of the connection to that server, not of the result
)


@dataclass(frozen=True, slots=True)
class Content:
    """A whole result. `structured` may be any JSON value, and is None if there is none."""

    blocks: list[Block]
    structured: Any = None
    meta: dict[str, Any] | None = None


def read_content(result: dict[str, Any]) -> Content:
    rest = dict(result)
    content, structured = rest.pop("content", None), rest.pop("structuredContent", None)
    items = [] if content is None else content if isinstance(content, list) else [content]
    blocks = [block for item in items[:MAX_BLOCKS] for block in _valid_blocks(item)]
    if len(items) > MAX_BLOCKS:
        blocks.append(json_block(items[MAX_BLOCKS:]))

    if isinstance(rest.get("isError"), bool | None):
        rest.pop("isError", None)
    if rest.get("resultType") == "complete":
        del rest["resultType"]
    meta = None
    if isinstance(rest.get("_meta"), dict) and is_shallow(rest["_meta"]):
        meta = {key: value for key, value in rest.pop("_meta").items() if not key.startswith(_PROTOCOL_META)}
    # Beside content, a field that is null is one that the server's library has and did not fill.
    if any(value is not None for value in rest.values()) or (rest and not blocks):
        blocks.append(json_block(rest))
    return Content(blocks, structured, meta or None)


def is_error(result: dict[str, Any]) -> bool:
    """A Python server that dumps the SDK's model without its aliases writes `is_error`."""
    return any(result.get(key) in (True, "true") for key in ("isError", "is_error"))


def is_shallow(value: Any) -> bool:
    """Whether pydantic, which has a limit on nesting, can read it within a message."""
    level: list[Any] = [[value]]
    for _ in range(_MAX_NESTING):
        items = (item for it in level for item in (it.values() if isinstance(it, dict) else it))
        if not (level := [item for item in items if isinstance(item, dict | list)]):
            return True
    return False


def _valid_blocks(item: Any) -> list[Block]:
    """The block, and after it whatever it had beyond the protocol's fields. One that is not valid is all text."""
    match item:
        case {"type": "text", "text": str()} if len(item) == 2:
            return [item]
        case {"type": str()} if is_shallow(item.get("_meta")):
            with suppress(ValueError):
                result = serialize_server_result("tools/call", LATEST_HANDSHAKE_VERSION, {"content": [item]})
                [block] = result["content"]
                if _is_base64(_binary_of(block)):  # TypeScript clients check that, and pydantic does not
                    left_out = _left_out(item, block)
                    return [block, json_block(left_out)] if left_out else [block]
    return [json_block(item)]


def _left_out(sent: dict[str, Any], kept: dict[str, Any]) -> dict[str, Any]:
    left_out = {}
    for key, value in sent.items():
        if isinstance(value, dict) and isinstance(kept.get(key), dict):
            if inner := _left_out(value, kept[key]):
                left_out[key] = inner
        elif value is not None and value != kept.get(key):
            left_out[key] = value
    return left_out


def _is_base64(data: str) -> bool:
    return not data.encode().translate(None, _BASE64)


def _binary_of(block: Block) -> str:
    match block:
        case {"type": "image" | "audio", "data": str(data)} | {
            "type": "resource",
            "resource": {"blob": str(data)},
        }:
            return data
    return ""
