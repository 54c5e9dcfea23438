"""The reason that a model's endpoint gives for an error, made safe to show."""

import json
from collections.abc import Sequence

from mcp_hub_mcp.text import shortened

_MAX_BODY_BYTES = 100_000
_MAX_REASON_CHARS = 500
_FRAGMENT_CHARS = 8  # characters of a secret that are unlikely to appear by chance
_TAIL_CHARS = 4  # providers show this much of a key that they have masked


def reason_given(body: bytes, secrets: Sequence[str]) -> str:
    """The message in a JSON error body, on one line, or nothing. Other bodies are some gateway's own pages."""
    if len(body) > _MAX_BODY_BYTES:
        return ""
    try:
        message = _find_message(json.loads(body))
    except (ValueError, RecursionError):
        return ""
    printable = "".join(character if character.isprintable() else " " for character in message)
    # An endpoint may repeat a secret whole or in part, so any word with a fragment of one is hidden.
    fragments = _fragments_of(secrets)
    words = []
    for word in printable.split()[:_MAX_REASON_CHARS]:
        reveals_a_secret = any(fragment in word for fragment in fragments)
        words.append("[hidden]" if reveals_a_secret else word)
    return shortened(" ".join(words), _MAX_REASON_CHARS)


def _fragments_of(secrets: Sequence[str]) -> set[str]:
    fragments = set()
    for secret in secrets:
        fragments.add(secret[-_TAIL_CHARS:])
        for start in range(len(secret) - _FRAGMENT_CHARS + 1):
            fragments.add(secret[start : start + _FRAGMENT_CHARS])
    return fragments


def _find_message(error: object) -> str:
    """The message in an error body, wherever the provider puts it.

    OpenAI nests it in `error`, Ollama puts it there directly, Gemini sends a list, and FastAPI says `detail`.
    """
    match error:
        case str():
            return error
        case [first, *_]:
            return _find_message(first)
        case dict():
            messages = (_find_message(error.get(key)) for key in ("message", "error", "detail", "msg"))
            return next(filter(None, messages), "")
    return ""
