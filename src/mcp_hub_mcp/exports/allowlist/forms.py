"""What a policy can match of a config: its address, or its command line."""

import shlex
from dataclasses import dataclass
from typing import get_args
from urllib.parse import unquote

from pydantic import AnyUrl, ValidationError

from mcp_hub_mcp.install import Client, System
from mcp_hub_mcp.install.render import entry_for, repository_need
from mcp_hub_mcp.install.writer import literal
from mcp_hub_mcp.launch import Launch

SYSTEMS: tuple[System, ...] = get_args(System)


@dataclass(frozen=True, slots=True)
class Form:
    """What an allow-list matches of one config entry: its `url` or its `command`.

    One launch may have several forms, as `npx wiki` is `cmd /c npx wiki` on Windows.
    """

    url: str = ""
    command: tuple[str, ...] = ()  # the program and its arguments
    has_blanks: bool = False  # each user writes a value of their own into it, such as a folder

    @property
    def words(self) -> tuple[str, ...]:
        return self.command or (self.url,)

    def __str__(self) -> str:
        return self.url or shlex.join(self.command)


def written_form(launch: Launch, name: str, client: Client, system: System) -> Form:
    """The form in the snippet that `get_install_config` gives for this client. May raise `NoConfigError`."""
    written, with_inputs, _ = entry_for(name, launch, client, system)
    entry, need = written.table, repository_need(with_inputs)
    url, command = entry.get("url", ""), (entry["command"], *entry["args"]) if "command" in entry else ()
    has_blanks = any(literal(blank.name) in word for blank in written.blanks for word in (url, *command))
    needs_a_folder = need is not None and need.code == "config.needs_repository_folder"
    return Form(url, command, has_blanks or (needs_a_folder and bool(command)))


def spellings_of(url: str) -> list[str]:
    """For VS Code, which compares an address as it is written when it installs, and decoded when it starts."""
    spellings = (url, unquote(url), unquote(as_requested(url)))
    return [it for it in spellings if "*" not in it and "$" not in it]  # decoded, these would mean more


def as_requested(url: str) -> str:
    """`url` as a browser would request it, or "" if it could not. Clients match their patterns against that.

    It always has a path. To Claude Code, a pattern without one stands for every path on its host.
    """
    try:
        return str(AnyUrl(url)).partition("#")[0]
    except ValidationError:
        return ""
