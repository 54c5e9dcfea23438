"""For the `try` command: resolves an entry as its client would, with its variables, folder and environment."""

import getpass
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dotenv import dotenv_values

from mcp_hub_mcp.install import adapting
from mcp_hub_mcp.install.checker.rules.spelling import mended_settings, spelling_faults, type_faults
from mcp_hub_mcp.install.checker.rules.values import (
    Surroundings,
    process_faults,
    reference_faults,
    referred_name,
    system_faults,
)
from mcp_hub_mcp.install.clients import Client, this_system
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, STDIO, Launch
from mcp_hub_mcp.launch.entries import ConfigEntry
from mcp_hub_mcp.launch.values import LaunchValue, rewritten, self_expanded
from mcp_hub_mcp.messages import Message

# What a client that does not pass on its whole environment passes on all the same, as the MCP SDKs do.
_BASIC_VARIABLES = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_ALL|TMPDIR|TZ|(?:LOCAL)?APPDATA|HOMEDRIVE|HOMEPATH|PATHEXT|COMSPEC"
    r"|PROCESSOR_ARCHITECTURE|SYSTEMDRIVE|SYSTEMROOT|TEMP|TMP|USERNAME|USERPROFILE|PROGRAMFILES"
)


class UnusableEntryError(Exception):
    """The client would fail on this entry before it started or contacted anything."""

    def __init__(self, cause: str, message: Message, fix: Message) -> None:
        super().__init__(message)
        self.cause, self.message, self.fix = cause, message, fix


@dataclass(frozen=True, repr=False)  # it holds secrets
class ResolvedEntry:
    """An entry that is ready to start or connect to."""

    client: Client
    launch: Launch  # an empty transport means trying both remote ones
    inherited: Mapping[str, str]  # the variables that its process gets besides its own
    secrets: frozenset[str]  # the values that came from variables, prompts and files
    warnings: tuple[Message, ...]  # about settings that a trial does not exercise, such as `timeout`


@dataclass
class EntryResolver:
    """Stands in for one client that has one project open."""

    client: Client
    project: Path
    prompts: Mapping[str, Mapping[str, object]]  # the file's `inputs`, by id
    _answers: dict[str, str] = field(default_factory=dict)

    def resolve(self, entry: ConfigEntry) -> ResolvedEntry:
        """May raise `UnusableEntryError`."""
        self._refuse_unloadable(entry)
        launch, supplied = self._expanded(entry.launch)
        from_file = self._env_file(entry.settings.get("envFile")) if self.client.reads_env_file else {}
        folder = Path(self.project.anchor) if self.client.has_no_project else self.project
        ignores_cwd = self.client.cwd_key == ""
        launch = replace(
            launch,
            transport=self.client.transport_for(entry),
            env=from_file | launch.env,
            cwd=str(folder if ignores_cwd else folder / launch.cwd),
        )
        inherited = dict(os.environ)
        if self.client.inherits_environment is False:
            inherited = {
                name: text for name, text in inherited.items() if _BASIC_VARIABLES.fullmatch(name.upper())
            }
        _, setting_faults = mended_settings(entry, self.client)
        doubts = (*setting_faults, *process_faults(entry.launch, self.client))
        warnings = tuple(fault.message for fault in doubts)
        return ResolvedEntry(
            self.client, launch, inherited, frozenset({*supplied, *from_file.values()}), warnings
        )

    def _refuse_unloadable(self, entry: ConfigEntry) -> None:
        """Raises if the client would certainly reject the entry. A wrong transport is left for the trial to find."""
        client, launch = self.client, entry.launch
        around = Surroundings(name="", client=client, system=this_system(), prompts=self.prompts)
        faults = [
            *spelling_faults(entry, client),
            *type_faults(entry, client, STDIO if launch.command else "", Message("check.because_command")),
            *reference_faults(launch, around),
            *system_faults(launch, around),
        ]
        errors = [fault.message for fault in faults if fault.severity == "error"]
        if entry.lacks_scheme:
            errors.append(Message("check.lacks_scheme"))
        elif launch.url and adapting.needs_bridge(replace(launch, transport=HTTP), client):
            errors.append(Message("check.url_needs_bridge", client=client.title))
        if errors:
            message = Message("trial.bad_config", reasons=tuple(errors))
            raise UnusableEntryError("bad_config", message, Message("trial.bad_config_fix"))
        if launch.url and client.transport_for(entry) not in ("", HTTP, SSE):
            fix = Message("trial.unsupported_transport_fix", client=client.title_in_sentence)
            raise UnusableEntryError("unsupported_transport", Message("trial.unsupported_transport"), fix)

    def _expanded(self, launch: Launch) -> tuple[Launch, set[str]]:
        """`launch` with the references that this client knows filled in, and the values that the user supplied."""
        # The reader gives a variable that a key names, such as Codex's `env_vars`, as ${NAME} in any client.
        declared = [re.escape("${" + item.name + "}") for item in launch.inputs]
        references = re.compile("|".join([*declared, self.client.expands or "(?!)"]))
        left_to_command = self_expanded(launch)
        supplied = set()

        def substitute(value: LaunchValue, match: re.Match[str]) -> str:
            reference = match[0]
            text = self._value_of(reference)
            if text is None and value.place != "variable" and referred_name(reference) in left_to_command:
                return reference
            if text is None:
                raise self._unset(reference)
            is_default = reference.endswith(f":-{text}}}")
            if not is_default and text not in self._editor_variables.values():
                supplied.add(text)
            return text

        expanded = rewritten(launch, lambda value: references.sub(partial(substitute, value), value.text))
        return expanded, supplied

    def _unset(self, reference: str) -> UnusableEntryError:
        name = referred_name(reference)
        if re.match(r"\$?\{file:", reference):
            message, fix = Message("trial.unreadable_file", name=name), Message("trial.unreadable_file_fix")
        else:
            message = Message("trial.unset_variable", name=name)
            how = self.client.dialect.how_to_supply(name, self.client.title_in_sentence)
            fix = Message("trial.unset_variable_fix", name=name, how=how)
        return UnusableEntryError("unset_variable", message, fix)

    @property
    def _editor_variables(self) -> dict[str, str]:
        return {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), str(self.project)),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": self.project.name,
            "userHome": str(Path.home()),
        }

    def _value_of(self, reference: str) -> str | None:
        """The value of a reference such as `${env:NAME}`, or None if unset. It may read a file, or prompt."""
        name, kind = referred_name(reference), reference.strip("${ }").partition(":")[0]
        if kind in ("config", "command") or reference.startswith("${workspaceFolder:"):
            message = Message(
                "trial.editor_variable", client=self.client.title_in_sentence, reference=reference
            )
            raise UnusableEntryError("unset_variable", message, Message("trial.editor_variable_fix"))
        if kind in self._editor_variables:
            return self._editor_variables[kind]
        if kind == "file":
            try:
                return (self.project / Path(name).expanduser()).read_text(encoding="utf-8").strip()
            except (OSError, ValueError, RuntimeError):
                return None
        if kind == "input":
            return os.environ.get(name) or self._ask(name)
        if kind.startswith("secrets."):  # Continue looks in these files before the environment
            for folder in (self.project, self.project / ".continue", Path.home() / ".continue"):
                file = folder / ".env"
                if file.is_file() and (found := self._env_file(str(file)).get(name)):
                    return found
        if ":-" in reference:
            return os.environ.get(name) or reference.removesuffix("}").partition(":-")[2]
        return os.environ.get(name)

    def _ask(self, name: str) -> str | None:
        if name not in self._answers and sys.stdin.isatty():
            self._answers[name] = getpass.getpass(f"{name}: ")
        default = self.prompts.get(name, {}).get("default")
        return self._answers.get(name) or (default if isinstance(default, str) else None)

    def _env_file(self, setting: object) -> dict[str, str]:
        """The variables in the file that `setting` names, if it names one."""
        if not isinstance(setting, str):
            return {}
        path = self.project / PLACEHOLDER.sub(
            lambda match: self._editor_variables.get(match[1], match[0]), setting
        )
        try:
            with path.open(encoding="utf-8-sig") as file:
                variables = dotenv_values(stream=file)
        except (OSError, ValueError):
            message = Message("trial.unreadable_env_file", path=path)
            fix = Message("trial.unreadable_env_file_fix")
            raise UnusableEntryError("unset_variable", message, fix) from None
        return {name: value for name, value in variables.items() if value is not None}


def project_of(file: Path, client: Client) -> Path:
    """The project that `file` belongs to, or the current folder if it is the user's own file."""
    parts = file.absolute().parts
    for usual_place in filter(None, (client.project_file, client.file)):
        depth = len(Path(usual_place).parts)
        folder = Path(*parts[:-depth])
        if parts[-depth:] == Path(usual_place).parts and folder != Path.home():
            return folder
    return Path.cwd()
