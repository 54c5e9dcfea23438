"""The `get_install_config` tool."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import CLIENTS, MAX_SERVERS_TOGETHER, Choice, client_called
from mcp_hub_mcp.install.instructions import MAX_CHARS, publisher_instructions
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.toolkit import Caller, fit, tool
from mcp_hub_mcp.toolsets.catalog.install_result import Alternative, InstallConfig, Member, ValueToSupply
from mcp_hub_mcp.toolsets.catalog.lookup import (
    AmbiguousResult,
    ClientArgument,
    ServerArguments,
    SystemArgument,
    UnapprovedResult,
    look_up,
)
from mcp_hub_mcp.trust.model import ServerDetails
from mcp_hub_mcp.trust.warnings import status_warning
from mcp_hub_mcp.usecases.install_plan import (
    InstallPlan,
    Target,
    note_install_request,
    plan_install,
    plan_together,
)
from mcp_hub_mcp.usecases.resolve import MAX_NAME_CHARS, id_or_name
from mcp_hub_mcp.usecases.services import Services

_ABOUT = "The command, address and descriptions are the publisher's own: review them before running anything."
_INSTRUCTIONS_CHARS = 6000  # of all the servers of a merged snippet together


class InstallArguments(ServerArguments):
    servers: tuple[Annotated[str, Field(max_length=MAX_NAME_CHARS)], ...] = Field(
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
            raise ValueError(Message("argument.no_servers"))
        if self.launch and len(self.all_wanted) > 1:
            raise ValueError(Message("argument.launch_of_several"))
        return self

    @property
    def all_wanted(self) -> list[str]:
        """Every server asked for, as an id or a name."""
        return list(dict.fromkeys(key.strip() for key in (str(self.wanted), *self.servers) if key.strip()))


@tool(
    "Install config",
    "The config that adds a catalog server to an MCP client: the file to edit, the snippet to paste, "
    "and the runtimes and secrets it needs. Give server_id, name or servers, and the user's os.",
)
async def get_install_config(
    services: Services, arguments: InstallArguments, caller: Caller
) -> InstallConfig | UnapprovedResult | AmbiguousResult:
    wanted, needs_system = arguments.all_wanted, arguments.os is None
    if len(wanted) > 1:
        plan, found = await plan_together(services, wanted, _target(arguments, caller))
        note_install_request(
            services, caller.owner, (it.server for it in plan.choices), plan.target.client.id
        )
        fields = _about_several(plan, found) | {"install_command": plan.install_command(services.site_url)}
        return _result(plan, fields, needs_system=needs_system)
    details = await look_up(services, id_or_name(wanted[0]) if arguments.servers else arguments.wanted)
    if not isinstance(details, ServerDetails):
        return details
    target = _target(arguments, caller)
    note_install_request(services, caller.owner, [details.server], target.client.id)
    return config_of_one(services, details, target, arguments.launch, needs_system=needs_system)


def config_of_one(
    services: Services, details: ServerDetails, target: Target, label: str = "", *, needs_system: bool
) -> InstallConfig:
    """`needs_system` says that the target's system is only the client's usual one."""
    plan = plan_install(services, details.server, target, label)
    [choice], server = plan.choices, details.server
    fields: dict[str, Any] = {
        "id": server.id,
        "name": server.name,
        "source": server.source,
        "warning": str(status_warning(server) or ""),
        "warnings": tuple(map(str, choice.warnings)),
        "publisher_instructions": choice.instructions,
        "alternatives": tuple(_alternative(it) for it in (*choice.alternatives, choice.accepted) if it),
        "install_command": plan.install_command(services.site_url, label),
        "repository_url": server.repository_url,
        "hub_url": server.page_url,
        "notices": details.notices,
    }
    if choice.is_blocked:
        fields["reason"] = str(choice.reason)
    elif choice.launch is None:
        advice = Message("result.see_repository" if server.repository_url else "result.ask_owner")
        fields["reason"] = f"{choice.reason} {advice}"
    else:
        fields["state"] = choice.state
        if choice.alternatives or choice.state != "approved":
            fields["launch"] = choice.launch.label
    return _result(plan, fields, needs_system=needs_system)


def _target(arguments: InstallArguments, caller: Caller) -> Target:
    client = client_called(arguments.client or caller.client)
    if client is None:
        raise CallerError("result.which_client", known=", ".join(CLIENTS))
    # This process may run on another machine than the caller, so its own system says nothing.
    return Target(client, arguments.os or client.usual_system, caller.owner)


def _about_several(plan: InstallPlan, found: dict[str, ServerDetails | Message]) -> dict[str, Any]:
    """The fields for a merged snippet, with the reason why each server that it lacks is left out."""
    # An id and a name may mean one server.
    unreported = {choice.server.key: choice for choice in plan.choices}
    members = []
    notices: list[Message] = []
    for wanted, details in found.items():
        if isinstance(details, Message):
            members.append(Member(name=shortened(wanted, 60), reason=shortened(str(details), 300)))
        elif choice := unreported.pop(details.server.key, None):
            members.append(_member(choice, min(MAX_CHARS, _INSTRUCTIONS_CHARS // len(plan.choices))))
            notices += details.notices

    included = sum(choice.launch is not None for choice in plan.choices)
    share = "" if included == len(members) else f" of {len(members)}"
    fields: dict[str, Any] = {
        "name": f"{included}{share} servers",
        "source": " and ".join(sorted({choice.server.source for choice in plan.choices})) or "none",
        "warnings": tuple(
            f"{choice.server.name}: {shortened(str(it), 400)}"
            for choice in plan.choices
            for it in choice.warnings
        ),
        "servers": tuple(members),
        "notices": tuple(dict.fromkeys(notices)),
    }
    if plan.config is None:
        fields["reason"] = str(Message("result.none_has_a_config"))
    elif project_file := plan.config.project_file:
        fields["notes"] = (Message("result.project_file", file=project_file),)
    return fields


def _member(choice: Choice, instructions_chars: int) -> Member:
    server = choice.server
    if choice.launch is None:
        return Member(
            name=server.name, id=server.id, reason=str(Message("result.ask_alone", cause=choice.reason))
        )
    labels = tuple(other.label for other in choice.alternatives)
    return Member(
        name=server.name,
        id=server.id,
        key=choice.key,
        alternatives=labels,
        publisher_instructions=publisher_instructions(server, instructions_chars),
    )


def _result(plan: InstallPlan, fields: dict[str, Any], *, needs_system: bool) -> InstallConfig:
    """If it is too long, the add command and the link go first, and then the words about each value."""
    client, system, config = plan.target.client, plan.target.system, plan.config
    fields = fields | {
        "outcome": "found",
        "client": client.id,
        "os": system,
        "file": client.path(system),
        "about": _ABOUT,
    }
    if config is None:
        return InstallConfig(**fields, snippet="")

    if needs_system and plan.differs_on_windows:
        fields["notices"] += (Message("result.differs_on_windows"),)
    notes = (*config.notes, *fields.get("notes", ()))
    fields |= {"snippet": config.snippet, "runtimes": config.runtimes, "notes": notes}
    inputs = tuple(
        ValueToSupply(
            name=it.name, secret=it.secret, how=str(it.how), description=str(it.description).strip()
        )
        for it in config.blanks
    )
    whole = InstallConfig(
        **fields, inputs=inputs, add_command=config.add_command, install_link=config.install_link
    )
    if whole.fits:
        return whole

    def describing(count: int) -> InstallConfig:
        result = InstallConfig(**fields, inputs=inputs[:count])
        cut = Message("result.inputs_cut", shown=count, total=len(inputs))
        return result.noting(cut) if count < len(inputs) else result

    return fit(describing, len(inputs))


def _alternative(launch: Launch) -> Alternative:
    url, command = shortened(launch.url, 200), shortened(launch.command_line, 200)
    return Alternative(launch=launch.label, transport=launch.transport, url=url, command=command)
