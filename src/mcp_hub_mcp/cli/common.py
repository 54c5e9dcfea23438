"""What the commands share: their options, the services that live for one command, and how they print."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from mcp_hub_mcp import NAME
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.imports import import_sdk

if TYPE_CHECKING:
    from mcp_hub_mcp.access.identity import Identity
    from mcp_hub_mcp.app import Role
    from mcp_hub_mcp.settings import Settings
    from mcp_hub_mcp.toolkit import Result
    from mcp_hub_mcp.usecases.services import Services

T = TypeVar("T")

_NEW_HISTORY = timedelta(hours=1)
_UNBROKEN_CHARS = 16  # a column whose cells are no longer than this is never folded

Demo = Annotated[bool, typer.Option("--demo", help="Use the bundled mock Hub and its sample data.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the structured result.")]


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class PlainFlagsCommand(TyperCommand):
    """Shows a flag in `--help` with no value after it. Typer's `--demo <bool>` reads as if `--demo true` were due."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class CommandGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


def settings_for_command(*, dotenv: bool = True, **overrides: str) -> "Settings":
    """Loads the settings, and warns on stderr of variables that were probably mistyped."""
    from mcp_hub_mcp.settings import load_settings
    from mcp_hub_mcp.settings.mistakes import find_mistakes

    settings = load_settings(dotenv=dotenv, **overrides)
    for mistake in find_mistakes(settings, listens=False):
        typer.echo(f"{NAME}: {mistake.message}", err=True)
    return settings


def log_errors_only(settings: "Settings") -> None:
    """A command prints what its user must know, so its log holds only errors, unless debugging is on."""
    from mcp_hub_mcp.runtime import logs

    logs.configure("debug" if settings.log_level == "debug" else "error")


def with_services(
    context: typer.Context,
    work: "Callable[[Services], Awaitable[T]]",
    role: "Role" = "read",
    *,
    model: bool = False,
) -> T:
    """Opens the catalog, and returns what `work` does with it. Without `model`, no download of one is started."""
    return run_with_services(catalog_settings(model=model), work, role, demo=is_demo(context))


def catalog_settings(*, model: bool, dotenv: bool = True) -> "Settings":
    overrides = {} if model else {"embedding_model": "none"}
    settings = settings_for_command(dotenv=dotenv, **overrides)
    log_errors_only(settings)
    return settings


def is_demo(context: typer.Context) -> bool:
    """--demo counts before or after the command's name."""
    return bool(context.params.get("demo") or context.find_root().params.get("demo"))


def run_with_services(
    settings: "Settings", work: "Callable[[Services], Awaitable[T]]", role: "Role", *, demo: bool
) -> T:
    import asyncio

    from mcp_hub_mcp.app import Setup, open_services
    from mcp_hub_mcp.cli.banner import own_url

    if role == "connect":
        import_sdk()
    gateway_url = own_url(settings) if "gateway" in settings.toolsets else None
    setup = Setup(settings.model_copy(update={"toolsets": ("catalog",)}), demo, role, gateway_url=gateway_url)

    async def run() -> T:
        async with open_services(setup) as services:
            return await work(services)

    return asyncio.run(run())


async def run_tool(services: "Services", name: str, arguments: Mapping[str, Any]) -> "Result":
    """For a command that shows what one of the catalog's tools gives."""
    from mcp_hub_mcp.toolkit import Toolbox, Toolset
    from mcp_hub_mcp.toolsets.catalog import TOOLS

    return await Toolbox([Toolset(services, TOOLS)]).run(name, arguments)


def operator() -> "Identity":
    """Whoever runs a command, for the audit trail."""
    import getpass

    from mcp_hub_mcp.access.identity import Identity

    try:
        return Identity(name=getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return Identity()


def print_notices(notices: Iterable[Message]) -> None:
    for notice in notices:
        typer.echo(f"Note: {notice}", err=True)


def new_history_notices(services: "Services") -> list[Message]:
    """For a command that may have been run without the server's settings, and so has begun a history of its own."""
    began_at = services.catalog.history_began_at
    if services.demo or began_at is None or datetime.now(UTC) - began_at > _NEW_HISTORY:
        return []
    return [Message("command.new_history", store=services.store.location, time=began_at)]


def print_table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints the rows, folded to the terminal's width unless they are piped, and a blank line.

    A cell is a `rich.text.Text`, or else plain text and never markup.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    cells = [[cell if isinstance(cell, Text) else Text(str(cell)) for cell in row] for row in rows]
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(titles):
        is_short = all(len(row[place]) <= _UNBROKEN_CHARS for row in cells)
        table.add_column(title, no_wrap=is_short, overflow="fold")
    for row in cells:
        table.add_row(*row)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), end="\n\n")
