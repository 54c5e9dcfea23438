"""A clock that a test sets forward, so that a module's own time limits are tested as they are."""

import time


class Clock:
    """Stands in for `time` in one module. The event loop keeps the real clock."""

    def __init__(self, monkeypatch, module):
        self._ahead = 0.0
        monkeypatch.setattr(module, "time", self)

    def monotonic(self):
        return time.monotonic() + self._ahead

    def advance(self, seconds):
        self._ahead += seconds
