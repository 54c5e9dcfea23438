"""Reads the kinds of field that the records of every source have."""

import hashlib
import json
from contextlib import suppress
from datetime import UTC, datetime


def read_time(value: object) -> datetime | None:
    """An ISO 8601 time in UTC, which is also assumed where it names no zone. None for anything else."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None


def digest_of(fields: object) -> str:
    """A `Listing.launch_digest` for these JSON values, or "" if they are nested too deeply to have one.

    They may hold a secret. So a digest is kept only for as long as its source shows that very text to its readers.
    """
    try:
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:32]
    except RecursionError:
        return ""
