"""The `status` command."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp.cli.catalog import CatalogAccess
from mcp_hub_mcp.cli.changing import Yes, require_consent, save, show_difference
from mcp_hub_mcp.cli.common import AsJson, Demo
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.imports import without_garbage_collection
from mcp_hub_mcp.text import counted, inline

if TYPE_CHECKING:
    from mcp_hub_mcp.settings import Settings
    from mcp_hub_mcp.workstation.catalog import Catalog
    from mcp_hub_mcp.workstation.status import CheckedEntry, CheckedFile, Problem

_STATE_WIDTH = 20


def status(
    context: typer.Context,
    fix: Annotated[bool, typer.Option("--fix", help="Apply the corrections in place.")] = False,
    yes: Yes = False,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Hold every client's entries against the catalog. It starts nothing. Exits with 1 if one needs attention."""
    if fix and as_json and not yes:
        raise CallerError("workstation.needs_yes")
    access = CatalogAccess(context)
    with without_garbage_collection():
        from mcp_hub_mcp.workstation.inventory import inventory
        from mcp_hub_mcp.workstation.places import KNOWN_CLIENTS, current_project
        from mcp_hub_mcp.workstation.status import check_files, read_files

    project = current_project()

    async def survey(catalog: "Catalog") -> "tuple[str, list[CheckedFile]]":
        return catalog.address, await check_files(catalog, read_files(KNOWN_CLIENTS, project))

    address, files = access.run(survey)
    if not as_json:
        print(*_report(files, suggests_fix=not fix), sep="\n")
    written = list(_corrections_written(files, access.settings, yes=yes, as_json=as_json)) if fix else []
    if any(written):
        address, files = access.run(survey)
        if not as_json:
            print(_summary(files))
    if as_json:
        print(json.dumps(inventory(files, address, project), indent=2))
    if not all(written) or not all(file.is_in_order for file in files):
        raise typer.Exit(1)


def _corrections_written(
    files: "Sequence[CheckedFile]", settings: "Settings", *, yes: bool, as_json: bool
) -> Iterator[bool]:
    """For each file that has corrections, whether they were written. One that fails does not stop the others."""
    from mcp_hub_mcp.workstation.status import correction

    for file in files:
        try:
            if change := correction(file):
                if not as_json:
                    print()
                    show_difference(change)
                require_consent(Message("workstation.confirm_write"), yes=yes)
                save(change, settings, to_stderr=as_json)
                yield True
        except CallerError as error:
            typer.echo(error, err=True)
            yield False


def _report(files: "Sequence[CheckedFile]", *, suggests_fix: bool) -> Iterator[str]:
    from mcp_hub_mcp.workstation.places import shown

    for file in files:
        place = file.place
        outcome = counted(len(file.entries), "server") if file.file else "not read"
        yield f"{shown(place.path)} ({place.client.title}, {place.scope}): {outcome}"
        yield from (f"  {_problem_line(problem)}" for problem in file.problems)
        for entry in file.entries:
            yield from _entry_lines(entry)
        yield ""
    entries = [entry for file in files for entry in file.entries]
    yield from dict.fromkeys(f"Note: {notice}" for entry in entries for notice in entry.notices)
    yield _summary(files)
    fixable = sum(problem.fixable for file in files for problem in file.all_problems)
    if fixable and suggests_fix:
        yield str(Message("workstation.can_fix", problems=counted(fixable, "problem")))


def _entry_lines(entry: "CheckedEntry") -> Iterator[str]:
    listing = entry.listing
    server = f": {inline(listing['name'])}" if "name" in listing else ""
    server += f" (id {listing['id']})" if "id" in listing else ""
    yield f"  {entry.state_in_words:<{_STATE_WIDTH}}{entry.name}{server}"
    details = [*map(_problem_line, entry.problems), *(f"Warning: {inline(it)}" for it in entry.warnings)]
    yield from (f"      {line}" for line in details)


def _problem_line(problem: "Problem") -> str:
    return f"{problem.severity}{' (fixable)' if problem.fixable else ''}: {inline(problem.message)}"


def _summary(files: "Sequence[CheckedFile]") -> str:
    from collections import Counter

    if not files:
        return str(Message("workstation.no_files"))
    states = Counter(entry.state_in_words for file in files for entry in file.entries)
    read = sum(file.file is not None for file in files)
    counts = ", ".join(f"{count} {state}" for state, count in states.most_common())
    unread = f" {counted(len(files) - read, 'file')} could not be read." if read < len(files) else ""
    return (
        f"{counted(states.total(), 'server')} in {counted(read, 'file')}{counts and f': {counts}'}.{unread}"
    )
