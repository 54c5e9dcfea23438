"""The one path of a call, whether it comes from an MCP client, a command, the page or the agent."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.runtime.logs import audit
from mcp_hub_mcp.runtime.metrics import CALL_SECONDS, CALLS
from mcp_hub_mcp.toolkit.results import MAX_RESULT_CHARS, Result
from mcp_hub_mcp.toolkit.text import shortened
from mcp_hub_mcp.toolkit.tool import Caller, Tool, Toolset

logger = logging.getLogger(__name__)

_LOCAL = Caller()


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    result: Result | None = None  # None when the call failed


class Toolbox:
    def __init__(self) -> None:
        self.toolsets: list[Toolset[Any]] = []
        self.tools: dict[str, Tool[Any]] = {}
        self.running = 0
        self._services: dict[str, Any] = {}

    def add(self, toolset: Toolset[Any]) -> None:
        self.toolsets.append(toolset)
        for tool in toolset.tools:
            self.tools[tool.name], self._services[tool.name] = tool, toolset.service

    async def run(self, name: str, arguments: Mapping[str, Any], caller: Caller = _LOCAL) -> Result:
        """Call a tool. A failure is raised, as an `ExpectedError` unless it is our own fault."""
        started, outcome = time.perf_counter(), "cancelled"
        self.running += 1
        try:
            result = await self._answer(name, arguments, caller)
            outcome = "ok"
            return result
        except Exception as error:
            outcome = error.outcome if isinstance(error, ExpectedError) else "internal_error"
            raise
        finally:
            self.running -= 1
            _record(name if name in self.tools else "unknown", outcome, time.perf_counter() - started, caller)

    async def call(self, name: str, arguments: Mapping[str, Any], caller: Caller = _LOCAL) -> Reply:
        """Call a tool for a model, which gets a failure as words."""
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

    async def _answer(self, name: str, given: Mapping[str, Any], caller: Caller) -> Result:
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


def _record(tool: str, outcome: str, seconds: float, caller: Caller) -> None:
    CALLS.labels(tool, outcome).inc()
    CALL_SECONDS.labels(tool, outcome).observe(seconds)
    if audit.isEnabledFor(logging.INFO):
        fields = {
            "tool": tool,
            "outcome": outcome,
            "caller": caller.owner,
            "duration_ms": round(seconds * 1e3, 2),
        }
        audit.info("%s: %s", tool, outcome, extra={"fields": fields})
