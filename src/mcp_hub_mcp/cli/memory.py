"""The `memory export` and `memory import` commands. They need no server, no model and no Hub."""

import sys
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from mcp_hub_mcp.errors import CallerError

if TYPE_CHECKING:
    from mcp_hub_mcp.storage import Store

T = TypeVar("T")

commands = typer.Typer(help="Export and import memories, as JSON Lines.", no_args_is_help=True)

_STANDARD = Path("-")


@commands.command("export")
def export(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="Where to write; - for stdout.")] = _STANDARD,
    owner: Annotated[str | None, typer.Option(metavar="O", help="Only this owner's memories.")] = None,
) -> None:
    """Write every memory, with its owner and earlier values."""
    from mcp_hub_mcp.memory import transfer

    _check(owner)
    # Read in full first: a slow reader of the output must not keep the store from being written.
    found, place = _with_store(lambda store: store.read(transfer.contents, owner))
    count = sum(map(len, found.values()))
    try:
        if file == _STANDARD:
            sys.stdout.buffer.writelines(transfer.lines_of(found))
            sys.stdout.buffer.flush()
        elif file.resolve() == Path(place).resolve():
            raise CallerError(f"{file} is the memory store itself. Choose another file.")
        elif not count and file.is_file() and file.stat().st_size:
            raise CallerError(
                f"No memories were found in {place}, so {file} was left as it is. "
                "Check RAG_CONTEXT_DATA_DIR, MCP_HUB_DATABASE_URL and --owner."
            )
        else:
            _write(file, transfer.lines_of(found))
    except OSError as error:
        raise CallerError(f"Cannot write to {file}: {error.strerror}.") from None
    print(f"Memories exported from {place}: {count:,}.", file=sys.stderr)


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="What to read; - for stdin.")] = _STANDARD,
    owner: Annotated[str | None, typer.Option(metavar="O", help="Give them all to this owner.")] = None,
) -> None:
    """Add the memories in an export, all or none. Nothing already stored is lost."""
    from mcp_hub_mcp.memory import transfer

    _check(owner)
    try:
        data = sys.stdin.buffer.read() if file == _STANDARD else file.read_bytes()
    except OSError as error:
        raise CallerError(f"Cannot read {file}: {error.strerror}.") from None
    given = transfer.read_lines(data, owner)
    tally, place = _with_store(lambda store: store.write(transfer.merge, given))
    print(
        f"Memories imported into {place}: {tally.added:,} new, {tally.merged:,} merged, "
        f"{tally.unchanged:,} already there."
    )


def _check(owner: str | None) -> None:
    from mcp_hub_mcp.memory.model import validate_owner

    try:
        if owner is not None:
            validate_owner(owner)
    except ValueError as error:
        raise CallerError(f"Bad option --owner: {error}.") from None


def _with_store(work: "Callable[[Store], Awaitable[T]]") -> tuple[T, str]:
    import asyncio

    from mcp_hub_mcp.memory.schema import open_store
    from mcp_hub_mcp.settings import load_settings

    async def run() -> tuple[T, str]:
        async with open_store(load_settings()) as store:
            return await work(store), store.location

    return asyncio.run(run())


def _write(file: Path, lines: Iterable[bytes]) -> None:
    """Whole or not at all, so that a failure spares the last backup. Only this user can read it."""
    import os
    import tempfile

    if file.exists() and not file.is_file():  # a pipe or a device, which must not be replaced
        with file.open("wb") as stream:
            stream.writelines(lines)
        return
    handle, draft = tempfile.mkstemp(dir=file.resolve().parent, prefix=".memories-")
    try:
        with os.fdopen(handle, "wb") as output:
            output.writelines(lines)
            output.flush()
            os.fsync(handle)
        Path(draft).replace(file.resolve())
    finally:
        Path(draft).unlink(missing_ok=True)
