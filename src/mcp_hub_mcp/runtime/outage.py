"""Work that is tried again and again logs its failure once, and not at every try."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import Logger

from mcp_hub_mcp.errors import ExpectedError


class Outage:
    """Follows the attempts at one kind of work. `consequence` is a sentence that says what its failure means."""

    def __init__(self, logger: Logger, consequence: str) -> None:
        self.failure: ExpectedError | None = None  # of the latest attempt
        self._logger = logger
        self._consequence = consequence

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Catches an `ExpectedError`, and notes it. An attempt that works ends the outage."""
        try:
            yield
        except ExpectedError as error:
            self.note(error)
        else:
            self.end()

    def note(self, error: ExpectedError) -> None:
        """Logs a failure, unless the attempt before failed with the same code and parameters.

        Two exceptions are never equal, so a library's error must be a parameter as `str(error)`.
        """
        if self.failure is None or self.failure.message != error.message:
            self._logger.warning("%s %s", self._consequence, error)
        self.failure = error

    def end(self) -> None:
        self.failure = None
