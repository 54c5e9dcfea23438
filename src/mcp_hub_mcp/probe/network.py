"""Checks an endpoint before anything is sent, chooses the route to it, and explains a failed connection."""

import re
import socket
import ssl
from collections.abc import Iterator, Mapping

import httpx2

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.probe.model import Cause, Failure
from mcp_hub_mcp.probe.quoting import Quoter

PROXY_FIX = "Check HTTPS_PROXY and HTTP_PROXY, or add the server's host to NO_PROXY."

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\xa0-\xff]*")  # Latin-1, which JavaScript clients send too

# OpenSSL's X509_V_ERR_* codes.
_NOT_YET_VALID, _EXPIRED, _HOSTNAME_MISMATCH, _IP_ADDRESS_MISMATCH = 9, 10, 62, 64
# What its versions report when the other side's first bytes are not TLS.
_NOT_TLS = {"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG"}


def checked_url(text: str, quote: Quoter) -> httpx2.URL | Failure:
    try:
        url = httpx2.URL(text.strip())
        if url.scheme not in ("http", "https"):
            problem = "does not start with http:// or https://"
        elif not url.host or "%" in url.host:
            problem = "has no valid host name"
        elif url.port is not None and not 0 < url.port < 2**16:
            problem = "has a port that is out of range"
        else:
            return url
    except (httpx2.InvalidURL, ValueError):
        problem = "is malformed"  # the library's words could quote a part of a password
    message = f'The URL "{quote.line(text)}" {problem}.'
    return Failure(Cause.INVALID_URL, message, "Give a whole URL, such as https://mcp.example.com/mcp.")


def encode_headers(headers: Mapping[str, str], quote: Quoter) -> httpx2.Headers | Failure:
    """The headers as clients send them, without the white space around a value."""
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            message = f'"{quote.line(name)}" is not a valid header name.'
            return Failure(Cause.INVALID_HEADER, message, "Give the name alone, with no colon or space.")
        if not _HEADER_VALUE.fullmatch(value.strip()):
            return Failure(
                Cause.INVALID_HEADER,
                f"The value of {quote.line(name)} holds a line break or another character that HTTP forbids.",
                "Paste the value again as one line of plain text, and check that it is not a placeholder.",
            )
    return httpx2.Headers(
        [(name.encode(), value.strip().encode("latin-1")) for name, value in headers.items()]
    )


def explain_network_error(error: Exception, url: httpx2.URL, via_proxy: bool, quote: Quoter) -> Failure:
    host = quote.line(url.netloc.decode())
    causes = list(_causes(error))
    detail = quote.line(str(error) or type(error).__name__).rstrip(".")

    if isinstance(error, ExpectedError):
        return Failure(Cause.CONNECTION_FAILED, f"{detail}.", "Ask whoever runs this program.")
    if isinstance(error, httpx2.ConnectError):
        for cause in causes:
            if isinstance(cause, ssl.SSLError):
                return _explain_tls_error(cause, host, quote)
    if isinstance(error, httpx2.ProxyError) or (via_proxy and isinstance(error, httpx2.ConnectError)):
        return Failure(Cause.PROXY_ERROR, f"The proxy did not connect us to {host}: {detail}.", PROXY_FIX)
    if any(isinstance(cause, socket.gaierror) for cause in causes):
        fix = "Check the spelling. An internal name may need the company's network or VPN."
        return Failure(Cause.UNKNOWN_HOST, f"The name {quote.line(url.host)} could not be resolved.", fix)
    if any(isinstance(cause, ConnectionRefusedError) for cause in causes):
        message = f"{host} refused the connection: nothing is listening there."
        return Failure(Cause.CONNECTION_REFUSED, message, "Start the server, or correct the host and port.")
    if isinstance(error, httpx2.RemoteProtocolError):
        # Its text can be a repr of raw bytes, in which `hide` would not recognise every secret.
        detail = "it hung up or did not speak HTTP"
    fix = "Check the host and port, the network or VPN, and that the server is running."
    return Failure(Cause.CONNECTION_FAILED, f"The connection to {host} failed: {detail}.", fix)


def _explain_tls_error(error: ssl.SSLError, host: str, quote: Quoter) -> Failure:
    reason = getattr(error, "reason", None)
    if reason in _NOT_TLS:
        fix = "Correct the port, or use http:// if this server is meant to be reached without encryption."
        return Failure(Cause.WRONG_SCHEME, f"The URL says https, but {host} does not speak TLS.", fix)
    if not isinstance(error, ssl.SSLCertVerificationError):
        message = f"The TLS handshake with {host} failed: {quote.line(reason or str(error))}."
        fix = "Check the port, and ask the server's owner whether it needs a client certificate."
        return Failure(Cause.TLS_FAILED, message, fix)

    code = getattr(error, "verify_code", None)  # absent when macOS or Windows did the checking
    if code in (_EXPIRED, _NOT_YET_VALID):
        state = "has expired" if code == _EXPIRED else "is not valid yet"
        fix = "Check this machine's clock. If it is right, ask the server's owner to renew the certificate."
        return Failure(Cause.TLS_EXPIRED, f"The certificate of {host} {state}.", fix)
    if code in (_HOSTNAME_MISMATCH, _IP_ADDRESS_MISMATCH):
        fix = "Use the host name that the certificate was issued for, or ask the server's owner to add this one."
        return Failure(Cause.TLS_WRONG_NAME, f"The certificate of {host} is for another name.", fix)
    detail = quote.line(getattr(error, "verify_message", None) or str(error))
    return Failure(
        Cause.TLS_UNTRUSTED,
        f"The certificate of {host} is not trusted: {detail}.",
        "If your company's own CA signed it, add that CA to the system's trust store. "
        "Clients that run on Node.js read it from NODE_EXTRA_CA_CERTS.",
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and all that led to it. A host with several addresses fails with a group."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            for member in error.exceptions:
                yield from _causes(member)
            return
        error = error.__cause__ or error.__context__
