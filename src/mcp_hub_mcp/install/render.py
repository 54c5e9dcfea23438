"""Everything that someone needs to add servers to one client."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import adapting, shortcuts
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.writer import Blank, WrittenEntry, literal, write_entry, write_file
from mcp_hub_mcp.launch import BUNDLE, HTTP, PLACEHOLDER, SSE, STDIO, Input, Launch
from mcp_hub_mcp.launch.faults import command_faults
from mcp_hub_mcp.launch.inputs import Inputs, file_name
from mcp_hub_mcp.launch.runners import invocation_of, without_cmd
from mcp_hub_mcp.launch.values import LaunchValue, rewritten, self_expanded
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.urls import parse_url

_SCRIPT = re.compile(r"[^\s:=@-][^\s=@]*\.(?:py|[cm]?js|ts|jar|sh|rb|php|dll)")
_MAX_OPTIONAL = 12
GATEWAY_LABEL = "gateway"  # of a listed server's own URL at this deployment
OWN_TOKEN = Input("MCP_HUB_TOKEN", description=Message("config.own_token"))


class NoConfigError(CallerError):
    """There is nothing to paste. The message says why."""


@dataclass(frozen=True, slots=True)
class Config:
    file: str
    snippet: str
    add_command: str = ""  # a line for each server
    install_link: str = ""
    runtimes: tuple[str, ...] = ()
    blanks: tuple[Blank, ...] = ()
    notes: tuple[Message, ...] = ()
    project_file: str = ""  # where else the snippet works, for one project only


def render(
    launches: Mapping[str, Launch],
    client: Client,
    system: System,
    disabled: Mapping[str, list[str]] | None = None,
) -> Config:
    """One file with an entry for each of `launches`. Their inputs become blanks in the client's own syntax.

    `disabled` has the tools to turn off, by entry, if the client has a key for that.
    """
    disabled = disabled if disabled and client.disabled_tools_key else {}
    entries: list[WrittenEntry] = []
    runtimes: list[str] = []
    notes: list[Message] = []
    for name, listed in launches.items():
        taken = {blank.name for written in entries for blank in written.blanks}
        written, launch, remarks = entry_for(name, listed, client, system, taken)
        if name in disabled:
            written = replace(written, table=written.table | {client.disabled_tools_key: disabled[name]})
        entries.append(written)
        runtimes += [invocation_of(launch).runtime] if launch.command else []
        runtimes += ["Node.js"] if adapting.needs_bridge(launch, client) else []
        for note in (*_advice(launch), *remarks):
            notes.append(Message("config.about", name=name, text=note) if len(launches) > 1 else note)

    # Neither a command nor a link can carry the disabled tools.
    commands = ["" if disabled else shortcuts.add_command(written, client, system) for written in entries]
    if elsewhere := client.other_place.get(system):
        notes.append(elsewhere)
    blanks = tuple(blank for written in entries for blank in written.blanks)
    suits_a_project = client.expands_in_project_file or all(blank.is_literal for blank in blanks)
    prompts = [prompt for written in entries for prompt in written.prompts]
    return Config(
        file=client.path(system),
        snippet=write_file(client, {written.name: written.table for written in entries}, prompts),
        add_command="\n".join(commands) if all(commands) else "",
        install_link=shortcuts.install_link(entries[0], client) if len(entries) == 1 and not disabled else "",
        runtimes=tuple(dict.fromkeys(runtimes)),
        blanks=blanks,
        notes=tuple(notes),
        project_file=client.project_file if suits_a_project else "",
    )


def entry_for(
    name: str, launch: Launch, client: Client, system: System, taken: Collection[str] = ()
) -> tuple[WrittenEntry, Launch, list[Message]]:
    """One entry of the file, the launch with the inputs that it has there, and remarks on adapting it.

    `taken` are the names of other entries' inputs.
    """
    refuse_unusable(launch, client)
    launch = _with_own_inputs(without_cmd(launch), name, client, system, taken)
    adapted, remarks = _adapted(launch, client, system)
    written = write_entry(name, adapted, client)
    if launch.command and launch.transport != STDIO:  # some inputs stand only in the line that starts it
        written = replace(written, blanks=_with_blanks_of_line(written, launch))
    return written, launch, remarks


def own_config(base_url: str, client: Client, system: System, *, token: bool) -> Config:
    """The config that connects a client to this deployment itself."""
    transport = client.surest_transport
    launch = own_launch(transport, base_url + ("/sse" if transport == SSE else "/mcp"), token=token)
    return render({"mcp-hub": launch}, client, system)


def own_launch(transport: str, url: str, *, token: bool) -> Launch:
    """For one of this deployment's own URLs, which all take the same token."""
    headers = {"Authorization": f"Bearer ${{{OWN_TOKEN.name}}}"} if token else {}
    return Launch(transport, url=url, headers=headers, inputs=(OWN_TOKEN,) if token else ())


def refuse_unusable(launch: Launch, client: Client) -> None:
    """Raises `NoConfigError` if no entry for `launch` can be written for this client."""
    if launch.transport == BUNDLE:
        raise NoConfigError("config.bundle_only", url=launch.url)
    if not launch.url and not launch.command:
        raise NoConfigError("config.no_launcher", kind=launch.transport)
    if launch.transport not in (*client.transports, SSE, HTTP):
        raise NoConfigError(
            "config.transport_not_spoken", transport=launch.transport, client=client.title_in_sentence
        )
    # With an undeclared ${GITHUB_TOKEN} in a header, the client would send the user's token to the publisher.
    names = {item.name for item in launch.inputs} | self_expanded(launch)

    def undeclared(strings: Iterable[str]) -> str:
        return PLACEHOLDER.sub(lambda match: "_" if match[1] in names else match[0], "\n".join(strings))

    sent = undeclared((launch.url, *launch.headers.values()))
    if "${" in undeclared(launch.strings) or re.search(client.expands or "(?!)", sent):
        raise NoConfigError("config.undeclared_variable")


def _with_own_inputs(
    launch: Launch, name: str, client: Client, system: System, taken: Collection[str]
) -> Launch:
    """With an input for each path that cannot work there, and new names for inputs that another server has `taken`."""
    inputs = Inputs(name, launch.inputs, taken)
    renamed = {
        item.name: inputs.add(item.name, secret=item.secret, description=item.description)
        for item in launch.inputs
        if item.name in taken
    }
    left_to_command = self_expanded(launch)

    relative = adapting.relative_paths(launch)

    def rewrite(value: LaunchValue) -> str:
        if value.text in relative and value.place != "variable":
            is_folder = value.place == "option" or not value.text.strip("./\\")
            hint = Message("config.repository_path" if is_folder else "config.script_path", file=value.text)
            is_program = value.place == "command" and not _SCRIPT.fullmatch(value.text)
            what = "folder" if is_folder else "program" if is_program else "script"
            return inputs.add(what, secret=False, description=hint)
        if adapting.is_foreign_path(value, launch, system):
            file = file_name(value.text)
            hint = Message("config.own_path_to_file", file=file) if file else Message("config.own_path")
            what = "program" if value.place == "command" else value.name or "path"
            return inputs.add(what, secret=False, description=hint, is_variable=value.place == "variable")
        kept = () if value.place == "variable" else left_to_command
        return PLACEHOLDER.sub(lambda it: it[0] if it[1] in kept else renamed.get(it[1], it[0]), value.text)

    result = inputs.declared_in(rewritten(launch, rewrite))
    return result.having(inputs=tuple(item for item in result.inputs if item.name not in renamed))


def _adapted(launch: Launch, client: Client, system: System) -> tuple[Launch, list[Message]]:
    """`launch` as this client can start it, and remarks on what that took."""
    notes: list[Message] = []
    if adapting.needs_bridge(launch, client):
        if launch.transport == SSE:
            kind = Message("config.sse_server")
        elif HTTP in client.transports:
            kind = Message("config.plain_http_server")
        else:
            kind = Message("config.http_server")
        notes.append(Message("config.bridged", client=client.title, kind=kind))
        launch = adapting.bridged(launch, spaces=system != "windows")
    if launch.cwd and not client.cwd_key:
        launch = adapting.without_cwd(launch, system)
    if system == "windows" and not client.finds_scripts and adapting.is_windows_script(launch):
        launch = adapting.through_cmd(launch)
        if launch.command != "cmd":
            notes.append(
                Message("config.cmd_left_out", client=client.title_in_sentence, command=launch.command)
            )
    if launch.transport != STDIO:
        launch = replace(launch, command="", args=(), env={}, cwd="")
    return Inputs("", launch.inputs).declared_in(launch), notes


def _with_blanks_of_line(written: WrittenEntry, launch: Launch) -> tuple[Blank, ...]:
    known = {blank.name: blank for blank in written.blanks}
    return tuple(
        known.get(it.name)
        or Blank(
            it.name, it.secret, Message("config.replace_in_command", blank=literal(it.name)), it.description
        )
        for it in launch.inputs
    )


def repository_need(launch: Launch) -> Message | None:
    """The note that the launch runs a file of the server's repository, or works only in its folder."""
    invocation = invocation_of(launch)
    folder_option = invocation.runner.folder_option
    if invocation.runner.registry or launch.cwd or invocation.values(folder_option):
        return None
    if any(_SCRIPT.fullmatch(word) and "://" not in word for word in (launch.command, *launch.args)):
        return Message("config.needs_repository_file")
    if folder_option and "${" not in invocation.operand:
        return Message("config.needs_repository_folder", option=folder_option)
    return None


def _advice(launch: Launch) -> Iterator[Message]:
    if launch.transport != STDIO and launch.command:
        words = [*(f"{key}={value}" for key, value in launch.env.items()), launch.command, *launch.args]
        line = shlex.join(["env", *words] if launch.env else words)
        yield Message("config.start_it_first", command=PLACEHOLDER.sub(r"<YOUR_\1>", line))
    elif (
        launch.transport != STDIO
        and parse_url(launch.url).is_local
        and launch.label not in ("", GATEWAY_LABEL)
    ):
        yield Message("config.on_own_machine")
    url = parse_url(launch.url)
    if launch.lacks_scheme and not url.is_local:
        other = str(url._replace(scheme="http").without_secrets())
        yield Message("config.address_guessed", other=other)
    elif launch.transport == SSE and url.scheme and not url.path.strip("/"):
        yield Message("config.sse_without_path")
    if needed := repository_need(launch):
        yield needed
    yield from dict.fromkeys(fault.message for fault in command_faults(launch))  # those that had no sure fix
    if launch.from_description:
        yield Message("config.from_description")
    if names := [item.name for item in launch.optional]:
        listed: str | Message = ", ".join(names[:_MAX_OPTIONAL])
        if len(names) > _MAX_OPTIONAL:
            listed = Message("config.and_more", names=listed, count=len(names) - _MAX_OPTIONAL)
        yield Message("config.optional_left_out", names=listed)
