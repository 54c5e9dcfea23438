"""Reads a listed server's JSON-RPC messages, and hides the user's credentials in them."""

import json
from typing import Any

from pydantic_core import from_json, to_json

from mcp_hub_mcp.gateway.credentials import Access
from mcp_hub_mcp.runtime.thread_pools import run_by_size

RpcMessage = dict[str, Any]


def read_messages(text: str | bytes) -> list[RpcMessage]:
    """The messages in a body or an event: one, none, or the batch that revision 2025-03-26 allows."""
    try:
        value = _from_json(text)
    except (ValueError, RecursionError):
        return []
    batch = value if isinstance(value, list) else [value]
    return [message for message in batch if isinstance(message, dict) and "jsonrpc" in message]


def _from_json(text: str | bytes) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        # Python servers write NaN, and a JavaScript one that cuts a text may leave half a surrogate pair.
        # Neither can be sent on, and neither should cost the caller the result of a tool that has run.
        value = json.loads(text, parse_constant=lambda name: None)
        return from_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


async def without_secrets(message: RpcMessage, access: Access) -> RpcMessage:
    """A message with the user's credentials hidden, since servers do repeat them."""
    if not access.secrets:
        return message
    encoded = to_json(message)
    if not any(to_json(secret)[1:-1] in encoded for secret in access.secrets):
        return message
    hidden: RpcMessage = await run_by_size(len(encoded), lambda: _hidden(message, access))
    return hidden


def _hidden(value: Any, access: Access) -> Any:
    if isinstance(value, str):
        return access.hide(value)
    if isinstance(value, list):
        return [_hidden(item, access) for item in value]
    if isinstance(value, dict):
        return {
            access.hide(key): item if _is_binary(value, key) else _hidden(item, access)
            for key, item in value.items()
        }
    return value


def _is_binary(holder: dict[str, Any], key: str) -> bool:
    """Whether a field is a content block's base64, in which a short secret may stand by chance."""
    return (key == "data" and holder.get("type") in ("image", "audio")) or (key == "blob" and "uri" in holder)
