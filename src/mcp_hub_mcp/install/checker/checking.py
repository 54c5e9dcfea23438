"""Checks a whole config, and then the correction, until that has only the problems which cannot be corrected."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install.checker.config_file import ConfigFile, FileEntry, read_config_file
from mcp_hub_mcp.install.checker.entry import CheckedEntry, check_entry
from mcp_hub_mcp.install.checker.listings import ListingIndex
from mcp_hub_mcp.install.checker.report import Problem, Report
from mcp_hub_mcp.install.checker.rules.values import Surroundings, scrubbed, variables_of
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.writer import Blank, write_file
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.launch.inputs import secrets_in
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import MASK, clean, masked
from mcp_hub_mcp.runtime.memo import memoizing
from mcp_hub_mcp.runtime.thread_pools import check_deadline
from mcp_hub_mcp.trust.decision import EntryState
from mcp_hub_mcp.trust.model import Server

_MAX_ROUNDS = 5  # one correction can bring another fault to light, as a misspelt `env` does the secret in it


class _Round(NamedTuple):
    """What one pass over a file gives."""

    problems: list[Problem]  # with the notes
    fixed: str
    listed: list[tuple[str, Server | None]]
    new_blanks: list[Blank]
    names: dict[str, str]  # for each key in `fixed`, the one that its entry had
    secrets: frozenset[str]
    states: list[EntryState]


@memoizing()
def check(
    text: str,
    client: Client | None,
    listings: ListingIndex,
    system: System | None = None,
    original: ConfigFile | None = None,
) -> Report:
    """The problems of a config, and a corrected one. Without a `system`, what depends on one is not checked.

    No rule claims to have corrected anything. A problem counts as corrected if a check of `fixed` does not find it.

    `original` is the file that a deployment has corrected to `text`. Its secrets are hidden too, and the transports
    in `text` stand, since they may come from a catalog that `listings` lacks.
    """
    try:
        file = read_config_file(text, client, as_meant=True)
    except ConfigSyntaxError as error:
        return Report(client, (Problem("error", error.message, line=error.line, column=error.column),))

    check_once = partial(_check_once, listings=listings, system=system, original=original)
    first = last = check_once(file)
    found, fixed, blanks, names = list(first.problems), first.fixed, list(first.new_blanks), first.names
    has_problems = any(problem.severity != "note" for problem in found)
    remaining = found
    for rounds_left in reversed(range(_MAX_ROUNDS if fixed and has_problems else 0)):
        try:
            last = check_once(read_config_file(fixed, file.client, as_meant=True))
        except (CallerError, ConfigSyntaxError):  # it has outgrown the limits, so nothing is known of it
            remaining = found
            break
        remaining = [replace(it, server=names.get(it.server, it.server)) for it in last.problems]
        found = found + remaining
        if last.fixed == fixed or not rounds_left:
            break
        fixed, blanks = last.fixed, blanks + last.new_blanks
        names = {key: names.get(name, name) for key, name in last.names.items()}

    uncorrected = set(remaining)
    problems = [
        replace(it, message=_hidden(it.message, first.secrets), corrected=it not in uncorrected)
        for it in dict.fromkeys(found)
    ]
    errors, warnings, notes = (
        [it for it in dict.fromkeys(problems) if it.severity == severity]
        for severity in ("error", "warning", "note")
    )
    return Report(
        file.client,
        (*errors, *warnings),
        fixed,
        _notes(notes, blanks, fixed),
        tuple(first.listed),
        tuple(first.states),
    )


def _check_once(
    file: ConfigFile, listings: ListingIndex, system: System | None, original: ConfigFile | None
) -> _Round:
    # First, since a secret of one entry must be hidden in every other too, and get a variable that no other has.
    launches = [item.read(file.client).launch for item in file.entries]
    earlier = [item.read(file.client).launch for item in original.entries] if original else []
    secrets = secrets_in([*launches, *earlier], [item.name for item in file.entries])
    variables = {name for launch in launches for name in variables_of(launch)}

    builder = _FileBuilder(file, secrets.certain)
    for item in file.entries:
        check_deadline()
        name = "server" if MASK in clean(item.name, 1000, secrets=secrets.certain) else item.name
        taken = variables | {*builder.prompt_ids, *(blank.name for blank in builder.new_blanks)}
        around = Surroundings(
            name,
            file.client,
            system,
            builder.prompt_ids,
            secrets.certain,
            taken,
            keeps_transport=bool(original),
        )
        builder.add(item, name, check_entry(item, around, listings))
    hidden = secrets.certain | secrets.possible
    return _Round(
        builder.problems,
        builder.text(),
        builder.listed,
        builder.new_blanks,
        builder.names,
        hidden,
        builder.states,
    )


class _FileBuilder:
    """Collects the problems and the corrected entries of one file."""

    def __init__(self, file: ConfigFile, secrets: Collection[str]) -> None:
        self.problems = [Problem(fault.severity, fault.message) for fault in file.faults]
        self.listed: list[tuple[str, Server | None]] = []
        self.states: list[EntryState] = []
        self.new_blanks: list[Blank] = []
        self.names: dict[str, str] = {}
        self._client = file.client
        self._given_names = {(item.project, item.name) for item in file.entries}
        self._entries: dict[str, Table] = defaultdict(dict)  # by project, with "" for the file's top level
        self._about = scrubbed(file.about, secrets)
        if self._about != file.about:
            self.problems.append(Problem("warning", Message("check.secret_in_setting")))
        self._prompts = [_without_secrets(prompt, secrets) for prompt in file.prompts]
        if self._prompts != file.prompts:
            self.problems.append(Problem("warning", Message("check.secret_in_inputs")))

    @property
    def prompt_ids(self) -> list[str]:
        return [str(prompt.get("id")) for prompt in self._prompts]

    def add(self, item: FileEntry, name: str, checked: CheckedEntry) -> None:
        faults = list(checked.faults)
        if name != item.name:
            faults.append(Fault("warning", Message("check.secret_as_entry_name")))
        key = self._client.dialect.entry_key(name)
        if key != name:
            faults.append(Fault("error", Message("check.bad_entry_name", client=self._client.title)))
        if checked.corrected is not None:
            entries = self._entries[item.project]
            entries = entries.setdefault(self._client.inner_key, {}) if item.is_nested else entries
            while key in entries or (key != item.name and (item.project, key) in self._given_names):
                key += "-2"
            entries[key], self.names[key] = checked.corrected, name
        self.problems += [Problem(fault.severity, fault.message, name) for fault in faults]
        self.listed.append((name, checked.server))
        self.states.append(checked.state)
        self.new_blanks += checked.new_blanks
        known = self.prompt_ids
        self._prompts += [prompt for prompt in checked.prompts if prompt["id"] not in known]

    def text(self) -> str:
        if not any(self._entries.values()):
            return ""
        top_key = self._client.top_key
        projects = {folder: {top_key: entries} for folder, entries in self._entries.items() if folder}
        more = self._about | ({"projects": projects} if projects else {})
        return write_file(self._client, self._entries[""], self._prompts, more)


def _notes(found: Iterable[Problem], blanks: Iterable[Blank], fixed: str) -> tuple[Message, ...]:
    notes = [
        Message("config.about", name=it.server, text=it.message) if it.server else it.message for it in found
    ]
    notes += [Message("config.about", name=it.name, text=it.how) for it in blanks if not it.is_literal]
    if literals := dict.fromkeys(re.findall(r"<YOUR_\w+>", fixed)):
        notes.append(Message("check.fill_in", blanks=", ".join(literals)))
    return tuple(dict.fromkeys(notes))


def _hidden(message: Message, secrets: Collection[str]) -> Message:
    """`message` without the file's secrets, whichever rule has quoted one."""

    def hide(value: object) -> object:
        if isinstance(value, Message):
            return _hidden(value, secrets)
        return masked(value, secrets) if isinstance(value, str) else value

    return Message(message.code, **{name: hide(value) for name, value in message.params.items()})


def _without_secrets(prompt: Table, secrets: Collection[str]) -> Table:
    """One of VS Code's `inputs`, with no secret in it. Its default is the likeliest place for one."""
    default = prompt.get("default")
    is_secret = prompt.get("password") or scrubbed(default, secrets, str(prompt.get("id"))) != default
    kept = {key: value for key, value in prompt.items() if key != "default" or not is_secret}
    return dict(scrubbed(kept, secrets))
