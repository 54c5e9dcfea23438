"""Checks a whole config: each of its entries in turn, and then puts the corrected file together."""

import re
from collections import defaultdict
from collections.abc import Collection

from mcp_hub_mcp.install.checker.config_file import ConfigFile, FileEntry, read_config_file
from mcp_hub_mcp.install.checker.entry import CheckedEntry, check_entry
from mcp_hub_mcp.install.checker.listings import ListingIndex
from mcp_hub_mcp.install.checker.report import Problem, Report
from mcp_hub_mcp.install.checker.rules.values import Surroundings, scrubbed
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.writer import Blank, write_file
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.launch.inputs import secrets_in
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import MASK, clean
from mcp_hub_mcp.runtime.thread_pools import check_deadline
from mcp_hub_mcp.trust.model import Server


def check(text: str, client: Client | None, listings: ListingIndex, system: System | None = None) -> Report:
    """The problems of a config, and a corrected one. Without a `system`, what depends on one is not checked."""
    try:
        file = read_config_file(text, client)
    except ConfigSyntaxError as error:
        return Report(client, (Problem("error", error.message, line=error.line, column=error.column),))

    # First, since a secret of one entry must be hidden in every other too.
    launches = [item.read(file.client).launch for item in file.entries]
    secrets = secrets_in(launches, [item.name for item in file.entries]).certain

    builder = _ReportBuilder(file, secrets)
    for item in file.entries:
        check_deadline()
        name = "server" if MASK in clean(item.name, 1000, secrets=secrets) else item.name
        around = Surroundings(
            name, file.client, system, builder.prompt_ids, secrets, builder.variables_in_use
        )
        builder.add(item, name, check_entry(item, around, listings))
    return builder.report()


class _ReportBuilder:
    """Collects the problems and the corrected entries of one file."""

    def __init__(self, file: ConfigFile, secrets: Collection[str]) -> None:
        self._client = file.client
        self._problems = [Problem(fault.severity, fault.message) for fault in file.faults]
        self._entries: dict[str, Table] = defaultdict(dict)  # by project, with "" for the file's top level
        self._listed: list[tuple[str, Server | None]] = []
        self._new_blanks: list[Blank] = []
        self._prompts = [_without_secrets(prompt, secrets) for prompt in file.prompts]
        if self._prompts != file.prompts:
            self._problems.append(Problem("warning", Message("check.secret_in_inputs")))

    @property
    def prompt_ids(self) -> list[str]:
        return [str(prompt.get("id")) for prompt in self._prompts]

    @property
    def variables_in_use(self) -> list[str]:
        return [*self.prompt_ids, *(blank.name for blank in self._new_blanks)]

    def add(self, item: FileEntry, name: str, checked: CheckedEntry) -> None:
        faults = list(checked.faults)
        key = self._client.dialect.entry_key(name)
        if key != name:
            faults.append(Fault("error", Message("check.bad_entry_name", client=self._client.title)))
        while key in self._entries[item.project]:
            key += "-2"
        if checked.corrected is not None:
            self._entries[item.project][key] = checked.corrected
        self._problems += [Problem(fault.severity, fault.message, name) for fault in faults]
        self._listed.append((name, checked.server))
        self._new_blanks += checked.new_blanks
        known = self.prompt_ids
        self._prompts += [prompt for prompt in checked.prompts if prompt["id"] not in known]

    def report(self) -> Report:
        found = dict.fromkeys(self._problems)
        errors = [problem for problem in found if problem.severity == "error"]
        warnings = [problem for problem in found if problem.severity == "warning"]
        corrected = self._corrected_file()
        notes = [
            Message("config.about", name=note.server, text=note.message) if note.server else note.message
            for note in found
            if note.severity == "note"
        ]
        notes += [
            Message("config.about", name=blank.name, text=blank.how)
            for blank in self._new_blanks
            if not blank.is_literal
        ]
        if literals := dict.fromkeys(re.findall(r"<YOUR_\w+>", corrected)):
            notes.append(Message("check.fill_in", blanks=", ".join(literals)))
        return Report(
            self._client, (*errors, *warnings), corrected, tuple(dict.fromkeys(notes)), tuple(self._listed)
        )

    def _corrected_file(self) -> str:
        if not any(self._entries.values()):
            return ""
        top_key = self._client.top_key
        projects = {folder: {top_key: entries} for folder, entries in self._entries.items() if folder}
        return write_file(
            self._client, self._entries[""], self._prompts, {"projects": projects} if projects else {}
        )


def _without_secrets(prompt: Table, secrets: Collection[str]) -> Table:
    """One of VS Code's `inputs`, with no secret in it. Its default is the likeliest place for one."""
    default = prompt.get("default")
    is_secret = prompt.get("password") or scrubbed(default, secrets, str(prompt.get("id"))) != default
    kept = {key: value for key, value in prompt.items() if key != "default" or not is_secret}
    return dict(scrubbed(kept, secrets))
