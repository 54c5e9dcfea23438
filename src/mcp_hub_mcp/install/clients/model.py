"""What there is to know about a client. None stands for a fact that we do not know."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mcp_hub_mcp.install.clients.dialects import Dialect
from mcp_hub_mcp.launch import HTTP, SSE, STDIO
from mcp_hub_mcp.launch.entries import ConfigEntry
from mcp_hub_mcp.launch.syntax import Format, Leniency
from mcp_hub_mcp.messages import Message

System = Literal["linux", "macos", "windows"]

_USUAL_FIELDS = ("type", "url", "headers", "command", "args", "env")


@dataclass(frozen=True, slots=True)
class AddCommand:
    """A client's own command for adding a server, as templates. An empty one is something that it cannot say."""

    local: str = ""
    remote: str = ""
    env: str = ""  # for one variable: "-e {name}={value}"
    header: str = ""
    arg: str = "{value}"
    mangles: str = "(?!)"  # a pattern for the arguments that it would alter, such as 1.10 to 1.1


@dataclass(frozen=True, slots=True)
class Client:
    id: str
    title: str
    evidence: Literal["run", "source", "second-hand"]  # how its row is known
    announces: str  # a pattern for the name that it gives in the MCP handshake

    # Its file
    file: str  # from the project's root, or from ~
    file_on: Mapping[System, str] = field(default_factory=dict)
    project_file: str = ""  # where `file` is the user's, and a project can have its own
    other_files: tuple[str, ...] = ()
    other_place: Mapping[System, Message] = field(
        default_factory=dict
    )  # where some of its releases look instead
    usual_system: System = "linux"
    format: Format = "json"
    in_json: "Client | None" = None  # how it reads JSON, if it does so besides its own format
    accepts: tuple[Leniency, ...] | None = ()
    top_key: str = "mcpServers"
    inner_key: str = ""  # under `top_key`, where another of its releases keeps the entries
    keeps_registry_name: bool = False  # it looks a server up in a registry by the key of its entry

    # An entry
    keys: Mapping[str, str] = field(default_factory=dict)  # the fields for which it has a key of its own
    url_keys: Mapping[str, str] = field(default_factory=dict)  # where the URL's key tells the transport
    cwd_key: str | None = None  # empty if it has none
    also_reads: str = "(?!)"  # a pattern for keys that it reads, and we do not write
    command_is_list: bool = False
    tolerated_slips: tuple[Message, ...] = ()  # those of `ConfigEntry.slips` that it loads all the same
    timeout_unit: Literal["seconds", "milliseconds"] | None = None
    max_timeout: int | None = None

    # Transports
    newest_revision: str = ""  # of MCP, where it is known to speak no later one
    refuses_nulls: bool = False  # in a list of tools, for a field that may be left out
    transports: tuple[str, ...] = (STDIO, HTTP, SSE)
    surest_transport: str = HTTP  # the remote one that every release of it speaks
    types: Mapping[str, str] = field(default_factory=dict)  # the `type` to write for a transport
    other_types: tuple[str, ...] = ("stdio",)  # accepted, though not written; "key=type" for one key only
    untyped: str = ""  # what it takes a URL with no `type` for; empty if it finds out
    drops_file_for_a_type: bool = False  # one entry with an unknown `type` stops all the others
    falls_back_to_sse: bool = False
    refuses_plain_http: bool = False  # except on loopback

    # Variables and processes
    reference: str = ""  # how a config refers to a secret kept elsewhere
    expands: str | None = "(?!)"  # a pattern for the references that it expands
    expands_only_in: Message | None = None  # the one edition that expands them, such as its VS Code extension
    expands_in_host: bool = True  # if not, it refuses a URL with a reference in its host or port
    expands_in_project_file: bool = True
    inherits_environment: bool | None = None  # whether a server that it starts gets all of its variables
    reads_env_file: bool = False  # the file that an entry names under `envFile`
    has_no_project: bool = False  # it opens no folder, so a relative path leads nowhere useful
    finds_scripts: bool | None = None  # whether, on Windows, it starts npx.cmd when told to start npx

    add_command: AddCommand = AddCommand()
    install_link: str = ""
    disabled_tools_key: str = ""  # under which an entry lists tools that are not to be offered
    dialect: Dialect = field(default_factory=Dialect)

    @property
    def is_generic(self) -> bool:
        """Whether this row stands for any client that the table lacks, so that its title names no product."""
        return self.id == "generic"

    @property
    def title_in_sentence(self) -> str:
        """The title where it does not begin a sentence."""
        return self.title.lower() if self.is_generic else self.title

    @property
    def keeps_file_in_project(self) -> bool:
        """Whether `file` is a path from the project's root. A bare name stands for a place that we do not know."""
        return self.file.startswith(".")

    def path(self, system: System) -> str:
        path = self.file_on.get(system, self.file)
        return path.replace("~", "%USERPROFILE%").replace("/", "\\") if system == "windows" else path

    def key_for(self, field: str, transport: str = "") -> str:
        """The key under which it reads one of the reader's fields, or "" if it has none."""
        if field == "url" and self.url_keys:
            return self.url_keys.get(transport, self.url_keys[HTTP])
        if field == "cwd":
            return self.cwd_key or ""
        return self.keys.get(field, field if field in _USUAL_FIELDS else "")

    def reads(self, field: str, key: str) -> bool:
        known = self.url_keys.values() if field == "url" and self.url_keys else [self.key_for(field)]
        return key in known or re.fullmatch(self.also_reads, key) is not None

    def knows_type(self, entry: ConfigEntry) -> bool:
        accepted = (*self.types.values(), *self.other_types)
        return entry.type in accepted or f"{entry.keys.get('type')}={entry.type}" in accepted

    def refused_keys(self, entry: ConfigEntry) -> list[str]:
        """The keys of `entry` for which it loads none of the file."""
        if self.drops_file_for_a_type and entry.keys.get("type") == "type" and not self.knows_type(entry):
            return ["type"]
        return list(self.dialect.refused_keys(entry.table))

    def transport_for(self, entry: ConfigEntry) -> str:
        """The transport that it would use for `entry` as written; empty if it would try both remote ones."""
        if entry.launch.command:
            return STDIO
        if self.url_keys:
            return next((name for name, key in self.url_keys.items() if key == entry.keys.get("url")), "")
        is_typed = self.types and self.reads("type", entry.keys.get("type", "")) and self.knows_type(entry)
        transport = entry.launch.transport if is_typed else self.untyped
        return "" if transport == HTTP and self.falls_back_to_sse else transport
