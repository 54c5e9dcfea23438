"""The one way from servers to the config that adds them to a client."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mcp_hub_mcp.access.identity import LOCAL
from mcp_hub_mcp.discovery.usage.events import InstallRequest
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import (
    Choice,
    Client,
    Config,
    System,
    choose,
    choose_together,
    launches_by_key,
    render,
)
from mcp_hub_mcp.install.choice import GatewayRoute
from mcp_hub_mcp.install.shortcuts import own_add_command
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.model import Server, ServerDetails
from mcp_hub_mcp.usecases.resolve import resolve_approved
from mcp_hub_mcp.usecases.services import Services


@dataclass(frozen=True, slots=True)
class Target:
    """The client and the system that a config is for, and whose they are."""

    client: Client
    system: System
    owner: str = LOCAL


@dataclass(frozen=True, slots=True)
class InstallPlan:
    """A choice of launch for each server, with its warnings, and the one config that has them all."""

    target: Target
    choices: Sequence[Choice]
    config: Config | None  # None if no server has a launch that the client can use

    def install_command(self, site_url: str | None, label: str = "") -> str:
        """The one line that installs it. It never picks a launch that awaits approval: the command asks about that."""
        chosen = [choice for choice in self.choices if choice.launch]
        arguments = [choice.server.handle for choice in chosen]
        if not chosen or any(handle.startswith("-") for handle in arguments):
            return ""
        if label and chosen[0].state == "approved":
            arguments += ["--launch", label]
        return own_add_command(arguments, self.target.client, self.target.system, site_url)

    @property
    def differs_on_windows(self) -> bool:
        return (
            self.config is not None
            and self.config.snippet != _rendered(self.choices, self.target.client, "windows").snippet
        )


def plan_install(services: Services, server: Server, target: Target, label: str = "") -> InstallPlan:
    """Raises a `CallerError` if none of its launches has the `label`."""
    return _plan(
        [choose(server, target.client, label, _route(services, target, server), target.system)], target
    )


async def plan_together(
    services: Services, wanted: Sequence[str], target: Target, labels: Mapping[str, str] | None = None
) -> tuple[InstallPlan, dict[str, ServerDetails | Message]]:
    """The plan for these ids and names, and for each of them its server, or why it names no approved one.

    `labels` has the launch that is wanted for some of them.
    """

    async def details_or_reason(text: str) -> ServerDetails | Message:
        try:
            return await resolve_approved(services, text)
        except CallerError as error:
            return error.message

    found = dict(zip(wanted, await asyncio.gather(*map(details_or_reason, wanted)), strict=True))
    named = {text: it.server for text, it in found.items() if isinstance(it, ServerDetails)}
    servers = {server.key: server for server in named.values()}  # an id and a name may mean one server
    by_key = {named[text].key: label for text, label in (labels or {}).items() if label and text in named}
    choices = choose_together(
        servers.values(), target.client, by_key, partial(_route, services, target), target.system
    )
    return _plan(choices, target), found


def note_install_request(services: Services, owner: str, servers: Iterable[Server], client: str) -> None:
    """Notes that a person asked for these servers' configs, whether or not they have one."""
    if services.usage:
        for server in servers:
            services.usage.note_request(InstallRequest(owner, time.time(), server.key, client))


def _route(services: Services, target: Target, server: Server) -> GatewayRoute | None:
    return services.server_urls.route(server, target.owner) if services.server_urls else None


def _plan(choices: Sequence[Choice], target: Target) -> InstallPlan:
    has_launch = any(choice.launch for choice in choices)
    return InstallPlan(
        target, choices, _rendered(choices, target.client, target.system) if has_launch else None
    )


def _rendered(choices: Sequence[Choice], client: Client, system: System) -> Config:
    """The gateway keeps to blocks by itself. In any other entry a blocked tool is turned off."""
    direct = [it for it in choices if it.launch and it.server.blocks and not it.uses_gateway]
    disabled = {it.key: [block.tool for block in it.server.blocks] for it in direct}
    return render(launches_by_key(choices), client, system, disabled)
