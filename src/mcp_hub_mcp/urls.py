"""The one reading of a URL, and of which hosts are this machine."""

import ipaddress
import re
from typing import NamedTuple

# Where the site serves the gateway's client ID metadata document, to anyone: issuers fetch it without a token.
SERVER_ENDPOINTS_PATH = "/mcp/servers/"  # and then a listed server's id or registry name
OAUTH_CLIENT_PATH = "/oauth-client.json"

# The parts of RFC 3986. `urlsplit` refuses some addresses that listings and configs have: those with a placeholder
# such as ${HOST}, or with a stray bracket. This matches any text.
_URL = re.compile(
    r"""
    (?: (?P<scheme>[a-z][a-z0-9+.-]*+) :// )?
    (?: (?P<login>[^/?#]*) @ )?
    (?P<host> \[[^\]/?#]*+\] | (?: \$\{[^{}/?#]*+\} | [^:/?#] )*+ )
    (?: : (?P<port>[^/?#]*+) )?
    (?P<path>[^?#]*+)
    (?: \? (?P<query>[^#]*+) )?
    (?: \# (?P<fragment>.*) )?
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


class Url(NamedTuple):
    """An address in its parts, each as it was written, but for the scheme's case. A missing part is ""."""

    scheme: str
    login: str  # user:password
    host: str  # an IPv6 address has its brackets
    port: str
    path: str
    query: str
    fragment: str

    def __str__(self) -> str:
        parts = (
            self.scheme and f"{self.scheme}://",
            self.login and f"{self.login}@",
            self.host_and_port,
            self.path,
            self.query and f"?{self.query}",
            self.fragment and f"#{self.fragment}",
        )
        return "".join(parts)

    @property
    def hostname(self) -> str:
        """The host as it is compared and looked up: in lower case, and without brackets."""
        is_bracketed = self.host.startswith("[") and self.host.endswith("]")
        return (self.host[1:-1] if is_bracketed else self.host).lower()

    @property
    def host_and_port(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def is_local(self) -> bool:
        """Whether it leads to the machine that it is used on, where 0.0.0.0 and NAME.localhost lead too."""
        if (
            "\\" in self.login + self.host
        ):  # JavaScript ends the host there, so clients disagree on what the host is
            return False
        name = self.hostname
        return is_loopback(name) or name.endswith(".localhost") or name in ("0.0.0.0", "::")

    @property
    def is_unencrypted(self) -> bool:
        """Whether what is sent to it crosses a network in clear."""
        return self.scheme in ("http", "ws") and not self.is_local

    def without_secrets(self) -> "Url":
        """For a message: without the parts that may hold a password or a key."""
        return self._replace(login="", query="", fragment="")


def parse_url(text: str) -> Url:
    """Never fails, and does not judge: `example.com/mcp` has a host and a path, and no scheme."""
    match = _URL.fullmatch(text)
    assert match  # every part may be empty
    url = Url(**match.groupdict(""))
    return url._replace(scheme=url.scheme.lower())


def is_loopback(host: str) -> bool:
    """Whether a host name or an address means this machine alone."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
