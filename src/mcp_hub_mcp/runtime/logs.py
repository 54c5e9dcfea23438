"""Logging to stderr, as text for a person or as JSON lines for a collector."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

audit = logging.getLogger("mcp_hub_mcp.audit")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _JsonLines(logging.Formatter):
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
        return json.dumps({key: value for key, value in line.items() if value is not None})


def configure(level: str, log_format: str = "text") -> None:
    handler = logging.StreamHandler()
    as_json = log_format == "json"
    handler.setFormatter(
        _JsonLines() if as_json else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    # Libraries stay at WARNING whatever the level: below it they log whole messages, headers and URLs.
    logging.basicConfig(
        level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler], force=True
    )
    logging.getLogger("mcp_hub_mcp").setLevel(level.upper())
    logging.captureWarnings(True)
    audit.setLevel(logging.INFO if as_json or level == "debug" else logging.WARNING)
