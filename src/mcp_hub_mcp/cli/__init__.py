"""The `mcp-hub-mcp` command. Heavy imports wait until a command needs them, so that `--help` is instant."""

import gc
import io
import sys
from typing import Annotated

import typer

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.cli import (
    access,
    add,
    allowlist,
    approve,
    audit,
    doctor,
    insights,
    install,
    memory,
    remove,
    revoke,
    search,
    show,
    status,
    verify,
)
from mcp_hub_mcp.cli.common import CommandGroup, Demo, PlainFlagsCommand
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.imports import import_sdk, without_garbage_collection

# Typer's own tracebacks would print local variables, tokens among them.
cli = typer.Typer(cls=CommandGroup, add_completion=False, pretty_exceptions_enable=False)
cli.command(cls=PlainFlagsCommand)(search.search)
cli.command(cls=PlainFlagsCommand)(show.show)
cli.command(cls=PlainFlagsCommand)(add.add)
cli.command(cls=PlainFlagsCommand)(remove.remove)
cli.command(cls=PlainFlagsCommand)(status.status)
cli.command(cls=PlainFlagsCommand)(install.config)
cli.command(cls=PlainFlagsCommand)(install.check)
cli.command("try", cls=PlainFlagsCommand)(install.try_)
cli.command(cls=PlainFlagsCommand)(verify.verify)
cli.command(cls=PlainFlagsCommand)(approve.approve)
cli.command(cls=PlainFlagsCommand)(approve.block)
cli.command(cls=PlainFlagsCommand)(approve.unblock)
cli.command(cls=PlainFlagsCommand)(access.access)
cli.command(cls=PlainFlagsCommand)(audit.audit)
cli.command(cls=PlainFlagsCommand)(revoke.revoke)
cli.command(cls=PlainFlagsCommand)(insights.insights)
cli.command(cls=PlainFlagsCommand)(allowlist.allowlist)
cli.command(cls=PlainFlagsCommand)(doctor.doctor)
cli.add_typer(memory.commands, name="memory")


@cli.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    demo: Demo = False,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve one client over stdin and stdout.")] = False,
    host: Annotated[str | None, typer.Option(metavar="H", help="Listen here instead of 127.0.0.1.")] = None,
    port: Annotated[str | None, typer.Option(metavar="P", help="Listen here instead of 10004.")] = None,
    toolsets: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="Any of catalog,gateway,memory,docs,utility,agent; all is all but gateway."
        ),
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """An MCP server in front of your company's MCP Hub. With no command, it serves."""
    if version:
        print(NAME, __version__)
        raise typer.Exit
    if context.invoked_subcommand is not None:
        return

    with without_garbage_collection():
        from mcp_hub_mcp.settings import load_settings

        # Under --stdio the client chooses the working directory, so a .env there may be another project's.
        settings = load_settings(dotenv=not stdio, host=host, port=port, toolsets=toolsets)

    import_sdk()
    with without_garbage_collection():
        from mcp_hub_mcp.cli.serve import serve

    serve(settings, demo=demo, stdio=stdio)


def main() -> None:
    """The program's entry point. An expected failure ends it with one line and no traceback."""
    gc.set_threshold(20_000, 20, 20)  # our work leaves hardly any reference cycles to collect
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot always encode Korean
    try:
        cli(prog_name=NAME)
    except ExpectedError as error:
        sys.exit(f"{NAME}: {error}")
    finally:
        gc.freeze()  # or Python would search a whole catalog for garbage as it exits
