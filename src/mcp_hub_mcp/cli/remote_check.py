"""`check` and `try` against a deployment, which gets a file's entries without their secrets, and nothing else of it."""

from collections import defaultdict
from typing import Any

from mcp_hub_mcp.cli.catalog import as_result
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import Client, client_called
from mcp_hub_mcp.install.checker import ListingIndex, check
from mcp_hub_mcp.install.checker.config_file import ConfigFile, read_config_file
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.writer import write_file
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.toolsets.catalog.check_mcp_config import (
    CheckArguments,
    Checked,
    ReportedProblem,
    checked_result,
)
from mcp_hub_mcp.usecases.check import CatalogCheck, fit_to_show
from mcp_hub_mcp.workstation.catalog import Catalog
from mcp_hub_mcp.workstation.client_file import PROMPTS_KEY, Entry, Servers
from mcp_hub_mcp.workstation.status import check_entry
from mcp_hub_mcp.workstation.withholding import Withheld, printable, secrets_of


async def check_at_deployment(catalog: Catalog, given: dict[str, Any]) -> Checked:
    """This machine's own verdict, amended by what the deployment's catalog changes.

    Only this machine sees the values, and only the deployment has the catalog. So both check the text that is sent,
    and the difference between their results is the catalog's part.
    """
    arguments, _ = CheckArguments.read(given)
    client = client_called(arguments.client or "")

    def checked_here(text: str, client: Client | None, original: ConfigFile | None = None) -> Checked:
        report = fit_to_show(check(text, client, ListingIndex(()), arguments.os, original))
        return checked_result(CatalogCheck(report, compared=False, notices=()), arguments)

    local = checked_here(arguments.config, client)
    if not local.entries:
        return local

    file = read_config_file(arguments.config, client, as_meant=True)
    withheld = Withheld(secrets_of(item.table for item in file.entries))
    text = _sendable(file, withheld)
    answer = await catalog.ask(
        "check_mcp_config", {"config": text, "client": file.client.id, "os": arguments.os}
    )
    remote, baseline = as_result(Checked, answer), checked_here(text, file.client)

    dismissed = [it for it in baseline.problems if it not in remote.problems]
    added = [it for it in remote.problems if it not in baseline.problems]
    problems = [it for it in local.problems if it not in map(_printable, dismissed)] + [
        *map(_printable, added)
    ]
    notes = list(map(printable, remote.notes))
    if remote.fixed == baseline.fixed:
        fixed = local.fixed
        notes = [*(it for it in notes if it not in map(printable, baseline.notes)), *local.notes]
    else:  # once its values are back, its secrets are still to be replaced
        last = remote.fixed and checked_here(withheld.restored_in_strings(remote.fixed), file.client, file)
        file_notes = [str(fault.message) for fault in file.faults if fault.severity == "note"]
        fixed, notes = (last.fixed, [*file_notes, *notes, *last.notes]) if last else ("", notes)
    return Checked.model_validate(
        dict(remote)
        | {
            "problems": tuple(sorted(dict.fromkeys(problems), key=lambda it: it.severity != "error")),
            "fixed": fixed,
            "format": local.format,
            "notes": tuple(dict.fromkeys(notes)),
        }
    )


def _printable(problem: ReportedProblem) -> ReportedProblem:
    return problem.model_copy(update={"message": printable(problem.message)})


async def catalog_warnings(catalog: Catalog, text: str, client: Client | None) -> dict[str, list[str]]:
    """What the deployment has against each entry's server, by the entry's name."""
    try:
        file = read_config_file(text, client)
    except (CallerError, ConfigSyntaxError):  # the trial says why
        return {}
    tables = {item.name: item.table for item in file.entries}
    servers, warnings = Servers({file.client.top_key: tables, PROMPTS_KEY: file.prompts}, file.client), {}
    for item in file.entries:
        checked = await check_entry(catalog, Entry(item.name, item.table, ()), servers, file.client)
        state = Message("workstation.state_in_catalog", state=checked.state_in_words)
        warnings[checked.name] = [*([] if checked.state == "approved" else [str(state)]), *checked.warnings]
    return warnings


def _sendable(file: ConfigFile, withheld: Withheld) -> str:
    by_project: dict[str, Table] = defaultdict(dict)
    for item in file.entries:
        entries = by_project[item.project]
        entries = entries.setdefault(file.client.inner_key, {}) if item.is_nested else entries
        entries[withheld.name(item.name)] = withheld.entry(item.table)
    projects = {folder: {file.client.top_key: entries} for folder, entries in by_project.items() if folder}
    more = withheld.setting(file.about) | ({"projects": projects} if projects else {})
    return write_file(file.client, by_project[""], [withheld.prompt(it) for it in file.prompts], more)
