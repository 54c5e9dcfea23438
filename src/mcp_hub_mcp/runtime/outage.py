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
        """Catches an `ExpectedError`, and logs it unless the attempt before failed in the same way."""
        try:
            yield
        except ExpectedError as error:
            if str(error) != str(self.failure):
                self._logger.warning("%s %s", self._consequence, error)
            self.failure = error
        else:
            self.failure = None
