"""Explains an HTTP reply that is not the MCP answer that was asked for."""

import re

import httpx2

from mcp_hub_mcp.probe.model import Cause, Failure
from mcp_hub_mcp.probe.network import PROXY_FIX
from mcp_hub_mcp.probe.quoting import Quoter

_CHECK_URL = "Check the URL against the server's documentation. It often ends in /mcp or /sse."
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|passw|credential", re.IGNORECASE)


def media_type(response: httpx2.Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


def explain_reply(response: httpx2.Response, body: bytes, via_proxy: bool, quote: Quoter) -> Failure:
    request, status = response.request, response.status_code
    is_page = media_type(response) == "text/html"
    answered = f"{quote.url(request.url)} answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    if not is_page and (text := quote.line(body.decode(errors="replace"))):
        answered += f' ("{text}")'

    if status == 401:
        return _explain_unauthorized(response, answered, quote)
    if status == 403:
        fix = "Check that the credential has the rights or scopes needed, and that this network is allowed."
        return Failure(Cause.FORBIDDEN, f"Access is denied: {answered}.", fix)
    # Over https the proxy only carries a tunnel, so a reply is the server's own.
    if status == 407 or (via_proxy and request.url.scheme == "http" and status in (502, 503, 504)):
        return Failure(Cause.PROXY_ERROR, f"Through the proxy, {answered}.", PROXY_FIX)
    if status >= 500:
        fix = "The fault is in the server or a gateway before it. Try again later, or tell its owner."
        return Failure(Cause.SERVER_ERROR, f"{answered}.", fix)
    if status in (404, 410):
        return Failure(Cause.NOT_FOUND, f"{answered}.", _CHECK_URL)
    if status == 429:
        return Failure(Cause.RATE_LIMITED, f"{answered}.", "The server limits requests. Wait, and try again.")
    if status >= 400:
        fix = "Check the URL, the transport and the headers against the server's documentation."
        return Failure(Cause.HTTP_ERROR, f"{answered}.", fix)
    if is_page:
        message = f"{quote.url(request.url)} is a web page, not an MCP endpoint."
        return Failure(Cause.NOT_MCP, message, f"{_CHECK_URL} A sign-in page may also be in the way.")
    return Failure(Cause.NOT_MCP, f"{answered}, which is not an MCP reply.", _CHECK_URL)


def _explain_unauthorized(response: httpx2.Response, answered: str, quote: Quoter) -> Failure:
    request = response.request
    # The names only choose the advice, which is worded to hold for a credential under any other name too.
    sent = [name for name in (*request.headers, *request.url.params) if _CREDENTIAL_NAME.search(name)]
    if sent:
        return Failure(
            Cause.CREDENTIAL_REFUSED,
            f"The credential in {quote.line(', '.join(sent))} was not accepted: {answered}.",
            'Check that it is current, in the header that the server reads, and has any prefix such as "Bearer ".',
        )
    if "resource_metadata=" in response.headers.get("www-authenticate", "").lower():
        return Failure(
            Cause.SIGN_IN_REQUIRED,
            "The server is up and asks for an OAuth sign-in, which this check does not do.",
            "Connect from your client, which will ask you to sign in. If it has no OAuth, send a token in a header.",
        )
    return Failure(
        Cause.CREDENTIAL_MISSING,
        f"The server needs a credential: {answered}.",
        "Add the header that its documentation names, or sign in from your client if the server uses OAuth. "
        "If the config already holds a credential, check its name and value.",
    )


def explain_redirect(source: httpx2.URL, destination: httpx2.URL, quote: Quoter) -> Failure:
    if source.scheme == "https" and destination.scheme == "http":
        fix = (
            "Do not follow it to plain http. Add or remove the URL's last slash, or tell the server's owner."
        )
    else:
        fix = (
            "If that is the server and you trust it, use its URL. If it is a sign-in page, add a credential."
        )
    message = f"{quote.url(source)} redirects to {quote.url(destination)}, and was not followed."
    return Failure(Cause.REDIRECT, message, fix)
