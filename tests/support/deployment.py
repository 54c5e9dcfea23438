"""The app in the test's own process, where the test decides when the catalog is read again."""

import asyncio
import os
from contextlib import asynccontextmanager, chdir
from dataclasses import replace
from unittest.mock import patch

from typer.testing import CliRunner

from mcp_hub_mcp.app import open_app
from mcp_hub_mcp.cli import cli
from mcp_hub_mcp.settings import Settings
from tests.support.product import PATIENCE, environment


class Deployment:
    def __init__(self, app):
        self.app, self.catalog = app, app.catalog

    async def call(self, tool, /, **arguments):
        return (await self.app.toolbox.run(tool, arguments)).structured

    async def text(self, tool, /, **arguments):
        return (await self.app.toolbox.call(tool, arguments)).text

    async def details(self, server_id):
        return await self.call("get_mcp_server_details", server_id=server_id)

    async def changes(self, **arguments):
        """Each change as its server's id, its kind, and what it was before and after."""
        found = await self.call("list_catalog_changes", **{"limit": 100} | arguments)
        return [(it.get("id"), it["kind"], it.get("before"), it.get("after")) for it in found["changes"]]

    async def refresh(self):
        """Reads the sources again, as if the refresh interval had passed."""
        for mirror in self.catalog.mirrors.values():
            await mirror.wait_for_corrections()
            snapshot = mirror.snapshot
            mirror.snapshot = replace(snapshot, taken_at=snapshot.taken_at - mirror.source.refresh_seconds)
        await self.catalog.load()

    async def until(self, check):
        """The first true value of `await check()`."""
        async with asyncio.timeout(PATIENCE):
            while not (value := await check()):
                await asyncio.sleep(0.05)
        return value


@asynccontextmanager
async def deployed(folder, *, purpose="read", **settings):
    """An app with the catalog loaded. It keeps its data where `command(folder, …)` looks for it."""
    defaults = {
        "embedding_model": None,
        "cache_dir": folder / "cache",
        "MCP_HUB_DATA_DIR": folder / "catalog",
        "timeout_seconds": PATIENCE,
    }
    async with open_app(Settings(_env_file=None, **defaults | settings), purpose=purpose) as app:
        await app.catalog.load()
        yield Deployment(app)


def command(folder, *args, **settings):
    """A command's result. It runs in this process, which is far cheaper; from a coroutine, give it a thread."""
    with (
        chdir(folder),
        patch.dict(os.environ, environment(folder, **settings), clear=True),
        patch("mcp_hub_mcp.runtime.logs.configure"),
    ):
        return CliRunner().invoke(cli, list(map(str, args)))
