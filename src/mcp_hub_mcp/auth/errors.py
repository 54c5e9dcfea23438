"""Why a caller could not be identified. Importing this loads neither the OAuth library nor the cryptography."""

from typing import Literal

from mcp_hub_mcp.access.identity import STRANGER, Identity
from mcp_hub_mcp.errors import UpstreamError

LoginFailure = Literal["expired", "declined", "not_allowed", "unreachable", "misconfigured"]


class IssuerUnreachableError(UpstreamError):
    """A token can be neither accepted nor refused, because the OIDC issuer's keys cannot be read."""


class LoginError(Exception):
    """A sign-in that failed. The page words the `failure`; what the operator must know has been logged."""

    def __init__(self, failure: LoginFailure, who: Identity = STRANGER) -> None:
        super().__init__(failure)
        self.failure = failure
        self.who = who
