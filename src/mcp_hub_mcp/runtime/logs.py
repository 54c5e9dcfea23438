"""Logging to stderr, as text for a person or as JSON lines for a collector."""

import io
import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

audit = logging.getLogger("mcp_hub_mcp.audit")  # one record for each tool call
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _JsonFormatter(logging.Formatter):
    """One JSON object a line. A record adds keys of its own with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        return json.dumps(
            {key: value for key, value in line.items() if value is not None}, ensure_ascii=False
        )


def configure(level: str, log_format: str = "text") -> None:
    """Sends all logging, Python's warnings included, to stderr. `level` applies to our own loggers."""
    as_json = log_format == "json"
    handler = logging.StreamHandler()
    if as_json:
        handler.setFormatter(_JsonFormatter())
        if isinstance(sys.stderr, io.TextIOWrapper):  # JSON is UTF-8, whatever the locale says
            sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

    # Libraries never go below WARNING, where they log whole messages, headers and URLs.
    library_level = logging.ERROR if level == "error" else logging.WARNING
    logging.basicConfig(level=library_level, handlers=[handler], force=True)
    logging.getLogger("mcp_hub_mcp").setLevel(level.upper())
    logging.captureWarnings(True)
    # A line for every call suits a collector, but would flood a person's terminal.
    audit.setLevel(logging.INFO if as_json or level == "debug" else logging.WARNING)
