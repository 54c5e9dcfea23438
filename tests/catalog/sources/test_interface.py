"""A source is one class and one registration: a third one works in every tool, with no other change."""

import asyncio
import json
import time

import pytest

from mcp_hub_mcp import app as app_module
from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.launch import HTTP, Launch
from mcp_hub_mcp.settings import Settings
from tests.support.product import PATIENCE

URL = "https://tides.example.com/mcp"
TIDES = Listing("wiki", "Tide Tables", description="High and low water", launches=(Launch(HTTP, url=URL),))


class Wiki(CatalogSource):
    name = "wiki"
    title = "team wiki"

    async def read(self, last):
        yield Snapshot((TIDES,), time.time())


class SlowWiki(Wiki):
    """Its list never arrives, but it has a search of its own."""

    has_answered = True

    @property
    def search_api(self):
        return self

    async def read(self, last):
        await asyncio.Event().wait()
        yield

    async def servers_containing(self, keyword):
        return [TIDES] if keyword in TIDES.description else []


@pytest.fixture
def app_with(monkeypatch, tmp_path):
    def open_app(source, **settings):
        async def open_source(setup, stack):
            return source

        monkeypatch.setattr(app_module, "CATALOG_SOURCES", [*app_module.CATALOG_SOURCES, open_source])
        defaults = {"url": None, "embedding_model": None, "cache_dir": tmp_path, "timeout_seconds": PATIENCE}
        return app_module.open_app(app_module.Setup(Settings(_env_file=None, **defaults | settings)))

    return open_app


async def call(app, tool, **arguments):
    return (await app.toolbox.run(tool, arguments)).structured


async def test_a_third_sources_server_is_found_listed_installed_and_checked(app_with, shared_hub):
    async with app_with(Wiki(), url=shared_hub, registry_url=shared_hub) as app:
        async with asyncio.timeout(PATIENCE):
            while app.readiness()["indexing"]:
                await asyncio.sleep(0.01)
        states = {name: source["state"] for name, source in app.readiness()["sources"].items()}
        assert states == {"hub": "ok", "registry": "ok", "wiki": "ok"}

        best = (await call(app, "search_mcp_servers", query="low water"))["servers"][0]
        assert (best["name"], best["source"]) == ("Tide Tables", "wiki")
        listed = (await call(app, "list_mcp_servers", limit=100))["servers"]
        assert [server["name"] for server in listed if server["source"] == "wiki"] == ["Tide Tables"]
        details = await call(app, "get_mcp_server_details", name="tide tables")
        assert details["connections"] == [{"transport": HTTP, "url": URL}]

        config = (await call(app, "get_install_config", name="Tide Tables", client="cursor"))["snippet"]
        assert json.loads(config) == {"mcpServers": {"tide-tables": {"url": URL}}}
        report = await call(app, "check_mcp_config", config=config, client="cursor")
        assert report["entries"] == [
            {"server": "tide-tables", "listed": True, "state": "approved", "name": "Tide Tables"}
        ]


async def test_a_third_sources_own_search_stands_in_while_its_list_loads(app_with, monkeypatch):
    monkeypatch.setattr(waiting, "LOAD_SECONDS", 0)
    async with app_with(SlowWiki()) as app:
        assert app.readiness()["ready"]
        found = await call(app, "search_mcp_servers", query="low water")
    assert [server["name"] for server in found["servers"]] == ["Tide Tables"]
    assert found["notices"][0].startswith("The team wiki's catalog is not loaded yet")
