"""Why a sign-in at the company's login fails. It is apart from login.py, which loads the OAuth library."""

from typing import Literal

Failure = Literal["expired", "declined", "not_allowed", "unreachable", "misconfigured"]


class LoginError(Exception):
    """A sign-in that failed. The page words the `failure`; what the operator must know has been logged."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure
