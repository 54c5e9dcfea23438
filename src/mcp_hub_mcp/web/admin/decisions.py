"""The queue of what waits for approval, one server's page, and the forms that approve, block and unblock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.transport.asgi import identity_of
from mcp_hub_mcp.trust.pins.definitions import INSTRUCTIONS
from mcp_hub_mcp.trust.pins.held import HeldTool
from mcp_hub_mcp.usecases import approve as approval
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.admin.states import state_of
from mcp_hub_mcp.web.catalog.selection import page_asked_for
from mcp_hub_mcp.web.differences import DiffLine, marked_diff
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.sign_in.forms import ForgedFormError, checked_form, render_form

_QUEUE_SIZE = 10

# By the `done` parameter, so that no link can put words of its own on the page.
_DONE = {
    "approve": Message("admin.approved"),
    "block": Message("admin.blocked"),
    "block_unknown": Message("admin.blocked_unknown_tool"),
    "unblock": Message("admin.unblocked"),
}

_COMPARING = ThreadPool("comparing definitions")


@dataclass(frozen=True, slots=True)
class Review:
    """What is held of a server, with the differences that an admin reads before approving it."""

    waiting: approval.Waiting
    launch: list[DiffLine]
    tools: list[tuple[HeldTool, list[DiffLine]]]


class DecisionPages:
    def __init__(self, frame: Frame, services: Services) -> None:
        self._frame = frame
        self._services = services

    async def show_queue(self, request: Request) -> Response:
        queue = await approval.all_waiting(self._services)
        page = page_asked_for(request, _QUEUE_SIZE, len(queue))
        reviews = await _COMPARING.run(_reviews, page.slice(queue))
        return self._render(request, "admin/queue.html", 200, reviews=reviews, page=page, typed={})

    async def show_server(self, request: Request) -> Response:
        return await self._server_page(request, 200, None, {})

    async def decide(self, request: Request) -> Response:
        """After a refusal it shows the server as it is now, and keeps what was typed."""
        try:
            form = await checked_form(request, self._frame.site.settings)
        except ForgedFormError as error:
            return await self._server_page(request, 403, error.message, {})
        try:
            done = await self._carry_out(request, form)
        except ExpectedError as error:
            return await self._server_page(request, _status_of(error), error.message, form)
        path = "/admin" if "from_queue" in form else f"/admin/servers/{request.path_params['key']}"
        return self._frame.redirect(self._frame.link(path, done=done))

    async def _carry_out(self, request: Request, form: Mapping[str, str]) -> str:
        """Gives a key of `_DONE`."""
        services, key, admin = self._services, request.path_params["key"], identity_of(request.scope)
        action, reason = form.get("action", ""), form.get("reason", "")
        other_tool = form.get("other_tool", "").strip()
        tool = other_tool or form.get("tool", "")
        if action == "approve":
            await approval.approve_if_unchanged(services, key, form.get("digest", ""), admin, reason)
        elif action == "block":
            server = await approval.block(services, key, tool, reason, admin)
            if other_tool and other_tool not in {it.name for it in server.known_tools}:
                return "block_unknown"
        elif action == "unblock":
            await approval.unblock(services, key, tool, admin)
        else:
            raise CallerError("admin.no_action")
        return action

    async def _server_page(
        self, request: Request, status: int, problem: Message | None, typed: Mapping[str, str]
    ) -> Response:
        waiting = await approval.waiting_at(self._services, request.path_params["key"])
        [review] = await _COMPARING.run(_reviews, [waiting])
        server = waiting.server
        return self._render(
            request,
            "admin/server.html",
            status,
            review=review,
            server=server,
            state=state_of(server, is_in_queue=not waiting.is_empty),
            problem=problem,
            typed=typed,
        )

    def _render(self, request: Request, template: str, status: int, **values: object) -> Response:
        return render_form(
            self._frame,
            request,
            template,
            status,
            done=_DONE.get(request.query_params.get("done", "")),
            max_reason_chars=approval.MAX_REASON_CHARS,
            instructions_name=INSTRUCTIONS,
            **values,
        )


def _status_of(error: ExpectedError) -> int:
    if not isinstance(error, CallerError):
        return 503
    return 409 if error.message.code == "approval.changed_meanwhile" else 400


def _reviews(queue: Sequence[approval.Waiting]) -> list[Review]:
    reviews = []
    for waiting in queue:
        change = waiting.launch_change
        launch = [*(f"-{it}" for it in change.before), *(f"+{it}" for it in change.after)] if change else []
        tools = [(tool, marked_diff(tool.diff)) for tool in waiting.tools]
        reviews.append(Review(waiting, marked_diff(launch), tools))
    return reviews
