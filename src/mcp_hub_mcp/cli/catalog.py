"""How a command reaches the catalog's tools: at the deployment that MCP_HUB_SERVER_URL names, or in its own process."""

import os
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from mcp_hub_mcp.cli.common import catalog_settings, is_demo, run_tool, run_with_services
from mcp_hub_mcp.runtime.imports import deferred_model_builds, without_garbage_collection
from mcp_hub_mcp.urls import parse_url

if TYPE_CHECKING:
    from mcp_hub_mcp.app import Role
    from mcp_hub_mcp.toolkit import Result
    from mcp_hub_mcp.usecases.services import Services
    from mcp_hub_mcp.workstation.catalog import Answer, Catalog

T = TypeVar("T")
R = TypeVar("R", bound="Result")


class LocalCatalog:
    """A `Catalog` in this process."""

    def __init__(self, services: "Services") -> None:
        self.services = services

    @property
    def address(self) -> str:
        settings = self.services.settings
        url = settings.url or settings.registry_url or ""
        return "the demo" if self.services.demo else str(parse_url(url).without_secrets())

    async def ask(self, tool: str, arguments: Mapping[str, Any]) -> "Result":
        return await run_tool(self.services, tool, arguments)


class CatalogAccess:
    """One command's settings, and its way to the tools. Without `model`, no download of one is started."""

    def __init__(self, context: typer.Context, *, model: bool = False) -> None:
        self._demo = is_demo(context)
        self._prints_json = bool(context.params.get("as_json"))
        with without_garbage_collection(), deferred_model_builds():
            # On a user's machine, `.env` belongs to whichever project the command is run in.
            self.settings = catalog_settings(model=model, dotenv=not names_a_deployment())

    @property
    def is_remote(self) -> bool:
        return bool(self.settings.server_url) and not self._demo

    def run(self, work: "Callable[[Catalog], Awaitable[T]]", role: "Role" = "read") -> T:
        if not self.is_remote:
            return run_with_services(self.settings, lambda it: work(LocalCatalog(it)), role, demo=self._demo)
        with without_garbage_collection():
            import asyncio

            from mcp_hub_mcp.workstation.deployment import Deployment

        async def run() -> T:
            url = str(self.settings.server_url)
            async with Deployment(url, self.settings, is_attended=self._is_attended) as deployment:
                return await work(deployment)

        return asyncio.run(run())

    def _is_attended(self) -> bool:
        """Whether someone could sign in. A job that collects JSON must not open a browser on their screen."""
        import webbrowser

        if sys.stdin.isatty():
            return True
        try:
            return not self._prints_json and bool(webbrowser.get())
        except webbrowser.Error:
            return False


def names_a_deployment() -> bool:
    return bool(os.environ.get("MCP_HUB_SERVER_URL"))


def as_result(model: type[R], answer: "Answer") -> R:
    """An answer with its fields typed, for a command that lays it out in its own way."""
    from pydantic import ValidationError

    from mcp_hub_mcp.errors import UpstreamError

    try:
        return answer if isinstance(answer, model) else model.model_validate(answer.structured)
    except ValidationError:
        raise UpstreamError("workstation.other_release") from None
