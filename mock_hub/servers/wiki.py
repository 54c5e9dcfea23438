"""A sample wiki server that answers only a caller with a token. Any token will do."""

from typing import NamedTuple

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class _Page(NamedTuple):
    space: str
    title: str
    body: str
    days_since_edit: int


_PAGES = {
    1: _Page("ENG", "Onboarding (sample)", "Ask for VPN access on your first day.", 2),
    2: _Page("OPS", "Runbook: a full disk (sample)", "Rotate the logs, then grow the volume.", 5),
    3: _Page("ENG", "배포 절차 (sample)", "배포는 화요일과 목요일 오전에 합니다.", 20),
}


def server() -> MCPServer:
    wiki = MCPServer("wiki (sample)")
    read_only = wiki.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)

    @read_only
    async def search_pages(query: str, space: str = "", limit: int = 10) -> str:
        """Find pages by words in their title or body"""
        words = query.lower().split()
        found = [
            number
            for number, page in _PAGES.items()
            if space in ("", page.space)
            and any(word in f"{page.title} {page.body}".lower() for word in words)
        ]
        return _titles(found[:limit])

    @read_only
    async def get_page(page_id: int) -> str:
        """Read a page as Markdown"""
        if page_id not in _PAGES:
            raise ToolError("There is no such page.")
        return f"# {_PAGES[page_id].title}\n\n{_PAGES[page_id].body}"

    @read_only
    async def list_recent_changes(space: str, days: int = 7) -> str:
        """Pages edited lately in a space"""
        return _titles(
            [key for key, page in _PAGES.items() if page.space == space and page.days_since_edit <= days]
        )

    return wiki


def _titles(numbers: list[int]) -> str:
    return "\n".join(f"{number}: {_PAGES[number].title}" for number in numbers) or "No pages."


class RequireToken:
    """Middleware that refuses a request without a bearer token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if not Headers(scope=scope).get("authorization", "").startswith("Bearer "):
            app = JSONResponse({"error": "Send a token."}, 401, {"www-authenticate": "Bearer"})
        await app(scope, receive, send)
