"""A memory, and the rules for what may be stored. The tools and the import command both apply them."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from mcp_hub_mcp.runtime.json_limits import read_object
from mcp_hub_mcp.runtime.unicode import normalized

MAX_KEY_CHARS = 256
MAX_CONTENT_CHARS = 100_000
MAX_METADATA_CHARS = 8_000
_MAX_DEPTH = 16

# PostgreSQL cannot store NUL in text, and UTF-8 cannot encode half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")
_OWNER = re.compile(r"local|token:[\w.@-]+|oidc:.+:.+", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Value:
    """What a key held at one time."""

    content: str
    metadata: dict[str, Any]
    updated_at: str  # see `timestamp`

    @property
    def comparable(self) -> tuple[str, str]:
        """The content and metadata, without the time. The metadata is JSON, since Python takes 1 and True for equal."""
        return self.content, json.dumps(self.metadata, sort_keys=True)


@dataclass(frozen=True, slots=True)
class Memory:
    """A key with one of its values, usually the current one."""

    key: str
    version: int  # 1 for the first value under this key
    value: Value


def timestamp(moment: datetime | None = None) -> str:
    """A time, by default now, as it is stored: in UTC and of fixed length, so that texts sort by time."""
    moment = (moment or datetime.now(UTC)).astimezone(UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def canonical_key(key: str) -> str:
    """The spelling under which a new key is stored."""
    nfc = normalized("NFC", key)
    # NFC makes a few characters longer, and a key over the limit could be exported but not imported again.
    return nfc if len(nfc) <= MAX_KEY_CHARS else key


def key_spellings(key: str) -> list[str]:
    """The spellings under which a key may be stored, in order of preference."""
    return list(dict.fromkeys((key, normalized("NFC", key), normalized("NFD", key))))


def resolve_key(key: str, is_stored: Callable[[str], bool]) -> str:
    """The spelling of the memory that `key` means, or the one to store it under.

    Unicode can spell "café" composed (NFC) or decomposed (NFD). New keys are stored in NFC, but a store may hold
    either form, or both as two memories. So a key means its exact spelling if that is stored, and otherwise an
    equivalent one.
    """
    candidates = key_spellings(key)
    if len(candidates) == 1:
        return key
    return next(filter(is_stored, candidates), canonical_key(key))


def matches_filter(value: Any, wanted: Any) -> bool:
    """Whether metadata passes a filter: an object has each wanted field, and a list each wanted item."""
    if isinstance(wanted, list):
        return all(matches_filter(value, item) for item in wanted)
    if isinstance(value, list):
        return any(matches_filter(item, wanted) for item in value)
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            name in value and matches_filter(value[name], item) for name, item in wanted.items()
        )
    if isinstance(value, bool) != isinstance(wanted, bool):  # Python takes 1 and True for equal
        return False
    return bool(value == wanted)


def validate_owner(owner: str) -> str:
    """Returns `owner`, or raises a `ValueError` that says what an owner's name looks like."""
    if not _OWNER.fullmatch(owner):
        raise ValueError("it should be local, token:NAME or oidc:ISSUER:SUBJECT")
    return _validate_text(owner)


def _validate_text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    if found := _UNSTORABLE.search(text):
        raise ValueError(f"it contains the character U+{ord(found[0]):04X}, which cannot be stored")
    return text


def _validate_key(key: str) -> str:
    key = _validate_text(key).strip()
    if _CONTROL.search(key):
        raise ValueError("it should be one line, with no control characters")
    return key


def _validate_metadata(given: Any) -> dict[str, Any]:
    metadata = read_object(given, _MAX_DEPTH)
    if len(json.dumps(metadata, ensure_ascii=False)) > MAX_METADATA_CHARS:
        raise ValueError(f"it should have at most {MAX_METADATA_CHARS:,} characters as JSON")
    return metadata


Owner = Annotated[str, AfterValidator(validate_owner)]
Key = Annotated[str, Field(max_length=MAX_KEY_CHARS), AfterValidator(_validate_key)]
Content = Annotated[str, Field(max_length=MAX_CONTENT_CHARS), AfterValidator(_validate_text)]
Metadata = Annotated[dict[str, Any], BeforeValidator(_validate_metadata)]
