"""Reads the timestamps in a source's records."""

from contextlib import suppress
from datetime import UTC, datetime


def read_time(value: object) -> datetime | None:
    """An ISO 8601 time in UTC, which is also assumed where it names no zone. None for anything else."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
