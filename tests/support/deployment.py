"""The app in the test's own process, where the test decides when the catalog is read again."""

import asyncio
import os
from contextlib import asynccontextmanager, chdir
from unittest.mock import patch

from typer.testing import CliRunner

from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.cli import cli
from mcp_hub_mcp.settings import Settings
from tests.support.product import PATIENCE, environment


class Deployment:
    def __init__(self, app):
        self.app, self.services, self.catalog = app, app.services, app.services.catalog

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
        for mirror in self.catalog.listings.mirrors.values():
            await mirror.wait_for_corrections()
            with patch.object(mirror.source, "refresh_seconds", 0):
                mirror.refresh_if_due(skip_backoff=True)
        await self.catalog.load()

    async def until(self, check):
        """The first true value of `await check()`."""
        async with asyncio.timeout(PATIENCE):
            while not (value := await check()):
                await asyncio.sleep(0.05)
        return value


def settings_in(folder, **settings):
    """Those of an app that keeps its data where `command(folder, …)` looks for it."""
    defaults = {
        "embedding_model": None,
        "cache_dir": folder / "cache",
        "MCP_HUB_DATA_DIR": folder / "catalog",
        "timeout_seconds": PATIENCE,
    }
    return Settings(_env_file=None, **defaults | settings)


@asynccontextmanager
async def deployed(folder, *, role="search", **settings):
    """An app with the catalog loaded."""
    async with open_app(Setup(settings_in(folder, **settings), role=role)) as app:
        await app.services.catalog.load()
        yield Deployment(app)


def command(folder, *args, **settings):
    """A command's result. It runs in this process, which is far cheaper; from a coroutine, give it a thread."""
    with (
        chdir(folder),
        patch.dict(os.environ, environment(folder, **settings), clear=True),
        patch("mcp_hub_mcp.runtime.logs.configure"),
    ):
        return CliRunner().invoke(cli, list(map(str, args)))
