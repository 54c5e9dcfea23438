"""What can go wrong in connecting to a server, in words for the person who is trying to."""

import logging

from mcp.client.oauth import OAuthError, OAuthUnavailableError, PreRegistrationRequiredError

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials.oauth import NOT_ALLOWED
from mcp_hub_mcp.gateway.credentials.values import MAX_VALUE_CHARS, BadValueError
from mcp_hub_mcp.gateway.errors import HeldError, NotRemoteError
from mcp_hub_mcp.net.outbound import NotAllowedError
from mcp_hub_mcp.runtime.phrases import Phrase

logger = logging.getLogger(__name__)

# By the `problem` parameter, so that no link can put words of its own on the page.
PROBLEMS = {
    "declined": Phrase("The sign-in was cancelled or refused there. Nothing was changed."),
    "expired": Phrase("That sign-in took too long, or was started in another tab or browser. Try again."),
    "no_oauth": Phrase(
        "This server has no sign-in that we can use: it does not offer OAuth, or does not let new applications "
        "register. Enter a token instead, or ask its owner."
    ),
    "not_allowed": Phrase(
        "Signing in needs a host that this site is not allowed to contact. Tell the operator, whose log names it."
    ),
    "not_https": Phrase("Signing in needs HTTPS, both at that server and at this site."),
    "unreachable": Phrase("The server or its sign-in service is not answering. Try again in a moment."),
    "failed": Phrase("The sign-in did not work. Try again; if it lasts, the operator's log has the cause."),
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


def why_not_called(error: ExpectedError) -> str:
    """Why the gateway does not call a server. The error's own words are for a model, and name tools and settings."""
    if isinstance(error, NotRemoteError):
        return Phrase(
            "This server runs on your own machine, so there is nothing to connect here. Install it instead."
        )
    if isinstance(error, HeldError):
        return Phrase(
            "This server's listing has changed, and it is not called until the operator accepts that."
        )
    if isinstance(error, NotAllowedError):
        return Phrase(
            "This site is not allowed to contact this server. Install it instead, or ask the operator."
        )
    return Phrase("This server cannot be called yet. Try again in a few minutes.")


def about_value(error: BadValueError) -> str:
    match error.problem:
        case "missing":
            return Phrase("Enter a value for %(field)s.", field=error.field)
        case "too_long":
            return Phrase(
                "%(field)s is longer than the limit of %(limit)d characters.",
                field=error.field,
                limit=MAX_VALUE_CHARS,
            )
        case "not_for_a_header":
            return Phrase(
                "%(field)s is sent in a header, so it must be one line of ASCII characters.",
                field=error.field,
            )
        case "not_for_a_host":
            return Phrase(
                "%(field)s is part of a host name, so it can hold only letters, digits, dots and hyphens.",
                field=error.field,
            )
