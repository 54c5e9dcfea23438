import asyncio
from dataclasses import replace

from mock_hub.registry import LOADED_AT, OFFICIAL
from tests.support.product import PATIENCE


def entry(name, version="1.0.0", **fields):
    return {"name": name, "version": version, "description": "Sample entry."} | fields


def row(server):
    return {
        "server": server,
        "_meta": {OFFICIAL: {"status": "active", "updatedAt": LOADED_AT, "isLatest": True}},
    }


def rows(count):
    return [row(entry(f"io.github.sample/server-{number:05}")) for number in range(count)]


def pages_read(mock):
    return mock.requests.count("GET /v0.1/servers")


class Deployment:
    def __init__(self, app):
        self.toolbox = app.toolbox
        self.mirror = app.services.catalog.listings.mirrors["registry"]
        self._app = app

    async def call(self, tool, **arguments):
        reply = await self.toolbox.call(tool, arguments)
        assert reply.result, reply.text
        return reply.result.structured

    async def error(self, tool, **arguments):
        reply = await self.toolbox.call(tool, arguments)
        assert not reply.result, reply.text
        return reply.text

    async def names(self):
        listing = await self.call("list_mcp_servers", sort="name", limit=100)
        return [server["name"] for server in listing["servers"]]

    async def until(self, check):
        async with asyncio.timeout(PATIENCE):
            while not check():
                await asyncio.sleep(0.01)
        return self

    async def idle(self):
        return await self.until(
            lambda: self.mirror.busy_since is None and not self._app.readiness()["indexing"]
        )

    async def later(self, seconds):
        """Ages the copy, asks for it as a caller would, and waits for any refresh that this causes."""
        await self.idle()
        self.mirror.snapshot = replace(self.mirror.snapshot, taken_at=self.mirror.snapshot.taken_at - seconds)
        await self.names()
        await self.idle()
