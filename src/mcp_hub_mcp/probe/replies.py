"""Explains an HTTP reply that is not the MCP answer that was asked for."""

import re

import httpx2

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe.model import Cause, Failure
from mcp_hub_mcp.probe.network import PROXY_FIX
from mcp_hub_mcp.probe.quoting import Quoter

_CHECK_URL = Message("probe.check_url_fix")
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|passw|credential", re.IGNORECASE)


def media_type(response: httpx2.Response) -> str:
    return response.headers.get("content-type", "").partition(";")[0].strip().lower()


def explain_reply(response: httpx2.Response, body: bytes, via_proxy: bool, quote: Quoter) -> Failure:
    request, status = response.request, response.status_code
    is_page = media_type(response) == "text/html"
    url, status_line = quote.url(request.url), f"{status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    reply = Message("probe.reply", url=url, status=status_line)
    if not is_page and (text := quote.line(body.decode(errors="replace"))):
        reply = Message("probe.reply_with_text", url=url, status=status_line, text=text)
    message = Message("probe.error_reply", reply=reply)

    if status == 401:
        return _explain_unauthorized(response, reply, quote)
    if status == 403:
        message = Message("probe.forbidden", reply=reply)
        return Failure(Cause.FORBIDDEN, message, Message("probe.forbidden_fix"))
    # Over https the proxy only carries a tunnel, so a reply is the server's own.
    if status == 407 or (via_proxy and request.url.scheme == "http" and status in (502, 503, 504)):
        return Failure(Cause.PROXY_ERROR, Message("probe.proxy_reply", reply=reply), PROXY_FIX)
    if status >= 500:
        return Failure(Cause.SERVER_ERROR, message, Message("probe.server_error_fix"))
    if status in (404, 410):
        return Failure(Cause.NOT_FOUND, message, _CHECK_URL)
    if status == 429:
        return Failure(Cause.RATE_LIMITED, message, Message("probe.rate_limited_fix"))
    if status >= 400:
        return Failure(Cause.HTTP_ERROR, message, Message("probe.http_error_fix"))
    if is_page:
        fix = Message("probe.web_page_fix", fix=_CHECK_URL)
        return Failure(Cause.NOT_MCP, Message("probe.web_page", url=url), fix)
    return Failure(Cause.NOT_MCP, Message("probe.not_mcp", reply=reply), _CHECK_URL)


def _explain_unauthorized(response: httpx2.Response, reply: Message, quote: Quoter) -> Failure:
    request = response.request
    # A guess from names. If it misses a credential, the advice for a missing one covers that case too.
    sent = [name for name in (*request.headers, *request.url.params) if _CREDENTIAL_NAME.search(name)]
    if sent:
        message = Message("probe.credential_refused", names=quote.line(", ".join(sent)), reply=reply)
        return Failure(Cause.CREDENTIAL_REFUSED, message, Message("probe.credential_refused_fix"))
    if "resource_metadata=" in response.headers.get("www-authenticate", "").lower():
        message = Message("probe.sign_in_required")
        return Failure(Cause.SIGN_IN_REQUIRED, message, Message("probe.sign_in_required_fix"))
    message = Message("probe.credential_missing", reply=reply)
    return Failure(Cause.CREDENTIAL_MISSING, message, Message("probe.credential_missing_fix"))


def explain_redirect(source: httpx2.URL, destination: httpx2.URL, quote: Quoter) -> Failure:
    is_downgrade = source.scheme == "https" and destination.scheme == "http"
    fix = Message("probe.redirect_to_http_fix") if is_downgrade else Message("probe.redirect_fix")
    message = Message("probe.redirect", url=quote.url(source), destination=quote.url(destination))
    return Failure(Cause.REDIRECT, message, fix)
