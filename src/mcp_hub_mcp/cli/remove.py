"""The `remove` command."""

from typing import Annotated

import typer

from mcp_hub_mcp.cli.catalog import CatalogAccess
from mcp_hub_mcp.cli.changing import (
    ScopeChoice,
    Yes,
    can_ask,
    client_named,
    pick,
    require_consent,
    save,
    show_difference,
)
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message


def remove(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The entry's name in the client's file.")],
    client: Annotated[
        str | None, typer.Option(metavar="C", help="Default: the one that has the entry.")
    ] = None,
    scope: Annotated[ScopeChoice | None, typer.Option(help="Default: the file that has the entry.")] = None,
    yes: Yes = False,
) -> None:
    """Take an entry out of a client's file. It needs no catalog."""
    from mcp_hub_mcp.redaction import clean
    from mcp_hub_mcp.workstation.places import KNOWN_CLIENTS, current_project, shown
    from mcp_hub_mcp.workstation.removing import removal
    from mcp_hub_mcp.workstation.status import read_files

    settings = CatalogAccess(context).settings
    found = read_files([client_named(client)] if client else KNOWN_CLIENTS, current_project())
    found = [it for it in found if scope in (None, it.place.scope)]
    for problem in (problem for it in found for problem in it.problems):
        typer.echo(f"Warning: {problem.message}", err=True)
    names = [(it.file, entry.name) for it in found if it.file for entry in it.file.servers()]
    files = list({id(file): file for file, entry_name in names if entry_name == name}.values())
    if not files:
        if known := ", ".join(dict.fromkeys(clean(entry_name, 60) for _, entry_name in names)):
            raise CallerError("workstation.no_such_entry", name=name, names=known)
        raise CallerError("workstation.no_entries")

    labels = [
        f"{shown(it.place.path)} (--client {it.place.client.id} --scope {it.place.scope})" for it in files
    ]
    if len(files) > 1 and not can_ask(yes=yes):
        raise CallerError("workstation.in_several_files", name=name, files="; ".join(labels))
    file = files[pick(Message("workstation.which_file"), labels) if len(files) > 1 else 0]
    change = removal(file, name, settings.catalog_dir)
    show_difference(change)
    require_consent(Message("workstation.confirm_write"), yes=yes)
    save(change, settings)
