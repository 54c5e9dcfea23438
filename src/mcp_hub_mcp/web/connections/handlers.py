"""The pages on which a user connects to a server, sees their connections, and removes one."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from mcp.client.oauth import AuthorizationFailedError, OAuthError
from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.access.rules import whom_to_ask
from mcp_hub_mcp.errors import ExpectedError, OperatorError
from mcp_hub_mcp.gateway.credentials.connections import Connection
from mcp_hub_mcp.gateway.credentials.service import CONNECTIONS_PATH, fingerprint
from mcp_hub_mcp.gateway.credentials.values import BadValueError, address_of, fields_of
from mcp_hub_mcp.gateway.service import Gateway
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.asgi import identity_of, owner_of
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.warnings import warnings_about
from mcp_hub_mcp.urls import parse_url
from mcp_hub_mcp.usecases.resolve import resolve_ref
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.connections.problems import PROBLEMS, problem_of, why_not_called
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.sign_in.forms import checked_form, csrf_token, render_form

logger = logging.getLogger(__name__)

# The SDK fills this in, so that each issuer has an address of its own and cannot answer for another.
CALLBACK_PATH = CONNECTIONS_PATH + "/oauth/{issuer_hash}/callback"
_DISCOVERY_SECONDS = 25
_FIELD_PREFIX = "value."  # keeps a listing's names apart from the form's own


class _Row(NamedTuple):
    """A connection as the pages show it."""

    connection: Connection
    saved_at: datetime
    fault: Message | None  # why it is not sent, if it is not


class ConnectionPages:
    """The handlers. Each acts only on the connections of whoever is signed in."""

    def __init__(self, frame: Frame, services: Services, gateway: Gateway) -> None:
        self._frame = frame
        self._settings = frame.site.settings
        self._credentials = gateway.credentials
        self._services = services
        self._gateway = gateway

    async def show_all(self, request: Request) -> Response:
        connections = await self._credentials.connections_of(owner_of(request.scope))
        return render_form(
            self._frame,
            request,
            "connections/list.html",
            rows=[await self._row(connection) for connection in connections],
            problem=PROBLEMS.get(request.query_params.get("problem", "")),
            has_removed="removed" in request.query_params,
        )

    async def remove(self, request: Request) -> Response:
        form = await checked_form(request, self._settings)
        await self._credentials.remove(owner_of(request.scope), form.get("server", "").replace("\0", ""))
        return self._frame.redirect(self._frame.link(CONNECTIONS_PATH, removed="yes"))

    async def show(self, request: Request) -> Response:
        server, launch = await self._server_to_connect(request)
        problem = PROBLEMS.get(request.query_params.get("problem", ""))
        return await self._form(request, server, launch, 200, problem)

    async def connect(self, request: Request) -> Response:
        """Saves the values that were entered, or starts the server's OAuth."""
        form = await checked_form(request, self._settings)
        server, launch = await self._server_to_connect(request)
        if form.get("address") != launch.url:
            moved = Message("connection.moved_meanwhile")
            return await self._form(request, server, launch, 409, moved)
        given = {
            name.removeprefix(_FIELD_PREFIX): value
            for name, value in form.items()
            if name.startswith(_FIELD_PREFIX)
        }
        try:
            if form.get("way") == "oauth":
                return await self._start_authorization(request, server, launch, given)
            await self._credentials.save(owner_of(request.scope), server, launch, given)
        except BadValueError as error:
            return await self._form(request, server, launch, 400, error.message, given)
        return self._back_to(server.ref, saved="yes")

    async def finish_authorization(self, request: Request) -> Response:
        query = request.scope["query_string"].decode("latin-1")
        callback_url = f"{self._frame.base_url(request)}{quote(request.scope['path'])}?{query}"
        session = csrf_token(request, self._settings) or "none"
        try:
            server_ref = await self._credentials.finish_authorization(
                owner_of(request.scope), callback_url, session
            )
        except OAuthError as error:
            data = error.data if isinstance(error, AuthorizationFailedError) else None
            return self._back_to(data["server"] if data else "", problem=problem_of(error))
        return self._back_to(server_ref, saved="yes")

    async def _start_authorization(
        self, request: Request, server: Server, launch: Launch, given: Mapping[str, str]
    ) -> Response:
        """Shows a link to the issuer. The server chose that address, so the user sees it before they go there."""
        owner, session = owner_of(request.scope), csrf_token(request, self._settings)
        redirect_uri = self._frame.base_url(request) + CALLBACK_PATH
        try:
            async with asyncio.timeout(_DISCOVERY_SECONDS):
                url = await self._credentials.start_authorization(
                    owner, server, launch, given, redirect_uri, session
                )
        except OAuthError as error:
            return self._back_to(server.ref, problem=problem_of(error))
        except TimeoutError:
            return self._back_to(server.ref, problem="unreachable")
        return self._frame.render(
            request, "connections/leave.html", server=server, url=url, host=parse_url(url).host_and_port
        )

    async def _form(
        self,
        request: Request,
        server: Server,
        launch: Launch,
        status: int,
        problem: Message | None,
        given: Mapping[str, str] | None = None,
    ) -> Response:
        owner = owner_of(request.scope)
        connection = await self._credentials.connection(owner, server.ref)
        fields, oauth_fields = fields_of(launch), fields_of(launch, with_oauth=True)
        return render_form(
            self._frame,
            request,
            "connections/form.html",
            status,
            server=server,
            address=launch.url,
            warnings=warnings_about(server, launch),
            row=connection and await self._row(connection),
            problem=problem,
            has_saved="saved" in request.query_params,
            is_for_another=request.query_params.get("for", fingerprint(owner)) != fingerprint(owner),
            is_unencrypted=parse_url(launch.url).is_unencrypted,
            fields=fields,
            oauth_fields=oauth_fields,
            asks_for_a_secret=any(field.secret and field.required for field in fields),
            may_have_oauth=not any(field.secret and field.required for field in oauth_fields),
            shown_values={it.name: (given or {}).get(it.name, "") for it in fields if not it.secret},
            field_prefix=_FIELD_PREFIX,
        )

    async def _server_to_connect(self, request: Request) -> tuple[Server, Launch]:
        """The server in the path, and the launch that the gateway would call. Or raises a `Refusal`."""
        server = await resolve_ref(self._services, request.path_params["server"])
        if server is None:
            raise Refusal(404, Message("connection.not_listed"))
        verdict = self._services.access.decide(identity_of(request.scope), server)
        if not verdict.is_allowed:
            raise Refusal(403, Message("connection.not_permitted", ask=whom_to_ask(verdict)))
        try:
            launch = await self._gateway.launch_of(server)
        except ExpectedError as error:
            raise Refusal(409, why_not_called(error)) from None
        try:
            self._credentials.require_key()
        except OperatorError as error:
            logger.warning("A user's credentials cannot be kept. %s", error)
            advice = Message("connection.no_secret_key")
            raise Refusal(503, advice) from None
        return server, launch

    async def _row(self, connection: Connection) -> _Row:
        saved_at = datetime.fromtimestamp(connection.saved_at, UTC)
        return _Row(connection, saved_at, await self._fault_of(connection))

    async def _fault_of(self, connection: Connection) -> Message | None:
        if connection.kind is None:
            return Message("connection.unreadable")
        # A connection can be seen and removed while the catalog is down, or its server is held.
        with suppress(ExpectedError):
            server = await resolve_ref(self._services, connection.server)
            if server is None:
                return Message("connection.no_longer_listed")
            if address_of(await self._gateway.launch_of(server)) != connection.address:
                return Message("connection.moved")
        return None

    def _back_to(self, server_ref: str, **params: str) -> Response:
        path = f"{CONNECTIONS_PATH}/{server_ref}" if server_ref else CONNECTIONS_PATH
        return self._frame.redirect(self._frame.link(path, **params))
