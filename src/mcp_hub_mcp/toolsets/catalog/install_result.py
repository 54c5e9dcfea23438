"""The result of `get_install_config`, in its structured and its text form."""

from typing import Literal

from mcp_hub_mcp.install.clients import CLIENTS
from mcp_hub_mcp.text import fenced, inline, quoted, with_id
from mcp_hub_mcp.toolkit import Part, Result, Worded


class ValueToSupply(Part):
    name: str
    secret: bool
    how: str
    description: str = ""

    def line(self) -> str:
        about = self.description and f' Hint: "{inline(self.description)}"'
        return f"- `{self.name}`{' (secret)' if self.secret else ''}: {self.how}{about}"


class Alternative(Part):
    """Another way to connect, with the label that asks for it."""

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
    publisher_instructions: str = ""

    def line(self) -> str:
        server = with_id(f"- **{inline(self.name)}**", self.id)
        if self.reason:
            return f"{server} is left out. {inline(self.reason)}"
        others = (
            self.alternatives and f"; ask for it alone to pick {inline(', '.join(self.alternatives))} instead"
        )
        return f"{server} is `{self.key}`{others or ''}"


class InstallConfig(Result):
    """The config for one server, or a merged one for several."""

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
    state: str = ""  # of the launch: approved, awaiting_approval or unknown. A warning says so too
    install_command: str = ""  # ours, where `add_command` is the client's own
    add_command: str = ""
    install_link: str = ""
    runtimes: tuple[str, ...] = ()
    inputs: tuple[ValueToSupply, ...] = ()
    notes: tuple[Worded, ...] = ()
    launch: str = ""  # the label of the one that is given, where there are alternatives
    alternatives: tuple[Alternative, ...] = ()
    servers: tuple[Member, ...] = ()
    repository_url: str = ""
    hub_url: str = ""
    about: str

    def render(self) -> str:
        client = CLIENTS[self.client]
        server = with_id(f"**{inline(self.name)}**", self.id)
        parts = [f"Warning: {inline(warning)}" for warning in self.warnings]
        if self.snippet:
            parts.append(
                f"To add {server} to {client.title_in_sentence} on {self.os}, merge this into `{self.file}`:"
            )
            parts.append(fenced(self.snippet, client.format))
        else:
            parts.append(f"{server} has no config for {client.title_in_sentence}. {inline(self.reason)}")
        if self.runtimes:
            parts.append(f"It needs {inline(' and '.join(self.runtimes))} to be installed.")
        if self.inputs:
            parts.append("\n".join(["Values to supply:", *(item.line() for item in self.inputs)]))
        if self.install_command:
            shell = "powershell" if self.os == "windows" else "sh"
            parts.append("Or the user can have it written and tried:\n" + fenced(self.install_command, shell))
        if self.add_command:
            parts.append(
                "Or run:\n" + fenced(self.add_command, "powershell" if self.os == "windows" else "sh")
            )
        if self.install_link:
            parts.append(f"Or open: {self.install_link}")
        parts.append(
            "\n".join([*(it.line() for it in self.servers), *(f"- {inline(str(it))}" for it in self.notes)])
        )
        if self.alternatives:
            given = f"This is `{inline(self.launch)}`. " if self.launch else ""
            heading = f"{given}For another way to connect, call again with its label as launch:"
            parts.append("\n".join([heading, *(other.line() for other in self.alternatives)]))
        if self.publisher_instructions:
            parts.append(f"Its publisher's own instructions:\n{quoted(self.publisher_instructions)}")
        parts += [
            f"The publisher's own instructions for **{inline(it.name)}**:\n{quoted(it.publisher_instructions)}"
            for it in self.servers
            if it.publisher_instructions
        ]
        if self.repository_url:
            parts.append(f"Repository: {inline(self.repository_url)}")
        if self.hub_url:
            parts.append(f"On the Hub: {inline(self.hub_url)}")
        parts.append(f"Source: {self.source}. {self.about}")
        return "\n\n".join(filter(None, parts))
