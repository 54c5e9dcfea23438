"""Listing a toolset's tools before the service behind them is open."""

import asyncio
from dataclasses import replace
from typing import Generic

from mcp_hub_mcp.toolkit.arguments import Arguments
from mcp_hub_mcp.toolkit.results import Result
from mcp_hub_mcp.toolkit.tool import Caller, Service, Tool, Toolset


class DeferredToolset(Generic[Service]):
    """Stands in for a toolset whose service comes later. Calls wait until `provide` has been given it."""

    def __init__(self, declared: Toolset[Service]) -> None:
        """Only the tools and the instructions of `declared` are used."""
        tools = [self._waiting_for_the_service(tool) for tool in declared.tools]
        self.toolset = Toolset(None, tools, declared.instructions)
        self.called = asyncio.Event()  # set by the first call
        self._provided = asyncio.Event()
        self._service: Service

    def provide(self, service: Service) -> None:
        self._service = service
        self._provided.set()

    def _waiting_for_the_service(self, tool: Tool[Service]) -> Tool[None]:
        async def handler(_: None, arguments: Arguments, caller: Caller) -> Result:
            self.called.set()
            await self._provided.wait()
            return await tool.handler(self._service, arguments, caller)

        return replace(tool, handler=handler)  # type: ignore[arg-type, return-value]
