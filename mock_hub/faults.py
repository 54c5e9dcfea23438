"""Ways to make the mock slow, failing or garbled."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from starlette.responses import HTMLResponse, PlainTextResponse, Response

WEB_PAGE = '<!doctype html><html><head><title>MCP Hub</title></head><body><div id="root"></div></body></html>'


@dataclass(eq=False)  # by identity: removing one of two alike faults must release only its own requests
class Fault:
    """One way to misbehave, for the requests whose path matches."""

    path: str = ""
    """A regular expression searched in the request's path."""
    delay: float = 0
    """Seconds to stall. Taking the fault off the list ends the wait."""
    status: int | None = None
    body: Literal["html", "half", "drop"] | None = None
    """A web page, the first half of the true answer, or a connection closed with no answer."""
    retry_after: int | None = None
    times: int | None = None
    """Requests still to hit; counts down. None hits all of them."""

    def __post_init__(self) -> None:
        try:
            re.compile(self.path)
        except re.error as error:
            raise ValueError(f"path is not a regular expression: {error}") from error
        if self.body not in (None, "html", "half", "drop"):
            raise ValueError(f"body must be html, half or drop, not {self.body!r}")
        if not isinstance(self.delay, int | float):
            raise ValueError(f"delay must be a number of seconds, not {self.delay!r}")
        for name in ("status", "retry_after", "times"):
            if not isinstance(getattr(self, name), int | None):
                raise ValueError(f"{name} must be an integer, not {getattr(self, name)!r}")
        if self.status is not None and not 200 <= self.status <= 599:
            raise ValueError(f"status must be from 200 to 599, not {self.status}")

    def hits(self, path: str) -> bool:
        """Whether this request is hit, which uses up one of `times`."""
        if self.times == 0 or not re.search(self.path, path):
            return False
        if self.times is not None:
            self.times -= 1
        return True

    def answer(self) -> Response:
        """The response that replaces the true one."""
        headers = {} if self.retry_after is None else {"retry-after": str(self.retry_after)}
        status = self.status or 200
        if self.body == "html":
            return HTMLResponse(WEB_PAGE, status, headers)
        phrase = next((known.phrase for known in HTTPStatus if known == status), "Error")
        return PlainTextResponse("" if status in (204, 304) else phrase, status, headers)
