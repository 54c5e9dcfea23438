"""The composition root: builds the enabled toolsets from settings, and owns their lifetimes.

Each toolset's imports are inside its function, so that one which is off costs nothing.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, cast

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import missing_extra
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.runtime.background import Background, crashed_tasks
from mcp_hub_mcp.runtime.tracing import exporting_spans
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Toolbox, Toolset
from mcp_hub_mcp.toolkit.deferred import DeferredToolset

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.service import Catalog
    from mcp_hub_mcp.catalog.sources import CatalogSource
    from mcp_hub_mcp.catalog.sources.hub.source import Hub
    from mcp_hub_mcp.catalog.sources.registry.source import Registry
    from mcp_hub_mcp.discovery.usage.learner import Learner
    from mcp_hub_mcp.discovery.usage.recorder import UsageRecorder
    from mcp_hub_mcp.documents.library import Library
    from mcp_hub_mcp.exports.registry.service import ServedRegistry
    from mcp_hub_mcp.gateway.credentials import Credentials
    from mcp_hub_mcp.gateway.service import Gateway
    from mcp_hub_mcp.net.outbound import OutboundPolicy
    from mcp_hub_mcp.search import Embedder
    from mcp_hub_mcp.storage import Store
    from mcp_hub_mcp.trust.verification.verifier import Verifier

Purpose = Literal["serve", "connect", "read"]


class App:
    """The enabled toolsets, and the services that they share. All that it opens is closed with `stack`.

    `demo` puts the bundled mock Hub in place of the real one. `shared` says that other machines can call it.
    `purpose` says whether it contacts listed servers: a server does so in the background, and a command either
    when it asks or, if it only reads the catalog, never. A command that never `searches` is spared learning from use.
    """

    def __init__(
        self,
        settings: Settings,
        stack: AsyncExitStack,
        *,
        demo: bool,
        shared: bool,
        purpose: Purpose = "read",
        searches: bool = True,
    ) -> None:
        self.settings = settings
        self.stack = stack
        self.demo = demo
        self.shared = shared
        self.purpose = purpose
        self.searches = searches
        self.toolbox = Toolbox()
        self.deferred_catalog: DeferredToolset[Catalog] | None = None
        self.catalog: Catalog | None = None  # set once the catalog toolset is open
        self.credentials: Credentials | None = None  # set once the gateway toolset is open
        self._deferred_gateway: DeferredToolset[Gateway] | None = None
        self._embedder: Embedder | None = None
        self._catalog_store: Store | None = None

    async def embedder(self) -> "Embedder":
        """The one embedding model that every corpus shares, started for the first toolset that asks."""
        from mcp_hub_mcp.search import Embedder

        if self._embedder is None:
            embedder = Embedder(
                self.settings.embedding_model, self.settings.cache_dir, Network.of(self.settings)
            )
            self._embedder = await self.stack.enter_async_context(embedder)
        return self._embedder

    async def catalog_store(self) -> "Store":
        """The store of the catalog's history, usage and credentials. The demo's lasts only as long as it runs."""
        from mcp_hub_mcp.catalog_store import CATALOG_STORE
        from mcp_hub_mcp.storage import Store

        if self._catalog_store is None:
            settings, folder = self.settings, self.settings.catalog_dir
            if self.demo:
                settings = settings.model_copy(update={"database_url": None})
                folder = Path(self.stack.enter_context(TemporaryDirectory(prefix=f"{NAME}-demo-")))
            store = Store(CATALOG_STORE, folder, settings, optional=True)
            self._catalog_store = await self.stack.enter_async_context(store)
        return self._catalog_store

    def outbound_policy(self) -> "OutboundPolicy":
        """Which listed addresses may be contacted. The demo contacts its own sample servers and no others."""
        from mcp_hub_mcp.net.outbound import OutboundPolicy

        return OutboundPolicy(["127.0.0.1/32"] if self.demo else self.settings.connect_hosts)

    async def verifier(self) -> "Verifier":
        """A new verifier of the catalog's servers."""
        from mcp_hub_mcp.trust.verification.verifier import Verifier

        assert self.catalog
        verifier = Verifier(self.catalog, self.outbound_policy(), Network.of(self.settings))
        return await self.stack.enter_async_context(verifier)

    async def hub(self) -> "Hub | None":
        """A new client of the Hub, or of a mock one for the demo. None if there is no Hub."""
        from mcp_hub_mcp.catalog.sources.hub.source import Hub

        settings = self.settings
        url = settings.url
        if self.demo:
            from mock_hub import MockHub, running

            mock = MockHub()
            if self.purpose != "read":
                from mock_hub.servers import sample_servers

                self.stack.enter_context(sample_servers(mock))
            url = self.stack.enter_context(running(mock))
            # The real Hub's token is not sent, and its pages are not linked to.
            settings = settings.model_copy(update={"api_token": None, "web_url": None})
        if not url:
            return None
        return await self.stack.enter_async_context(Hub(url, settings))

    async def registry(self) -> "Registry | None":
        """A new client of the registry. None if there is no registry."""
        from mcp_hub_mcp.catalog.sources.registry.source import Registry

        url = self.settings.registry_url
        if not url:
            return None
        return await self.stack.enter_async_context(Registry(url, self.settings))

    def served_registry(self) -> "ServedRegistry | None":
        """The catalog as an MCP Registry for editors. None unless the settings ask for it."""
        if not self.settings.serve_registry:
            return None
        from mcp_hub_mcp.exports.registry.service import ServedRegistry

        return ServedRegistry(self.catalog, self.settings.public_url)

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

    def defer_catalog(self) -> None:
        """Adds the catalog's tools without opening it, which would load numpy, httpx and the TLS roots."""
        from mcp_hub_mcp.toolsets.catalog import toolset

        # The settings that opening would refuse must stop start-up before a client is answered.
        hub_url = None if self.demo else self.settings.url
        for url in (hub_url, self.settings.registry_url):
            if url:
                Network.of(self.settings).check_settings(url)
        self.deferred_catalog = DeferredToolset(toolset(cast("Catalog", None), demo=self.demo))
        self.toolbox.add(self.deferred_catalog.toolset)

    def defer_gateway(self) -> None:
        """Adds the gateway's tools. It opens with the deferred catalog."""
        from mcp_hub_mcp.toolsets.gateway import toolset

        declared = toolset(cast("Gateway", None), writes=self.settings.gateway_writes)
        self._deferred_gateway = DeferredToolset(declared)
        self.toolbox.add(self._deferred_gateway.toolset)

    async def open_deferred_catalog(self) -> None:
        """Opens the catalog, and lets the calls that wait for it go on."""
        assert self.deferred_catalog
        opened = await _open_catalog(self)
        if self._deferred_gateway:  # first, since it marks the hits of a search
            self._deferred_gateway.provide((await _open_gateway(self)).service)
        self.deferred_catalog.provide(opened.service)

    def readiness(self) -> dict[str, Any]:
        """The report that `/ready` serves. The server is ready as soon as one toolset can answer."""
        states = [toolset.readiness() for toolset in self.toolbox.toolsets]
        report: dict[str, Any] = {
            "ready": any(state.ready for state in states),
            "indexing": any(state.indexing for state in states),
            "sources": {},
            "crashed_tasks": crashed_tasks(),
        }
        if self._embedder:
            status = self._embedder.status
            if status.state == "loading":
                report["indexing"] = True
            report["embeddings"] = {"state": status.state, "step": status.step}
        for state in states:
            report |= state.details
        return report


@asynccontextmanager
async def open_app(
    settings: Settings,
    *,
    demo: bool = False,
    shared: bool = False,
    defer_catalog: bool = False,
    purpose: Purpose = "serve",
    searches: bool = True,
) -> AsyncIterator[App]:
    """An app with its toolsets open. With `defer_catalog`, the caller goes on to `open_deferred_catalog`."""
    async with AsyncExitStack() as stack:
        stack.enter_context(exporting_spans())
        app = App(settings, stack, demo=demo, shared=shared, purpose=purpose, searches=searches)
        for name in settings.toolsets:
            if name == "catalog" and defer_catalog:
                app.defer_catalog()
            elif name == "gateway" and defer_catalog:
                app.defer_gateway()
            else:
                app.toolbox.add(await _OPENERS[name](app))
        yield app


# In order of precedence. Each opens its source, or gives None if the settings do not ask for it.
CATALOG_SOURCES: list[Callable[[App], Awaitable["CatalogSource | None"]]] = [App.hub, App.registry]


async def _open_catalog(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.catalog.service import Catalog
    from mcp_hub_mcp.discovery.search.servers import CatalogSearch
    from mcp_hub_mcp.toolsets.catalog import toolset

    settings, enter = app.settings, app.stack.enter_async_context
    sources = [source for open_source in CATALOG_SOURCES if (source := await open_source(app))]
    # The demo's port is a new one each time, and could later be a real Hub's: it leaves no snapshot behind.
    folder = None if app.demo else settings.cache_dir / "snapshots"
    embedder, store = await app.embedder(), await app.catalog_store()
    recorder, learner = await _open_usage(app)
    search = await enter(CatalogSearch(embedder, learner))
    app.catalog = await enter(Catalog(sources, search, store, folder, settings.timeout_seconds, recorder))
    if app.purpose == "serve" and (app.demo or settings.connect_hosts):
        (await app.verifier()).start()
    return toolset(app.catalog, demo=app.demo)


async def _open_usage(app: App) -> "tuple[UsageRecorder | None, Learner | None]":
    """Starts expiring what is stored. Gives the recorder and the learner, each if it is needed."""
    settings, enter, store = app.settings, app.stack.enter_async_context, await app.catalog_store()
    # A command with usage off may lack the server's MCP_HUB_USAGE_DAYS too, and would then remove too much.
    if settings.usage or app.purpose == "serve":
        from mcp_hub_mcp.discovery.usage.expiry import keep_expiring

        background = await enter(Background())
        background.keep_running("expiring usage", partial(keep_expiring, store, settings.usage_days))
    if not settings.usage:
        return None, None

    from mcp_hub_mcp.discovery.usage.learner import Learner
    from mcp_hub_mcp.discovery.usage.recorder import UsageRecorder

    recorder = await enter(UsageRecorder(store, settings))
    if not app.searches:
        return recorder, None
    return recorder, await enter(Learner(store, await app.embedder(), settings.usage_days))


async def _open_gateway(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.gateway.credentials import Credentials
    from mcp_hub_mcp.gateway.service import Gateway, require_authentication
    from mcp_hub_mcp.net.outbound import GuardedTransport
    from mcp_hub_mcp.toolsets.gateway import toolset

    settings, enter = app.settings, app.stack.enter_async_context
    require_authentication(settings, shared=app.shared)
    assert app.catalog  # which the settings put before it
    store, policy = await app.catalog_store(), app.outbound_policy()
    transport = await enter(GuardedTransport(policy, Network.of(settings)))
    app.credentials = Credentials(store, transport, settings, demo=app.demo)
    gateway = await enter(Gateway(app.catalog, store, policy, transport, app.credentials, settings))
    app.catalog.ways_to_use = gateway.availability.states
    return toolset(gateway, writes=settings.gateway_writes)


async def _open_memory(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.memory.schema import open_store
    from mcp_hub_mcp.memory.service import Memories, check_privacy
    from mcp_hub_mcp.toolsets.memory import toolset

    settings, enter = app.settings, app.stack.enter_async_context
    check_privacy(settings, shared=app.shared)
    store = await enter(open_store(settings))
    # Without authentication every memory has the one owner, whose index is worth building at once.
    preload = None if settings.authenticates else "local"
    return toolset(
        await enter(Memories(store, await app.embedder(), settings.memory_cache_mb * 2**20, preload))
    )


async def _open_docs(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.toolsets.docs import toolset

    return toolset(await app.library(await app.embedder()))


async def _open_utility(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.toolsets.utility import toolset

    return toolset()


async def _open_agent(app: App) -> Toolset[Any]:
    from mcp_hub_mcp.agent import Agent
    from mcp_hub_mcp.toolsets.agent import toolset

    return toolset(Agent(app.settings, app.toolbox))  # last in `settings.toolsets`, so it sees the others


_OPENERS: dict[str, Callable[[App], Awaitable[Toolset[Any]]]] = {
    "catalog": _open_catalog,
    "gateway": _open_gateway,
    "memory": _open_memory,
    "docs": _open_docs,
    "utility": _open_utility,
    "agent": _open_agent,
}
