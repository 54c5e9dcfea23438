"""Finds the catalog's listing for an entry, and compares the two."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.warnings import status_warning
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.choice import entry_name
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import endpoint, is_loopback_url
from mcp_hub_mcp.launch.faults import Fault, bridged_url
from mcp_hub_mcp.launch.runners import BRIDGES, LAUNCHERS, invocation_of
from mcp_hub_mcp.launch.values import ENV_FLAGS, values_of

_LOCAL = "local "

Listed = tuple[Server, Launch]


@dataclass(frozen=True, slots=True)
class Comparison:
    server: Server | None = None  # the listing of this very server
    transport: str = ""  # that it speaks, if the listing leaves no doubt
    faults: tuple[Fault, ...] = ()


class Listings:
    """The catalog's launches by what a config may know them by: address, package and name."""

    def __init__(self, servers: Iterable[Server]) -> None:
        self._by_identity: dict[str, list[Listed]] = defaultdict(list)
        self._by_stem: dict[str, list[Listed]] = defaultdict(list)
        self._by_name: dict[str, list[Listed]] = defaultdict(list)
        self._packages: dict[str, dict[str, Server]] = defaultdict(dict)  # for each registry
        for server in servers:
            names = {server.name.lower()}
            if server.in_house:  # among thousands of public servers, a short name says nothing
                names |= {
                    entry_name(server),
                    *(it.label.lower() for it in server.launches if it.has_own_label),
                }
            for launch in server.launches:
                self._by_identity[identity := _identity(launch)].append((server, launch))
                self._by_stem[_stem(_url(launch))].append((server, launch))
                for name in names:
                    self._by_name[name].append((server, launch))
                if invocation_of(launch).package and not _url(launch) and server.approved:
                    registry, _, package = identity.partition(" ")
                    self._packages[registry].setdefault(package, server)
        self._by_identity.pop("", None)
        self._by_stem.pop("", None)

    def scheme_for(self, url: str) -> str:
        """The scheme that the catalog has for this address, or else its own."""
        return next((_url(it) for _, it in self._by_stem.get(_stem(url), ())), url).partition("://")[0]

    def compare(self, name: str, launch: Launch) -> Comparison:
        url, identity = _url(launch), _identity(launch)
        named = self._by_name.get(name.lower(), [])

        def best(candidates: Iterable[Listed]) -> Listed | None:
            fitting = [it for it in candidates if not _picks_another(url, _url(it[1]))]
            if is_loopback_url(url):  # anything may be listening there
                fitting = [it for it in fitting if it in named]
            elif identity.startswith(_LOCAL):  # many a script is called server.py
                is_script = invocation_of(launch).is_known
                fitting = [
                    it for it in fitting if it in named or (it[1].args == launch.args and not is_script)
                ]
            return min(
                fitting,
                key=lambda it: (not it[0].approved, it[1].standing != "main", it not in named),
                default=None,
            )

        same = best(self._by_identity.get(identity, ())) or best(
            it for it in named if _fills_in(url, it[1].url)
        )
        # An address below the listed one, such as /mcp/readonly, is the user's choice of a part of that server.
        parents = [identity[: slash.start()] for slash in re.finditer("/", identity if url else "")][3:10]
        below = best(it for parent in parents for it in self._by_identity.get(parent, ()))
        near = best(self._by_stem.get(_stem(url), ()))
        if found := same or near or below:
            server, listed = found
            if not server.approved:
                message = f"The catalog lists this as {_title(server)}, which is not approved: it is {server.status}."
                return Comparison(server, faults=(Fault("error", message),))
            faults = [*_standing_faults(server, listed), *_missing_values(launch, listed)]
            if same:
                transports = {
                    it.transport for it in server.launches if it.url and endpoint(it.url) == identity
                }
                return Comparison(server, transports.pop() if len(transports) == 1 else "", tuple(faults))
            if near:
                moved = _address_fault(launch, server, listed, may_move=True)
                return Comparison(server, listed.transport if moved.fix else "", (*faults, moved))
            return Comparison(server, faults=tuple(faults))
        remotes = [it for it in named if it[1].transport in (HTTP, SSE, WEBSOCKET)]
        if url and (found := min(remotes, key=lambda it: not it[0].approved, default=None)):
            server, listed = found
            if server.approved:
                return Comparison(faults=(_address_fault(launch, server, listed, may_move=False),))
            message = f"The catalog has this name for {_title(server)}, which is not approved: it is {server.status}."
            return Comparison(faults=(Fault("warning", message),))
        return Comparison(faults=() if url else tuple(self._near_miss(identity)))

    def _near_miss(self, identity: str) -> Iterator[Fault]:
        registry, _, package = identity.partition(" ")
        packages = self._packages.get(registry, {})
        # Between short names one letter is all the difference there is.
        edits = 2 if len(package.rpartition("/")[2]) >= 24 else 1 if len(package) >= 8 else 0
        if nearest := process.extractOne(package, packages.keys(), scorer=OSA.distance, score_cutoff=edits):
            known = f"`{nearest[0]}`, the package of {_title(packages[nearest[0]])}"
            yield Fault(
                "warning", f"{quoted(package)} is not in the catalog, but is nearly {known}. Is it a typo?"
            )


def _standing_faults(server: Server, listed: Launch) -> Iterator[Fault]:
    if warning := status_warning(server):
        verb = "is " if server.deprecated else ""
        yield Fault("warning", f"The catalog lists this as {_title(server)}, which {verb}{warning}.")
    if listed.standing == "conflicting":
        main = server.launches[0]
        where = main.url.partition("?")[0] or invocation_of(main).package
        yield Fault("warning", f"This may be out of date: the address field of {_title(server)} has {where}")


def _missing_values(launch: Launch, listed: Launch) -> Iterator[Fault]:
    """The variables, headers and URL parameters that the listing has and the entry lacks. None is added unasked."""
    has = {name.lower() for name in _named_values(launch)}
    invocation = invocation_of(launch)
    has |= {name.lower() for name in invocation.values(*ENV_FLAGS)}
    if invocation.values("--env-file"):
        return
    for name, (what, text) in _named_values(listed).items():
        if name.lower() not in has:
            if PLACEHOLDER.search(text) or what == "header" or "://" in text:
                yield Fault("warning", f"The listing has the {what} `{name}`, which this entry lacks.")
            else:
                yield Fault("note", f"The listing also sets the {what} `{name}`.")


def _named_values(launch: Launch) -> dict[str, tuple[str, str]]:
    """For each name, what kind of thing it is, and its value."""
    # A remote entry cannot set the variables of a server that the user starts apart from it.
    places = ("header",) if _url(launch) else ("variable",)
    named: dict[str, tuple[str, str]] = {
        it.name: (it.place, it.text) for it in values_of(launch) if it.place in places
    }
    return named | {name: ("URL parameter", text) for name, text in parse_qsl(_url(launch).partition("?")[2])}


def _address_fault(launch: Launch, server: Server, listed: Launch, *, may_move: bool) -> Fault:
    address = _url(listed).partition("?")[0]
    message = f"The URL differs from the catalog's for {_title(server)}, which is {address}"
    is_downgrade = launch.url.startswith("https") and address.startswith("http:")
    if (
        not may_move
        or not launch.url
        or not listed.url
        or is_downgrade
        or "${" in address
        or "@" in launch.url
    ):
        return Fault("warning", message)
    return Fault("warning", message, lambda it: replace(it, url=address + "".join(it.url.partition("?")[1:])))


def _title(server: Server) -> str:
    return f"server {server.id}" if server.id is not None else quoted(server.name)


def _url(launch: Launch) -> str:
    return launch.url or bridged_url(launch)


def _identity(launch: Launch) -> str:
    """Its address, or its registry and package, or else the program on the user's machine."""
    if url := _url(launch):
        return endpoint(url)
    invocation = invocation_of(launch)
    package = invocation.package
    if launch.command and not invocation.runner.registry:
        return _LOCAL + invocation.program
    if package in LAUNCHERS:
        words = [arg for arg in launch.args[invocation.operand_at + 1 :] if arg[:1] != "-" and arg != "run"]
        package = f"{package} {words[0]}" if words and package not in BRIDGES else ""
    return package and f"{invocation.runner.registry} {package}"


def _picks_another(url: str, listed: str) -> bool:
    """Servers behind one gateway differ only in a parameter, such as `?server=wiki`."""
    ours = dict(parse_qsl(url.partition("?")[2]))
    return any(ours.get(key, it) != it and "${" not in it for key, it in parse_qsl(listed.partition("?")[2]))


def _fills_in(url: str, listed: str) -> bool:
    """Whether this is the listed address, with its blanks filled in."""
    pieces = re.split(r"\$\{\w+\}", _stem(listed))
    return len(pieces) > 1 and fnmatchcase(_stem(url), "*".join(map(glob.escape, pieces)))


def _stem(url: str) -> str:
    """An address without what people get wrong: the scheme, and /sse for /mcp."""
    return re.sub(r"/(?:sse|mcp|messages)$", "", endpoint(url).partition("://")[2])
