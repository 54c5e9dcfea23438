"""What the commands share: their common options, and an app that lives for one command."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App

T = TypeVar("T")

Demo = Annotated[bool, typer.Option("--demo", help="Use the bundled mock Hub and its sample data.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the structured result.")]


def with_app(context: typer.Context, work: "Callable[[App], Awaitable[T]]", **flags: str) -> T:
    """Run `work`, with `flags` over the settings. `--demo` counts before or after the command's name."""
    import asyncio

    from mcp_hub_mcp import NAME
    from mcp_hub_mcp.app import open_app
    from mcp_hub_mcp.runtime import logs
    from mcp_hub_mcp.settings import load_settings
    from mcp_hub_mcp.settings.mistakes import find_mistakes

    settings = load_settings(dotenv=True, **{"toolsets": "catalog"} | flags)
    logs.configure("debug" if settings.log_level == "debug" else "error")
    for mistake in find_mistakes(settings, listens=False):
        typer.echo(f"{NAME}: {mistake.message}", err=True)
    demo = bool(context.params.get("demo") or context.find_root().params.get("demo"))

    async def run() -> T:
        async with open_app(settings, demo=demo) as app:
            return await work(app)

    return asyncio.run(run())
