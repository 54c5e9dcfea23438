"""Failures we expect, sorted by who can fix them.

    ExpectedError
    ├── CallerError                 whoever made the call
    ├── BusyError                   nobody: the server has too much to do, and the call can be made again
    ├── OperatorError               whoever runs this server
    └── UpstreamError               whoever runs the Hub, or another service behind us
        └── UpstreamRefusedError    it answered 401 or 403, so its old data may no longer be shown

Each carries a `Message`, given whole or as its code and parameters:

    raise CallerError("catalog.unknown_id", id=12, source="Hub")

Its words name the cause and then the next step. They are shown as they are, so no parameter holds a secret.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from mcp_hub_mcp.messages import Message


class ExpectedError(Exception):
    """A failure whose message is meant for people, unlike a fault in our own code."""

    outcome: ClassVar[str]  # its label in the metrics and the audit log

    def __init__(self, message: Message | str, /, **params: Any) -> None:
        super().__init__(message)
        self.message = message if isinstance(message, Message) else Message(message, **params)

    def __str__(self) -> str:
        return str(self.message)

    def add_context(self, code: str, /, **params: Any) -> None:
        """Wraps the message in another, whose pattern has it as `{cause}`. The error keeps its type."""
        self.message = Message(code, cause=self.message, **params)


class CallerError(ExpectedError):
    """The call was wrong: a bad argument, or a name that nothing has."""

    outcome = "caller_error"


class BusyError(ExpectedError):
    """The server has too much to do. The same call may succeed later."""

    outcome = "busy"


class OperatorError(ExpectedError):
    """The server is set up wrongly, or its machine lacks something."""

    outcome = "operator_error"


class UpstreamError(ExpectedError):
    """A service behind this server failed, or cannot be reached."""

    outcome = "upstream_error"
    retry_after: float | None = None  # seconds, if the service said how long to leave it alone


class UpstreamRefusedError(UpstreamError):
    """A service behind this server refused our credentials."""


@contextmanager
def missing_extra(extra: str, needed_by: str) -> Iterator[None]:
    """Turns a failed import of an optional package into an error that says which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OperatorError(
            "general.missing_extra", needed_by=needed_by, extra=extra, module=error.name
        ) from None


def validation_reason(problem: Mapping[str, Any]) -> Message | str:
    """Why pydantic refused a value, to follow a colon. It is what our validator raised, or else pydantic's words."""
    match problem:
        case {"type": "value_error", "ctx": {"error": ValueError(args=[Message() as message])}}:
            return message
        case {"type": "value_error", "ctx": {"error": error}}:
            return str(error)
    words: str = problem["msg"].replace("Input should", "it should").rstrip(".")
    return words[0].lower() + words[1:]
