"""What `doctor` tests. A check is one function and one row of `CHECKS`. It creates and migrates no store.

A check opens what it needs on `stack`, and returns what it found, a `Caution`, or None where it does not apply. It
fails by raising an `ExpectedError`, whose message says what to do.
"""

import asyncio
import errno
import logging
import os
import shlex
import ssl
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from cryptography import x509

from mcp_hub_mcp import NAME
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.app import (
    Setup,
    copy_folder,
    open_catalog_store,
    open_embedder,
    open_hub,
    open_library,
    open_registry,
)
from mcp_hub_mcp.auth import CALLBACK_PATH
from mcp_hub_mcp.auth.claims import resource_of
from mcp_hub_mcp.auth.oidc import OidcVerifier
from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError, missing_extra
from mcp_hub_mcp.memory import reads, writes
from mcp_hub_mcp.memory.schema import open_store
from mcp_hub_mcp.memory.service import check_privacy
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network, tls_context
from mcp_hub_mcp.runtime.secret_key import KEY_FILE, has_replicas, lasting_key, with_old_key
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.settings import Settings, check_authentication
from mcp_hub_mcp.settings.mistakes import find_mistakes
from mcp_hub_mcp.storage import Transaction
from mcp_hub_mcp.storage.sqlite import check_can_create_in
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.toolkit import Toolbox
from mcp_hub_mcp.transport.listener import bind
from mcp_hub_mcp.trust.history import reads as history_reads
from mcp_hub_mcp.trust.history import writes as history_writes
from mcp_hub_mcp.trust.model import handle_of
from mcp_hub_mcp.trust.pins.held import servers_with_held_tools
from mcp_hub_mcp.urls import parse_url

_EXPIRES_SOON = timedelta(days=14)
_TIME_LIMIT_SECONDS = 60
_LONG_TIME_LIMIT_SECONDS = 900  # for work that grows with the data: a download, a large Hub, many documents


class Caution(list[Message]):
    """The lines of a check that passed with a warning."""


class FailedError(OperatorError):
    """A check that has several lines to say."""

    def __init__(self, lines: Sequence[Message]) -> None:
        super().__init__(lines[0])
        self.lines = lines


Finding = Message | list[Message] | None


@dataclass(frozen=True)
class Check:
    """One row of the report."""

    title: str
    run: Callable[[Setup, AsyncExitStack], Awaitable[Finding]]
    depends_on: str  # what to look at if it hangs
    seconds: float = _TIME_LIMIT_SECONDS  # how long it may take


def run_check(check: Check, setup: Setup) -> tuple[str, Sequence[Message]]:
    """A check's verdict and its lines, if it applies. Raises `TimeoutError` if it does not end in time.

    The check has a thread and an event loop of its own, so that it can be left behind even while it blocks, as
    it may on a name server or a network drive.
    """
    outcome: Future[tuple[str, Sequence[Message]]] = Future()

    def run() -> None:
        outcome.set_result(asyncio.run(_verdict(check, setup)))

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(check.seconds)


async def _verdict(check: Check, setup: Setup) -> tuple[str, Sequence[Message]]:
    try:
        async with AsyncExitStack() as stack:
            found = await check.run(setup, stack)
    except ExpectedError as error:
        return "FAIL", error.lines if isinstance(error, FailedError) else [error.message]
    except Exception as error:  # one check's surprise must not cost the operator the others
        logging.getLogger(__name__).debug("The %s check failed", check.title, exc_info=True)
        # Its message is not shown, since it may hold a secret.
        return "FAIL", [Message("doctor.surprise", error=type(error).__name__, depends_on=check.depends_on)]
    lines = [found] if isinstance(found, Message) else found or []
    return "warn" if isinstance(found, Caution) else "ok", lines


async def _check_settings(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings = setup.settings
    mistakes = find_mistakes(settings, listens=True)
    warnings = [mistake.message for mistake in mistakes]
    if "catalog" in settings.toolsets and not (setup.demo or settings.url or settings.registry_url):
        raise FailedError([Message("doctor.no_source"), *warnings])
    if any(mistake.is_likely for mistake in mistakes):
        raise FailedError(warnings)
    if warnings:
        return Caution(warnings)
    has_file = await asyncio.to_thread(Path(".env").is_file)
    code = "doctor.settings_with_file" if has_file else "doctor.settings"
    return Message(code, toolsets=", ".join(settings.toolsets))


async def _check_address(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings, cautions = setup.settings, Caution()
    check_authentication(settings)
    try:
        bind(settings).close()
    except OperatorError as error:
        if getattr(error.__context__, "errno", None) != errno.EADDRINUSE:
            raise
        if await _is_another_program(settings):
            raise OperatorError("doctor.port_taken", port=settings.port) from None
        cautions.append(Message("doctor.port_in_use", port=settings.port))
    if settings.exposed and not settings.authenticates:
        cautions.append(Message("doctor.open_to_all", host=settings.host, port=settings.port))
    return cautions or Message("doctor.port_free", host=settings.host, port=settings.port)


async def _is_another_program(settings: Settings) -> bool:
    """Whether what holds our port answers, and not as we do. Silence proves nothing."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = httpx.URL(scheme="https" if settings.tls_cert_file else "http", host=host, port=settings.port)
    # Nothing is sent or trusted, and our certificate names the public host.
    async with httpx.AsyncClient(verify=False, trust_env=False, timeout=2) as client:
        try:
            return NAME not in (await client.get(url.join("/health"))).text
        except httpx.HTTPError:
            return False


async def _check_outgoing_tls(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings = setup.settings
    tls_context(settings.ca_file, verify=True)  # a bad CA file fails here even while checking is off
    if not settings.verify_tls:
        return Caution([Message("doctor.tls_unchecked")])
    if settings.ca_file:
        return Message("doctor.tls_with_ca_file", file=settings.ca_file)
    return Message("doctor.tls")


async def _check_certificate(setup: Setup, stack: AsyncExitStack) -> Finding:
    if not (file := setup.settings.tls_cert_file):
        return None
    try:
        # With a password given, an encrypted key fails instead of asking for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, setup.settings.tls_key_file, "")
        expiry = x509.load_pem_x509_certificates(file.read_bytes())[0].not_valid_after_utc
    except (OSError, ValueError):
        raise OperatorError("doctor.certificate_unusable") from None
    time_left = expiry - datetime.now(UTC)
    if time_left < timedelta(0):
        raise OperatorError("doctor.certificate_expired", file=file, day=expiry)
    if time_left < _EXPIRES_SOON:
        return Caution([Message("doctor.certificate_expires", file=file, day=expiry)])
    return Message("doctor.certificate", file=file, day=expiry)


async def _check_hub(setup: Setup, stack: AsyncExitStack) -> Finding:
    if "catalog" not in setup.settings.toolsets or not (hub := await open_hub(setup, stack)):
        return None
    try:
        url = parse_url(await hub.base()).without_secrets()
    except UpstreamError as error:
        if "url" not in setup.settings.model_fields_set:
            error.add_context("doctor.default_hub")
        raise
    async for _ in hub.read(None):  # a Hub may answer the probe, yet refuse or garble its list
        pass
    if setup.demo:
        return Message("doctor.mock_hub")
    if setup.settings.api_token and url.is_unencrypted:
        return Caution([Message("doctor.hub_token_in_clear", url=str(url))])
    return Message("doctor.hub", url=str(url))


async def _check_registry(setup: Setup, stack: AsyncExitStack) -> Finding:
    if "catalog" not in setup.settings.toolsets or not (registry := await open_registry(setup, stack)):
        return None
    readable, malformed = await registry.sample()
    address = parse_url(setup.settings.registry_url or "")
    url = str(address.without_secrets())
    if setup.settings.registry_token and address.is_unencrypted:
        return Caution([Message("doctor.registry_token_in_clear", url=url)])
    if malformed:
        return Caution(
            [Message("doctor.registry_malformed", url=url, count=malformed, total=readable + malformed)]
        )
    if readable:
        return Message("doctor.registry", url=url)
    return Caution([Message("doctor.registry_empty", url=url)])


async def _check_issuer(setup: Setup, stack: AsyncExitStack) -> Finding:
    if not (issuer := setup.settings.oidc_issuer):
        return None
    url = str(parse_url(issuer).without_secrets())
    verifier = await stack.enter_async_context(OidcVerifier(issuer, setup.settings))
    if not await verifier.signing_keys():
        raise OperatorError("doctor.issuer_without_keys", url=url)
    token_issuer = (await verifier.metadata()).get("access_token_issuer", issuer)  # ADFS has a separate one
    if token_issuer not in (issuer, *setup.settings.oidc_token_issuers):
        raise OperatorError("doctor.other_token_issuer", url=url, name=str(token_issuer)[:200])
    lines, settings = [Message("doctor.issuer", url=url)], setup.settings
    if settings.oidc_client_id:
        lines.append(Message("doctor.redirect_uri", uri=f"{settings.public_url}{CALLBACK_PATH}"))
    # MCP clients must send our address as `resource`, which Entra ID refuses beside a scope of another resource.
    if scopes := [scope for scope in settings.oidc_scopes if resource_of(scope).startswith("api://")]:
        resource, name = f"{settings.public_url}/mcp", scopes[0].rpartition("/")[2]
        return Caution([*lines, Message("doctor.entra_scope", scope=scopes[0], resource=resource, name=name)])
    return lines


async def _check_redis(setup: Setup, stack: AsyncExitStack) -> Finding:
    if not (url := setup.settings.redis_url):
        return None
    with missing_extra("redis", "MCP_HUB_REDIS_URL"):
        from mcp_hub_mcp.transport.sse.relay import Replicas
    replicas = await stack.enter_async_context(Replicas(url.get_secret_value(), Network.of(setup.settings)))
    if replicas.state != "ok":
        raise OperatorError(replicas.problem)
    return Message("doctor.redis")


async def _check_cache(setup: Setup, stack: AsyncExitStack) -> Finding:
    folder = setup.settings.cache_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"doctor")
    except OSError as error:
        raise OperatorError("doctor.cache_unwritable", folder=folder, reason=error.strerror) from None
    found = Message("doctor.cache", folder=folder)
    if "catalog" not in setup.settings.toolsets and not setup.settings.authenticates:
        return found
    # Only the operator knows whether this is another store, or the same one at a new address.
    store = await open_catalog_store(setup, stack)
    if (copy := copy_folder(setup, store)) and not copy.exists() and (others := list(copy.parent.glob("*/"))):
        latest = max(others, key=lambda it: it.stat().st_mtime)
        command = shlex.join(["cp", "-R", str(latest), str(copy)])
        return Caution(
            [found, Message("doctor.copy_of_another_store", store=store.location, command=command)]
        )
    return found


async def _check_history(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings = setup.settings
    if "catalog" not in settings.toolsets or setup.demo:
        return None
    store = await open_catalog_store(setup, stack)
    try:
        version = await store.inspect()
        if version == CATALOG_STORE.stamp.version:
            await store.write(history_writes.lock)
    except ExpectedError as error:
        if settings.usage or settings.serve_registry or "gateway" in settings.toolsets:
            raise
        return Caution([Message("doctor.no_history", cause=error.message)])
    if version == 0:
        copy = copy_folder(setup, store)
        if copy and copy.exists():
            return Caution([Message("doctor.history_lost", store=store.location)])
        return Message("doctor.history_not_begun", store=store.location)
    if version < CATALOG_STORE.stamp.version:
        return Message("doctor.older_format", store=store.location, version=version)

    ledger, changes = await store.read(history_reads.ledger), await store.read(history_reads.change_count)
    servers = counted(len(ledger.records), "server")
    found = Message(
        "doctor.history", store=store.location, servers=servers, changes=counted(changes, "change")
    )
    if (hub := await open_hub(setup, stack)) and (waiting := ledger.waiting_ids(hub.origin)):
        return Caution([found, Message("doctor.launches_waiting", ids=", ".join(map(str, waiting)))])
    return found


async def _check_secret_key(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings, folder = setup.settings, setup.settings.catalog_dir
    if setup.demo or not (
        settings.oidc_client_id or settings.old_secret_key or "gateway" in settings.toolsets
    ):
        return None
    if settings.secret_key or has_replicas(settings) or (folder / KEY_FILE).exists():
        key = lasting_key(settings)
        found = (
            Message("doctor.key_is_set")
            if settings.secret_key
            else Message("doctor.key_is_kept", folder=folder)
        )
    else:
        try:
            check_can_create_in(folder)
        except OSError as error:
            raise OperatorError("runtime.key_not_kept", reason=error.strerror) from None
        key, found = os.urandom(32), Message("doctor.key_not_made", folder=folder)  # as the server's will be
    keys = with_old_key(key, settings)
    if settings.old_secret_key and len(keys) == 1:
        raise OperatorError("doctor.keys_are_the_same")

    from mcp_hub_mcp.gateway.credentials.rotation import census
    from mcp_hub_mcp.gateway.credentials.sealing import Sealer

    try:
        if not (version := await (await open_catalog_store(setup, stack)).inspect()):
            return found
        store = await open_catalog_store(setup, stack, version=version)
        stored = await store.read(census, Sealer(lambda: keys))
    except ExpectedError as error:
        return Caution([found, Message("doctor.credentials_not_read", cause=error.message)])
    if stored.unreadable:
        lines = [Message("doctor.credentials_unreadable", count=stored.unreadable, total=stored.total)]
        if settings.secret_key and (folder / KEY_FILE).exists():
            lines.append(Message("doctor.earlier_key_file", file=folder / KEY_FILE))
        raise FailedError(lines)
    if stored.needing_old_key:
        waiting = Message("doctor.old_key_needed", count=stored.needing_old_key, total=stored.total)
        return Caution([found, waiting])
    opened = [Message("doctor.credentials_open", total=stored.total)] if stored.total else []
    return [found, *opened, *([Message("doctor.old_key_not_needed")] if settings.old_secret_key else [])]


async def _check_memory(setup: Setup, stack: AsyncExitStack) -> Finding:
    if "memory" not in setup.settings.toolsets:
        return None
    check_privacy(setup.settings, shared=setup.settings.exposed)
    store = await stack.enter_async_context(open_store(setup.settings))
    if not await store.inspect():
        return Message("doctor.memory_not_begun", store=store.location)
    count = sum((await store.read(reads.owners)).values())
    await store.write(writes.probe)
    return Message("doctor.memory", store=store.location, count=count)


async def _check_model(setup: Setup, stack: AsyncExitStack) -> Finding:
    if not {"catalog", "memory", "docs"} & set(setup.settings.toolsets):
        return None
    embedder = await open_embedder(setup, stack)
    announced_step = None
    busy_at = time.monotonic()
    while (status := embedder.status).state == "loading":
        if status.step != "starting":
            busy_at = time.monotonic()
        elif time.monotonic() > busy_at + _TIME_LIMIT_SECONDS:  # only a download or a build may take long
            raise OperatorError("doctor.model_did_not_start", seconds=_TIME_LIMIT_SECONDS)
        if status.step not in (announced_step, "starting"):  # a download takes long enough to explain
            announced_step = status.step
            print(f"{'':19}Model: {announced_step}...", file=sys.stderr)
        await asyncio.sleep(0.05)
    if status.state == "failed":
        raise OperatorError("doctor.model_failed", cause=status.reason)
    return (
        Message("doctor.model_off") if status.state == "off" else Message("doctor.model", model=status.model)
    )


async def _check_documents(setup: Setup, stack: AsyncExitStack) -> Finding:
    if "docs" not in setup.settings.toolsets:
        return None
    no_model = Embedder(None, setup.settings.cache_dir)  # parsing needs none
    library = await open_library(setup, stack, no_model)
    await library.wait_until_loaded(indefinitely=True)
    # A skipped file could not be read. An ignored one, such as a hidden file, is left out on purpose.
    skipped = [
        Message("doctor.skipped", name=name, reason=it.reason) for name, it in sorted(library.skipped.items())
    ]
    ignored = [
        Message("doctor.ignored", name=name, reason=it) for name, it in sorted(library.ignored.items())
    ]
    in_part = [
        Message("documents.about_file", source=name, notes=it.notes)
        for name, it in sorted(library.documents.items())
        if it.notes
    ]
    code = "doctor.documents" if library.documents or skipped else "doctor.no_documents"
    lines = [
        Message(code, files=counted(len(library.documents), "file"), folder=library.folder),
        *skipped,
        *in_part,
        *ignored,
    ]
    return Caution(lines) if skipped or not library.documents else lines


async def _check_gateway(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings = setup.settings
    if "gateway" not in settings.toolsets:
        return None
    from mcp_hub_mcp.gateway.service import require_authentication

    require_authentication(settings)
    store = await open_catalog_store(setup, stack)
    is_current = await store.inspect() == CATALOG_STORE.stamp.version
    if not settings.connect_hosts and not setup.demo:
        return Caution([Message("doctor.no_connect_hosts")])
    if is_current and (held := await store.read(_listed_servers_with_held_tools)):
        handles = ", ".join(map(handle_of, held))
        return Caution([Message("doctor.tools_held", servers=handles)])
    return Message("doctor.gateway" if settings.gateway_writes else "doctor.gateway_read_only")


def _listed_servers_with_held_tools(transaction: Transaction) -> list[str]:
    """`approve` cannot reach one that is withdrawn, or whose id is now another's."""
    listed = {record.ref for record in history_reads.ledger(transaction).listed()}
    return [ref for ref in servers_with_held_tools(transaction) if ref in listed]


async def _check_access(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings = setup.settings
    if not settings.access_file:
        return None
    rules = Access(settings).rules
    lines = [Message("doctor.access", file=settings.access_file, rules=counted(rules.count, "rule"))]
    tokens = {f"token:{name}" for name, _ in settings.tokens}
    if unknown := sorted(it for it in rules.named_subjects if it.startswith("token:") and it not in tokens):
        return Caution([*lines, Message("doctor.unknown_tokens", names=", ".join(unknown))])
    return lines


async def _check_oauth_clients(setup: Setup, stack: AsyncExitStack) -> Finding:
    settings = setup.settings
    if not settings.oauth_clients_file:
        return None
    from mcp_hub_mcp.gateway.credentials.oauth import redirect_uri_for
    from mcp_hub_mcp.gateway.credentials.oauth_clients import read_clients
    from mcp_hub_mcp.net.outbound import OutboundPolicy

    lines, cautions = [], []
    policy = OutboundPolicy(settings.connect_hosts)
    site_url = settings.public_url or f"http://localhost:{settings.port}"
    for entry in read_clients(settings.oauth_clients_file):
        servers = ", ".join(map(str, entry.servers))
        if entry.client_id:
            lines.append(
                Message("doctor.oauth_client", id=entry.client_id, issuer=entry.issuer, servers=servers)
            )
        else:
            lines.append(Message("doctor.oauth_issuer", issuer=entry.issuer, servers=servers))
        lines.append(Message("doctor.redirect_uri", uri=redirect_uri_for(entry.issuer, site_url)))
        if not policy.may_allow(host := parse_url(entry.issuer).hostname):
            cautions.append(Message("doctor.oauth_host_not_allowed", host=host))
    if not lines:
        cautions.append(Message("doctor.no_oauth_clients"))
    elif not settings.public_url:
        cautions.append(Message("doctor.oauth_without_public_url"))
    if "gateway" not in settings.toolsets:
        cautions.append(Message("doctor.oauth_without_gateway"))
    return Caution([*lines, *cautions]) if cautions else lines


async def _check_agent(setup: Setup, stack: AsyncExitStack) -> Finding:
    if "agent" not in setup.settings.toolsets:
        return None
    from mcp_hub_mcp.agent import Agent
    from mcp_hub_mcp.toolsets.agent import TOOLS

    await Agent(setup.settings, Toolbox([])).check(TOOLS)  # any tool will do, since none is run
    return Message("doctor.agent", model=setup.settings.llm_model)


CHECKS = (
    Check("Settings", _check_settings, ".env"),
    Check("Address", _check_address, "HOST and PORT"),
    Check("TLS", _check_outgoing_tls, "MCP_HUB_CA_FILE"),
    Check("Certificate", _check_certificate, "MCP_HUB_TLS_CERT_FILE and MCP_HUB_TLS_KEY_FILE"),
    Check("Hub", _check_hub, "MCP_HUB_URL", _LONG_TIME_LIMIT_SECONDS),
    Check("Registry", _check_registry, "MCP_HUB_REGISTRY_URL"),
    Check("OIDC", _check_issuer, "MCP_HUB_OIDC_ISSUER"),
    Check("Redis", _check_redis, "MCP_HUB_REDIS_URL"),
    Check("Cache", _check_cache, "MCP_HUB_CACHE_DIR"),
    Check("History", _check_history, "MCP_HUB_DATABASE_URL or MCP_HUB_DATA_DIR"),
    Check("Secret key", _check_secret_key, "MCP_HUB_DATA_DIR"),
    Check("Gateway", _check_gateway, "MCP_HUB_DATABASE_URL or MCP_HUB_DATA_DIR"),
    Check("Access", _check_access, "MCP_HUB_ACCESS_FILE"),
    Check("OAuth", _check_oauth_clients, "MCP_HUB_OAUTH_CLIENTS_FILE"),
    Check("Memory", _check_memory, "MCP_HUB_DATABASE_URL or RAG_CONTEXT_DATA_DIR"),
    Check("Documents", _check_documents, "DATA_DIR", _LONG_TIME_LIMIT_SECONDS),
    Check("Model", _check_model, "MCP_HUB_EMBEDDING_MODEL", _LONG_TIME_LIMIT_SECONDS),
    Check("Agent", _check_agent, "OPENAI_BASE_URL", _LONG_TIME_LIMIT_SECONDS),
)
