"""What can go wrong in connecting to a server, in words for the person who is trying to."""

import json
import logging

from mcp.client.oauth import OAuthError, OAuthUnavailableError, PreRegistrationRequiredError

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials.oauth import NOT_ALLOWED
from mcp_hub_mcp.gateway.credentials.oauth_clients import name_in_file
from mcp_hub_mcp.gateway.credentials.service import State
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
    "needs_operator": Message("connection.needs_operator"),
    "not_allowed": Message("connection.not_allowed"),
    "not_https": Message("connection.not_https"),
    "unreachable": Message("connection.unreachable"),
    "failed": Message("connection.failed"),
}

# What to say of a connection that the user must renew.
FAULTS: dict[State, Message] = {
    "refused": Message("connection.refused"),
    "expired": Message("connection.expired"),
    "incomplete": Message("connection.incomplete"),
    "moved": Message("connection.moved"),
    "unreadable": Message("connection.unreadable"),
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
    server = error.context and error.context.account
    cause = _step_for_the_operator(error, server or "")
    if cause:
        problem = "needs_operator"
    elif isinstance(error, OAuthUnavailableError):
        problem = "unreachable"
    else:
        problem = _PROBLEM_BY_REASON.get(error.reason, "failed")
    if problem == "not_https":
        cause = Message("oauth.not_https")
    if problem not in ("declined", "expired"):
        logger.warning("A user could not sign in to %s. %s", server or "a listed server", cause or error)
    return problem


def _step_for_the_operator(error: OAuthError, server_ref: str) -> Message | None:
    """What to put in the file of clients. The SDK's own advice names arguments that only a programmer can pass."""
    name = name_in_file(server_ref)
    server = name if name.isdecimal() else json.dumps(name)  # as TOML has it
    if isinstance(error, PreRegistrationRequiredError):
        issuer, uri = json.dumps(error.issuer), error.redirect_uri
        return Message("oauth.register_a_client", server=server, issuer=issuer, redirect_uri=uri)
    return {
        "registration_refused": Message("oauth.registration_refused", server=server, code=error.error_code),
        "client_rejected": Message("oauth.client_rejected", server=server),
        "issuer_mismatch": Message("oauth.issuer_misnamed", server=server, cause=str(error)),
        "pkce_not_advertised": Message("oauth.pkce_not_advertised", server=server),
        "resource_mismatch": Message("oauth.other_resource", server=server),
    }.get(error.reason)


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
