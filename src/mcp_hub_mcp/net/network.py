"""The rules for outgoing connections: which certificates are trusted, and which proxy leads to an address.

Every outgoing connection takes both from a `Network`. It imports no HTTP library, so that it serves any:

    network = Network.of(settings)
    client = httpx2.AsyncClient(**network.client_options(url, httpx2.Proxy))
"""

import ipaddress
import json
import logging
import re
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self
from urllib.request import getproxies

import certifi

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.urls import Url, parse_url

if TYPE_CHECKING:
    from mcp_hub_mcp.settings import Settings

logger = logging.getLogger(__name__)

# Certificates are judged as curl judges them, on every Python. Python 3.13 turns on strict checks, which
# refuse an older CA that has no keyUsage. Before 3.13, an intermediate CA could not be trusted by itself.
VERIFY_FLAGS_ON = ssl.VERIFY_X509_PARTIAL_CHAIN
VERIFY_FLAGS_OFF = ssl.VERIFY_X509_STRICT

TlsProblem = Literal["not_tls", "handshake", "not_yet_valid", "expired", "wrong_name", "untrusted"]
# By OpenSSL's X509_V_ERR codes. Any other code means that no trusted CA vouches for the certificate.
_CERTIFICATE_PROBLEMS: dict[int, TlsProblem] = {
    9: "not_yet_valid",
    10: "expired",
    62: "wrong_name",
    64: "wrong_name",
}
# What OpenSSL's versions report when the other side's first bytes are not TLS.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")

_DEFAULT_PORTS = {"http": "80", "https": "443"}
_HOST = re.compile(r"\[.+\]|[^\[\]]+")  # brackets stand around an IPv6 address, and nowhere else
_NO_PROXY_ENTRY = re.compile(
    r"""
    (?:(?P<scheme>\w+)://)?
    (?P<host>
        \[.*\](?:/\d+)?  # an IPv6 address or network in brackets
      | [^:]*            # a name, or an IPv4 address or network
      | .*:.*:.*         # IPv6 without brackets, which can have no port
    )
    (?::(?P<port>\d+))?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Network:
    """How to connect to other hosts. TLS trust comes from the settings, proxies from `HTTPS_PROXY` and its kin."""

    ca_file: Path | None = None
    verify_tls: bool = True

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        return cls(settings.ca_file, settings.verify_tls)

    def to_json(self) -> str:
        """For a child process's command line. Proxy URLs may hold a password, so it inherits those instead."""
        return json.dumps([str(self.ca_file) if self.ca_file else None, self.verify_tls])

    @classmethod
    def from_json(cls, text: str) -> Self:
        ca_file, verify_tls = json.loads(text)
        return cls(Path(ca_file) if ca_file else None, verify_tls)

    @property
    def tls(self) -> ssl.SSLContext:
        """The TLS context for clients. The whole process shares it, so it must not be changed."""
        return tls_context(self.ca_file, self.verify_tls)

    def check_settings(self, url: str) -> None:
        """Raises the error that a bad CA file or proxy would cause on the way to `url`.

        It is far quicker than making a client, since it loads none of the public roots.
        """
        self.proxy_for(url)
        if self.ca_file and self.verify_tls:
            _trust_ca_file(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), self.ca_file)

    def proxy_for(self, url: str) -> str | None:
        """The URL of the proxy through which `url` is reached, or None if it is reached directly."""
        target = parse_url(url)
        proxies = getproxies()
        scheme = target.scheme if proxies.get(target.scheme) else "all"
        proxy = proxies.get(scheme, "").strip()
        if not proxy or target.is_local:  # to a proxy, localhost would be the proxy's own machine
            return None
        no_proxy_entries = re.findall(r"[^,\s]+", proxies.get("no", "").lower())
        if any(_exempts(entry, target) for entry in no_proxy_entries):
            return None
        return _checked_proxy_url(proxy, f"{scheme.upper()}_PROXY")

    def client_options(self, url: str, proxy_class: Callable[..., Any]) -> dict[str, Any]:
        """Arguments for a client or a transport of httpx or httpx2, given that library's `Proxy` class.

        They hold for `url`'s origin alone: another, such as a redirect's, may need another proxy.
        """
        proxy = None
        if address := self.proxy_for(url):
            proxy = proxy_class(address, ssl_context=self.tls if address.startswith("https:") else None)
        return {"verify": self.tls, "proxy": proxy, "trust_env": False}

    def explain_certificate(self, error: BaseException) -> tuple[Message, Message] | None:
        """The problem and the next step, if a certificate caused `error`.

        The problem is worded to follow a service's name: "The Hub has a TLS certificate that…".
        """
        cause = tls_cause(error)
        if not cause or cause.problem in ("not_tls", "handshake"):
            return None
        if cause.problem in ("expired", "not_yet_valid"):
            next_step = Message("tls.renew")
        elif cause.problem == "wrong_name":
            next_step = Message("tls.use_listed_name")
        else:
            next_step = Message("tls.add_to_ca_file") if self.ca_file else Message("tls.set_ca_file")
        return Message("tls.cannot_be_verified", reason=cause.reason.rstrip(".")), next_step


@cache
def tls_context(ca_file: Path | None, verify: bool) -> ssl.SSLContext:
    """A client context that trusts the system's CAs, the public roots and `ca_file`, all together."""
    context = ssl.create_default_context()
    if not verify:
        logger.warning(
            "MCP_HUB_VERIFY_TLS is off: upstream certificates are not checked. Prefer MCP_HUB_CA_FILE."
        )
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return context
    context.verify_flags = (context.verify_flags | VERIFY_FLAGS_ON) & ~VERIFY_FLAGS_OFF
    context.load_verify_locations(certifi.where())
    if ca_file:
        _trust_ca_file(context, ca_file)
    return context


def _trust_ca_file(context: ssl.SSLContext, ca_file: Path) -> None:
    try:
        context.load_verify_locations(ca_file)
    except OSError:
        raise OperatorError("tls.bad_ca_file", file=ca_file) from None


class TlsCause(NamedTuple):
    """Why a TLS connection failed."""

    problem: TlsProblem
    reason: str  # in OpenSSL's words


def tls_cause(error: BaseException) -> TlsCause | None:
    """The TLS failure that a library has wrapped in errors of its own, if there was one."""
    for cause in causes_of(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            # It has neither attribute when macOS or Windows did the checking.
            problem = _CERTIFICATE_PROBLEMS.get(getattr(cause, "verify_code", 0), "untrusted")
            return TlsCause(problem, getattr(cause, "verify_message", None) or str(cause))
        if isinstance(cause, ssl.SSLError):
            reason = getattr(cause, "reason", None) or str(cause)
            return TlsCause("not_tls" if reason in _NOT_TLS else "handshake", reason)
    return None


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """An error and all that led to it. A host with several addresses fails with a group."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            for member in error.exceptions:
                yield from causes_of(member)
            return
        error = error.__cause__ or error.__context__


def _exempts(entry: str, target: Url) -> bool:
    """Whether one entry of NO_PROXY covers `target`. As in curl, an entry that makes no sense covers nothing.

    The standard library knows no networks here, and httpx fails on entries that curl accepts.
    """
    if entry == "*":
        return True
    parts = _NO_PROXY_ENTRY.fullmatch(entry.rstrip("/"))
    if not parts or parts["scheme"] not in (None, "all", target.scheme):
        return False
    if parts["port"] and parts["port"] != (target.port or _DEFAULT_PORTS.get(target.scheme)):
        return False
    host = target.hostname.rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        domain = parts["host"].removeprefix("*").strip(".")
        return host == domain or host.endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(re.sub(r"[\[\]]", "", parts["host"]), strict=False)
    except ValueError:
        return False


def _checked_proxy_url(proxy: str, variable: str) -> str:
    """The proxy's URL, with a scheme. An unusable one is an error: going around it could break company rules."""
    schemes = ("http", "https", "socks5", "socks5h") if find_spec("socksio") else ("http", "https")
    url = parse_url(proxy if "://" in proxy else f"http://{proxy}")
    has_valid_port = not url.port or (url.port.isdecimal() and 0 < int(url.port) < 2**16)
    if url.scheme in schemes and _HOST.fullmatch(url.host) and has_valid_port:
        return str(url)
    raise OperatorError("outbound.bad_proxy", variable=variable)
