"""What can go wrong in connecting to a server, in words for the person who is trying to."""

import logging

from mcp.client.oauth import OAuthError, OAuthUnavailableError, PreRegistrationRequiredError

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials.oauth import NOT_ALLOWED
from mcp_hub_mcp.gateway.errors import NotRemoteError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.outbound import NotAllowedError
from mcp_hub_mcp.trust.decision import BlockedError, HeldError

logger = logging.getLogger(__name__)

# By the `problem` parameter, so that no link can put words of its own on the page.
PROBLEMS = {
    "declined": Message("connection.declined"),
    "expired": Message("sign_in.expired"),
    "no_oauth": Message("connection.no_oauth"),
    "not_allowed": Message("connection.not_allowed"),
    "not_https": Message("connection.not_https"),
    "unreachable": Message("connection.unreachable"),
    "failed": Message("connection.failed"),
}

_PROBLEM_BY_REASON = {
    "access_denied": "declined",
    "unknown_state": "expired",
    "expired": "expired",
    "wrong_user": "expired",
    "wrong_session": "expired",
    "metadata_not_found": "no_oauth",
    "insecure_server_url": "not_https",
    NOT_ALLOWED: "not_allowed",
}


def problem_of(error: OAuthError) -> str:
    """The key in `PROBLEMS` for a failed authorization. What the user cannot mend is logged."""
    if isinstance(error, PreRegistrationRequiredError):
        problem = "no_oauth"
    elif isinstance(error, OAuthUnavailableError):
        problem = "unreachable"
    else:
        problem = _PROBLEM_BY_REASON.get(error.reason, "failed")
    if problem not in ("declined", "expired"):
        server = error.context.account if error.context else "a listed server"
        logger.warning("A user could not sign in to %s. %s", server, error)
    return problem


def why_not_called(error: ExpectedError) -> Message:
    """Why the gateway does not call a server. The error's own words are for a model, and name tools and settings."""
    if isinstance(error, NotRemoteError):
        return Message("connection.not_remote")
    if isinstance(error, BlockedError):
        return Message("connection.blocked", notice=error.message.params["notice"])
    if isinstance(error, HeldError):
        return Message("connection.held")
    if isinstance(error, NotAllowedError):
        return Message("connection.server_not_allowed")
    return Message("connection.not_callable_yet")
