"""What the page shows: the home view, a list of servers, or one server, as its query string asks."""

from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.install import CLIENTS, System, own_config
from mcp_hub_mcp.toolkit import Caller, Toolbox
from mcp_hub_mcp.transport.asgi import owner_of
from mcp_hub_mcp.web.catalog.advice import without_advice
from mcp_hub_mcp.web.frame import Frame

# How many servers a page has.
_LIST_SIZE = 25
_SEARCH_SIZE = 10
_POPULAR_SIZE = 5

_SYSTEM_LABELS: dict[System, str] = {"macos": "macOS", "windows": "Windows", "linux": "Linux"}


class Views:
    """Turns a request into a page, by calling the catalog's tools and filling a template with their results."""

    def __init__(self, frame: Frame) -> None:
        self._frame, site = frame, frame.site
        toolbox, settings, readiness, demo = site.toolbox, site.settings, site.readiness, site.demo
        self._toolbox = toolbox
        self._settings = settings
        self._readiness = readiness
        self._demo = demo
        self._has_catalog = "catalog" in settings.toolsets
        self._without_advice = partial(without_advice, tool_names=_catalog_tool_names(toolbox))

    async def show(self, request: Request) -> Response:
        if not self._frame.is_signed_in(request):
            return self.home(request, signed_in=False)
        params = request.query_params
        server_key = params.get("server")
        try:
            if self._has_catalog and server_key:
                return await self._server(request, server_key)
            if self._has_catalog and ("q" in params or "tag" in params):
                return await self._results(request, params.get("q", "").strip(), params.get("tag", ""))
        except CallerError as error:
            return self._render(request, "problem", 404 if server_key else 400, problem=str(error))
        except ExpectedError as error:
            return self._render(request, "problem", 503, problem=str(error))
        return self.home(request, popular=await self._popular_servers(request))

    def home(self, request: Request, *, signed_in: bool = True, popular: Any = None) -> Response:
        """How to connect to this server. Unless `signed_in`, it shows nothing from the catalog."""
        settings = self._settings
        base_url = settings.public_url or str(request.base_url).rstrip("/")
        configs = {
            client.id: own_config(base_url, client, _system(request), token=bool(settings.tokens))
            for client in CLIENTS.values()
        }
        return self._render(
            request,
            "home",
            signed_in=signed_in,
            base_url=base_url,
            configs=configs,
            popular=popular,
            toolsets=settings.toolsets,
            oauth=bool(settings.oidc_issuer),
            sign_in=settings.prefix + "/sign-in",
        )

    async def _popular_servers(self, request: Request) -> Any:
        """The top of the list, or None until a source has loaded: the home view must not wait for the Hub."""
        if any("servers" in source for source in self._readiness()["sources"].values()):
            with suppress(ExpectedError):  # the page's footer shows what is wrong
                return await self._call(request, "list_mcp_servers", limit=_POPULAR_SIZE)
        return None

    async def _results(self, request: Request, query: str, tag: str) -> Response:
        selection = {"tag": tag, "offset": request.query_params.get("offset")}
        if query:
            found = await self._call(
                request, "search_mcp_servers", query=query, limit=_SEARCH_SIZE, **selection
            )
        else:
            found = await self._call(request, "list_mcp_servers", limit=_LIST_SIZE, **selection)
        return self._render(request, "results", found=found, tag=tag)

    async def _server(self, request: Request, id_or_name: str) -> Response:
        lookup = {"server_id": id_or_name} if id_or_name.isdecimal() else {"name": id_or_name}
        offset = request.query_params.get("offset")
        server = await self._call(request, "get_mcp_server_details", **lookup, tools_offset=offset)
        if server.outcome == "ambiguous":
            problem = "Several servers have that name."
            return self._render(request, "problem", 300, problem=problem, candidates=server.candidates)
        if server.outcome != "found":
            return self._not_approved(request)

        configs = {}
        for client in CLIENTS:
            config = await self._call(
                request, "get_install_config", **lookup, client=client, os=_system(request)
            )
            if config.outcome != "found":  # it was withdrawn between two calls
                return self._not_approved(request)
            configs[client] = config
        return self._render(request, "server", server=server, configs=configs)

    def _not_approved(self, request: Request) -> Response:
        return self._render(request, "problem", 404, problem="This server is not approved.")

    async def _call(self, request: Request, tool: str, **arguments: object) -> Any:
        return await self._toolbox.run(tool, arguments, Caller(owner_of(request.scope)))

    def _render(
        self,
        request: Request,
        template: str,
        status_code: int = 200,
        *,
        signed_in: bool = True,
        **values: object,
    ) -> Response:
        """A template filled with `values`, and with what every page needs."""
        client = request.query_params.get("client", "")
        common = {
            "signed_in": signed_in,
            "demo": self._demo,
            "has_catalog": self._has_catalog,
            "query": request.query_params.get("q", ""),
            "clients": CLIENTS,
            "chosen_client": client if client in CLIENTS else next(iter(CLIENTS)),
            "system": _system(request),
            "systems": _SYSTEM_LABELS,
            "view": self._link,
            "without_advice": self._without_advice,
        }
        return self._frame.render(request, f"catalog/{template}.html", status_code, **common | values)

    def _link(self, **params: object) -> str:
        """The address of the view with these query parameters. One that is None is left out."""
        home = f"{self._settings.prefix}/"
        query = urlencode({name: value for name, value in params.items() if value is not None})
        return f"{home}?{query}" if query else home


def _catalog_tool_names(toolbox: Toolbox) -> list[str]:
    """The tools that a message on the page can name. Another toolset's may be an everyday word, like `calculate`."""
    for toolset in toolbox.toolsets:
        names = [tool.name for tool in toolset.tools]
        if "list_mcp_servers" in names:
            return names
    return []


def _system(request: Request) -> System:
    """The operating system that the reader chose, or else their browser's."""
    for system in _SYSTEM_LABELS:
        if system == request.query_params.get("os"):
            return system
    user_agent = request.headers.get("user-agent", "")
    if "Windows" in user_agent:
        return "windows"
    if "Mac OS" in user_agent:
        return "macos"
    return "linux"
