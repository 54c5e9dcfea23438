"""The client and the system that a page writes its config for, and how the visitor's choice is remembered."""

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.install import CLIENTS, Client, System
from mcp_hub_mcp.transport.asgi import owner_of
from mcp_hub_mcp.usecases.install_plan import Target
from mcp_hub_mcp.web.frame import Frame

SYSTEMS: dict[System, str] = {"macos": "macOS", "windows": "Windows", "linux": "Linux"}

_DEFAULT_CLIENT = next(iter(CLIENTS.values()))
_COOKIE = "mcp_hub_target"


def target_of(request: Request, form: ImmutableMultiDict[str, str] | None = None) -> Target:
    """What the form or the address says, or else what the visitor chose earlier, or else the browser's system."""
    params = request.query_params if form is None else form
    client = CLIENTS.get(params.get("client", "")) or remembered_client(request) or _DEFAULT_CLIENT
    candidates = (params.get("os"), request.cookies.get(_COOKIE, "").partition(".")[2])
    system = next((system for it in candidates for system in SYSTEMS if system == it), None)
    return Target(client, system or _browsers_system(request), owner_of(request.scope))


def remembered_client(request: Request) -> Client | None:
    return CLIENTS.get(request.cookies.get(_COOKIE, "").partition(".")[0])


def chosen_client(request: Request) -> Client | None:
    """The client that the visitor picked, or None.

    Our redirect adds the default client to every address, so the default counts only if the cookie names it too.
    """
    client = target_of(request).client
    return client if client is not _DEFAULT_CLIENT or client is remembered_client(request) else None


def remember_target(frame: Frame, request: Request, response: Response) -> None:
    target = target_of(request)
    frame.remember(request, response, _COOKIE, f"{target.client.id}.{target.system}")


def redirect_to_shareable(frame: Frame, request: Request, **params: object) -> Response | None:
    """Redirects a browser to this page with the client and system in its address, so that it can be shared.

    None if it is there already, or is no browser. `params` are what else that address needs.
    """
    given = request.query_params
    is_complete = "client" in given and "os" in given and not params
    if is_complete or "text/html" not in request.headers.get("accept", ""):
        return None
    target = target_of(request)
    changes = params | {"client": target.client.id, "os": target.system, "lang": given.get("lang")}
    return frame.redirect(frame.here(request, **changes))


def _browsers_system(request: Request) -> System:
    user_agent = request.headers.get("user-agent", "")
    if "Windows" in user_agent:
        return "windows"
    if "Mac OS" in user_agent:
        return "macos"
    return "linux"
