"""The ASGI app: the Hub's and the registry's routes behind a request log, faults and optional gateways."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from mock_hub.demo import demo_state
from mock_hub.faults import WEB_PAGE, Fault
from mock_hub.files import BUNDLED, Record
from mock_hub.hub import HubApi
from mock_hub.registry import RegistryApi
from mock_hub.serving import transport_of
from mock_hub.state import load_state
from mock_hub.wire import DatabaseError, InvalidInputError, Json, error_response

_POLL_SECONDS = 0.01


class MockHub:
    """An ASGI app that answers as the Hub and the registry do, and can be made to fail.

    Tests may edit `servers`, `users`, `favorites`, `comments`, `registry` and `faults` in place, from any thread.
    `requests` logs what was asked, and `row_seconds` is a delay for each server returned. `after_first_list` is
    called once, when the list has been answered, for an edit that a reader must see as a change.
    """

    def __init__(
        self,
        data: Path | Record | list[Record] | None = None,
        *,
        registry: Path | list[Record] | None = None,
        behind_nginx: bool = False,
        token: str | None = None,
    ) -> None:
        state = demo_state() if data is None else load_state(data)
        self._registry = RegistryApi(BUNDLED / "registry.json" if registry is None else registry)
        self.servers, self.users = state.servers, state.users
        self.favorites, self.comments = state.favorites, state.comments
        self.registry = self._registry.rows
        self.requests: list[str] = []
        self.faults: list[Fault] = []
        self.row_seconds = 0.0
        self.after_first_list: Callable[[], None] | None = None
        self.behind_nginx = behind_nginx
        self.token = token
        self._routes = Starlette(
            routes=[
                *HubApi(state, self._delay_for_rows).routes(),
                *self._registry.routes(),
                Route("/_mock/requests", self._control_requests, methods=["GET", "DELETE"]),
                Route("/_mock/faults", self._control_faults, methods=["GET", "PUT", "DELETE"]),
            ],
            exception_handlers=dict.fromkeys(
                (HTTPException, InvalidInputError, DatabaseError, ClientDisconnect), error_response
            ),
        )

    def publish(self, server_json: Record, status: str = "active") -> None:
        """Adds a version to the registry and makes it the latest."""
        self._registry.publish(server_json, status)

    def set_status(self, name: str, version: str, status: str, message: str | None = None) -> None:
        """Marks a registry version active, deprecated or deleted."""
        self._registry.set_status(name, version, status, message)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith("/_mock/"):
            return await self._routes(scope, receive, send)
        self.requests.append(f"{scope['method']} {scope['path']}")
        fault = await self._apply_faults(scope)
        if fault is None:
            await self._gateway(scope, receive, send)
            if self.after_first_list and scope["path"] == "/api/v1/mcp-servers/":
                edit, self.after_first_list = self.after_first_list, None
                edit()
            return None
        if fault.body == "half":
            return await self._gateway(scope, receive, _send_half(send))
        if fault.body == "drop":
            return await _drop(scope, receive)
        return await fault.answer()(scope, receive, send)

    async def _apply_faults(self, scope: Scope) -> Fault | None:
        """Waits out each delay that applies, and returns the first fault that changes the answer, if any."""
        for fault in self.faults.copy():
            if fault.hits(scope["path"]):
                await self._delay(scope, fault)
                if fault.status or fault.body:
                    return fault
        return None

    async def _delay(self, scope: Scope, fault: Fault) -> None:
        await _stall(scope, lambda: fault.delay if fault in self.faults else 0)

    async def _delay_for_rows(self, request: Request, rows: int) -> None:
        await _stall(request.scope, lambda: rows * self.row_seconds)

    async def _gateway(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Passes a request to the routes, through what may stand before a Hub: a token check, and its nginx."""
        if self.token is not None and Headers(scope=scope).get("authorization") != f"Bearer {self.token}":
            refusal = Json({"detail": "Not authenticated"}, 401, {"www-authenticate": "Bearer"})
            return await refusal(scope, receive, send)
        if self.behind_nginx:
            if not scope["path"].startswith("/api/"):
                return await HTMLResponse(WEB_PAGE)(scope, receive, send)
            scope = _as_nginx_forwards(scope)
        return await self._routes(scope, receive, send)

    async def _control_requests(self, request: Request) -> Response:
        counts = {"total": len(self.requests), "requests": Counter(self.requests)}
        if request.method == "DELETE":
            self.requests.clear()
        return Json(counts)

    async def _control_faults(self, request: Request) -> Response:
        if request.method == "DELETE":
            self.faults.clear()
        elif request.method == "PUT":
            try:
                self.faults[:] = [Fault(**fields) for fields in await request.json()]
            except (TypeError, ValueError) as error:
                raise HTTPException(400, f"Expected a JSON list of faults: {error}") from error
        return Json([asdict(fault) for fault in self.faults])


async def _stall(scope: Scope, seconds: Callable[[], float]) -> None:
    """Waits for a time that another thread may shorten, or until the client leaves."""
    started, transport = time.monotonic(), transport_of(scope)
    while (left := started + seconds() - time.monotonic()) > 0:
        if transport is not None and transport.is_closing():
            return
        await asyncio.sleep(min(left, _POLL_SECONDS))


async def _drop(scope: Scope, receive: Receive) -> None:
    """Closes the connection with no answer."""
    transport = transport_of(scope)
    if transport is None:
        raise ConnectionResetError("dropped by a fault")
    transport.abort()
    # Returning before uvicorn has seen the loss would make it log a missing response.
    while (await receive())["type"] != "http.disconnect":
        pass


def _send_half(send: Send) -> Send:
    """A `send` that cuts the body and declares the cut length, so that HTTP succeeds and only the JSON is broken."""

    async def send_half(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers["content-length"] = str(int(headers["content-length"]) // 2)
        else:
            message["body"] = message["body"][: len(message["body"]) // 2]
        await send(message)

    return send_half


def _as_nginx_forwards(scope: Scope) -> dict[str, Any]:
    """The request as the Hub's nginx passes it on.

    /api/X becomes /api/v1/X, and Host loses its port, which is why the Hub's redirects lead nowhere.
    """
    path = "/api/v1" + scope["path"].removeprefix("/api")
    forwarded = {**scope, "path": path, "headers": list(scope["headers"])}
    headers = MutableHeaders(scope=forwarded)
    host, colon, port = headers.get("host", "").rpartition(":")
    if colon and port.isdigit():
        headers["host"] = host
    return forwarded
