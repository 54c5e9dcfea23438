"""Users' credentials: given on the site, and sent by the gateway on their behalf."""

import asyncio
import hashlib
import logging
import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NoReturn
from urllib.parse import quote

import httpx2
from mcp.client.oauth import Challenge, OAuthError

from mcp_hub_mcp.errors import ExpectedError, OperatorError
from mcp_hub_mcp.gateway.credentials.access import Access, CredentialsNeededError, Refusal
from mcp_hub_mcp.gateway.credentials.connections import Connection, Connections, Outcome
from mcp_hub_mcp.gateway.credentials.oauth import ServerOAuth, StartedSignIn
from mcp_hub_mcp.gateway.credentials.oauth_clients import read_clients
from mcp_hub_mcp.gateway.credentials.oauth_store import SealedOAuthStore
from mcp_hub_mcp.gateway.credentials.rotation import reseal
from mcp_hub_mcp.gateway.credentials.sealing import Sealer
from mcp_hub_mcp.gateway.credentials.values import (
    BadValueError,
    address_of,
    checked,
    fields_of,
    filled,
    with_saved,
)
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.logs import audit
from mcp_hub_mcp.runtime.secret_key import has_replicas, lasting_key, with_old_key
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.trust.model import Server

logger = logging.getLogger(__name__)

CONNECTIONS_PATH = "/connections"

# A connection as it is now. It is sent, and is not known to fail, in the `USABLE` states.
State = Outcome | Literal["expired", "incomplete", "moved", "unreadable"]
USABLE: tuple[State, ...] = ("accepted", "untried")

# Opens a session with these credentials, or raises what a call would.
Handshake = Callable[[Launch, Access], Awaitable[None]]

_REVOKE_SECONDS = 10
_HANDSHAKE_SECONDS = 10
_MAX_REMEMBERED = 1000
_RESEAL_SECONDS = 30  # during a rotation, as replicas that lack the new key go on writing
_QUIET_RESEAL_SECONDS = 3600
_NOTE_SECONDS = 0.5  # a call's answer waits no longer for the store to take note of it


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
        # By owner and server, with what each was made from. Filling a launch in for each call would be costly.
        self._last_access: dict[tuple[str, str], tuple[object, Access]] = {}
        # The demo's store ends with the process, and so may its key.
        self._sealer = Sealer(
            lambda: [secrets.token_bytes()] if demo else with_old_key(lasting_key(settings), settings)
        )
        self._is_rotating = settings.old_secret_key is not None
        self._connections = Connections(store, self._sealer, has_replicas=has_replicas(settings))
        self._oauth_store = SealedOAuthStore(store, self._sealer)
        clients = read_clients(settings.oauth_clients_file)
        self._oauth = ServerOAuth(self._oauth_store, transport, clients, settings.public_url)
        if has_replicas(settings):  # otherwise the key's file is left unmade until it is needed
            try:
                self.require_key()
            except OperatorError as error:
                logger.warning("%s Until then, users cannot give the gateway their credentials.", error)

    async def access_for(self, owner: str, server: Server, launch: Launch) -> Access:
        """What to connect with, as `owner`. Raises `CredentialsNeededError` if the launch asks for more."""
        connection = await self._connections.recent(owner, server.ref)
        made_from, access = self._last_access.get((owner, server.ref), (None, None))
        if access is None or made_from != (server.name, launch, connection):
            access = self._access(owner, server, launch, connection)
            if len(self._last_access) >= _MAX_REMEMBERED:
                self._last_access.clear()
            self._last_access[owner, server.ref] = ((server.name, launch, connection), access)
        return access

    async def note_success(self, owner: str, server: Server) -> None:
        """Records that a tool has answered this user, which is the best proof of their connection."""
        connection = self._connections.last_read(owner, server.ref)
        if connection and connection.kind and connection.outcome != "accepted":
            with suppress(ExpectedError, TimeoutError):
                async with asyncio.timeout(_NOTE_SECONDS):
                    await self._connections.set_outcome(connection, "accepted")

    async def note_refusal(self, owner: str, server: Server, error: CredentialsNeededError) -> None:
        """Records that a server has refused this user, for the pages and searches, and for their next sign-in."""
        if error.refusal is None:
            return
        address, revision, challenge = error.refusal
        with suppress(ExpectedError, TimeoutError):  # the user must still be told to connect
            async with asyncio.timeout(_NOTE_SECONDS):
                if challenge:
                    await self._oauth.note_challenge(owner, server.ref, address, challenge)
                if challenge and challenge.insufficient_scope:  # the connection still serves the other tools
                    return
                connection = await self._connections.get(owner, server.ref) if revision else None
                if connection and connection.revision == revision and connection.outcome != "refused":
                    await self._connections.set_outcome(connection, "refused")

    def require_key(self) -> None:
        """Raises `OperatorError` if there is no secret key, without which nothing can be saved."""
        _ = self._sealer.ciphers

    async def keep_resealing(self) -> NoReturn:
        while True:
            pause = _RESEAL_SECONDS if self._is_rotating else _QUIET_RESEAL_SECONDS
            try:
                await reseal(self._store, self._sealer)
            except ExpectedError:  # the faults of the store and of the key reach those who call
                pause = _RESEAL_SECONDS
            await asyncio.sleep(pause)

    async def connections_of(self, owner: str) -> list[Connection]:
        return await self._connections.of(owner)

    async def connection(self, owner: str, server_ref: str) -> Connection | None:
        return await self._connections.get(owner, server_ref)

    async def state_of(self, connection: Connection, launch: Launch | None) -> State:
        """What is known of a connection without contacting anyone. `launch` is the one that would be called."""
        if connection.kind is None:
            return "unreadable"
        with_oauth = connection.kind == "oauth"
        if launch and connection.address != address_of(launch):
            return "moved"
        if launch and filled(launch, connection.values, with_oauth=with_oauth) is None:
            return "incomplete"
        if with_oauth:
            auth = self._oauth.auth(connection.owner, connection.server, connection.oauth_url)
            with suppress(OAuthError):
                if (await auth.status()).state != "authorized":
                    return "expired"
        return connection.outcome

    async def saved_values(self, owner: str, server: Server, launch: Launch) -> dict[str, str]:
        """What the user has entered for this address, by each field's `place`."""
        connection = await self._connections.get(owner, server.ref)
        return connection.values if connection and connection.address == address_of(launch) else {}

    async def save(
        self,
        owner: str,
        server: Server,
        launch: Launch,
        given: Mapping[str, str],
        *,
        cleared: Collection[str] = (),
        handshake: Handshake | None = None,
    ) -> None:
        """Keeps the values that a user entered, with the saved ones that they left alone. Raises `BadValueError`.

        Values that the server refuses in the `handshake` are not kept, so a typing mistake costs no working key.
        """
        saved = await self.saved_values(owner, server, launch)
        values = checked(launch, with_saved(launch, given, saved, cleared))
        if not values:
            raise BadValueError("connection.value_missing", field=fields_of(launch)[0].label)
        connection = Connection(owner, server.ref, server.name, address_of(launch), "values", values)
        outcome = await self._tried(connection, server, launch, handshake) if handshake else "untried"
        if outcome == "refused":
            raise BadValueError("connection.values_refused")
        earlier = await self._connections.get(owner, server.ref)
        await self._put(replace(connection, outcome=outcome))
        if earlier and earlier.kind != "values":
            await self._forget_tokens(earlier)

    async def check(self, owner: str, server: Server, launch: Launch, handshake: Handshake) -> Outcome:
        """Tries the user's connection now, and records what the server made of it."""
        connection = await self._connections.get(owner, server.ref)
        if not (connection and connection.kind and connection.address == address_of(launch)):
            return "untried"
        outcome = await self._tried(connection, server, launch, handshake)
        if outcome != "untried":
            await self._connections.set_outcome(connection, outcome)
        return outcome

    async def start_authorization(
        self,
        owner: str,
        server: Server,
        launch: Launch,
        given: Mapping[str, str],
        redirect_uri: str,
        session: str,
        *,
        cleared: Collection[str] = (),
    ) -> str:
        """The URL at which the user signs in to a server. Raises `BadValueError` or the SDK's `OAuthError`.

        `given` has the values that the launch needs besides a token, such as a part of its URL.
        """
        saved = await self.saved_values(owner, server, launch)
        values = checked(launch, with_saved(launch, given, saved, cleared), with_oauth=True)
        parts = filled(launch, values, with_oauth=True)
        assert parts  # since none is missing
        data = {
            "server": server.ref,
            "server_name": server.name,
            "address": address_of(launch),
            "values": values,
        }
        auth = self._oauth.auth(owner, server.ref, parts.url)
        return await self._oauth.start(auth, address_of(launch), redirect_uri, session, data)

    async def remember_sign_in(self, owner: str, started: StartedSignIn) -> None:
        """Lets the pages before and after the issuer's find a sign-in by its `state`, on any replica."""
        await self._oauth.remember(owner, started)

    async def started_sign_in(self, owner: str, state: str, *, forget: bool = False) -> StartedSignIn | None:
        return await self._oauth.started(owner, state, forget=forget)

    async def finish_authorization(self, owner: str, callback_url: str, session: str) -> str:
        """Keeps the connection that the issuer's answer completes, and returns its server's ref."""
        result = await self._oauth.finish(owner, callback_url, session)
        data = result.data
        if not result.repeated:  # or reloading the page would bring back a connection that was removed
            listing = (data["server"], data["server_name"], data["address"])
            await self._put(Connection(owner, *listing, "oauth", data["values"], result.server_url))
        return str(data["server"])

    async def remove(self, owner: str, server_ref: str) -> Connection | None:
        """Deletes a connection and returns it, and asks the issuer to revoke its tokens."""
        if connection := await self._connections.get(owner, server_ref):
            await self._connections.delete(owner, server_ref)
            self._last_access.pop((owner, server_ref), None)
            _record("removed", connection)
            await self._forget_tokens(connection)
            await self._store.scrub()
        return connection

    async def remove_all(self, owner: str) -> list[tuple[Connection, bool]]:
        """Deletes all that a user has given. Returns each connection, and whether an issuer revoked its tokens."""

        async def removed(connection: Connection) -> tuple[Connection, bool]:
            is_revoked = await self._forget_tokens(connection)
            await self._connections.delete(owner, connection.server)
            return connection, is_revoked

        outcomes = await asyncio.gather(*map(removed, await self._connections.of(owner)))
        await self._oauth_store.delete_all_of(owner)
        return outcomes

    def _access(self, owner: str, server: Server, launch: Launch, connection: Connection | None) -> Access:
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
        revision = connection.revision if connection else ""

        def refused(challenge: Challenge | None) -> CredentialsNeededError:
            error = self._needed(owner, server, code)
            error.refusal = Refusal(address_of(launch), revision, challenge)
            return error

        oauth = self._oauth.auth(owner, server.ref, parts.url) if with_oauth else None
        return Access(parts, revision, refused, oauth)

    async def _tried(
        self, connection: Connection, server: Server, launch: Launch, handshake: Handshake
    ) -> Outcome:
        """What the server makes of a connection. A failure that says nothing of the credentials leaves it untried."""
        try:
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                await handshake(launch, self._access(connection.owner, server, launch, connection))
        except CredentialsNeededError as error:
            await self.note_refusal(connection.owner, server, error)
            return "refused"
        except (ExpectedError, TimeoutError):
            return "untried"
        return "accepted"

    async def _put(self, connection: Connection) -> None:
        await self._connections.put(connection)
        _record("saved", connection)

    async def _forget_tokens(self, connection: Connection) -> bool:
        """Returns whether an issuer has confirmed that it revoked them."""
        is_revoked = False
        if connection.kind == "oauth":
            auth = self._oauth.auth(connection.owner, connection.server, connection.oauth_url)
            with suppress(OAuthError, TimeoutError):  # an issuer that is down must not keep them stored
                async with asyncio.timeout(_REVOKE_SECONDS):
                    is_revoked = await auth.delete_tokens()
        await self._oauth_store.delete_all(connection.owner, connection.server)
        return is_revoked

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
