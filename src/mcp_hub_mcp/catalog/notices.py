"""Words for the age of data, which every answer from an old copy carries."""

from mcp_hub_mcp.errors import ExpectedError

_UNITS = (("days", 86400), ("h", 3600), ("min", 60))


def ago(seconds: float) -> str:
    """An age in the largest unit of which it has at least two: "90 s ago", "5 min ago"."""
    for unit, unit_seconds in _UNITS:
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def outage_notice(failure: ExpectedError, age: float) -> str:
    return f"This may be stale: it is cached data from {ago(age)}. {failure}"
