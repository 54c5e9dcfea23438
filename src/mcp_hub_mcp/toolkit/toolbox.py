"""The one path of a call, whether it comes from an MCP client, a command, the page or the agent."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.runtime.logs import audit
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.toolkit.relayed import Relayed
from mcp_hub_mcp.toolkit.results import MAX_RESULT_CHARS, Result
from mcp_hub_mcp.toolkit.tool import Caller, Tool, Toolset

logger = logging.getLogger(__name__)

_LOCAL_CALLER = Caller()


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model is told about a call: the result's text, or why the call failed."""

    text: str
    result: Result | None = None  # None when the call failed

    @property
    def is_error(self) -> bool:
        """Whether the call failed, here or in the server that it was passed on to."""
        return self.result is None or (isinstance(self.result, Relayed) and self.result.is_error)


class Toolbox:
    """The tools of the enabled toolsets. It checks each call's arguments and result size, and records the call."""

    def __init__(self) -> None:
        self.toolsets: list[Toolset[Any]] = []
        self.tools: dict[str, Tool[Any]] = {}
        self.running = 0  # calls in flight
        # Told each call's tool, outcome and seconds. The HTTP app sets it, since only that serves metrics.
        self.on_call: Callable[[str, str, float], None] | None = None
        self._services: dict[str, Any] = {}  # by tool name

    def add(self, toolset: Toolset[Any]) -> None:
        self.toolsets.append(toolset)
        for tool in toolset.tools:
            self.tools[tool.name] = tool
            self._services[tool.name] = toolset.service

    def identify_client(self, name: str) -> str | None:
        """The id of the MCP client that gives this name in its handshake, if a toolset knows that client."""
        for toolset in self.toolsets:
            if toolset.identify_client and (client_id := toolset.identify_client(name)):
                return client_id
        return None

    async def run(self, name: str, arguments: Mapping[str, Any], caller: Caller = _LOCAL_CALLER) -> Result:
        """Calls a tool for code. A failure is raised, as an `ExpectedError` unless it is our own fault."""
        started = time.perf_counter()
        outcome = "cancelled"  # the one way out that `except Exception` does not see
        self.running += 1
        try:
            result = await self._dispatch(name, arguments, caller)
            outcome = "tool_error" if isinstance(result, Relayed) and result.is_error else "ok"
            return result
        except Exception as error:
            outcome = error.outcome if isinstance(error, ExpectedError) else "internal_error"
            raise
        finally:
            self.running -= 1
            self._record(name, outcome, time.perf_counter() - started, caller)

    async def call(self, name: str, arguments: Mapping[str, Any], caller: Caller = _LOCAL_CALLER) -> Reply:
        """Calls a tool for a model, which gets a failure as words."""
        try:
            result = await self.run(name, arguments, caller)
        except ExpectedError as error:
            return Reply(shortened(str(error), MAX_RESULT_CHARS))
        except Exception:
            logger.exception("%s failed", name)
            return Reply(
                f"{name} failed because of a fault in this server. Its operator can find it in the log."
            )
        return Reply(result.text, result)

    async def _dispatch(self, name: str, given: Mapping[str, Any], caller: Caller) -> Result:
        if name not in self.tools:
            raise CallerError(
                f"There is no tool {name[:80]!r}. This server has: {', '.join(self.tools)}. "
                "Its operator turns on more with MCP_HUB_TOOLSETS."
            )
        tool = self.tools[name]
        arguments, unknown = tool.arguments.read(given)
        result = await tool.handler(self._services[name], arguments, caller)
        if unknown:
            result = result.noting(
                f"Ignored arguments that this tool lacks: {shortened(repr(unknown), 120)}."
            )
        if result.size > MAX_RESULT_CHARS:
            raise CallerError(
                f"The result would pass the limit of {MAX_RESULT_CHARS:,} characters. Ask for less."
            )
        return result

    def _record(self, name: str, outcome: str, seconds: float, caller: Caller) -> None:
        tool = name if name in self.tools else "unknown"  # a made-up name must not become a metric's label
        if self.on_call:
            self.on_call(tool, outcome, seconds)
        if audit.isEnabledFor(logging.INFO):
            fields = {
                "tool": tool,
                "outcome": outcome,
                "caller": caller.owner,
                "duration_ms": round(seconds * 1000, 2),
            }
            audit.info("%s: %s", tool, outcome, extra={"fields": fields})
