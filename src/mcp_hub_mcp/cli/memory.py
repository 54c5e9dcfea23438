"""The `memory export` and `memory import` commands. They need no server, no model and no Hub."""

import os
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from mcp_hub_mcp.cli.common import CommandGroup, PlainFlagsCommand, settings_for_command
from mcp_hub_mcp.errors import CallerError

if TYPE_CHECKING:
    from mcp_hub_mcp.storage import Store

T = TypeVar("T")

commands = typer.Typer(
    cls=CommandGroup, help="Export and import memories, as JSON Lines.", no_args_is_help=True
)

_STANDARD_STREAM = Path("-")


@commands.command("export", cls=PlainFlagsCommand)
def export(
    file: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="Where to write; - for stdout.")
    ] = _STANDARD_STREAM,
    owner: Annotated[str | None, typer.Option(metavar="O", help="Only this owner's memories.")] = None,
) -> None:
    """Write every memory, with its owner and earlier values."""
    from mcp_hub_mcp.memory import transfer

    _check_owner(owner)
    # Read in full first: a slow reader of the output must not keep the store from being written.
    memories, location = _with_store(lambda store: store.read(transfer.contents, owner))
    count = sum(len(of_one_owner) for of_one_owner in memories.values())
    try:
        if file == _STANDARD_STREAM:
            sys.stdout.buffer.writelines(transfer.lines_of(memories))
            sys.stdout.buffer.flush()
        elif file.resolve() == Path(location).resolve():
            raise CallerError("memory.export_onto_store", file=file)
        elif not count and file.is_file() and file.stat().st_size:
            raise CallerError("memory.nothing_to_export", store=location, file=file)
        else:
            _write_atomically(file, transfer.lines_of(memories))
    except OSError as error:
        raise CallerError("memory.cannot_write", file=file, problem=error.strerror) from None
    print(f"Memories exported from {location}: {count:,}.", file=sys.stderr)


@commands.command("import", cls=PlainFlagsCommand)
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="[FILE]", help="What to read; - for stdin.")
    ] = _STANDARD_STREAM,
    owner: Annotated[str | None, typer.Option(metavar="O", help="Give them all to this owner.")] = None,
) -> None:
    """Add the memories in an export, all or none. Nothing already stored is lost."""
    from mcp_hub_mcp.memory import transfer

    _check_owner(owner)
    try:
        data = sys.stdin.buffer.read() if file == _STANDARD_STREAM else file.read_bytes()
    except OSError as error:
        raise CallerError("memory.cannot_read", file=file, problem=error.strerror) from None
    memories = transfer.read_lines(data, owner)
    tally, location = _with_store(lambda store: store.write(transfer.merge, memories))
    print(
        f"Memories imported into {location}: {tally.added:,} new, {tally.merged:,} merged, "
        f"{tally.unchanged:,} already there."
    )


def _check_owner(owner: str | None) -> None:
    from mcp_hub_mcp.memory.model import validate_owner

    if owner is None:
        return
    try:
        validate_owner(owner)
    except ValueError as error:
        raise CallerError("memory.bad_owner", problem=str(error)) from None


def _with_store(work: "Callable[[Store], Awaitable[T]]") -> tuple[T, str]:
    """Opens the store. Returns the result of `work`, and where the store is, for messages."""
    import asyncio

    from mcp_hub_mcp.memory.schema import open_store

    async def run() -> tuple[T, str]:
        async with open_store(settings_for_command()) as store:
            return await work(store), store.location

    return asyncio.run(run())


def _write_atomically(file: Path, lines: Iterable[bytes]) -> None:
    """Writes the file whole or not at all, so that a failure spares the last backup. Only this user can read it."""
    if file.exists() and not file.is_file():  # a pipe or a device, which must not be replaced
        with file.open("wb") as stream:
            stream.writelines(lines)
        return
    descriptor, temporary = tempfile.mkstemp(dir=file.resolve().parent, prefix=".memories-")
    try:
        with os.fdopen(descriptor, "wb") as output:
            output.writelines(lines)
            output.flush()
            os.fsync(descriptor)
        Path(temporary).replace(file.resolve())
    finally:
        Path(temporary).unlink(missing_ok=True)
