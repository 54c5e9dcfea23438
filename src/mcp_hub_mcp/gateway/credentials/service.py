"""Users' credentials: given on the site, and sent by the gateway on their behalf."""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import quote

import httpx2
from mcp.client.oauth import OAuthError

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.gateway.credentials.access import Access, CredentialsNeededError
from mcp_hub_mcp.gateway.credentials.connections import Connection, Connections
from mcp_hub_mcp.gateway.credentials.oauth import ServerOAuth
from mcp_hub_mcp.gateway.credentials.oauth_store import SealedOAuthStore
from mcp_hub_mcp.gateway.credentials.sealing import Sealer
from mcp_hub_mcp.gateway.credentials.values import BadValueError, address_of, checked, fields_of, filled
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.logs import audit
from mcp_hub_mcp.runtime.secret_key import has_replicas, lasting_key
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.trust.model import Server

logger = logging.getLogger(__name__)

CONNECTIONS_PATH = "/connections"

_REVOKE_SECONDS = 10


def path_of(server_ref: str) -> str:
    """The page on which a user connects to a server."""
    return f"{CONNECTIONS_PATH}/{quote(server_ref, safe=':/')}"


def fingerprint(owner: str) -> str:
    """Stands for a caller in a link, so that the page can tell when someone else is signed in. It grants nothing."""
    return hashlib.sha256(owner.encode()).hexdigest()[:8]


class Credentials:
    """Every user's connections. `transport` must be the guarded one, and stays its owner's to close."""

    def __init__(
        self,
        store: Store,
        transport: httpx2.AsyncBaseTransport,
        settings: Settings,
        site_url: str | None,
        *,
        demo: bool = False,
    ) -> None:
        self.site_url = (
            site_url  # where links lead: None over stdio, and "" if the site's address is not known
        )
        self._store = store
        # The demo's store ends with the process, and so may its key.
        self._sealer = Sealer(secrets.token_bytes if demo else partial(lasting_key, settings))
        self._connections = Connections(store, self._sealer, has_replicas=has_replicas(settings))
        self._oauth_store = SealedOAuthStore(store, self._sealer)
        self._oauth = ServerOAuth(self._oauth_store, transport)
        if has_replicas(settings):  # otherwise the key's file is left unmade until it is needed
            try:
                self.require_key()
            except OperatorError as error:
                logger.warning("%s Until then, users cannot give the gateway their credentials.", error)

    async def access_for(self, owner: str, server: Server, launch: Launch) -> Access:
        """What to connect with, as `owner`. Raises `CredentialsNeededError` if the launch asks for more."""
        connection = await self._connections.recent(owner, server.ref)
        # `code` is what the user is told if the server turns out to want more than we have.
        if connection is None:
            code = "credentials.none"
        elif connection.address != address_of(launch):
            code, connection = "credentials.server_moved", None
        elif connection.kind is None:
            code, connection = "credentials.unreadable", None
        else:
            code = "credentials.refused"

        with_oauth = connection is not None and connection.kind == "oauth"
        parts = filled(launch, connection.values if connection else {}, with_oauth=with_oauth)
        if parts is None:
            raise self._needed(owner, server, "credentials.incomplete" if connection else code)
        refused = partial(self._needed, owner, server, code)
        revision = connection.revision if connection else ""
        if not with_oauth:
            return Access(parts, revision, refused)
        auth = self._oauth.auth(owner, server.ref, parts.url)
        return Access(parts, revision, refused, auth, partial(self._oauth.note_challenge, auth))

    def require_key(self) -> None:
        """Raises `OperatorError` if there is no secret key, without which nothing can be saved."""
        _ = self._sealer.cipher

    async def connections_of(self, owner: str) -> list[Connection]:
        return await self._connections.of(owner)

    async def connected(self, owner: str) -> set[str]:
        """The refs of the servers that a user has a connection to."""
        return {connection.server for connection in await self._connections.of(owner) if connection.kind}

    async def connection(self, owner: str, server_ref: str) -> Connection | None:
        return await self._connections.get(owner, server_ref)

    async def save(self, owner: str, server: Server, launch: Launch, given: Mapping[str, str]) -> None:
        """Keeps the values that a user entered, in place of any earlier connection. Raises `BadValueError`."""
        values = checked(launch, given)
        if not values:
            raise BadValueError("connection.value_missing", field=fields_of(launch)[0].name)
        earlier = await self._connections.get(owner, server.ref)
        await self._put(Connection(owner, server.ref, server.name, address_of(launch), "values", values))
        if earlier:
            await self._forget_tokens(earlier)

    async def start_authorization(
        self,
        owner: str,
        server: Server,
        launch: Launch,
        given: Mapping[str, str],
        redirect_uri: str,
        session: str,
    ) -> str:
        """The URL at which the user signs in to a server. Raises `BadValueError` or the SDK's `OAuthError`.

        `given` has the values that the launch needs besides a token, such as a part of its URL.
        """
        values = checked(launch, given, with_oauth=True)
        parts = filled(launch, values, with_oauth=True)
        assert parts  # since none is missing
        data = {
            "server": server.ref,
            "server_name": server.name,
            "address": address_of(launch),
            "values": values,
        }
        auth = self._oauth.auth(owner, server.ref, parts.url)
        return await self._oauth.start(auth, redirect_uri, session, data)

    async def finish_authorization(self, owner: str, callback_url: str, session: str) -> str:
        """Keeps the connection that the issuer's answer completes, and returns its server's ref."""
        result = await self._oauth.finish(owner, callback_url, session)
        data = result.data
        if not result.repeated:  # or reloading the page would bring back a connection that was removed
            listing = (data["server"], data["server_name"], data["address"])
            await self._put(Connection(owner, *listing, "oauth", data["values"], result.server_url))
        return str(data["server"])

    async def remove(self, owner: str, server_ref: str) -> None:
        """Deletes a connection, and asks the issuer to revoke its tokens."""
        if connection := await self._connections.get(owner, server_ref):
            await self._connections.delete(owner, server_ref)
            _record("removed", connection)
            await self._forget_tokens(connection)
            await self._store.scrub()

    async def _put(self, connection: Connection) -> None:
        await self._connections.put(connection)
        _record("saved", connection)

    async def _forget_tokens(self, connection: Connection) -> None:
        if connection.kind == "oauth":
            auth = self._oauth.auth(connection.owner, connection.server, connection.oauth_url)
            with suppress(OAuthError, TimeoutError):  # an issuer that is down must not keep them stored
                async with asyncio.timeout(_REVOKE_SECONDS):
                    await auth.delete_tokens()
        await self._oauth_store.delete_all(connection.owner, connection.server)

    def _needed(self, owner: str, server: Server, code: str) -> CredentialsNeededError:
        """The error that tells a user where to give their credentials. `code` says why they must."""
        self._connections.forget_recent(owner, server.ref)  # they may save them through another replica
        problem, path = Message(code, server=server.name), path_of(server.ref)
        try:
            self.require_key()
        except OperatorError as error:
            return CredentialsNeededError(
                Message("credentials.no_key", problem=problem, cause=error.message), None
            )
        if self.site_url is None:
            return CredentialsNeededError(Message("credentials.no_site", problem=problem, path=path), None)
        link = f"{self.site_url}{path}?for={fingerprint(owner)}"
        shown = link if self.site_url else Message("credentials.relative_link", path=link)
        return CredentialsNeededError(Message("credentials.open_link", problem=problem, link=shown), link)


def _record(action: str, connection: Connection) -> None:
    fields = {"event": f"connection_{action}", "caller": connection.owner, "server": connection.server}
    audit.info(
        "%s %s their connection to %s", connection.owner, action, connection.server, extra={"fields": fields}
    )
