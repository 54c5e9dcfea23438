"""Drops what libraries log on behalf of a probe.

The SDK logs tracebacks, URLs and raw replies for the very faults that a probe explains. Log levels are left
alone, so that the rest of the process logs as before.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = {"mcp", "client", "httpx2", "httpcore2", "asyncio"}  # the SDK's session logs as "client"
_probing = ContextVar("probing", default=False)


def _is_outside_probe(_record: logging.LogRecord) -> bool:
    return not _probing.get()


@contextmanager
def sdk_logs_muted() -> Iterator[None]:
    """Mute the libraries in this task, and in the tasks that it starts."""
    # A logger's filter does not apply to its children, so each needs its own. Adding it again does nothing.
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in _LIBRARIES:
            logging.getLogger(name).addFilter(_is_outside_probe)
    token = _probing.set(True)
    try:
        yield
    finally:
        _probing.reset(token)
