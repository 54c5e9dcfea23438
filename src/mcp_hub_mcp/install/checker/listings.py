"""Finds the catalog's listing for an entry of a config, by its address, its package or its name."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mcp_hub_mcp.catalog.naming import slug_of
from mcp_hub_mcp.install.choice import entry_name
from mcp_hub_mcp.launch import HTTP, SSE, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import bridged_url, endpoint
from mcp_hub_mcp.launch.runners import BRIDGES, LAUNCHERS, invocation_of
from mcp_hub_mcp.runtime.memo import memoizing
from mcp_hub_mcp.trust.decision import launches_in_use
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.urls import parse_url

_LOCAL = "local"  # in an identity, in the place of a registry: a program on the user's machine
_MAX_PATH_DEPTH = 7


class Likeness(Enum):
    """What an entry has in common with a listed launch."""

    SAME = auto()  # the address, the package or the program
    GATEWAY = auto()  # it is the server's own URL at our gateway
    EARLIER = auto()  # the same, of a launch that an approved one has replaced
    OTHER_ENDPOINT = auto()  # the address, but for the scheme or /sse in place of /mcp
    BELOW = auto()  # a part of the listed address, such as /mcp/readonly
    NAME_ONLY = auto()
    NEAR_MISS = auto()  # a package that is a letter or two away


@dataclass(frozen=True, slots=True)
class ListingMatch:
    server: Server
    launch: Launch
    likeness: Likeness

    @property
    def is_same_server(self) -> bool:
        return self.likeness not in (Likeness.NAME_ONLY, Likeness.NEAR_MISS)


class _Listed(NamedTuple):
    server: Server
    launch: Launch


class ListingIndex:
    """An index of the catalog's launches by all that a config may know them by.

    `gateway_prefix` is what the servers' own URLs at our gateway begin with, if they have any.
    `required_url` gives that URL for a server which is to be reached through it alone, and otherwise "".
    """

    @memoizing()
    def __init__(
        self,
        servers: Iterable[Server],
        gateway_prefix: str = "",
        required_url: Callable[[Server], str] = lambda _: "",
    ) -> None:
        self.required_url = required_url
        self._gateway_prefix = gateway_prefix and f"{endpoint(gateway_prefix).rstrip('/')}/"
        self._by_handle: dict[str, Server] = {}
        self._by_identity: dict[str, list[_Listed]] = defaultdict(list)
        self._earlier: dict[str, list[_Listed]] = defaultdict(list)  # by identity
        self._by_stem: dict[str, list[_Listed]] = defaultdict(list)
        self._by_name: dict[str, list[_Listed]] = defaultdict(list)
        self._packages: dict[str, dict[str, _Listed]] = defaultdict(dict)  # approved ones, for each registry
        for server in servers:
            self._by_handle.setdefault(server.handle.lower(), server)
            # A config that still has the accepted launch is this server's too, and must not be moved to a new one.
            for launch in launches_in_use(server):
                self._add(_Listed(server, launch))
            for launch in server.earlier_launches:
                if identity := _identity(launch):
                    self._earlier[identity].append(_Listed(server, launch))

    def scheme_for(self, url: str) -> str:
        """The scheme that the catalog has for this address, or else its own."""
        listed_urls = (url_of(listed.launch) for listed in self._by_stem.get(_stem(url), ()))
        return parse_url(next(listed_urls, url)).scheme

    def handle_in(self, url: str) -> str:
        """The id or registry name in a URL of our gateway, or "" for any other URL."""
        address, prefix = endpoint(url) if self._gateway_prefix else "", self._gateway_prefix
        return unquote(address.removeprefix(prefix)) if prefix and address.startswith(prefix) else ""

    def match(self, name: str, launch: Launch) -> ListingMatch | None:
        """The listing that is most like the entry `name`."""
        url, identity = url_of(launch), _identity(launch)
        if handle := self.handle_in(url):
            server = self._by_handle.get(handle)
            return ListingMatch(server, Launch(HTTP, url=url), Likeness.GATEWAY) if server else None
        named = self._by_name.get(name.lower(), [])
        templates = [listed for listed in named if _fills_in(url, listed.launch.url)]
        candidates = {
            Likeness.SAME: [*self._by_identity.get(identity, ()), *templates],
            Likeness.EARLIER: self._earlier.get(identity, []),
            Likeness.OTHER_ENDPOINT: self._by_stem.get(_stem(url), []),
            Likeness.BELOW: [
                listed for parent in _parents(url) for listed in self._by_identity.get(parent, ())
            ],
        }

        def has_its_name(listed: _Listed) -> bool:
            return listed in named or (
                listed.launch in listed.server.earlier_launches and name.lower() in _names_of(listed)
            )

        def preference(listed: _Listed) -> tuple[bool, ...]:
            return not listed.server.approved, listed.launch.standing != "main", not has_its_name(listed)

        for likeness, found in candidates.items():
            if fitting := [
                listed for listed in found if _may_be(launch, listed.launch, has_its_name(listed))
            ]:
                best = min(fitting, key=preference)
                return ListingMatch(best.server, best.launch, likeness)
        if not url:
            return self._near_miss(identity)
        remotes = [listed for listed in named if listed.launch.transport in (HTTP, SSE, WEBSOCKET)]
        best_named = min(remotes, key=preference, default=None)
        return ListingMatch(best_named.server, best_named.launch, Likeness.NAME_ONLY) if best_named else None

    def _add(self, listed: _Listed) -> None:
        server, launch = listed
        url, identity = url_of(launch), _identity(launch)
        for index, keys in (
            (self._by_identity, [identity]),
            (self._by_stem, [_stem(url)]),
            (self._by_name, _names_of(listed)),
        ):
            for key in filter(None, keys):
                index[key].append(listed)
        registry, _, package = identity.partition(" ")
        if package and registry != _LOCAL and not url and server.approved:
            self._packages[registry].setdefault(package, listed)

    def _near_miss(self, identity: str) -> ListingMatch | None:
        registry, _, package = identity.partition(" ")
        if len(package) < 8:  # between short names, one letter is all the difference there is
            return None
        packages = self._packages.get(registry, {})
        edits = 2 if len(package.rpartition("/")[2]) >= 24 else 1
        nearest = process.extractOne(package, packages.keys(), scorer=OSA.distance, score_cutoff=edits)
        return ListingMatch(*packages[nearest[0]], Likeness.NEAR_MISS) if nearest else None


def url_of(launch: Launch) -> str:
    """The address that a launch reaches, by itself or through a bridge."""
    return launch.url or bridged_url(launch)


def _names_of(listed: _Listed) -> set[str]:
    """The keys that its entry is likely to have."""
    server, launch = listed
    if not server.in_house:  # among thousands of public servers, a short name says nothing
        return {server.name.lower()}
    label = launch.label.lower() if launch.has_own_label and len(launch.label) > 2 else ""
    return {server.name.lower(), slug_of(server), entry_name(server), label}


def _identity(launch: Launch) -> str:
    """Its address; or its registry and package; or the program on the user's machine."""
    if url := url_of(launch):
        return endpoint(url)
    invocation = invocation_of(launch)
    if not invocation.runner.registry:
        return f"{_LOCAL} {invocation.program}" if launch.command else ""
    package = invocation.package
    if package in LAUNCHERS:  # then the next word names the server
        words = [arg for arg in launch.args[invocation.operand_at + 1 :] if arg[:1] != "-" and arg != "run"]
        package = f"{package} {words[0]}" if words and package not in BRIDGES else ""
    return f"{invocation.runner.registry} {package}" if package else ""


def _may_be(launch: Launch, listed: Launch, has_its_name: bool) -> bool:
    """Whether an entry that is like `listed` is that server, and not a neighbour of it."""
    url, invocation = url_of(launch), invocation_of(launch)
    if not url and not invocation.runner.registry:  # many a script is called server.py
        return has_its_name or (not invocation.is_known and launch.args == listed.args)
    if parse_url(url).is_local and not has_its_name:  # anything may be listening there
        return False
    # Servers behind one gateway differ only in a parameter, such as ?server=wiki.
    ours = dict(parse_qsl(parse_url(url).query))
    theirs = parse_qsl(parse_url(url_of(listed)).query)
    return all(ours.get(key, value) == value or "${" in value for key, value in theirs)


def _parents(url: str) -> list[str]:
    """The addresses above `url`, as far up as they still have a path."""
    parts = endpoint(url).split("/")[: 4 + _MAX_PATH_DEPTH]  # the scheme, an empty part, the host, the path
    return ["/".join(parts[:count]) for count in range(4, len(parts))]


def _fills_in(url: str, listed_url: str) -> bool:
    """Whether `url` is the listed address with its blanks filled in."""
    pieces = re.split(r"\$\{\w+\}", _stem(listed_url))
    return len(pieces) > 1 and fnmatchcase(_stem(url), "*".join(map(glob.escape, pieces)))


def _stem(url: str) -> str:
    """An address without what people get wrong: the scheme, and /sse for /mcp."""
    parts = parse_url(endpoint(url))
    return parts.host_and_port + re.sub(r"/(?:sse|mcp|messages)$", "", parts.path) if parts.scheme else ""
