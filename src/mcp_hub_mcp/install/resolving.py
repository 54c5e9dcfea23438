"""Resolves an entry as its client would on this machine: variables expanded, folder and environment set."""

import getpass
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dotenv import dotenv_values

from mcp_hub_mcp.install import adapting
from mcp_hub_mcp.install.checker.rules.spelling import spelling_faults, type_faults
from mcp_hub_mcp.install.checker.rules.values import (
    Surroundings,
    reference_faults,
    referred_name,
    system_faults,
)
from mcp_hub_mcp.install.clients import Client, this_system
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, STDIO, Launch
from mcp_hub_mcp.launch.entries import Entry
from mcp_hub_mcp.launch.values import Value, rewritten, self_expanded

# What a client that does not pass on its whole environment passes on all the same, as the MCP SDKs do.
_BASIC_VARIABLES = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_ALL|TMPDIR|TZ|(?:LOCAL)?APPDATA|HOMEDRIVE|HOMEPATH|PATHEXT|COMSPEC"
    r"|PROCESSOR_ARCHITECTURE|SYSTEMDRIVE|SYSTEMROOT|TEMP|TMP|USERNAME|USERPROFILE|PROGRAMFILES"
)


class UnusableEntryError(Exception):
    """The client would fail on this entry before it started or contacted anything."""

    def __init__(self, cause: str, message: str, fix: str) -> None:
        super().__init__(message)
        self.cause, self.fix = cause, fix


@dataclass(frozen=True, repr=False)  # it holds secrets
class Resolved:
    launch: Launch  # an empty transport means trying both remote ones
    inherited: Mapping[str, str]  # the variables that its process gets besides its own
    secrets: frozenset[str]  # the values that came from variables, prompts and files


@dataclass
class Resolver:
    client: Client
    project: Path  # the folder that the client has open
    prompts: Mapping[str, Mapping[str, object]]  # the file's `inputs`, by id
    _answers: dict[str, str] = field(default_factory=dict)

    def resolve(self, entry: Entry) -> Resolved:
        self._refuse_unloadable(entry)
        client, launch, values = self.client, entry.launch, set()
        named = {item.name for item in launch.inputs}  # by a key such as Codex's `env_vars`
        left_to_command = self_expanded(launch)
        pattern = re.compile("|".join([*(rf"\$\{{{name}\}}" for name in named), client.expands or "(?!)"]))

        def expand(value: Value) -> str:
            def substitute(reference: re.Match[str]) -> str:
                name, text = referred_name(reference[0]), self._value_of(reference[0])
                if text is None and value.place != "variable" and name in left_to_command:
                    return reference[0]
                if text is None:
                    how = client.dialect.how_to_supply.format(name=name, title=client.title)
                    is_file = re.match(r"\$?\{file:", reference[0])
                    fix = (
                        "Create it, or correct its path." if is_file else f"Set {name} here to try it. {how}"
                    )
                    what = (
                        f"the file {name}, which cannot be read"
                        if is_file
                        else f"the variable {name}, which is not set"
                    )
                    raise UnusableEntryError("unset_variable", f"It refers to {what}.", fix)
                if text not in self._editor_variables.values() and text not in reference[0]:
                    values.add(text)
                return text

            return pattern.sub(substitute, value.text)

        launch = rewritten(launch, expand)
        from_file = self._env_file(entry.settings.get("envFile"))
        inherited = {
            name: value
            for name, value in os.environ.items()
            if client.inherits_environment is not False or _BASIC_VARIABLES.fullmatch(name.upper())
        }
        cwd = self.project / launch.cwd if client.cwd_key != "" else self.project
        launch = replace(
            launch, transport=client.transport_for(entry), env=from_file | launch.env, cwd=str(cwd)
        )
        return Resolved(launch, inherited, frozenset(values | set(from_file.values())))

    def _refuse_unloadable(self, entry: Entry) -> None:
        """Only what is certain. Whether the server speaks the transport that was chosen is for the trial to show."""
        client, launch = self.client, entry.launch
        around = Surroundings("", client, this_system(), self.prompts)
        faults = [
            *spelling_faults(entry, client),
            *type_faults(entry, client, STDIO if launch.command else "", "it has a command"),
            *reference_faults(launch, around),
            *system_faults(launch, around),
        ]
        errors = [fault.message for fault in faults if fault.severity == "error"]
        if launch.url and (
            entry.lacks_scheme or adapting.needs_bridge(replace(launch, transport=HTTP), client)
        ):
            errors = [
                "The URL has no scheme." if entry.lacks_scheme else f"{client.title} cannot use such a URL."
            ]
        if errors:
            raise UnusableEntryError(
                "bad_config", " ".join(errors), "`mcp-hub-mcp check` prints a corrected config."
            )
        if launch.url and client.transport_for(entry) not in ("", HTTP, SSE):
            message = "Only stdio, Streamable HTTP and SSE can be tried."
            raise UnusableEntryError("unsupported_transport", message, f"Try it in {client.title} itself.")

    @property
    def _editor_variables(self) -> dict[str, str]:
        folder = self.project
        names = {"workspaceFolder": folder, "workspaceRoot": folder, "cwd": folder, "userHome": Path.home()}
        names |= {"workspaceFolderBasename": Path(folder.name)}
        return {name: str(path) for name, path in names.items()} | {"pathSeparator": os.sep, "/": os.sep}

    def _value_of(self, reference: str) -> str | None:
        name, kind = referred_name(reference), reference.strip("${ }").partition(":")[0]
        if kind in self._editor_variables:
            return self._editor_variables[kind]
        if kind == "file":
            try:
                return (self.project / os.path.expanduser(name)).read_text(encoding="utf-8").strip()  # noqa: PTH111
            except (OSError, ValueError):
                return None
        if kind == "input":
            return os.environ.get(name) or self._ask(name)
        if kind.startswith("secrets."):  # where Continue looks
            files = (self.project / ".env", self.project / ".continue/.env", Path.home() / ".continue/.env")
            if found := next(
                filter(None, (self._env_file(str(file)).get(name) for file in files if file.is_file())), None
            ):
                return found
        default = reference.removesuffix("}").partition(":-")[2] if ":-" in reference else None
        return os.environ.get(name) or (os.environ.get(name) if default is None else default)

    def _ask(self, name: str) -> str | None:
        prompt = self.prompts.get(name, {})
        if name not in self._answers and sys.stdin.isatty():
            self._answers[name] = getpass.getpass(f"{name}: ")
        default = prompt.get("default")
        return self._answers.get(name) or (default if isinstance(default, str) else None)

    def _env_file(self, setting: object) -> dict[str, str]:
        if not isinstance(setting, str):
            return {}
        path = self.project / PLACEHOLDER.sub(lambda it: self._editor_variables.get(it[1], it[0]), setting)
        try:
            with path.open(encoding="utf-8-sig") as file:
                return {
                    name: value for name, value in dotenv_values(stream=file).items() if value is not None
                }
        except (OSError, ValueError):
            message = f"Its variables are in {path}, which cannot be read as UTF-8 text."
            raise UnusableEntryError(
                "unset_variable", message, "Create that file, or correct its path."
            ) from None


def project_of(file: Path, client: Client) -> Path:
    """The project that `file` belongs to, or the current folder if it is the user's own file."""
    file = file.absolute()
    for path in map(Path, filter(None, (client.project_file, client.file))):
        if (
            file.parts[-len(path.parts) :] == path.parts
            and (folder := file.parents[len(path.parts) - 1]) != Path.home()
        ):
            return folder
    return Path.cwd()
