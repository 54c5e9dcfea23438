"""What the page shows. Every view is at `/`, so that any link to it greets a browser without credentials."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, request_response

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.install import CLIENTS, System, own_config
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Caller, Toolbox
from mcp_hub_mcp.transport.http import Pages
from mcp_hub_mcp.transport.middleware.authentication import SIGN_IN, owner_of
from mcp_hub_mcp.web.advice import without_advice
from mcp_hub_mcp.web.health import health_of
from mcp_hub_mcp.web.rendering import page

_LISTED, _FOUND, _POPULAR = 25, 10, 5  # servers on a page
_SYSTEMS: dict[System, str] = {"macos": "macOS", "windows": "Windows", "linux": "Linux"}


class Site:
    def __init__(
        self, toolbox: Toolbox, settings: Settings, readiness: Callable[[], dict[str, Any]], *, demo: bool
    ) -> None:
        self._toolbox, self._settings, self._readiness, self._demo = toolbox, settings, readiness, demo
        self._has_catalog = "catalog" in settings.toolsets
        # The page calls only the catalog's tools, and only those are named in what they say.
        self._tool_names: list[str] = []
        for toolset in toolbox.toolsets:
            if "list_mcp_servers" in (names := [tool.name for tool in toolset.tools]):
                self._tool_names = names
        self.pages = Pages([Route("/", self._answer)], request_response(self._welcome))

    async def _welcome(self, request: Request) -> Response:
        return self._home(request, known=False)

    async def _answer(self, request: Request) -> Response:
        asked = request.query_params
        try:
            if self._has_catalog and asked.get("server"):
                return await self._server(request, asked["server"])
            if self._has_catalog and asked.keys() & {"q", "tag"}:
                return await self._results(request, asked.get("q", "").strip(), asked.get("tag", ""))
        except ExpectedError as error:
            status = 503 if not isinstance(error, CallerError) else 404 if asked.get("server") else 400
            return self._page(request, "problem", status, problem=str(error))

        # With nothing loaded, a list would wait for the Hub, and how to connect should not.
        popular = None
        if any("servers" in source for source in self._readiness()["sources"].values()):
            with suppress(ExpectedError):  # the status on the page tells
                popular = await self._run(request, "list_mcp_servers", limit=_POPULAR)
        return self._home(request, popular=popular)

    def _home(self, request: Request, *, known: bool = True, popular: Any = None) -> Response:
        settings = self._settings
        base = settings.public_url or str(request.base_url).rstrip("/")
        configs = {
            client.id: own_config(base, client, _system(request), token=bool(settings.tokens))
            for client in CLIENTS.values()
        }
        return self._page(
            request,
            "home",
            known=known,
            base=base,
            configs=configs,
            popular=popular,
            toolsets=settings.toolsets,
            oauth=bool(settings.oidc_issuer),
            sign_in=settings.prefix + SIGN_IN,
        )

    async def _results(self, request: Request, query: str, tag: str) -> Response:
        scope = {"tag": tag, "offset": request.query_params.get("offset")}
        if query:
            found = await self._run(request, "search_mcp_servers", query=query, limit=_FOUND, **scope)
        else:
            found = await self._run(request, "list_mcp_servers", limit=_LISTED, **scope)
        return self._page(request, "results", found=found, tag=tag)

    async def _server(self, request: Request, key: str) -> Response:
        which = {"server_id" if key.isdecimal() else "name": key}
        offset = request.query_params.get("offset")
        server = await self._run(request, "get_mcp_server_details", **which, tools_offset=offset)
        if server.outcome == "ambiguous":
            problem = "Several servers have that name."
            return self._page(request, "problem", 300, problem=problem, candidates=server.candidates)
        configs = {
            client: await self._run(
                request, "get_install_config", **which, client=client, os=_system(request)
            )
            for client in CLIENTS
            if server.outcome == "found"
        }
        for result in (server, *configs.values()):
            if result.outcome != "found":  # it can be withdrawn between two calls
                return self._page(request, "problem", 404, problem="This server is not approved.")
        return self._page(request, "server", server=server, configs=configs)

    async def _run(self, request: Request, tool: str, **arguments: object) -> Any:
        return await self._toolbox.run(tool, arguments, Caller(owner_of(request.scope)))

    def _page(
        self, request: Request, template: str, status_code: int = 200, *, known: bool = True, **values: object
    ) -> Response:
        client = request.query_params.get("client", "")
        shared = {
            "known": known,
            "demo": self._demo,
            "has_catalog": self._has_catalog,
            "health": health_of(self._readiness(), counts=known),
            "query": request.query_params.get("q", ""),
            "chosen": client if client in CLIENTS else next(iter(CLIENTS)),
            "system": _system(request),
            "systems": _SYSTEMS,
            "link": self._link,
            "plain": self._plain,
        }
        return page(template, status_code, shared | values)

    def _link(self, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return f"{self._settings.prefix}/{given and '?'}{given}"

    def _plain(self, message: str) -> str:
        return without_advice(message, self._tool_names)


def _system(request: Request) -> System:
    """The one that the reader chose, or else their browser's."""
    chosen, agent = request.query_params.get("os"), request.headers.get("user-agent", "")
    guess: System = "windows" if "Windows" in agent else "macos" if "Mac OS" in agent else "linux"
    return next((system for system in _SYSTEMS if system == chosen), guess)
