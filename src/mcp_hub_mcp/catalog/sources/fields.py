"""Reads the kinds of field that the records of every source have."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.runtime.thread_pools import check_deadline

_JSON = json.JSONEncoder(check_circular=False)


def object_at(parent: object, key: str) -> dict[str, Any]:
    """The JSON object at `key`, or an empty one if there is none."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}


def objects_at(parent: Mapping[str, Any], key: str, limit: int) -> list[dict[str, Any]]:
    """The JSON objects among the first `limit` items of the list at `key`."""
    check_deadline()
    items = parent.get(key)
    return [item for item in items[:limit] if isinstance(item, dict)] if isinstance(items, list) else []


def clean_line(value: object, limit: int, *, secrets: Collection[str] = ()) -> str:
    """As `clean`, for a field that is one line by nature. A line break in a name could forge a line of a log."""
    text = clean(value, limit, secrets=secrets)
    if "\n" not in text:  # `clean` has turned every other kind of line break into this one
        return text
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def read_time(value: object) -> datetime | None:
    """An ISO 8601 time in UTC, which is also assumed where it names no zone. None for anything else."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None


def digest_of(fields: object) -> str:
    """A digest for a `Listing` of these JSON values, or "" if they are nested too deeply to have one.

    A weak secret among them could be guessed from the digest. So a digest is kept only for as long as the source
    itself shows the same text to its readers.
    """
    try:
        return hashlib.sha256(_JSON.encode(fields).encode()).hexdigest()[:32]
    except RecursionError:
        return ""
