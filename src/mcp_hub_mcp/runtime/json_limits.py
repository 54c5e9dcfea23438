"""The limits on a caller's JSON, which hold for a request's body and for JSON inside one of its strings."""

import json
from typing import Any

MAX_NESTING = 64
# Parsing happens on the event loop, where 4 MiB of tiny values would take a third of a second.
MAX_VALUES = 100_000

_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_NOT_AN_OBJECT = 'it should be a JSON object, such as {"project": "atlas"}'


def read_object(given: object, max_nesting: int = MAX_NESTING) -> dict[str, Any]:
    """A free-form object, given as such or as JSON text, that can be written as JSON again.

    Raises a `ValueError` that says why not, as pydantic's validators do.
    """
    if isinstance(given, dict):
        _check_limits(_written(given), max_nesting)
        return given
    if not isinstance(given, str) or not given.lstrip().startswith("{"):
        raise ValueError(_NOT_AN_OBJECT)
    _check_limits(given.encode(errors="replace"), max_nesting)
    try:
        parsed: dict[str, Any] = json.loads(given)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"it should be a JSON object, but its JSON breaks at character {error.pos + 1}"
        ) from None
    except ValueError:
        raise ValueError("one of its numbers has too many digits") from None
    _written(parsed)
    return parsed


def is_too_deep(text: bytes, limit: int = MAX_NESTING) -> bool:
    """Whether JSON is nested deeper than `limit`, found without parsing it."""
    if text.count(b"[") + text.count(b"{") <= limit:
        return False
    brackets = _without_strings(text).translate(_BRACES_TO_BRACKETS, _ALL_BUT_BRACKETS)
    for _ in range(limit):
        brackets = brackets.replace(b"[]", b"")  # each round removes the innermost level
    has_deeper_level = b"[]" in brackets
    return has_deeper_level or brackets.count(b"[") > limit  # or that many are never closed


def has_too_many_values(text: bytes) -> bool:
    """Whether JSON has more than about `MAX_VALUES`: each but the outermost follows a comma or an opening bracket."""
    if len(text) <= MAX_VALUES:
        return False
    structure = _without_strings(text)
    return structure.count(b",") + structure.count(b"[") + structure.count(b"{") > MAX_VALUES


def _check_limits(text: bytes, max_nesting: int) -> None:
    if has_too_many_values(text):
        raise ValueError(f"it should have at most {MAX_VALUES:,} values")
    if is_too_deep(text, max_nesting):
        raise ValueError(f"it should be nested at most {max_nesting} deep")


def _written(value: dict[str, Any]) -> bytes:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError as error:
        character = ord(error.object[error.start])
        raise ValueError(f"it contains the character U+{character:04X}, which is half of a pair") from None
    except ValueError:  # 1e999 is valid JSON, but is read as infinity, which is not
        raise ValueError("its numbers should be finite, and under 1e308") from None


def _without_strings(text: bytes) -> bytes:
    # Once escaped backslashes and quotes are gone, every second piece between quotes is a string.
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    return b"".join(unescaped.split(b'"')[::2])
