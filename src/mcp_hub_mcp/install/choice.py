"""Chooses, for a catalog entry, which of its launches a client gets, and under what name."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from mcp_hub_mcp.catalog.naming import slug_for, slug_of
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install.adapting import is_foreign_path, needs_bridge
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.instructions import publisher_instructions
from mcp_hub_mcp.install.render import GATEWAY_LABEL, NoConfigError, refuse_unusable
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, STDIO, Launch
from mcp_hub_mcp.launch.addresses import bridged_url, endpoint
from mcp_hub_mcp.launch.inputs import prefix_for
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import rewritten, values_of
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
from mcp_hub_mcp.trust.model import Server, ServerKey
from mcp_hub_mcp.trust.warnings import warnings_about
from mcp_hub_mcp.urls import parse_url

MAX_SERVERS_TOGETHER = 20
ACCEPTED_LABEL = "accepted"  # asks for a server as it was before a change that awaits approval


class GatewayRoute(NamedTuple):
    """A server's own URL at our gateway. It is the default where a rule restricts the server."""

    launch: Launch
    is_default: bool


@dataclass(frozen=True, slots=True)
class Choice:
    """The launch that a client gets for a server and the key of its entry, or else the reason why it gets none."""

    server: Server
    launch: Launch | None = None
    key: str = ""
    reason: Message | None = None
    gateway: Launch | None = None  # one more launch that it can have

    @property
    def is_blocked(self) -> bool:
        return block_of(self.server) is not None

    @property
    def uses_gateway(self) -> bool:
        return self.launch is not None and self.launch is self.gateway

    @property
    def launches(self) -> tuple[Launch, ...]:
        return (*self.server.launches, self.gateway) if self.gateway else self.server.launches

    @property
    def alternatives(self) -> tuple[Launch, ...]:
        """The launches that could be asked for in its place, by their labels."""
        if len(self.launches) == 1:
            return ()
        return tuple(other for other in self.launches if not self.launch or other.label != self.launch.label)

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
        return warnings_about(self.server, None if self.uses_gateway else self.launch)

    @property
    def instructions(self) -> str:
        """Its publisher's own words on setting it up. For a blocked server, they would be a way around the block."""
        return "" if self.is_blocked else publisher_instructions(self.server)


def choose(
    server: Server,
    client: Client,
    label: str = "",
    route: GatewayRoute | None = None,
    system: System | None = None,
) -> Choice:
    """Raises a `CallerError` if no launch has the `label`."""
    if block := block_of(server):
        return Choice(as_offered(server), reason=block_notice(block))
    gateway = route.launch if route else None
    if route and (label.strip().lower() == GATEWAY_LABEL or (route.is_default and not label)):
        return Choice(server, gateway, entry_name(server, client), gateway=gateway)
    if label.strip().lower() == ACCEPTED_LABEL and awaits_approval(server):
        server, label = as_accepted(server) or server, ""
    try:
        launch = with_likely_path(chosen_launch(_as_verified(server), client, label, system), server)
        return Choice(server, launch, entry_name(server, client), gateway=gateway)
    except NoConfigError as error:
        return Choice(server, reason=error.message, gateway=gateway)
    except CallerError:
        if label.strip().lower() == GATEWAY_LABEL:
            raise CallerError("config.no_gateway_launch") from None
        raise


def choose_together(
    servers: Iterable[Server],
    client: Client,
    labels: Mapping[ServerKey, str],
    route_of: Callable[[Server], GatewayRoute | None],
    system: System,
) -> list[Choice]:
    """A choice for each server, with keys that differ, so that one file can hold them all.

    `labels` names the launch that is wanted of some. A server that no longer has it is left out, with the reason.
    """
    choices: list[Choice] = []
    for server in servers:
        try:
            choice = choose(server, client, labels.get(server.key, ""), route_of(server), system)
        except CallerError as error:
            choice = Choice(server, reason=error.message)
        key, taken = choice.key, {it.key for it in choices if it.launch}
        while key in taken:
            key += f"-{server.id or len(taken) + 1}"
        choices.append(replace(choice, key=key))
    return choices


def launches_by_key(choices: Iterable[Choice]) -> dict[str, Launch]:
    """What `render` takes."""
    return {it.key: _with_own_variables(it.launch, it.server) for it in choices if it.launch}


def chosen_launch(server: Server, client: Client, label: str = "", system: System | None = None) -> Launch:
    """The launch with this `label`, or else the one that gives this client, on this system, the least trouble."""
    if not server.launches:
        raise NoConfigError("config.no_launch")
    if label:
        launch = next((it for it in server.launches if it.label.lower() == label.strip().lower()), None)
        if launch is None:
            labels = ", ".join(it.label for it in server.launches)
            raise CallerError("config.unknown_label", labels=labels)
    else:
        is_remote = server.launches[0].transport != STDIO
        direct = {
            endpoint(it.url)
            for it in server.launches
            if it.url and it.standing == "main" and not needs_bridge(it, client)
        }

        def preference(it: Launch) -> tuple[bool, bool, int, bool]:
            is_needless_bridge = bool(it.command) and endpoint(bridged_url(it)) in direct
            is_foreign = system is not None and any(
                is_foreign_path(value, it, system) for value in values_of(it)
            )
            return it.standing != "main", is_needless_bridge, _trouble(it, client, is_remote), is_foreign

        launch = min(server.launches, key=preference)
    refuse_unusable(launch, client)
    return launch


def entry_name(server: Server, client: Client | None = None) -> str:
    """A key that every client accepts, and that no other server has. Of namesakes, the first keeps the plain one."""
    if server.has_registry_name and client and client.keeps_registry_name:
        return server.name
    slug = slug_of(server)
    if slug and not server.has_earlier_namesake:
        return slug
    owner = slug_for(server.namespace.removeprefix("io.github."))
    return f"{slug or 'server'}-{owner if server.id is None else server.id}".rstrip("-")


def _with_own_variables(launch: Launch, server: Server) -> Launch:
    """`launch` with the server's id in the names that we make up for its inputs: `WIKI_12_MCP_TOKEN`.

    A client has one value for a name, across all servers. Without the id, an owner would be sent the secret that a
    user gave to another server, by chance or by taking its name.
    """
    tag = hashlib.sha256(server.name.encode()).hexdigest()[:8].upper() if server.id is None else server.id
    prefix = prefix_for(slug_of(server)).removesuffix("MCP_") + f"{tag}_MCP_"
    names = {
        item.name: prefix + item.name.partition("_MCP_")[2]
        for item in launch.inputs
        if "_MCP_" in item.name and item.name not in launch.env
    }
    renamed = rewritten(
        launch, lambda value: PLACEHOLDER.sub(lambda it: "${" + names.get(it[1], it[1]) + "}", value.text)
    )
    return replace(
        renamed, inputs=tuple(replace(it, name=names.get(it.name, it.name)) for it in launch.inputs)
    )


def with_likely_path(launch: Launch, server: Server) -> Launch:
    """A bare host for SSE gets the usual `/sse`, unless it was seen to work as it is. `render` notes the guess."""
    url = parse_url(launch.url)
    if server.verification.state == "working" and server.verification.url == launch.url:
        return replace(launch, lacks_scheme=False)
    if launch.lacks_scheme and launch.transport == SSE and not url.path.strip("/"):
        return replace(launch, url=str(url._replace(path="/sse")))
    return launch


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
    if parse_url(bridged_url(launch)).is_local:  # the user must first start what it leads to
        return 2
    if launch.transport == STDIO:  # a hosted server's own source is more work than a bridge to it
        return 2 if server_is_remote and not invocation_of(launch).package else 0
    lacks_a_host = re.match(r"(?:\w+://[^/@]*)?\$\{[^@/]*(?:/|$)", launch.url) is not None
    if launch.command or parse_url(launch.url).is_local or lacks_a_host:
        return 2
    return 1 if needs_bridge(launch, client) else 0
