"""The operator's pages: what waits for approval, every server's state, the insights and the audit trail."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mcp_hub_mcp.access.identity import subject_of
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.asgi import owner_of
from mcp_hub_mcp.transport.middleware.authentication import SIGN_IN_PATH
from mcp_hub_mcp.web.admin.decisions import DecisionPages
from mcp_hub_mcp.web.admin.reports import ReportPages
from mcp_hub_mcp.web.admin.states import StatesPage
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.sign_in.destination import this_page

_Handler = Callable[[Request], Awaitable[Response]]


def routes(frame: Frame) -> list[Route]:
    if (services := frame.site.services) is None:
        return []
    decisions, reports = DecisionPages(frame, services), ReportPages(frame, services)
    table: list[tuple[str, str, _Handler]] = [
        ("GET", "/admin", decisions.show_queue),
        ("GET", "/admin/servers", StatesPage(frame, services).show),
        ("GET", "/admin/servers/{key:path}", decisions.show_server),
        ("POST", "/admin/servers/{key:path}", decisions.decide),
        ("GET", "/admin/insights", reports.insights),
        ("GET", "/admin/audit", reports.audit),
    ]
    return [Route(path, _for_admins(frame, handler), methods=[method]) for method, path, handler in table]


def _for_admins(frame: Frame, handler: _Handler) -> _Handler:
    """Asks for the caller's rights at each request. Unlike other visitors, an admin is told why a service is down."""

    async def guarded(request: Request) -> Response:
        if frame.must_sign_in_again(request):
            return frame.redirect(frame.link(SIGN_IN_PATH, problem="too_old", next=this_page(request)))
        if not frame.is_admin(request):
            who = subject_of(owner_of(request.scope), frame.site.settings.oidc_issuer)
            return frame.problem(request, 403, Message("admin.forbidden"), Message("admin.not_one", who=who))
        try:
            return await handler(request)
        except CallerError:
            raise
        except ExpectedError as error:
            return frame.problem(request, 503, Message("site.unavailable"), error.message)

    return guarded
