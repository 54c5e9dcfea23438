"""Checks an endpoint before anything is sent, and explains a failed connection."""

import re
import socket
from collections.abc import Mapping

import httpx2

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import TlsProblem, causes_of, tls_cause
from mcp_hub_mcp.probe.model import Cause, Failure
from mcp_hub_mcp.probe.quoting import Quoter

PROXY_FIX = Message("probe.proxy_fix")

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\xa0-\xff]*")  # Latin-1, which JavaScript clients send too

# For each problem with TLS: its cause, the code of its message, and the code of its fix.
_TLS_FAILURES: dict[TlsProblem, tuple[Cause, str, str]] = {
    "not_tls": (Cause.WRONG_SCHEME, "probe.not_tls", "probe.not_tls_fix"),
    "handshake": (Cause.TLS_FAILED, "probe.tls_failed", "probe.tls_failed_fix"),
    "not_yet_valid": (Cause.TLS_EXPIRED, "probe.tls_not_yet_valid", "probe.tls_expired_fix"),
    "expired": (Cause.TLS_EXPIRED, "probe.tls_expired", "probe.tls_expired_fix"),
    "wrong_name": (Cause.TLS_WRONG_NAME, "probe.tls_wrong_name", "probe.tls_wrong_name_fix"),
    "untrusted": (Cause.TLS_UNTRUSTED, "probe.tls_untrusted", "probe.tls_untrusted_fix"),
}


def checked_url(text: str, quote: Quoter) -> httpx2.URL | Failure:
    """The URL as httpx will request it, or why no request can be sent to it."""
    try:
        url = httpx2.URL(text.strip())
        if url.scheme not in ("http", "https"):
            code = "probe.url_not_http"
        elif not url.host or "%" in url.host:
            code = "probe.url_without_host"
        elif url.port is not None and not 0 < url.port < 2**16:
            code = "probe.url_port_out_of_range"
        else:
            return url
    except (httpx2.InvalidURL, ValueError):
        code = "probe.url_malformed"  # the library's words could quote a part of a password
    return Failure(Cause.INVALID_URL, Message(code, url=quote.line(text)), Message("probe.url_fix"))


def encode_headers(headers: Mapping[str, str], quote: Quoter) -> httpx2.Headers | Failure:
    """The headers as clients send them, without the white space around a value."""
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            message = Message("probe.bad_header_name", name=quote.line(name))
            return Failure(Cause.INVALID_HEADER, message, Message("probe.bad_header_name_fix"))
        if not _HEADER_VALUE.fullmatch(value.strip()):
            message = Message("probe.bad_header_value", name=quote.line(name))
            return Failure(Cause.INVALID_HEADER, message, Message("probe.bad_header_value_fix"))
    return httpx2.Headers(
        [(name.encode(), value.strip().encode("latin-1")) for name, value in headers.items()]
    )


def explain_network_error(error: Exception, url: httpx2.URL, via_proxy: bool, quote: Quoter) -> Failure:
    if isinstance(error, ExpectedError):  # the transport refused to send it
        return Failure(Cause.CONNECTION_FAILED, error.message, Message("probe.not_allowed_fix"))
    host = quote.line(url.netloc.decode())
    detail = quote.line(str(error) or type(error).__name__).rstrip(".")
    if isinstance(error, httpx2.ConnectError) and (tls := tls_cause(error)):
        cause, code, fix = _TLS_FAILURES[tls.problem]
        return Failure(cause, Message(code, host=host, detail=quote.line(tls.reason)), Message(fix))
    if isinstance(error, httpx2.ProxyError) or (via_proxy and isinstance(error, httpx2.ConnectError)):
        return Failure(Cause.PROXY_ERROR, Message("probe.proxy_failed", host=host, detail=detail), PROXY_FIX)
    if any(isinstance(cause, socket.gaierror) for cause in causes_of(error)):
        message = Message("probe.unknown_host", host=quote.line(url.host))
        return Failure(Cause.UNKNOWN_HOST, message, Message("probe.unknown_host_fix"))
    if any(isinstance(cause, ConnectionRefusedError) for cause in causes_of(error)):
        message = Message("probe.connection_refused", host=host)
        return Failure(Cause.CONNECTION_REFUSED, message, Message("probe.connection_refused_fix"))
    if isinstance(error, httpx2.RemoteProtocolError):
        # Its text can be a repr of raw bytes, in which `hide` would not recognise every secret.
        message = Message("probe.hung_up", host=host)
    else:
        message = Message("probe.connection_failed", host=host, detail=detail)
    return Failure(Cause.CONNECTION_FAILED, message, Message("probe.connection_failed_fix"))
