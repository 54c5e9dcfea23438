"""The `check_mcp_config` tool."""

import json
from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from mcp_hub_mcp.install import CLIENTS, client_called
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import counted, fenced, inline, shortened, with_id
from mcp_hub_mcp.toolkit import Arguments, Caller, Part, Result, tool
from mcp_hub_mcp.toolsets.catalog.lookup import ClientArgument, SystemArgument
from mcp_hub_mcp.trust.decision import EntryState
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.warnings import warnings_about
from mcp_hub_mcp.usecases.services import Services

if TYPE_CHECKING:
    from mcp_hub_mcp.usecases.check import CatalogCheck

_MOST_PROBLEMS, _MOST_NOTES, _MOST_WARNINGS = 40, 10, 10


class CheckArguments(Arguments):
    config: str = Field(description="The text of the config file, or of one entry")
    client: ClientArgument = None
    os: SystemArgument = None

    @field_validator("config", mode="before")
    @classmethod
    def _as_text(cls, config: object) -> object:
        """Some clients parse a string argument that looks like JSON before they send it."""
        return json.dumps(config, ensure_ascii=False) if isinstance(config, dict | list) else config


class ReportedProblem(Part):
    severity: Literal["error", "warning"]
    message: str
    corrected: bool  # `fixed` no longer has it
    server: str = ""
    line: int | None = None
    column: int | None = None

    def item(self) -> str:
        place = f"line {self.line}, column {self.column}" if self.line else inline(self.server)
        outcome = "corrected" if self.corrected else "not corrected"
        return f"- {self.severity}{place and f' ({place})'}: {inline(self.message)} [{outcome}]"


class EntryInCatalog(Part):
    server: str  # the key of the entry
    listed: bool | None  # as an approved server; null if the catalog could not be asked
    state: EntryState
    id: int | None = None
    name: str = ""

    def item(self) -> str:
        listing = with_id(f"listed as **{inline(self.name)}**", self.id)
        state = "" if self.state in ("approved", "not_listed") else f"; state: {self.state}"
        return f"- {inline(self.server)}: {listing if self.listed else 'not listed as an approved server'}{state}"


class Checked(Result):
    client: str = ""
    problems: tuple[ReportedProblem, ...]
    warnings: tuple[str, ...] = ()  # about the listed servers, and no fault of the config
    entries: tuple[EntryInCatalog, ...] = ()
    fixed: str  # empty if the text could not be read
    format: str = Field("", exclude=True)
    notes: tuple[str, ...] = ()
    checked: str = ""

    def render(self) -> str:
        client = CLIENTS.get(self.client)
        count = counted(len(self.problems), "problem") if self.problems else "No problems"
        parts = [f"{count} found{f' for {client.title_in_sentence}' if client else ''}."]
        parts.append("\n".join(problem.item() for problem in self.problems))
        parts += [f"Warning: {inline(warning)}" for warning in self.warnings]
        if compared := [entry.item() for entry in self.entries if entry.listed is not None]:
            parts.append("\n".join(["In the catalog:", *compared]))
        if self.fixed:
            parts.append(self._caption())
            parts.append(fenced(self.fixed, self.format))
        parts.append("\n".join(f"- {inline(note)}" for note in self.notes))
        return "\n\n".join(filter(None, [*parts, self.checked]))

    def _caption(self) -> str:
        corrected = [problem.corrected for problem in self.problems]
        if not any(corrected):
            return "The config, as read:"
        return (
            "Corrected config:" if all(corrected) else "Corrected config, which still has the other problems:"
        )


@tool(
    "Check a config",
    "Find why an MCP config does not work in a client, compare it with the catalog, and get a corrected one. "
    "A secret is replaced if its name or shape gives it away; any other comes back as written. "
    "Nothing is run or contacted.",
)
async def check_mcp_config(services: Services, arguments: CheckArguments, caller: Caller) -> Checked:
    # Not at the top: listing the tools needs no checker.
    from mcp_hub_mcp.usecases.check import check_with_catalog

    client = client_called(arguments.client or caller.client)
    return checked_result(
        await check_with_catalog(services, arguments.config, client, arguments.os), arguments
    )


def checked_result(found: "CatalogCheck", arguments: CheckArguments) -> Checked:
    report, notices = found.report, found.notices

    if len(report.problems) > _MOST_PROBLEMS:
        notices += (Message("result.problems_cut", shown=_MOST_PROBLEMS, total=len(report.problems)),)
    problems = tuple(
        ReportedProblem(
            severity="error" if problem.severity == "error" else "warning",
            message=shortened(str(problem.message), 300),
            corrected=problem.corrected,
            server=problem.server,
            line=problem.line,
            column=problem.column,
        )
        for problem in report.problems[:_MOST_PROBLEMS]
    )
    warnings = [
        f"{key}: {shortened(str(it), 500)}"
        for key, server in report.listed
        if server
        for it in warnings_about(server)
    ]
    if len(warnings) > _MOST_WARNINGS:
        notices += (Message("result.warnings_cut", shown=_MOST_WARNINGS, total=len(warnings)),)
    result = Checked(
        client=report.client.id if report.client else "",
        problems=problems,
        warnings=tuple(warnings[:_MOST_WARNINGS]),
        entries=tuple(
            _entry(*listed, state, compared=found.compared)
            for listed, state in zip(report.listed, report.states, strict=True)
        ),
        fixed=report.fixed,
        format=report.client.format if report.client else "",
        notes=tuple(shortened(str(note), 300) for note in report.notes[:_MOST_NOTES]),
        checked=_what_was_checked(arguments, compared=found.compared) if report.listed else "",
        notices=notices,
    )
    if not result.fits:
        result = result.noting(Message("result.fixed_too_long"))
        result = result.model_copy(update={"fixed": ""})
    return result


def _entry(key: str, server: Server | None, state: EntryState, *, compared: bool) -> EntryInCatalog:
    if server:
        return EntryInCatalog(
            server=key, listed=True, state=state, id=server.id, name=shortened(server.name, 60)
        )
    return EntryInCatalog(
        server=key, listed=False if compared else None, state=state if compared else "unknown"
    )


def _what_was_checked(arguments: CheckArguments, *, compared: bool) -> str:
    topics = ["syntax", "keys", "transports", "variables", "secrets", "the options of known runners"]
    topics += [f"fit with {arguments.os}"] if arguments.os else []
    topics += ["the catalog's listings"] if compared else []
    unchecked = "" if arguments.os else " Give os to check what depends on it."
    return (
        f"Checked: {', '.join(topics)}.{unchecked} Nothing was started or contacted: to do that, "
        "the user can run `mcp-hub-mcp try FILE` on their own machine."
    )
