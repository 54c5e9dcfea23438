"""The one path of a call, whether it comes from an MCP client, a command or the agent."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.logs import audit
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.toolkit.deferred import Deferred
from mcp_hub_mcp.toolkit.relayed import Relayed
from mcp_hub_mcp.toolkit.results import MAX_RESULT_CHARS, Result
from mcp_hub_mcp.toolkit.tool import Caller, Tool, Toolset

logger = logging.getLogger(__name__)

CallObserver = Callable[[str, str, float], None]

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
    """The tools of the enabled toolsets. It checks each call's arguments and result size, and records the call.

    `on_call` is told each call's tool, outcome and seconds.
    """

    def __init__(self, toolsets: Sequence[Toolset[Any]], on_call: CallObserver | None = None) -> None:
        self.toolsets = toolsets
        self.tools: dict[str, Tool[Any]] = {tool.name: tool for it in toolsets for tool in it.tools}
        self.running = 0  # calls in flight
        self._on_call = on_call
        self._services = {tool.name: it.service for it in toolsets for tool in it.tools}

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
            return Reply(str(Message("result.fault", tool=name)))
        return Reply(result.text, result)

    async def _dispatch(self, name: str, given: Mapping[str, Any], caller: Caller) -> Result:
        if name not in self.tools:
            raise CallerError("result.unknown_tool", name=name[:80], known=", ".join(self.tools))
        tool, service = self.tools[name], self._services[name]
        arguments, unknown = tool.arguments.read(given)
        if isinstance(service, Deferred):
            service = await service.get()
        result = await tool.handler(service, arguments, caller)
        if unknown:
            result = result.noting(Message("result.ignored_arguments", names=shortened(repr(unknown), 120)))
        if result.size > MAX_RESULT_CHARS:
            raise CallerError("result.too_long", limit=MAX_RESULT_CHARS)
        return result

    def _record(self, name: str, outcome: str, seconds: float, caller: Caller) -> None:
        tool = name if name in self.tools else "unknown"  # a made-up name must not become a metric's label
        if self._on_call:
            self._on_call(tool, outcome, seconds)
        if audit.isEnabledFor(logging.INFO):
            fields = {
                "tool": tool,
                "outcome": outcome,
                "caller": caller.owner,
                "duration_ms": round(seconds * 1000, 2),
            }
            audit.info("%s: %s", tool, outcome, extra={"fields": fields})
