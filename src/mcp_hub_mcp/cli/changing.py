"""What `add`, `remove` and `status --fix` share: their options, their questions, and showing and saving a change."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.install import Client
    from mcp_hub_mcp.settings import Settings
    from mcp_hub_mcp.workstation.changes import Change

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class ScopeChoice(StrEnum):
    USER = "user"
    PROJECT = "project"


Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Needed outside a terminal.")]


def client_named(name: str) -> "Client":
    from mcp_hub_mcp.install import CLIENTS, client_called

    if client := client_called(name):
        return client
    raise CallerError("command.bad_client", known=", ".join(CLIENTS))


def can_ask(*, yes: bool) -> bool:
    return sys.stdin.isatty() and not yes


def pick(question: Message, choices: Sequence[object], default: int | None = None) -> int:
    """The position of the user's choice."""
    print(question, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1)), sep="\n")
    numbers = [str(number) for number in range(1, len(choices) + 1)]
    suggested = None if default is None else numbers[default]
    while (answer := typer.prompt("Number", default=suggested).strip()) not in numbers:
        pass
    return numbers.index(answer)


def show_difference(change: "Change") -> None:
    for line in change.difference():
        typer.secho(line, fg=_COLOURS.get(line[:1]))
    print()


def require_consent(question: Message, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise CallerError("workstation.needs_yes")
    if not typer.confirm(str(question)):
        raise CallerError("workstation.declined")


def save(
    change: "Change", settings: "Settings", *, adds_entries: bool = False, to_stderr: bool = False
) -> None:
    from mcp_hub_mcp.workstation.places import shown

    place = change.before.place
    backup = change.save(settings.catalog_dir, adds_entries=adds_entries)
    file = shown(place.path)
    if backup is None:
        typer.echo(Message("workstation.created", file=file), err=to_stderr)
    elif change.after.content is None:
        typer.echo(Message("workstation.deleted", file=file, backup=shown(backup)), err=to_stderr)
    else:
        typer.echo(Message("workstation.written", file=file, backup=shown(backup)), err=to_stderr)
    if place.path.name == ".claude.json":
        typer.echo(f"Note: {Message('workstation.live_file')}", err=to_stderr)
