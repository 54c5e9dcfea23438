"""What `doctor` tests. A check is one function and one row of `CHECKS`.

It gets an `App` with no toolset open, and returns what it found, a `Caution`, or None where it does not
apply. It fails by raising an `ExpectedError`, whose message says what to do.
"""

import asyncio
import errno
import re
import ssl
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from cryptography import x509

from mcp_hub_mcp import NAME
from mcp_hub_mcp.app import App
from mcp_hub_mcp.auth.oidc import OidcVerifier
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError, missing_extra
from mcp_hub_mcp.memory import reads, writes
from mcp_hub_mcp.memory.schema import open_store
from mcp_hub_mcp.memory.service import check_privacy
from mcp_hub_mcp.net.network import Network, tls_context
from mcp_hub_mcp.runtime.secret_key import lasting_key
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.settings import Settings, check_authentication
from mcp_hub_mcp.settings.mistakes import find_mistakes
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.transport.listener import bind
from mcp_hub_mcp.trust.history import reads as history_reads
from mcp_hub_mcp.trust.history import writes as history_writes
from mcp_hub_mcp.urls import is_loopback

_EXPIRES_SOON = timedelta(days=14)
_TIME_LIMIT_SECONDS = 60
_LONG_TIME_LIMIT_SECONDS = (
    900  # for work that grows with the data: a download, a large Hub, a folder of documents
)


@dataclass(frozen=True)
class Check:
    """One row of the report."""

    title: str
    run: Callable[[App], Awaitable[str | None]]
    depends_on: str  # what to look at if it hangs
    seconds: float = _TIME_LIMIT_SECONDS  # how long it may take


class Caution(str):
    """The message of a check that passed with a warning."""


async def _check_settings(app: App) -> str:
    settings = app.settings
    mistakes = find_mistakes(settings, listens=True)
    warnings = [str(mistake.message) for mistake in mistakes]
    if "catalog" in settings.toolsets and not (app.demo or settings.url or settings.registry_url):
        problem = "The catalog has no source. Set MCP_HUB_URL or MCP_HUB_REGISTRY_URL."
        raise OperatorError("\n".join([problem, *warnings]))
    if any(mistake.is_likely for mistake in mistakes):
        raise OperatorError("\n".join(warnings))
    if warnings:
        return Caution("\n".join(warnings))
    has_file = await asyncio.to_thread(Path(".env").is_file)
    origin = "the environment and .env" if has_file else "the environment"
    return f"Read from {origin}. Toolsets: {', '.join(settings.toolsets)}."


async def _check_address(app: App) -> str:
    settings = app.settings
    cautions = []
    check_authentication(settings)
    try:
        bind(settings).close()
    except OperatorError as error:
        if getattr(error.__context__, "errno", None) != errno.EADDRINUSE:
            raise
        if await _is_another_program(settings):
            raise OperatorError(f"Port {settings.port} is in use by another program. Change PORT.") from None
        cautions.append(f"Port {settings.port} is in use. Unless that is this server, change PORT.")
    if app.shared and not settings.authenticates:
        cautions.append(
            f"Anyone who can reach {settings.host}:{settings.port} can call every tool. "
            "Set MCP_HUB_TOKENS or MCP_HUB_OIDC_ISSUER."
        )
    return Caution("\n".join(cautions)) if cautions else f"{settings.host}:{settings.port} is free."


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


async def _check_outgoing_tls(app: App) -> str:
    settings = app.settings
    tls_context(settings.ca_file, verify=True)  # a bad CA file fails here even while checking is off
    if not settings.verify_tls:
        return Caution(
            "Upstream certificates are not checked. Unset MCP_HUB_VERIFY_TLS, and set MCP_HUB_CA_FILE."
        )
    also = f", and {settings.ca_file}" if settings.ca_file else ""
    return f"Upstream certificates are checked against the system's and the public roots{also}."


async def _check_certificate(app: App) -> str | None:
    if not (file := app.settings.tls_cert_file):
        return None
    try:
        # With a password given, an encrypted key fails instead of asking for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, app.settings.tls_key_file, "")
        expiry = x509.load_pem_x509_certificates(file.read_bytes())[0].not_valid_after_utc
    except (OSError, ValueError):
        raise OperatorError(
            "The certificate cannot be used. Set MCP_HUB_TLS_CERT_FILE to a readable PEM certificate, "
            "and MCP_HUB_TLS_KEY_FILE to its own unencrypted key."
        ) from None
    time_left = expiry - datetime.now(UTC)
    if time_left < timedelta(0):
        raise OperatorError(f"{file} expired on {expiry:%Y-%m-%d}. Renew it, and restart the server.")
    if time_left < _EXPIRES_SOON:
        return Caution(f"{file} expires on {expiry:%Y-%m-%d}. Renew it, and restart the server.")
    return f"{file} matches its key, and expires on {expiry:%Y-%m-%d}."


async def _check_hub(app: App) -> str | None:
    if "catalog" not in app.settings.toolsets or not (hub := await app.hub()):
        return None
    try:
        base = _without_credentials(await hub.base())
    except UpstreamError as error:
        if "url" in app.settings.model_fields_set:
            raise
        raise OperatorError(
            f"{error} That address is only the default: set MCP_HUB_URL to your Hub or to none, or try --demo."
        ) from None
    async for _ in hub.read(None):  # a Hub may answer the probe, yet refuse or garble its list
        pass
    if app.demo:
        return "The bundled mock Hub answers, with sample data."
    if app.settings.api_token and _is_unencrypted(base):
        return Caution(f"The API is at {base}, so the token travels in clear. Use https:// in MCP_HUB_URL.")
    return f"The API is at {base}."


async def _check_registry(app: App) -> str | None:
    if "catalog" not in app.settings.toolsets or not (registry := await app.registry()):
        return None
    readable, malformed = await registry.sample()
    url = _without_credentials(app.settings.registry_url or "")
    found = f"The v0.1 API answers at {url}"
    if app.settings.registry_token and _is_unencrypted(url):
        return Caution(f"{found}, so the token travels in clear. Use https:// in MCP_HUB_REGISTRY_URL.")
    if malformed:
        return Caution(f"{found}, but {malformed} of its first {readable + malformed} records are malformed.")
    return f"{found}." if readable else Caution(f"{found}, but lists no server.")


async def _check_issuer(app: App) -> str | None:
    if not (issuer := app.settings.oidc_issuer):
        return None
    async with OidcVerifier(issuer, app.settings) as verifier:
        if not await verifier.signing_keys():
            raise OperatorError(
                f"{_without_credentials(issuer)} publishes no signing key. Check MCP_HUB_OIDC_ISSUER."
            )
        token_issuer = (await verifier.metadata()).get(
            "access_token_issuer", issuer
        )  # ADFS has a separate one
    if token_issuer not in (issuer, *app.settings.oidc_token_issuers):
        raise OperatorError(
            f"{_without_credentials(issuer)} signs access tokens as {str(token_issuer)[:200]!r}. "
            "Add that to MCP_HUB_OIDC_TOKEN_ISSUERS."
        )
    return f"{_without_credentials(issuer)} publishes its signing keys."


async def _check_redis(app: App) -> str | None:
    if not (url := app.settings.redis_url):
        return None
    with missing_extra("redis", "MCP_HUB_REDIS_URL"):
        from mcp_hub_mcp.transport.sse.relay import Replicas
    async with Replicas(url.get_secret_value(), Network.of(app.settings)) as replicas:
        if replicas.state != "ok":
            raise OperatorError(replicas.problem)
    return "Connected."


async def _check_cache(app: App) -> str:
    folder = app.settings.cache_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"doctor")
    except OSError as error:
        raise OperatorError(
            f"Cannot write to {folder}: {error.strerror}. "
            "Set MCP_HUB_CACHE_DIR to a folder that this user may write to."
        ) from None
    return f"{folder} is writable."


async def _check_history(app: App) -> str | None:
    if "catalog" not in app.settings.toolsets or app.demo:
        return None
    store = await app.catalog_store()
    try:
        await store.write(history_writes.probe)
    except ExpectedError as error:
        settings = app.settings
        if settings.usage or settings.serve_registry or "gateway" in settings.toolsets:
            raise
        return Caution(
            f"{error} Until then the catalog works without history, and cannot warn of a changed launch."
        )
    servers, changes, waiting = await store.read(history_reads.totals)
    kept = f"{counted(servers, 'server')} and {counted(changes, 'change')}"
    found = f"{store.location} can be read and written. It has {kept}."
    if waiting:
        ids = ", ".join(map(str, waiting))
        return Caution(f"{found}\nChanged launches that await `{NAME} approve ID`: {ids}.")
    return found


async def _check_secret_key(app: App) -> str | None:
    settings = app.settings
    if app.demo or not (settings.oidc_client_id or "gateway" in settings.toolsets):
        return None
    lasting_key(settings)
    return "MCP_HUB_SECRET_KEY is set." if settings.secret_key else f"It is kept in {settings.catalog_dir}."


async def _check_memory(app: App) -> str | None:
    if "memory" not in app.settings.toolsets:
        return None
    check_privacy(app.settings, shared=app.shared)
    async with open_store(app.settings) as store:
        count = sum((await store.read(reads.owners)).values())
        await store.write(writes.probe)
    return f"{store.location} can be read and written. Memories: {count:,}."


async def _check_model(app: App) -> str | None:
    if not {"catalog", "memory", "docs"} & set(app.settings.toolsets):
        return None
    embedder = await app.embedder()
    announced_step = None
    busy_at = time.monotonic()
    while (status := embedder.status).state == "loading":
        if status.step != "starting":
            busy_at = time.monotonic()
        elif time.monotonic() > busy_at + _TIME_LIMIT_SECONDS:  # only a download or a build may take long
            raise OperatorError(
                f"It did not start within {_TIME_LIMIT_SECONDS} s. Check MCP_HUB_EMBEDDING_MODEL."
            )
        if status.step not in (announced_step, "starting"):  # a download takes long enough to explain
            announced_step = status.step
            print(f"{'':19}Model: {announced_step}...", file=sys.stderr)
        await asyncio.sleep(0.05)
    if status.state == "off":
        return "Turned off: search uses keywords only."
    if status.state == "failed":
        raise OperatorError(
            f"{status.reason} Until then search uses keywords only; MCP_HUB_EMBEDDING_MODEL=none makes that "
            "the choice."
        )
    return f"{status.model} loads and runs."


async def _check_documents(app: App) -> str | None:
    if "docs" not in app.settings.toolsets:
        return None
    library = await app.library(Embedder(None, app.settings.cache_dir))  # parsing is the test: no model
    await library.wait_until_loaded(indefinitely=True)
    found = f"{counted(len(library.documents), 'file')} in {library.folder} can be searched."
    skipped = [f"Skipped {name}: {why.reason}." for name, why in sorted(library.skipped.items())]
    ignored = [f"Ignored {name}: {reason}." for name, reason in sorted(library.ignored.items())]
    if not library.documents and not skipped:
        found += " Add some, or set DATA_DIR to another folder."
    report = "\n".join([found, *skipped, *ignored])
    # A skipped file could not be read. An ignored one, such as a hidden file, is left out on purpose.
    return Caution(report) if skipped or not library.documents else report


async def _check_gateway(app: App) -> str | None:
    settings = app.settings
    if "gateway" not in settings.toolsets:
        return None
    from mcp_hub_mcp.gateway.service import require_authentication
    from mcp_hub_mcp.trust.pins.approval import servers_with_held_tools

    require_authentication(settings, shared=app.shared)
    held = await servers_with_held_tools(await app.catalog_store())
    if not settings.connect_hosts and not app.demo:
        return Caution("MCP_HUB_CONNECT_HOSTS is empty, so no server can be called. List their hosts there.")
    if held:
        keys = ", ".join(ref.partition(":")[2] for ref in held)
        return Caution(
            f"New or changed tools are held at these servers: {keys}. `{NAME} approve ID` shows them."
        )
    return f"{'All' if settings.gateway_writes else 'Only read-only'} tools can be called, and none is held."


async def _check_agent(app: App) -> str | None:
    if "agent" not in app.settings.toolsets:
        return None
    from mcp_hub_mcp.agent import Agent
    from mcp_hub_mcp.toolsets.agent import TOOLS

    await Agent(app.settings, app.toolbox).check(TOOLS)  # any tool will do, since none is run
    return f"{app.settings.llm_model} answers a request that offers tools."


def _is_unencrypted(url: str) -> bool:
    """Whether a request to `url` crosses a network in clear."""
    return url.startswith("http:") and not is_loopback(urlsplit(url).hostname or "")


def _without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)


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
    Check("Memory", _check_memory, "MCP_HUB_DATABASE_URL or RAG_CONTEXT_DATA_DIR"),
    Check("Documents", _check_documents, "DATA_DIR", _LONG_TIME_LIMIT_SECONDS),
    Check("Model", _check_model, "MCP_HUB_EMBEDDING_MODEL", _LONG_TIME_LIMIT_SECONDS),
    Check("Agent", _check_agent, "OPENAI_BASE_URL", _LONG_TIME_LIMIT_SECONDS),
)
