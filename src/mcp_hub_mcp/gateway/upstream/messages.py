"""Reads a listed server's JSON-RPC messages, and hides the user's secrets in them."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic_core import from_json

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.gateway.credentials.hiding import Secrets
from mcp_hub_mcp.gateway.upstream.large import LARGE_BYTES
from mcp_hub_mcp.runtime.thread_pools import run_by_size
from mcp_hub_mcp.toolkit.relayed import compact_json
from mcp_hub_mcp.trust.pins.definitions import Definition

RpcMessage = dict[str, Any]

MAX_CONTAINERS = 1_000_000  # objects and arrays in one message. Each takes up to 200 bytes once it is parsed

_MAX_LINES = 10_000  # that are tried in a body which is not one JSON value
# The methods that a server sends of its own accord.
_SERVERS_OWN = ("ping", "notifications/", "elicitation/", "sampling/", "roots/")
_KEYS_OF_RESULTS = ("protocolVersion", "tools", "content", "structuredContent")

_JSON_LINE = re.compile(rb"^(?:data:)?[ \t]*+([{\[].*)", re.MULTILINE)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
# An escaped backslash or a whole surrogate pair, which stay; or half a pair.
_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def read_messages(data: bytes, charset: str | None = None) -> list[RpcMessage]:
    """The messages in a body or an event: one, none, or the batch that revision 2025-03-26 allows.

    What is not one JSON value is read line by line. That finds the messages of an event stream which is labelled
    as JSON, of JSON Lines, and of a body that starts with a warning from PHP.
    """
    _check_containers(data)
    with suppress(ValueError, RecursionError):
        return _messages_in(_parse(data, charset))
    messages = []
    for line in islice(_JSON_LINE.finditer(data), _MAX_LINES):
        if b'"jsonrpc"' in line[1]:  # or a row of data with an `id` and a `result` would pass for an answer
            with suppress(ValueError, RecursionError):
                messages += _messages_in(_parse(line[1], charset))
    return messages


def is_answer(message: RpcMessage) -> bool:
    """Whether it is neither a request nor a notification.

    Some servers repeat the method in an answer. Others write every field in every message, the unused ones as null.
    """
    if not (method := message.get("method")):
        return True
    return not str(method).startswith(_SERVERS_OWN) and ("result" in message or "error" in message)


def is_failure(answer: RpcMessage) -> bool:
    """Whether an answer has an error. Beside a result, an empty one is only a field that its server always writes.

    JSON-RPC 1.0 has a null there, and Go has `{"code": 0, "message": ""}`. Alone, `{}` is what JavaScript makes of
    an exception.
    """
    error = answer.get("error")
    if answer.get("result") is None:
        return bool(error) or error == {}
    return any(error.values()) if isinstance(error, dict) else bool(error)


def is_more_than_a_receipt(answer: RpcMessage) -> bool:
    """Whether it is an error or one of MCP's results, and not a heartbeat or a mere `{"ack": true}`."""
    result = answer.get("result")
    return is_failure(answer) or (isinstance(result, dict) and not result.keys().isdisjoint(_KEYS_OF_RESULTS))


def _messages_in(value: Any) -> list[RpcMessage]:
    return list(filter(_is_message, value if isinstance(value, list) else [value]))


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return "jsonrpc" in value or ("id" in value and ("result" in value or "error" in value))


def _check_containers(data: bytes) -> None:
    may_have_too_many = len(data) > LARGE_BYTES and _count_containers(data) > MAX_CONTAINERS
    if may_have_too_many and _count_containers(_STRING.sub(b"", data)) > MAX_CONTAINERS:
        raise UpstreamError("forwarding.too_many_values", limit=MAX_CONTAINERS)


def _parse(data: bytes, charset: str | None) -> Any:
    with suppress(ValueError):
        return from_json(data, allow_inf_nan=False)

    # Python servers write NaN, a JavaScript one that cuts a text may leave half a surrogate pair, and one that
    # writes JSON by hand leaves line breaks in strings. None should cost the caller the result of a tool that ran.
    text = _SURROGATES.sub(lambda match: match[1] or "?", decode(data, charset))
    # The hook changes nothing. Without a call into Python, the parser would hold the GIL until it is done.
    return json.loads(text, strict=False, parse_constant=lambda name: None, object_hook=lambda value: value)


def _count_containers(data: bytes) -> int:
    return data.count(b"{") + data.count(b"[")


def decode(data: bytes, charset: str | None) -> str:
    """UTF-8, as the protocol demands. The charset that a server names counts only if its bytes are not that."""
    for encoding in ("utf-8-sig", charset or "utf-8"):
        with suppress(ValueError, LookupError):
            return data.decode(encoding)
    return data.decode("utf-8-sig", errors="replace")


async def hide_secrets(message: RpcMessage, size: int, secrets: Secrets) -> None:
    """Hides the user's secrets in a message of `size` bytes, since servers do repeat them."""

    def hide() -> None:
        if secrets.may_be_in(compact_json(message)):
            secrets.hide_within(message)

    if secrets:
        await run_by_size(size, hide)


def without_secrets(definition: Definition, secrets: Secrets) -> Definition:
    """A definition as it may be shown and stored. It keeps its name, and the digest of what the server sent."""
    if not secrets or secrets.hide(definition.canonical) == definition.canonical:
        return definition
    parts = json.loads(definition.canonical)
    secrets.hide_within(parts)
    parts["name"] = definition.name
    return replace(definition, **parts, canonical=json.dumps(parts, sort_keys=True, separators=(",", ":")))
