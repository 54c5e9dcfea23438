"""The `add` command."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from mcp_hub_mcp.cli.common import Demo
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.imports import import_sdk, without_garbage_collection
from mcp_hub_mcp.text import inline, quoted

if TYPE_CHECKING:
    from mcp_hub_mcp.install import Client
    from mcp_hub_mcp.workstation.adding import Needed, Offer, Options
    from mcp_hub_mcp.workstation.catalog import Catalog
    from mcp_hub_mcp.workstation.client_file import ClientFile


_TRIAL_SECONDS = 120  # a first start often downloads the server


def add(
    context: typer.Context,
    servers: Annotated[list[str], typer.Argument(metavar="ID...", help="A server's id or name.")],
    client: Annotated[
        str | None,
        typer.Option(metavar="C", help="Such as roo, cursor or codex. Default: the one that is installed."),
    ] = None,
    scope: Annotated[
        ScopeChoice | None,
        typer.Option(help="Your own file, or this project's. Default: the client's usual one."),
    ] = None,
    launch: Annotated[
        str, typer.Option(metavar="LABEL", help="Another way to connect, or one that awaits approval.")
    ] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the difference.")] = False,
    no_try: Annotated[bool, typer.Option("--no-try", help="Start and contact no server afterwards.")] = False,
    yes: Yes = False,
    demo: Demo = False,
) -> None:
    """Write servers into a client's own file, and try them. Exits with 1 unless they are written and work."""
    if launch and len(servers) > 1:
        raise CallerError("workstation.launch_of_several")
    access = CatalogAccess(context)
    with without_garbage_collection():
        from mcp_hub_mcp.workstation import adding, places
        from mcp_hub_mcp.workstation.client_file import ClientFile

    project = places.current_project()
    chosen = client_named(client) if client else _installed_client(project, yes=yes)
    file = ClientFile.read(places.place_to_write(chosen, scope.value if scope else None, project))

    async def ask(catalog: "Catalog") -> "tuple[str, list[Options]]":
        return catalog.address, await adding.options_for(catalog, servers, file, launch)

    address, found = access.run(ask)
    offers = adding.fitted([_chosen_offer(it, is_picked=bool(launch), yes=yes) for it in found], file)

    for offer in offers:
        print(*_about(offer, chosen, address), sep="\n", end="\n\n")
    preview = adding.addition(offers, file)
    if preview.is_empty:
        print(Message("workstation.already_there", file=places.shown(file.place.path)))
    else:
        show_difference(preview)
    for refusal in adding.refusals(preview.after):
        print(f"Warning: {Message('workstation.file_refused', cause=refusal)}")
    if dry_run:
        return
    require_consent(Message("workstation.confirm_write" if no_try else "workstation.confirm_add"), yes=yes)

    values = _values_for(offers, yes=yes, will_try=not no_try)
    offers = [adding.filled(offer, values, file) for offer in offers]
    if not (change := adding.addition(offers, file)).is_empty:
        save(change, access.settings, adds_entries=True)
    if not no_try and not _all_work(offers, change.after, values):
        raise typer.Exit(1)


def _installed_client(project: Path, *, yes: bool) -> "Client":
    from mcp_hub_mcp.workstation.places import KNOWN_CLIENTS, installed_clients

    installed = installed_clients(project)
    if not installed:
        raise CallerError("workstation.no_client_found", known=", ".join(it.id for it in KNOWN_CLIENTS))
    if len(installed) == 1:
        return installed[0]
    if not can_ask(yes=yes):
        raise CallerError("workstation.several_clients", found=", ".join(it.id for it in installed))
    return installed[pick(Message("workstation.which_client"), [it.title for it in installed])]


def _chosen_offer(options: "Options", *, is_picked: bool, yes: bool) -> "Offer":
    """A launch that is not known to be accepted is taken only if the user names it, or picks it here."""
    listed, accepted = options
    if listed.is_accepted or is_picked:
        return listed
    label = listed.result.get("launch", "")
    for warning in listed.result.get("warnings", ()):
        print(f"Warning: {inline(warning)}")
    if can_ask(yes=yes):
        safe = Message("workstation.accepted_launch" if accepted else "workstation.no_launch")
        question = Message("workstation.which_launch", server=listed.title)
        if pick(question, [safe, Message("workstation.listed_launch")], default=0):
            return listed
    elif accepted:
        print(f"Note: {Message('workstation.accepted_instead', server=listed.title, label=label)}")
    if accepted is None:
        raise CallerError("workstation.not_accepted", server=listed.title, label=label)
    return accepted


def _about(offer: "Offer", client: "Client", catalog: str) -> Iterator[str]:
    """What the user must know before they agree."""
    result = offer.result
    yield str(
        Message(
            "workstation.adding", server=offer.title, catalog=catalog, client=client.title, name=offer.name
        )
    )
    yield from (f"Warning: {inline(warning)}" for warning in result.get("warnings", ()))
    notes = result.get("notes", ())
    yield from (f"Note: {inline(str(note))}" for note in (*result.get("notices", ()), *notes, *offer.notes))
    if runtimes := result.get("runtimes"):
        yield str(Message("workstation.needs_runtimes", runtimes=" and ".join(runtimes)))
    for value in offer.needs:
        how = Message("workstation.will_be_written") if offer.is_written(value) else value.how
        hint = value.description and f' Hint: "{inline(value.description)}"'
        yield f"It needs {value.name}{' (secret)' if value.secret else ''}: {how}{hint}"
    if instructions := result.get("publisher_instructions"):
        yield f"{Message('workstation.publishers_words')}\n{quoted(instructions)}"


def _values_for(offers: "Sequence[Offer]", *, yes: bool, will_try: bool) -> dict[str, str]:
    """Each from the variable of its name, or else from the user. One that the file only refers to may stay unknown."""
    values, missing = {}, []
    for offer in offers:
        for value in offer.needs:
            is_written = offer.is_written(value)
            text = os.environ.get(value.name, "")
            if not text and sys.stdin.isatty() and (is_written or (will_try and not yes)):
                text = _ask_for(value, is_written=is_written)
            if text:
                values[value.name] = text
            elif is_written:
                missing.append(value.name)
    if missing:
        raise CallerError("workstation.values_missing", names=", ".join(missing))
    return values


def _ask_for(value: "Needed", *, is_written: bool) -> str:
    question = value.name if is_written else str(Message("workstation.value_to_try", name=value.name))
    default = None if is_written else ""
    return str(typer.prompt(question, default=default, show_default=False, hide_input=value.secret)).strip()


def _all_work(offers: "Sequence[Offer]", file: "ClientFile", values: Mapping[str, str]) -> bool:
    """Tries the new entries, and none of the file's others."""
    import_sdk()
    from mcp_hub_mcp.cli.trial import TrialResult, try_config
    from mcp_hub_mcp.install.writer import write_file

    def show(outcome: TrialResult) -> None:
        print(*outcome.lines(), sep="\n", flush=True)

    client, entries = file.client, {}
    for offer in offers:
        unknown = [it for it in offer.needs if it.name not in values]
        if unknown and client.dialect.asks_for_inputs:
            show(TrialResult(offer.name, "skipped", unknown[0].how))
        else:
            entries[offer.name] = offer.table
    if not entries:
        return True
    referred_to = {
        it.name: values[it.name]
        for offer in offers
        for it in offer.needs
        if it.name in values and not offer.is_written(it)
    }
    with _variables_set(referred_to):
        text = write_file(client, entries, file.servers().prompts)
        _, outcomes = try_config(text, file.place.path, client, None, _TRIAL_SECONDS, show)
    # A server that asks for a sign-in has answered, and its client will see to the rest.
    failed = [it.name for it in outcomes if it.status == "failed" and it.cause != "sign_in_required"]
    if failed:
        print(
            f"\n{Message('workstation.stays_in_file', names=', '.join(failed), client=client.id, first=failed[0])}"
        )
    return not failed


@contextmanager
def _variables_set(values: Mapping[str, str]) -> Iterator[None]:
    """A trial takes the values that an entry refers to from the environment, as its client does."""
    added = values.keys() - os.environ.keys()
    os.environ.update(values)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
