"""The reason that a model's endpoint gives for an error, made safe to show."""

import json
from collections.abc import Sequence

from mcp_hub_mcp.toolkit.text import shortened

_LARGEST_BODY = 100_000
_LONGEST_REASON = 500
_PIECE = 8  # characters of a secret that are unlikely to appear by chance
_TAIL = 4  # providers show this much of a key that they have masked


def reason_given(body: bytes, secrets: Sequence[str]) -> str:
    """The message in a JSON error body, on one line, or nothing. Other bodies are some gateway's own pages."""
    try:
        message = _message(json.loads(body)) if len(body) <= _LARGEST_BODY else ""
    except (ValueError, RecursionError):
        return ""
    printable = "".join(character if character.isprintable() else " " for character in message)
    # An endpoint may repeat a secret whole or in part, so any word with a piece of one goes.
    pieces = {secret[-_TAIL:] for secret in secrets} | {
        secret[start : start + _PIECE] for secret in secrets for start in range(len(secret) - _PIECE + 1)
    }
    words = printable.split()[:_LONGEST_REASON]
    masked = ("[hidden]" if any(piece in word for piece in pieces) else word for word in words)
    return shortened(" ".join(masked), _LONGEST_REASON)


def _message(error: object) -> str:
    """OpenAI nests it in `error`, Ollama puts it there directly, Gemini sends a list, and FastAPI says `detail`."""
    match error:
        case str():
            return error
        case [first, *_]:
            return _message(first)
        case dict():
            messages = (_message(error.get(key)) for key in ("message", "error", "detail", "msg"))
            return next(filter(None, messages), "")
    return ""
