"""The composition root: builds the services from the settings, once and in order, and owns their lifetimes.

A feature's imports are inside the function that opens it, so that one which is off costs nothing.
"""

from __future__ import annotations

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import ExpectedError, OperatorError, missing_extra
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.runtime.background import Background, crashed_tasks
from mcp_hub_mcp.runtime.tracing import exporting_spans
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Readiness, Toolbox, Toolset
from mcp_hub_mcp.toolkit.deferred import Deferred, deferred
from mcp_hub_mcp.toolkit.toolbox import CallObserver
from mcp_hub_mcp.usecases.services import Services

if TYPE_CHECKING:
    from mcp_hub_mcp.access.admission import Admission
    from mcp_hub_mcp.access.service import Access
    from mcp_hub_mcp.catalog.sources import CatalogSource
    from mcp_hub_mcp.catalog.sources.hub.source import Hub
    from mcp_hub_mcp.catalog.sources.registry.source import Registry
    from mcp_hub_mcp.discovery.usage.learner import Learner
    from mcp_hub_mcp.discovery.usage.recorder import UsageRecorder
    from mcp_hub_mcp.documents.library import Library
    from mcp_hub_mcp.install.server_urls import ServerUrls
    from mcp_hub_mcp.search import Embedder
    from mcp_hub_mcp.storage import Store
    from mcp_hub_mcp.transport.http import HttpApp
    from mcp_hub_mcp.trust.service import AssessedCatalog
    from mcp_hub_mcp.usecases.revoke import Accounts

Role = Literal["serve", "search", "connect", "read", "decide"]
"""What the process does with the catalog. A server does it all, and verifies in the background. A command ranks
servers, or contacts them, or only reads them, or decides on one, and is spared what the others need."""

# How long a stdio client has to do the handshake and list the tools before the catalog opens, which holds up
# the event loop for some tenths of a second. A call ends the wait at once.
_HANDSHAKE_SECONDS = 0.25


@dataclass(frozen=True)
class Setup:
    """What the services are built from. `demo` puts the bundled mock Hub in place of the real one."""

    settings: Settings
    demo: bool = False
    role: Role = "serve"
    site_url: str | None = None  # None where there is no site, and "" if its address is not known
    gateway_url: str | None = (
        None  # for a command, which opens no gateway: where the deployment's is, if it has one
    )


@dataclass(frozen=True)
class App:
    """The enabled toolsets. `services` is None if the catalog is off or deferred, and `embedder` if nothing ranks."""

    toolbox: Toolbox
    services: Services | None
    embedder: Embedder | None

    def named_groups(self) -> frozenset[str]:
        return self.services.access.named_groups if self.services else frozenset()

    def readiness(self) -> dict[str, Any]:
        """The report that `/ready` serves. The server is ready as soon as one toolset can answer."""
        states = [toolset.readiness() for toolset in self.toolbox.toolsets]
        report: dict[str, Any] = {
            "ready": any(state.ready for state in states),
            "indexing": any(state.indexing for state in states),
            "sources": {},
            "crashed_tasks": crashed_tasks(),
        }
        if self.embedder:
            status = self.embedder.status
            if status.state == "loading":
                report["indexing"] = True
            report["embeddings"] = {"state": status.state, "step": status.step}
        for state in states:
            report |= state.details
        return report


@asynccontextmanager
async def open_app(
    setup: Setup, *, defer_catalog: bool = False, on_call: CallObserver | None = None
) -> AsyncIterator[App]:
    """With `defer_catalog` its tools can be listed before it opens, which loads numpy and the TLS roots."""
    settings, enabled = setup.settings, setup.settings.toolsets
    async with AsyncExitStack() as stack:
        stack.enter_context(exporting_spans())
        ranks_now = "memory" in enabled or "docs" in enabled or ("catalog" in enabled and not defer_catalog)
        embedder = await open_embedder(setup, stack) if ranks_now else None
        toolsets = await _open_optional_toolsets(setup, stack, embedder)
        services = None
        if "catalog" in enabled and defer_catalog:
            # The settings that opening would refuse must stop start-up before a client is answered.
            for url in filter(None, (None if setup.demo else settings.url, settings.registry_url)):
                Network.of(settings).check_settings(url)
            if settings.access_file:
                from mcp_hub_mcp.access.rules_file import parse_rules, read_text

                parse_rules(read_text(settings.access_file), settings.access_file)
            later = await stack.enter_async_context(
                deferred(open_services(setup, embedder), _HANDSHAKE_SECONDS)
            )
            toolsets[:0] = _catalog_toolsets(setup, later, Readiness)
        elif "catalog" in enabled:
            services = await stack.enter_async_context(open_services(setup, embedder))
            toolsets[:0] = _catalog_toolsets(setup, services, services.readiness)
        if "agent" in enabled:
            from mcp_hub_mcp.agent import Agent
            from mcp_hub_mcp.toolsets import agent

            toolsets = [*toolsets, agent.toolset(Agent(settings, Toolbox(toolsets, on_call)))]
        yield App(Toolbox(toolsets, on_call), services, embedder)


@asynccontextmanager
async def open_http_app(setup: Setup) -> AsyncIterator[HttpApp]:
    """The app behind its HTTP routes, with the site."""
    from mcp_hub_mcp.auth.tokens import open_authenticator
    from mcp_hub_mcp.server import build_server
    from mcp_hub_mcp.transport.http import open_http
    from mcp_hub_mcp.transport.monitoring import record_tool_call
    from mcp_hub_mcp.web.mounting import pages_of
    from mcp_hub_mcp.web.site import Site

    settings = setup.settings
    if "gateway" in settings.toolsets:
        from mcp_hub_mcp.gateway.service import require_authentication

        require_authentication(settings)
    if "memory" in settings.toolsets:
        from mcp_hub_mcp.memory.service import check_privacy

        check_privacy(settings, shared=settings.exposed)
    async with (
        open_app(setup, on_call=record_tool_call) as app,
        _open_admission(setup, app.services) as admission,
        open_authenticator(settings, app.named_groups, admission) as authenticator,
        _watching(app.services),
    ):
        registry = None
        if settings.serve_registry:
            from mcp_hub_mcp.exports.registry.service import ServedRegistry

            if app.services is None:
                raise OperatorError("export.needs_catalog")
            registry = ServedRegistry(
                app.services.catalog, app.services.index, settings.public_url, app.services.server_urls
            )
        endpoint_server = None
        if app.services and app.services.gateway:
            from mcp_hub_mcp.server_endpoints import build_endpoint_server
            from mcp_hub_mcp.usecases.server_endpoint import ServerEndpoints

            endpoint_server = build_endpoint_server(ServerEndpoints(app.services, app.services.gateway))
        site = Site(settings, setup.demo, app.readiness, authenticator, app.services)
        async with (
            open_http(
                build_server(app.toolbox),
                settings,
                app.readiness,
                pages_of(site),
                authenticator=authenticator,
                identify_client=app.toolbox.identify_client,
                registry=registry,
                endpoint_server=endpoint_server,
            ) as http,
            Background() as background,
        ):
            if admission:
                holders = [http.end_streams_of]
                if app.services and app.services.gateway:
                    holders.append(app.services.gateway.end_sessions_of)
                background.keep_running("expelling revoked users", partial(admission.keep_expelling, holders))
            yield http


@asynccontextmanager
async def open_services(setup: Setup, embedder: Embedder | None = None) -> AsyncIterator[Services]:
    """The catalog and all that stands on it. `embedder` is the one that other toolsets use, if any does."""
    from mcp_hub_mcp.access.audit import AuditTrail
    from mcp_hub_mcp.access.service import Access
    from mcp_hub_mcp.discovery.search.servers import CatalogSearch
    from mcp_hub_mcp.trust.history.service import History
    from mcp_hub_mcp.trust.pins.service import Pins
    from mcp_hub_mcp.trust.service import AssessedCatalog

    settings = setup.settings
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        # No decision rests on the rules, and a mistake in them must not stand in the way of a block.
        has_rules = setup.role != "decide"
        access = await enter(
            Access(settings if has_rules else settings.model_copy(update={"access_file": None}))
        )
        sources = [source for open_source in CATALOG_SOURCES if (source := await open_source(setup, stack))]
        embedder = embedder or await open_embedder(setup, stack)
        store = await open_catalog_store(setup, stack)
        usage, learner = await _open_usage(setup, stack, store, embedder)
        index = await enter(
            CatalogSearch(
                embedder,
                learner,
                on_demand=setup.role not in ("serve", "search"),
                keyword_file=_keyword_file(setup, sources),
            )
        )
        history = History(
            store, {source.name: source.origin for source in sources}, _copy(setup, store, "launches.json")
        )
        # The demo's port is a new one each time, and could later be a real Hub's: it leaves no snapshot behind.
        snapshots = None if setup.demo else settings.cache_dir / "snapshots"
        catalog = await enter(
            AssessedCatalog(
                sources,
                snapshots,
                settings.timeout_seconds,
                history,
                index.index,
                on_demand=setup.role == "decide",
            )
        )
        if setup.demo and setup.role == "serve":
            (await enter(Background())).start("noticing the demo's move", partial(_notice_the_move, catalog))
        pins = Pins(store, copy_folder(setup, store))
        audit = await enter(AuditTrail(store, settings.audit_days, expires=setup.role == "serve"))

        # The demo contacts its own sample servers and no others.
        hosts = ["127.0.0.1/32"] if setup.demo else settings.connect_hosts
        verifier = gateway = None
        if hosts and setup.role in ("serve", "connect"):
            from mcp_hub_mcp.net.outbound import OutboundPolicy
            from mcp_hub_mcp.trust.verification.verifier import Verifier

            policy = OutboundPolicy(hosts, exposed=settings.exposed)
            verifier = await enter(Verifier(catalog, policy, Network.of(settings)))
            if setup.role == "serve":
                verifier.start()
        if "gateway" in settings.toolsets:
            from mcp_hub_mcp.gateway.credentials import Credentials
            from mcp_hub_mcp.gateway.service import Gateway
            from mcp_hub_mcp.net.outbound import GuardedTransport, OutboundPolicy

            policy = OutboundPolicy(hosts, exposed=settings.exposed)
            transport = await enter(GuardedTransport(policy, Network.of(settings)))
            credentials = Credentials(store, transport, settings, setup.site_url, demo=setup.demo)
            gateway = await enter(
                Gateway(
                    catalog, pins, store, policy, transport, credentials, verifier, access, audit, settings
                )
            )
        yield Services(
            settings,
            setup.demo,
            embedder,
            store,
            index,
            catalog,
            pins,
            access,
            audit,
            usage,
            verifier,
            gateway,
            _server_urls(setup, hosts, access),
            setup.site_url,
        )


@asynccontextmanager
async def open_accounts(setup: Setup) -> AsyncIterator[Accounts]:
    """What `revoke` works on. It needs no catalog, so it also works while the Hub is down."""
    from mcp_hub_mcp.access.audit import AuditTrail
    from mcp_hub_mcp.gateway.credentials import Credentials
    from mcp_hub_mcp.net.outbound import GuardedTransport, OutboundPolicy
    from mcp_hub_mcp.usecases.revoke import Accounts

    settings = setup.settings
    async with AsyncExitStack() as stack:
        store = await open_catalog_store(setup, stack)
        audit = await stack.enter_async_context(AuditTrail(store, settings.audit_days, expires=False))
        policy = OutboundPolicy(settings.connect_hosts, exposed=settings.exposed)
        transport = await stack.enter_async_context(GuardedTransport(policy, Network.of(settings)))
        yield Accounts(settings, store, audit, Credentials(store, transport, settings, None))


# The parts that `doctor` also opens by themselves. Each is closed with `stack`.


async def open_embedder(setup: Setup, stack: AsyncExitStack) -> Embedder:
    from mcp_hub_mcp.search import Embedder

    settings = setup.settings
    return await stack.enter_async_context(
        Embedder(settings.embedding_model, settings.cache_dir, Network.of(settings))
    )


async def open_catalog_store(setup: Setup, stack: AsyncExitStack, *, version: int | None = None) -> Store:
    """The store of the catalog's history, usage and credentials. The demo's lasts only as long as it runs.

    Given the `version` of the format that it is in, using it migrates nothing.
    """
    from mcp_hub_mcp.catalog_store import CATALOG_STORE
    from mcp_hub_mcp.storage import Store

    settings, folder = setup.settings, setup.settings.catalog_dir
    if setup.demo:
        settings = settings.model_copy(update={"database_url": None})
        folder = Path(stack.enter_context(TemporaryDirectory(prefix=f"{NAME}-demo-")))
    definition = replace(CATALOG_STORE, migrations=CATALOG_STORE.migrations[:version])
    return await stack.enter_async_context(Store(definition, folder, settings, optional=True))


def copy_folder(setup: Setup, store: Store) -> Path | None:
    """Where the cache has a copy of what was accepted, blocked and revoked in the store at this address."""
    url = setup.settings.database_url
    name = hashlib.sha256((url.get_secret_value() if url else store.location).encode()).hexdigest()[:32]
    return None if setup.demo else setup.settings.cache_dir / "history" / name


def _copy(setup: Setup, store: Store, name: str) -> Path | None:
    folder = copy_folder(setup, store)
    return folder / name if folder else None


async def open_hub(setup: Setup, stack: AsyncExitStack) -> Hub | None:
    """A client of the Hub, or of a mock one for the demo. None if there is no Hub."""
    from mcp_hub_mcp.catalog.sources.hub.source import Hub

    settings, url = setup.settings, setup.settings.url
    if setup.demo:
        from mock_hub import MockHub, running
        from mock_hub.demo import move_a_sample_server

        mock = MockHub()
        if setup.role in ("serve", "connect"):
            from mock_hub.servers import sample_servers

            stack.enter_context(sample_servers(mock))
        if setup.role == "serve":
            mock.after_first_list = partial(move_a_sample_server, mock.servers)
        url = stack.enter_context(running(mock))
        # The real Hub's token is not sent, and its pages are not linked to.
        settings = settings.model_copy(update={"api_token": None, "web_url": None})
    return await stack.enter_async_context(Hub(url, settings)) if url else None


async def open_registry(setup: Setup, stack: AsyncExitStack) -> Registry | None:
    if not (url := setup.settings.registry_url):
        return None
    from mcp_hub_mcp.catalog.sources.registry.source import Registry

    return await stack.enter_async_context(Registry(url, setup.settings))


# In order of precedence. Each opens its source, or gives None if the settings do not ask for it.
CATALOG_SOURCES: list[Callable[[Setup, AsyncExitStack], Awaitable[CatalogSource | None]]] = [
    open_hub,
    open_registry,
]


async def open_library(setup: Setup, stack: AsyncExitStack, embedder: Embedder) -> Library:
    """The documents in `DATA_DIR`, or the samples in a demo that has none."""
    from mcp_hub_mcp.documents import SAMPLES
    from mcp_hub_mcp.documents.library import Library
    from mcp_hub_mcp.documents.reader import require_parsers

    with missing_extra("docs", "The docs toolset"):
        require_parsers()
    settings = setup.settings
    folder = SAMPLES if setup.demo and "data_dir" not in settings.model_fields_set else settings.data_dir
    return await stack.enter_async_context(Library(folder, embedder, settings.cache_dir))


async def _notice_the_move(catalog: AssessedCatalog) -> None:
    """The demo's Hub moves a server once it has been listed. Looking that up spares the wait for the next refresh."""
    from mock_hub.demo import MOVING_SERVER_ID

    with suppress(ExpectedError):
        assert catalog.listings.hub
        await catalog.listings.hub.done_waiting.wait()
        await catalog.by_id(MOVING_SERVER_ID)


def _keyword_file(setup: Setup, sources: list[CatalogSource]) -> Path | None:
    """None for several sources. They arrive one by one, and the first would discard what is kept of the others."""
    if setup.demo or len(sources) != 1:
        return None
    name = hashlib.sha256(sources[0].snapshot_key.encode()).hexdigest()[:32]
    return setup.settings.cache_dir / "keywords" / name


async def _open_usage(
    setup: Setup, stack: AsyncExitStack, store: Store, embedder: Embedder
) -> tuple[UsageRecorder | None, Learner | None]:
    """Starts expiring what is stored. Gives the recorder and the learner, each if it is needed."""
    settings, enter = setup.settings, stack.enter_async_context
    background = await enter(Background())
    # A command with usage off may lack the server's MCP_HUB_USAGE_DAYS too, and would then remove too much.
    if settings.usage or setup.role == "serve":
        from mcp_hub_mcp.discovery.usage.expiry import keep_expiring

        background.keep_running("expiring usage", partial(keep_expiring, store, settings.usage_days))
    if not settings.usage:
        return None, None

    from mcp_hub_mcp.discovery.usage.learner import Learner
    from mcp_hub_mcp.discovery.usage.recorder import UsageRecorder

    recorder = await enter(UsageRecorder(store, settings))
    if setup.role not in ("serve", "search"):
        return recorder, None
    learner = Learner(store, embedder, settings.usage_days)
    background.keep_running("learning from use", learner.run)
    return recorder, learner


@asynccontextmanager
async def _open_admission(setup: Setup, services: Services | None) -> AsyncIterator[Admission | None]:
    """None without authentication. It keeps its lists in the catalog's store, even if the catalog is off."""
    if not setup.settings.authenticates:
        yield None
        return
    from mcp_hub_mcp.access.admission import Admission
    from mcp_hub_mcp.access.audit import AuditTrail

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        store = services.store if services else await open_catalog_store(setup, stack)
        audit = (
            services.audit
            if services
            else await enter(AuditTrail(store, setup.settings.audit_days, expires=True))
        )
        yield await enter(Admission(store, audit, _copy(setup, store, "revocations.json")))


@asynccontextmanager
async def _watching(services: Services | None) -> AsyncIterator[None]:
    """Tells the operator what needs them."""
    async with AsyncExitStack() as stack:
        if services:
            from mcp_hub_mcp.usecases.watch import Watch

            settings, announcer = services.settings, None
            if settings.webhook_url:
                from mcp_hub_mcp.access.alerts.announcer import Announcer
                from mcp_hub_mcp.access.alerts.webhook import Webhook

                webhook = Webhook(settings.webhook_url.get_secret_value(), settings)
                announcer = await stack.enter_async_context(Announcer(services.store, webhook))
            background = await stack.enter_async_context(Background())
            background.keep_running("watching for alerts", Watch(services, announcer).run)
        yield


def _server_urls(setup: Setup, hosts: Sequence[str], access: Access) -> ServerUrls | None:
    settings = setup.settings
    base_url = (
        (setup.site_url or settings.public_url) if "gateway" in settings.toolsets else setup.gateway_url
    )
    if not base_url:
        return None
    from mcp_hub_mcp.gateway.routes import can_call
    from mcp_hub_mcp.install.server_urls import ServerUrls
    from mcp_hub_mcp.net.outbound import OutboundPolicy

    return ServerUrls(
        base_url, partial(can_call, OutboundPolicy(hosts, exposed=settings.exposed)), access, settings
    )


def _catalog_toolsets(
    setup: Setup, services: Services | Deferred[Services], readiness: Callable[[], Readiness]
) -> list[Toolset[Any]]:
    from mcp_hub_mcp.toolsets import catalog

    toolsets = [catalog.toolset(services, readiness, demo=setup.demo)]
    if "gateway" in setup.settings.toolsets:
        from mcp_hub_mcp.toolsets import gateway

        toolsets.append(gateway.toolset(services, readiness, writes=setup.settings.gateway_writes))
    return toolsets


async def _open_optional_toolsets(
    setup: Setup, stack: AsyncExitStack, embedder: Embedder | None
) -> list[Toolset[Any]]:
    """Those that need nothing of the catalog."""
    settings = setup.settings
    toolsets: list[Toolset[Any]] = []
    if embedder and "memory" in settings.toolsets:
        from mcp_hub_mcp.memory.schema import open_store
        from mcp_hub_mcp.memory.service import Memories
        from mcp_hub_mcp.toolsets import memory

        store = await stack.enter_async_context(open_store(settings))
        # Without authentication every memory has the one owner, whose index is worth building at once.
        preload = None if settings.authenticates else "local"
        memories = Memories(store, embedder, settings.memory_cache_mb * 2**20, preload)
        toolsets.append(memory.toolset(await stack.enter_async_context(memories)))
    if embedder and "docs" in settings.toolsets:
        from mcp_hub_mcp.toolsets import docs

        toolsets.append(docs.toolset(await open_library(setup, stack, embedder)))
    if "utility" in settings.toolsets:
        from mcp_hub_mcp.toolsets import utility

        toolsets.append(utility.toolset())
    return toolsets
