"""The `get_install_config` tool."""

import asyncio
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from mcp_hub_mcp.catalog.instructions import publisher_instructions
from mcp_hub_mcp.catalog.model import Server, ServerDetails
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.catalog.warnings import status_warning, warnings_about
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import (
    CLIENTS,
    Client,
    NoConfigError,
    System,
    chosen_launch,
    client_called,
    entry_name,
    render,
)
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.toolkit import Caller, Part, Result, fit, tool
from mcp_hub_mcp.toolkit.text import fenced, inline, quoted, shortened
from mcp_hub_mcp.toolsets.catalog.lookup import Ambiguous, ServerArguments, Unapproved, look_up

MAX_SERVERS = 20

_ABOUT = "The command, address and descriptions are the publisher's own: review them before running anything."
_SYSTEM_NAMES = {"mac": "macos", "darwin": "macos", "osx": "macos", "win32": "windows", "win": "windows"}


def _client_id(name: str | None) -> str:
    if client := client_called(name or ""):
        return client.id
    raise ValueError(f"it should be one of {', '.join(CLIENTS)}")


ClientArgument = Annotated[
    str | None,
    AfterValidator(_client_id),
    Field(description="Default: the calling client", json_schema_extra={"enum": list(CLIENTS)}),
]
SystemArgument = Annotated[System | None, BeforeValidator(lambda value: _SYSTEM_NAMES.get(str(value), value))]


class InstallArguments(ServerArguments):
    servers: tuple[Annotated[str, Field(max_length=300)], ...] = Field(
        (), max_length=MAX_SERVERS, description="Ids or names, for one merged snippet"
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


class Input(Part):
    name: str
    secret: bool
    how: str
    description: str = ""

    def line(self) -> str:
        about = self.description and f' "{inline(self.description)}"'
        return f"- `{self.name}`{' (secret)' if self.secret else ''}: {self.how}{about}"


class Alternative(Part):
    launch: str
    transport: str
    url: str = ""
    command: str = ""

    def line(self) -> str:
        return inline(f"- `{self.launch}`: {self.transport} {self.url or self.command}")


class Member(Part):
    """One of the servers of a merged snippet."""

    name: str
    id: int | None = None
    key: str = ""  # of its entry; empty if there is a `reason` why it was left out
    reason: str = ""
    alternatives: tuple[str, ...] = ()

    def line(self) -> str:
        server = f"- **{inline(self.name)}**" + ("" if self.id is None else f" (id {self.id})")
        if self.reason:
            return f"{server} is left out. {inline(self.reason)}"
        others = (
            self.alternatives and f"; ask for it alone to pick {inline(', '.join(self.alternatives))} instead"
        )
        return f"{server} is `{self.key}`{others or ''}"


class InstallConfig(Result):
    outcome: Literal["found"]
    id: int | None = None
    name: str
    source: str
    warning: str = ""
    warnings: tuple[str, ...] = ()
    client: str
    os: str
    file: str
    snippet: str  # empty if there is a `reason`
    reason: str = ""
    publisher_instructions: str = ""
    add_command: str = ""
    install_link: str = ""
    runtimes: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    notes: tuple[str, ...] = ()
    launch: str = ""  # the label of the one that is given, where there are alternatives
    alternatives: tuple[Alternative, ...] = ()
    servers: tuple[Member, ...] = ()
    repository_url: str = ""
    about: str

    def render(self) -> str:
        client = CLIENTS[self.client]
        server = f"**{inline(self.name)}**" + ("" if self.id is None else f" (id {self.id})")
        parts = [f"Warning: {inline(warning)}" for warning in self.warnings]
        if self.snippet:
            parts.append(f"To add {server} to {client.title} on {self.os}, merge this into `{self.file}`:")
            parts.append(fenced(self.snippet, client.format))
        else:
            parts.append(f"{server} has no config for {client.title}. {inline(self.reason)}")
        if self.runtimes:
            parts.append(f"It needs {inline(' and '.join(self.runtimes))} to be installed.")
        if self.inputs:
            parts.append("\n".join(["Values to supply:", *(item.line() for item in self.inputs)]))
        if self.add_command:
            parts.append(
                "Or run:\n" + fenced(self.add_command, "powershell" if self.os == "windows" else "sh")
            )
        if self.install_link:
            parts.append(f"Or open: {self.install_link}")
        parts.append(
            "\n".join([*(it.line() for it in self.servers), *(f"- {inline(it)}" for it in self.notes)])
        )
        if self.alternatives:
            given = f"This is `{inline(self.launch)}`. " if self.launch else ""
            heading = f"{given}For another way to connect, call again with its label as launch:"
            parts.append("\n".join([heading, *(other.line() for other in self.alternatives)]))
        if self.publisher_instructions:
            parts.append(f"Its publisher's own instructions:\n{quoted(self.publisher_instructions)}")
        if self.repository_url:
            parts.append(f"Repository: {inline(self.repository_url)}")
        parts.append(f"Source: {self.source}. {self.about}")
        return "\n\n".join(filter(None, parts))


@tool(
    "Install config",
    "The config that adds a catalog server to an MCP client: the file to edit, the snippet to paste, "
    "and the runtimes and secrets it needs. Give server_id, name or servers, and the user's os.",
)
async def get_install_config(
    catalog: Catalog, arguments: InstallArguments, caller: Caller
) -> InstallConfig | Unapproved | Ambiguous:
    if len(arguments.wanted) > 1:
        return await _for_a_project(catalog, arguments, _client(arguments, caller))
    found = await look_up(
        catalog, ServerArguments.of(arguments.wanted[0]) if arguments.servers else arguments
    )
    if not isinstance(found, ServerDetails):
        return found
    client, server = _client(arguments, caller), found.server
    result = _blank_result(client, arguments, found.notices).model_copy(
        update={
            "id": server.id,
            "name": server.name,
            "source": server.source,
            "warning": status_warning(server),
            "warnings": warnings_about(server),
            "repository_url": server.repository_url,
        }
    )
    try:
        launch = chosen_launch(server, client, arguments.launch)
    except NoConfigError as error:
        where = "See its repository." if server.repository_url else "Ask its owner how to run it."
        facts = {"reason": f"{error} {where}", "publisher_instructions": publisher_instructions(server)}
        others = _alternatives(server, None) if len(server.launches) > 1 else ()
        return result.model_copy(update=facts | {"alternatives": others})
    others = _alternatives(server, launch)
    result = result.model_copy(
        update={
            "launch": launch.label if others else "",
            "alternatives": others,
            "publisher_instructions": server.instructions,
        }
    )
    return _with_config(result, {entry_name(server, client): launch}, client, arguments)


async def _for_a_project(catalog: Catalog, arguments: InstallArguments, client: Client) -> InstallConfig:
    """One snippet for all the servers that have a config, and for each of the others the reason why not."""
    launches: dict[str, Launch] = {}
    members: list[Member] = []
    entries: list[ServerDetails] = []
    for wanted, found in zip(
        arguments.wanted, await asyncio.gather(*(_find(catalog, it) for it in arguments.wanted)), strict=True
    ):
        if isinstance(found, str):
            members.append(Member(name=shortened(wanted, 60), reason=found))
            continue
        server = found.server
        if any(
            (server.source, server.id, server.name) == (it.server.source, it.server.id, it.server.name)
            for it in entries
        ):
            continue
        entries.append(found)
        try:
            launch = chosen_launch(server, client)
        except NoConfigError as error:
            members.append(
                Member(name=server.name, id=server.id, reason=f"{error} Ask for it alone to see more.")
            )
            continue
        key = entry_name(server, client)
        key = f"{key}-{server.id or len(launches) + 1}" if key in launches else key
        launches[key] = launch
        others = tuple(other.label for other in server.launches if other is not launch)
        members.append(Member(name=server.name, id=server.id, key=key, alternatives=others))

    notices = tuple(dict.fromkeys(notice for entry in entries for notice in entry.notices))
    servers = [entry.server for entry in entries]
    result = _blank_result(client, arguments, notices).model_copy(
        update={
            "name": f"{len(launches)} of {len(members)} servers"
            if len(launches) < len(members)
            else f"{len(members)} servers",
            "source": " and ".join(sorted({server.source for server in servers})) or "none",
            "warnings": tuple(
                f"{it.name}: {shortened(warning, 400)}" for it in servers for warning in warnings_about(it)
            ),
            "servers": tuple(members),
            "notes": (f"To share it with the project, put it in `{client.project_file}` instead.",)
            if client.project_file and launches
            else (),
        }
    )
    if not launches:
        return result.model_copy(update={"reason": "None of them has one."})
    return _with_config(result, launches, client, arguments)


async def _find(catalog: Catalog, key: str) -> ServerDetails | str:
    """An approved server, or why there is none."""
    try:
        found = await look_up(catalog, ServerArguments.of(key))
    except CallerError as error:
        return shortened(str(error), 300)
    if isinstance(found, Ambiguous):
        ids = ", ".join(str(it.id or it.name) for it in found.candidates[:5])
        return f"Several servers have that name. Give one of these instead: {ids}."
    return f"It is not approved: its status is {found.status}." if isinstance(found, Unapproved) else found


def _client(arguments: InstallArguments, caller: Caller) -> Client:
    if client := client_called(arguments.client or caller.client):
        return client
    raise CallerError(
        f"Missing argument client: yours did not say which it is. Give one of {', '.join(CLIENTS)}."
    )


def _blank_result(client: Client, arguments: InstallArguments, notices: tuple[str, ...]) -> InstallConfig:
    # This process may run on another machine than the caller, so its own system says nothing.
    system = arguments.os or client.usual_system
    return InstallConfig(
        outcome="found",
        name="",
        source="",
        client=client.id,
        os=system,
        file=client.path(system),
        snippet="",
        about=_ABOUT,
        notices=notices,
    )


def _with_config(
    result: InstallConfig, launches: dict[str, Launch], client: Client, arguments: InstallArguments
) -> InstallConfig:
    config, notices = render(launches, client, arguments.os or client.usual_system), result.notices
    if not arguments.os and render(launches, client, "windows").snippet != config.snippet:
        notices += ("On Windows the snippet differs: call again with os=windows.",)
    inputs = tuple(Input.model_validate(blank, from_attributes=True) for blank in config.blanks)
    facts = {"snippet": config.snippet, "runtimes": config.runtimes, "notes": (*config.notes, *result.notes)}
    shortcuts = {"add_command": config.add_command, "install_link": config.install_link}
    whole = result.model_copy(update=facts | shortcuts | {"inputs": inputs, "notices": notices})
    if whole.fits:
        return whole

    def described(count: int) -> InstallConfig:
        cut = f"Only {count} of the {len(inputs)} values to supply are described; the snippet has them all."
        cuts = (cut,) if count < len(inputs) else ()
        return result.model_copy(update=facts | {"inputs": inputs[:count], "notices": (*notices, *cuts)})

    return fit(described, len(inputs))


def _alternatives(server: Server, given: Launch | None) -> tuple[Alternative, ...]:
    return tuple(
        Alternative(
            launch=launch.label,
            transport=launch.transport,
            url=shortened(launch.url, 200),
            command=shortened(launch.command_line, 200),
        )
        for launch in server.launches
        if launch is not given
    )
