"""What the commands share: their common options, and an app that lives for one command."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import CallerError

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App, Purpose
    from mcp_hub_mcp.catalog.model import Server
    from mcp_hub_mcp.catalog.service import Catalog
    from mcp_hub_mcp.settings import Settings

T = TypeVar("T")

Demo = Annotated[bool, typer.Option("--demo", help="Use the bundled mock Hub and its sample data.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the structured result.")]


def settings_for_command(**overrides: str) -> "Settings":
    """Loads the settings, and warns on stderr of variables that were probably mistyped."""
    from mcp_hub_mcp.settings import load_settings
    from mcp_hub_mcp.settings.mistakes import find_mistakes

    settings = load_settings(dotenv=True, **overrides)
    for mistake in find_mistakes(settings, listens=False):
        typer.echo(f"{NAME}: {mistake.message}", err=True)
    return settings


def log_errors_only(settings: "Settings") -> None:
    """A command prints what its user must know, so its log holds only errors, unless debugging is on."""
    from mcp_hub_mcp.runtime import logs

    logs.configure("debug" if settings.log_level == "debug" else "error")


def with_app(
    context: typer.Context,
    work: "Callable[[App], Awaitable[T]]",
    *,
    connects: bool = False,
    searches: bool = False,
    **overrides: str,
) -> T:
    """Opens an app with the catalog toolset, and returns what `work` does with it.

    `connects` says that it contacts listed servers, and `searches` that it ranks them. `overrides` are settings.
    """
    import asyncio

    from mcp_hub_mcp.app import open_app

    settings = settings_for_command(toolsets="catalog", **overrides)
    log_errors_only(settings)
    # --demo counts before or after the command's name.
    demo = bool(context.params.get("demo") or context.find_root().params.get("demo"))

    async def run() -> T:
        purpose: Purpose = "connect" if connects else "read"
        async with open_app(settings, demo=demo, purpose=purpose, searches=searches) as app:
            return await work(app)

    return asyncio.run(run())


async def approved_server(catalog: "Catalog", key: str) -> "Server":
    """The one approved server with this id or name, as its source has it now."""
    from mcp_hub_mcp.toolsets.catalog.lookup import ServerArguments

    if not 0 < len(key.strip()) <= 300:
        raise CallerError("Give a server's id, or its name of at most 300 characters.")
    server_id = ServerArguments.of(key.strip()).server_id
    found = await (catalog.by_id(server_id) if server_id else catalog.by_name(key))
    if isinstance(found, list):
        raise CallerError(
            f"Several servers have that name. Give one of their ids: {[it.id for it in found]}."
        )
    if not found.server.approved:
        raise CallerError(
            f"Server {found.server.id} is not approved on the Hub: it is {found.server.status}."
        )
    return found.server
