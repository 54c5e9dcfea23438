"""Chooses, for a catalog entry, which of its launches a client gets, and under what name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install.adapting import needs_bridge
from mcp_hub_mcp.install.clients import Client
from mcp_hub_mcp.install.instructions import publisher_instructions
from mcp_hub_mcp.install.render import NoConfigError, refuse_unusable
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, Launch
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.decision import (
    EntryState,
    as_accepted,
    as_offered,
    awaits_approval,
    block_notice,
    block_of,
    state_of_offer,
)
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.warnings import warnings_about
from mcp_hub_mcp.urls import parse_url

MAX_SERVERS_TOGETHER = 20
ACCEPTED_LABEL = "accepted"  # asks for a server as it was before a change that awaits approval


@dataclass(frozen=True, slots=True)
class Choice:
    """The launch that a client gets for a server and the key of its entry, or else the reason why it gets none."""

    server: Server
    launch: Launch | None = None
    key: str = ""
    reason: Message | None = None

    @property
    def is_blocked(self) -> bool:
        return block_of(self.server) is not None

    @property
    def alternatives(self) -> tuple[Launch, ...]:
        """The launches that could be asked for in its place, by their labels."""
        if len(self.server.launches) == 1:
            return ()
        return tuple(
            other for other in self.server.launches if not self.launch or other.label != self.launch.label
        )

    @property
    def state(self) -> EntryState:
        return state_of_offer(self.server, self.launch.label if self.launch else "")

    @property
    def accepted(self) -> Launch | None:
        """What `ACCEPTED_LABEL` would give, if this launch awaits approval."""
        before = as_accepted(self.server) if self.state == "awaiting_approval" else None
        return replace(before.launches[0], label=ACCEPTED_LABEL) if before and before.launches else None

    @property
    def warnings(self) -> tuple[Message, ...]:
        return warnings_about(self.server, self.launch)

    @property
    def instructions(self) -> str:
        """Its publisher's own words on installing it. Without a launch, the description is searched for them."""
        return self.server.instructions if self.launch else publisher_instructions(self.server)


def choose(server: Server, client: Client, label: str = "") -> Choice:
    """Raises a `CallerError` if no launch has the `label`."""
    if block := block_of(server):
        return Choice(as_offered(server), reason=block_notice(block))
    if label.strip().lower() == ACCEPTED_LABEL and awaits_approval(server):
        server, label = as_accepted(server) or server, ""
    try:
        return Choice(server, chosen_launch(_as_verified(server), client, label), entry_name(server, client))
    except NoConfigError as error:
        return Choice(server, reason=error.message)


def choose_together(servers: Iterable[Server], client: Client) -> list[Choice]:
    """A choice for each server, with keys that differ, so that one file can hold them all."""
    choices: list[Choice] = []
    for server in servers:
        choice, taken = choose(server, client), launches_by_key(choices)
        key = choice.key
        while key in taken:
            key += f"-{server.id or len(taken) + 1}"
        choices.append(replace(choice, key=key))
    return choices


def launches_by_key(choices: Iterable[Choice]) -> dict[str, Launch]:
    """What `render` takes."""
    return {choice.key: choice.launch for choice in choices if choice.launch}


def chosen_launch(server: Server, client: Client, label: str = "") -> Launch:
    """The launch with this `label`, or else the one that gives this client the least trouble."""
    if not server.launches:
        raise NoConfigError("config.no_launch")
    if label:
        launch = next((it for it in server.launches if it.label.lower() == label.strip().lower()), None)
        if launch is None:
            labels = ", ".join(it.label for it in server.launches)
            raise CallerError("config.unknown_label", labels=labels)
    else:
        is_remote = server.launches[0].transport != STDIO
        launch = min(server.launches, key=lambda it: (it.standing != "main", _trouble(it, client, is_remote)))
    refuse_unusable(launch, client)
    return launch


def entry_name(server: Server, client: Client | None = None) -> str:
    """A key that every client accepts: Codex allows only Latin letters, digits, - and _."""
    if server.has_registry_name and client and client.keeps_registry_name:
        return server.name
    namespace, name = server.namespace, server.short_name
    hosts = [re.match(r"\w+://(?:mcp\.|www\.)?([a-z][\w-]*)\.", launch.url) for launch in server.launches]
    candidates = [
        re.sub(r"\(.*", "", name) or name,
        *reversed(namespace.split(".")),
        *(launch.label for launch in server.launches if launch.has_own_label),
        *(host[1] for host in hosts if host),
    ]
    slugs = ("-".join(re.findall(r"[a-z0-9_]+", text.lower()))[:40].rstrip("-") for text in candidates)
    distinctive = (slug for slug in slugs if re.search(r"[a-z]", re.sub(r"mcp|server", "", slug)))
    return next(distinctive, f"server-{server.id}" if server.id is not None else "server")


def _as_verified(server: Server) -> Server:
    """`server` with the transport that its address was found to speak, should its listing name the other."""
    found, address = server.verification, remote_address(server.launches)
    if found.state != "working" or not address or address.url != found.url or address.launch.command:
        return server
    verified = replace(address.launch, transport=found.transport)
    return replace(server, launches=tuple(verified if it is address.launch else it for it in server.launches))


def _trouble(launch: Launch, client: Client, server_is_remote: bool) -> int:
    """From 0, for a launch that works as it is, to 3, for one that the client cannot use."""
    if launch.transport not in (*client.transports, SSE, HTTP):
        return 3
    if launch.transport == STDIO:  # a hosted server's own source is more work than a bridge to it
        return 2 if server_is_remote and not invocation_of(launch).package else 0
    lacks_a_host = re.match(r"(?:\w+://[^/@]*)?\$\{[^@/]*(?:/|$)", launch.url) is not None
    if launch.command or parse_url(launch.url).is_local or lacks_a_host:
        return 2
    return 1 if needs_bridge(launch, client) else 0
