"""The pages on which a user connects to a server, sees their connections, and removes one."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

from mcp.client.oauth import AuthorizationFailedError, OAuthError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_hub_mcp.access.audit import Entry
from mcp_hub_mcp.access.rules import whom_to_ask
from mcp_hub_mcp.errors import ExpectedError, OperatorError
from mcp_hub_mcp.gateway.credentials.connections import Connection
from mcp_hub_mcp.gateway.credentials.oauth import CALLBACK_PATH, StartedSignIn, metadata_document
from mcp_hub_mcp.gateway.credentials.service import CONNECTIONS_PATH, fingerprint
from mcp_hub_mcp.gateway.credentials.values import BadValueError, fields_of
from mcp_hub_mcp.gateway.service import Gateway
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.asgi import identity_of, owner_of
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.trust.model import Server, handle_of
from mcp_hub_mcp.trust.warnings import warnings_about
from mcp_hub_mcp.urls import parse_url
from mcp_hub_mcp.usecases.resolve import resolve_ref
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.connections.problems import FAULTS, PROBLEMS, problem_of, why_not_called
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.sign_in.forms import ForgedFormError, checked_form, csrf_token, render_form

logger = logging.getLogger(__name__)

_DISCOVERY_SECONDS = 25
_FIELD_PREFIX = "value."  # keeps a listing's names apart from the form's own


class _Row(NamedTuple):
    """A connection as the pages show it."""

    connection: Connection
    saved_at: datetime
    fault: Message | None  # why it does not work, if that is known
    can_be_renewed: bool  # whether connecting again would mend that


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
            rows=[await self._row(request, connection) for connection in connections],
            problem=PROBLEMS.get(request.query_params.get("problem", "")),
            has_removed="removed" in request.query_params,
        )

    async def remove(self, request: Request) -> Response:
        form = await checked_form(request, self._settings)
        server_ref = form.get("server", "").replace("\0", "")
        if removed := await self._credentials.remove(owner_of(request.scope), server_ref):
            self._note(request, "disconnect", removed.server, removed.server_name)
        return self._frame.redirect(self._frame.link(CONNECTIONS_PATH, removed="yes"))

    async def describe_client(self, request: Request) -> Response:
        """Our client ID metadata document, which issuers fetch."""
        if (document := metadata_document(self._settings.public_url)) is None:
            raise Refusal(404, Message("connection.not_https"))
        return JSONResponse(document, headers={"cache-control": "max-age=3600"})

    async def show(self, request: Request) -> Response:
        server, launch = await self._server_to_connect(request)
        if state := request.query_params.get("sign_in"):
            started = await self._credentials.started_sign_in(owner_of(request.scope), state)
            if started and started.server == server.ref:
                # The server chose the issuer and the scopes, so the user sees them before they go there.
                host = parse_url(started.url).host_and_port
                return self._frame.render(
                    request, "connections/leave.html", server=server, started=started, host=host
                )
        problem = PROBLEMS.get(request.query_params.get("problem", ""))
        return await self._form(request, server, launch, 200, problem)

    async def connect(self, request: Request) -> Response:
        """Saves the values that were entered, starts the server's OAuth, or tries the connection that there is."""
        try:
            form = await checked_form(request, self._settings)
        except ForgedFormError as error:  # as when the user has signed in anew in another tab
            return await self._form(request, *await self._server_to_connect(request), 403, error.message)
        server, launch = await self._server_to_connect(request)
        owner, link_for = owner_of(request.scope), _link_for(request)
        if form.get("way") == "check":
            if await self._credentials.check(owner, server, launch, self._gateway.handshake) == "untried":
                return self._back_to(server.ref, link_for, problem="unreachable")
            return self._back_to(server.ref, link_for, checked="yes")
        if form.get("address") != launch.url:
            moved = Message("connection.moved_meanwhile")
            return await self._form(request, server, launch, 409, moved)
        given = {
            name.removeprefix(_FIELD_PREFIX): value
            for name, value in form.items()
            if name.startswith(_FIELD_PREFIX)
        }
        cleared = form.getlist("clear")
        try:
            if form.get("way") == "oauth":
                return await self._start_authorization(request, server, launch, given, cleared)
            await self._credentials.save(
                owner, server, launch, given, cleared=cleared, handshake=self._gateway.handshake
            )
        except BadValueError as error:
            return await self._form(request, server, launch, 400, error.message, given)
        self._note(request, "connect", server.ref, server.name)
        return self._back_to(server.ref, link_for, saved="yes")

    async def finish_authorization(self, request: Request) -> Response:
        query = request.scope["query_string"].decode("latin-1")
        callback_url = f"{self._frame.base_url(request)}{quote(request.scope['path'])}?{query}"
        owner, session = owner_of(request.scope), csrf_token(request, self._settings) or "none"
        state = request.query_params.get("state", "")
        started = await self._credentials.started_sign_in(owner, state, forget=True)
        link_for = started.link_for if started else ""
        try:
            server_ref = await self._credentials.finish_authorization(owner, callback_url, session)
        except OAuthError as error:
            data = error.data if isinstance(error, AuthorizationFailedError) else None
            server_ref = started.server if started else (data or {}).get("server", "")
            return self._back_to(server_ref, link_for, problem=problem_of(error))
        if started and (
            saved := await self._credentials.connection(owner, server_ref)
        ):  # and not at a reload
            self._note(request, "connect", saved.server, saved.server_name)
        # A token can be one that the server does not take, as when the issuer gave it another audience.
        with suppress(ExpectedError):
            if server := await resolve_ref(self._services, server_ref):
                launch = await self._gateway.launch_of(server)
                await self._credentials.check(owner, server, launch, self._gateway.handshake)
        return self._back_to(server_ref, link_for, saved="yes")

    async def _start_authorization(
        self,
        request: Request,
        server: Server,
        launch: Launch,
        given: Mapping[str, str],
        cleared: Collection[str],
    ) -> Response:
        """Redirects to the page that links to the issuer. A browser could not go Back to the answer of a POST."""
        owner, session = owner_of(request.scope), csrf_token(request, self._settings)
        redirect_uri, link_for = self._frame.base_url(request) + CALLBACK_PATH, _link_for(request)
        try:
            async with asyncio.timeout(_DISCOVERY_SECONDS):
                url = await self._credentials.start_authorization(
                    owner, server, launch, given, redirect_uri, session, cleared=cleared
                )
        except OAuthError as error:
            return self._back_to(server.ref, link_for, problem=problem_of(error))
        except TimeoutError:
            return self._back_to(server.ref, link_for, problem="unreachable")
        started = StartedSignIn(server.ref, url, link_for)
        await self._credentials.remember_sign_in(owner, started)
        return self._back_to(server.ref, link_for, sign_in=started.state)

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
        saved = await self._credentials.saved_values(owner, server, launch)
        fields, oauth_fields = fields_of(launch), fields_of(launch, with_oauth=True)
        values = {field: (given or {}).get(field.name, saved.get(field.place, "")) for field in fields}
        saved_secrets = {it.name for it in fields if it.place in saved and not it.may_show(saved[it.place])}
        link_for = _link_for(request)
        return render_form(
            self._frame,
            request,
            "connections/form.html",
            status,
            server=server,
            address=launch.url,
            warnings=warnings_about(server, launch),
            row=connection and await self._row(request, connection),
            problem=problem,
            has_saved="saved" in request.query_params,
            has_checked="checked" in request.query_params,
            this_page=self._frame.link(f"{CONNECTIONS_PATH}/{server.ref}", **{"for": link_for}),
            is_for_another=link_for not in ("", fingerprint(owner)),
            is_unencrypted=parse_url(launch.url).is_unencrypted,
            fields=fields,
            oauth_fields=oauth_fields,
            asks_for_a_secret=any(field.required and not field.is_plain for field in fields),
            may_have_oauth=not any(field.required and not field.is_plain for field in oauth_fields),
            shown_values={field.name: value for field, value in values.items() if field.may_show(value)},
            saved_secrets=saved_secrets,
            field_prefix=_FIELD_PREFIX,
        )

    async def _server_to_connect(self, request: Request) -> tuple[Server, Launch]:
        """The server in the path, and the launch that the gateway would call. Or raises a `Refusal`."""
        server = await resolve_ref(self._services, request.path_params["server"])
        if server is None:
            raise Refusal(404, Message("connection.not_listed"))
        if refusal := self._refusal_by_the_rules(request, server):
            raise Refusal(403, refusal)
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

    def _refusal_by_the_rules(self, request: Request, server: Server) -> Message | None:
        verdict = self._services.access.decide(identity_of(request.scope), server)
        return None if verdict.is_allowed else Message("connection.not_permitted", ask=whom_to_ask(verdict))

    async def _row(self, request: Request, connection: Connection) -> _Row:
        saved_at = datetime.fromtimestamp(connection.saved_at, UTC)
        try:
            server = await resolve_ref(self._services, connection.server)
        except ExpectedError:  # a connection can be seen and removed while the catalog is down
            launch = None
        else:
            if server is None:
                return _Row(connection, saved_at, Message("connection.no_longer_listed"), False)
            if refusal := self._refusal_by_the_rules(request, server):
                return _Row(connection, saved_at, refusal, False)
            try:
                launch = await self._gateway.launch_of(server)
            except ExpectedError as error:
                return _Row(connection, saved_at, why_not_called(error), False)
        fault = FAULTS.get(await self._credentials.state_of(connection, launch))
        return _Row(connection, saved_at, fault, fault is not None)

    def _note(self, request: Request, event: str, server_ref: str, server_name: str) -> None:
        who = identity_of(request.scope)
        self._services.audit.note(Entry.now(event, who, handle_of(server_ref), server_name=server_name))

    def _back_to(self, server_ref: str, link_for: str, **params: str) -> Response:
        path = f"{CONNECTIONS_PATH}/{server_ref}" if server_ref else CONNECTIONS_PATH
        return self._frame.redirect(self._frame.link(path, **{"for": link_for}, **params))


def _link_for(request: Request) -> str:
    """The fingerprint of the caller whose link led here. Each step passes it on, so that the last can still warn."""
    return request.query_params.get("for", "")[:64]
