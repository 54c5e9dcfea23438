"""The composition root: builds the enabled toolsets from settings, and owns their lifetimes.

Each toolset's imports are inside its function, so that one which is off costs nothing.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from mcp_hub_mcp.errors import missing_extra
from mcp_hub_mcp.runtime.background import crashed_tasks
from mcp_hub_mcp.runtime.network import Network
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Toolbox, Toolset

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.sources import CatalogSource
    from mcp_hub_mcp.catalog.sources.hub.source import Hub
    from mcp_hub_mcp.catalog.sources.registry.source import Registry
    from mcp_hub_mcp.documents.library import Library
    from mcp_hub_mcp.search import Embedder


class App:
    """The enabled toolsets and what they share. `shared` says that people on other machines can call it."""

    def __init__(self, settings: Settings, stack: AsyncExitStack, *, demo: bool, shared: bool) -> None:
        self.settings, self.stack, self.demo, self.shared = settings, stack, demo, shared
        self.toolbox = Toolbox()
        self._embedder: Embedder | None = None

    async def embedder(self) -> "Embedder":
        """The one model that every corpus shares, started for the first toolset that asks."""
        from mcp_hub_mcp.search import Embedder

        if self._embedder is None:
            embedder = Embedder(
                self.settings.embedding_model, self.settings.cache_dir, Network.of(self.settings)
            )
            self._embedder = await self.stack.enter_async_context(embedder)
        return self._embedder

    async def hub(self) -> "Hub | None":
        """A new client of the Hub, or of a mock one for the demo."""
        from mcp_hub_mcp.catalog.sources.hub.source import Hub

        url, settings = self.settings.url, self.settings
        if self.demo:
            from mock_hub import MockHub, running

            url = self.stack.enter_context(running(MockHub()))
            settings = settings.model_copy(update={"api_token": None})
        return await self.stack.enter_async_context(Hub(url, settings)) if url else None

    async def registry(self) -> "Registry | None":
        """A new client of the registry."""
        from mcp_hub_mcp.catalog.sources.registry.source import Registry

        url = self.settings.registry_url
        return await self.stack.enter_async_context(Registry(url, self.settings)) if url else None

    async def library(self, embedder: "Embedder") -> "Library":
        """The documents in `DATA_DIR`, or the samples in a demo that has none."""
        from mcp_hub_mcp.documents import SAMPLES
        from mcp_hub_mcp.documents.library import Library
        from mcp_hub_mcp.documents.reader import require_parsers

        with missing_extra("docs", "The docs toolset"):
            require_parsers()
        settings = self.settings
        folder = SAMPLES if self.demo and "data_dir" not in settings.model_fields_set else settings.data_dir
        return await self.stack.enter_async_context(Library(folder, embedder, settings.cache_dir))

    def readiness(self) -> dict[str, Any]:
        parts = [toolset.readiness() for toolset in self.toolbox.toolsets]
        report: dict[str, Any] = {
            "ready": any(part.ready for part in parts),
            "indexing": any(part.indexing for part in parts),
            "sources": {},
            "crashed_tasks": crashed_tasks(),
        }
        if self._embedder:
            status = self._embedder.status
            report["indexing"] |= status.state == "loading"
            report["embeddings"] = {"state": status.state, "step": status.step}
        for part in parts:
            report |= part.details
        return report


@asynccontextmanager
async def open_app(settings: Settings, *, demo: bool = False, shared: bool = False) -> AsyncIterator[App]:
    async with AsyncExitStack() as stack:
        app = App(settings, stack, demo=demo, shared=shared)
        for name in settings.toolsets:
            app.toolbox.add(await _TOOLSETS[name](app))
        yield app


# In order of precedence. Each opens its source, or gives None if the settings do not ask for it.
CATALOG_SOURCES: list[Callable[[App], Awaitable["CatalogSource | None"]]] = [App.hub, App.registry]


async def _catalog(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.catalog.search.servers import CatalogSearch
    from mcp_hub_mcp.catalog.service import Catalog
    from mcp_hub_mcp.toolsets.catalog import toolset

    settings, enter = app.settings, app.stack.enter_async_context
    sources = [source for open_source in CATALOG_SOURCES if (source := await open_source(app))]
    # The demo's port is a new one each time, and could later be a real Hub's: it leaves no snapshot behind.
    folder = None if app.demo else settings.cache_dir / "snapshots"
    search = await enter(CatalogSearch(await app.embedder()))
    return toolset(await enter(Catalog(sources, search, folder, settings.timeout_seconds)), demo=app.demo)


async def _memory(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.memory.service import Memories, check_privacy
    from mcp_hub_mcp.memory.store import Store
    from mcp_hub_mcp.toolsets.memory import toolset

    settings, enter = app.settings, app.stack.enter_async_context
    check_privacy(settings, shared=app.shared)
    store, preload = await enter(Store(settings)), None if settings.authenticates else "local"
    return toolset(
        await enter(Memories(store, await app.embedder(), settings.memory_cache_mb << 20, preload))
    )


async def _docs(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.toolsets.docs import toolset

    return toolset(await app.library(await app.embedder()))


async def _utility(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.toolsets.utility import toolset

    return toolset()


async def _agent(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.agent import Agent
    from mcp_hub_mcp.toolsets.agent import toolset

    return toolset(Agent(app.settings, app.toolbox))  # last in `settings.toolsets`, so it sees the others


_TOOLSETS: dict[str, Callable[[App], Awaitable[Toolset[Any]]]] = {
    "catalog": _catalog,
    "memory": _memory,
    "docs": _docs,
    "utility": _utility,
    "agent": _agent,
}
