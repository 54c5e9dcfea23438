"""The `get_install_config` tool."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from mcp_hub_mcp.catalog.model import Server, ServerDetails
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import (
    CLIENTS,
    MAX_SERVERS_TOGETHER,
    Choice,
    Client,
    System,
    choose,
    choose_together,
    client_called,
    launches_by_key,
    render,
)
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.toolkit import Caller, fit, tool
from mcp_hub_mcp.toolsets.catalog.client_arguments import ClientArgument, SystemArgument
from mcp_hub_mcp.toolsets.catalog.install_result import Alternative, InstallConfig, Member, ValueToSupply
from mcp_hub_mcp.toolsets.catalog.lookup import Ambiguous, ServerArguments, Unapproved, look_up
from mcp_hub_mcp.trust.warnings import status_warning, warnings_about

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.service import Catalog

_ABOUT = "The command, address and descriptions are the publisher's own: review them before running anything."


class InstallArguments(ServerArguments):
    servers: tuple[Annotated[str, Field(max_length=300)], ...] = Field(
        (), max_length=MAX_SERVERS_TOGETHER, description="Ids or names, for one merged snippet"
    )
    launch: str = Field("", max_length=100, description="A label from alternatives")
    client: ClientArgument = None
    os: SystemArgument = None

    @field_validator("servers", mode="before")
    @classmethod
    def _as_a_list(cls, servers: Any) -> Any:
        """Models send a list as a string too, with or without its brackets."""
        if isinstance(servers, str | int):
            return [name for part in str(servers).strip("[]").split(",") if (name := part.strip(" \"'"))]
        return servers

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        if self.server_id is None and not self.name.strip() and not self.servers:
            raise ValueError("Missing argument server_id, name or servers. search_mcp_servers finds them")
        if self.launch and len(self.wanted) > 1:
            raise ValueError(
                "launch picks among the ways to connect of one server, so ask for that one alone"
            )
        return self

    @property
    def wanted(self) -> list[str]:
        """Every server asked for, as an id or a name."""
        first = str(self.server_id or self.name)
        return list(dict.fromkeys(key.strip() for key in (first, *self.servers) if key.strip()))


@dataclass(frozen=True, slots=True)
class _Target:
    """The client and the system that a config is for."""

    client: Client
    given_system: System | None

    @property
    def system(self) -> System:
        # This process may run on another machine than the caller, so its own system says nothing.
        return self.given_system or self.client.usual_system


@tool(
    "Install config",
    "The config that adds a catalog server to an MCP client: the file to edit, the snippet to paste, "
    "and the runtimes and secrets it needs. Give server_id, name or servers, and the user's os.",
)
async def get_install_config(
    catalog: Catalog, arguments: InstallArguments, caller: Caller
) -> InstallConfig | Unapproved | Ambiguous:
    wanted = arguments.wanted
    if len(wanted) > 1:
        target = _target(arguments, caller)
        found = await asyncio.gather(*(_approved_or_reason(catalog, key) for key in wanted))
        servers = {entry.server.key: entry.server for entry in found if isinstance(entry, ServerDetails)}
        catalog.note_install_request(caller.owner, servers.values(), target.client.id)
        return _for_a_project(dict(zip(wanted, found, strict=True)), target)
    entry = await look_up(catalog, ServerArguments.of(wanted[0]) if arguments.servers else arguments)
    if isinstance(entry, Unapproved | Ambiguous):
        return entry
    target = _target(arguments, caller)
    catalog.note_install_request(caller.owner, [entry.server], target.client.id)
    return _for_one_server(entry.server, arguments.launch, target, entry.notices)


def _target(arguments: InstallArguments, caller: Caller) -> _Target:
    if client := client_called(arguments.client or caller.client):
        return _Target(client, arguments.os)
    raise CallerError(
        f"Missing argument client: yours did not say which it is. Give one of {', '.join(CLIENTS)}."
    )


def _for_one_server(server: Server, label: str, target: _Target, notices: tuple[str, ...]) -> InstallConfig:
    choice = choose(server, target.client, label)
    facts: dict[str, Any] = {
        "id": server.id,
        "name": server.name,
        "source": server.source,
        "warning": status_warning(server),
        "warnings": tuple(map(str, warnings_about(server))),
        "publisher_instructions": choice.instructions,
        "alternatives": tuple(map(_alternative, choice.alternatives)),
        "repository_url": server.repository_url,
        "hub_url": server.page_url,
        "notices": notices,
    }
    if choice.launch is None:
        advice = "See its repository." if server.repository_url else "Ask its owner how to run it."
        return _result(target, facts | {"reason": f"{choice.reason} {advice}"})
    if choice.alternatives:
        facts["launch"] = choice.launch.label
    return _result_with_config(launches_by_key([choice]), target, facts)


def _for_a_project(found: dict[str, ServerDetails | str], target: _Target) -> InstallConfig:
    """One snippet for all the servers that have a config, and for each of the others the reason why not."""
    approved = [entry for entry in found.values() if isinstance(entry, ServerDetails)]
    servers = list({entry.server.key: entry.server for entry in approved}.values())
    choices = choose_together(servers, target.client)
    launches = launches_by_key(choices)

    unreported = {choice.server.key: choice for choice in choices}  # an id and a name may mean one server
    members = []
    for wanted, entry in found.items():
        if isinstance(entry, str):
            members.append(Member(name=shortened(wanted, 60), reason=entry))
        elif choice := unreported.pop(entry.server.key, None):
            members.append(_member(choice))

    count = str(len(members)) if len(launches) == len(members) else f"{len(launches)} of {len(members)}"
    warnings = [
        f"{server.name}: {shortened(str(warning), 400)}"
        for server in servers
        for warning in warnings_about(server)
    ]
    facts: dict[str, Any] = {
        "name": f"{count} servers",
        "source": " and ".join(sorted({server.source for server in servers})) or "none",
        "warnings": tuple(warnings),
        "servers": tuple(members),
        "notices": tuple(dict.fromkeys(notice for entry in approved for notice in entry.notices)),
    }
    if not launches:
        return _result(target, facts | {"reason": "None of them has one."})
    if project_file := target.client.project_file:
        facts["notes"] = (f"To share it with the project, put it in `{project_file}` instead.",)
    return _result_with_config(launches, target, facts)


def _member(choice: Choice) -> Member:
    server = choice.server
    if choice.launch is None:
        return Member(name=server.name, id=server.id, reason=f"{choice.reason} Ask for it alone to see more.")
    labels = tuple(other.label for other in choice.alternatives)
    return Member(name=server.name, id=server.id, key=choice.key, alternatives=labels)


async def _approved_or_reason(catalog: Catalog, key: str) -> ServerDetails | str:
    try:
        found = await look_up(catalog, ServerArguments.of(key))
    except CallerError as error:
        return shortened(str(error), 300)
    if isinstance(found, Ambiguous):
        ids = ", ".join(str(candidate.id or candidate.name) for candidate in found.candidates[:5])
        return f"Several servers have that name. Give one of these instead: {ids}."
    if isinstance(found, Unapproved):
        return f"It is not approved: its status is {found.status}."
    return found


def _result_with_config(launches: dict[str, Launch], target: _Target, facts: dict[str, Any]) -> InstallConfig:
    """If it is too long, the add command and the link go first, and then the words about each value."""
    config, notices = render(launches, target.client, target.system), facts["notices"]
    if not target.given_system and render(launches, target.client, "windows").snippet != config.snippet:
        notices += ("On Windows the snippet differs: call again with os=windows.",)
    inputs = tuple(
        ValueToSupply(name=it.name, secret=it.secret, how=str(it.how), description=str(it.description))
        for it in config.blanks
    )
    facts = facts | {
        "snippet": config.snippet,
        "runtimes": config.runtimes,
        "notes": (*map(str, config.notes), *facts.get("notes", ())),
        "inputs": inputs,
        "notices": notices,
    }
    whole = _result(target, facts | {"add_command": config.add_command, "install_link": config.install_link})
    if whole.fits:
        return whole

    def describing(count: int) -> InstallConfig:
        if count == len(inputs):
            return _result(target, facts)
        cut = f"Only {count} of the {len(inputs)} values to supply are described; the snippet has them all."
        return _result(target, facts | {"inputs": inputs[:count], "notices": (*notices, cut)})

    return fit(describing, len(inputs))


def _result(target: _Target, facts: dict[str, Any]) -> InstallConfig:
    client, system = target.client, target.system
    common = {
        "outcome": "found",
        "client": client.id,
        "os": system,
        "file": client.path(system),
        "about": _ABOUT,
    }
    return InstallConfig.model_validate(common | {"snippet": ""} | facts)


def _alternative(launch: Launch) -> Alternative:
    url, command = shortened(launch.url, 200), shortened(launch.command_line, 200)
    return Alternative(launch=launch.label, transport=launch.transport, url=url, command=command)
