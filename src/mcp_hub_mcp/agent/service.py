"""Decides what the model may call, and runs one question within its deadline."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import httpx2

from mcp_hub_mcp.agent.model import ChatModel
from mcp_hub_mcp.agent.transcript import Transcript
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError, missing_extra
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Caller, Tool, Toolbox


class Agent:
    """Answers questions with a language model that may call read-only tools.

    It is offered the tools that are in `toolbox` when it is made. Its own is added later, so it cannot call itself.
    """

    def __init__(self, settings: Settings, toolbox: Toolbox) -> None:
        self._settings = settings
        self._toolbox = toolbox
        self._tools = {
            name: tool for name, tool in toolbox.tools.items() if tool.read_only and not tool.alias
        }
        self.ready = bool(settings.openai_api_key and find_spec("langgraph"))
        # A bad CA file or proxy stops start-up, not the first question.
        Network.of(settings).client_options(settings.openai_base_url, httpx2.Proxy)

    async def check(self, tools: Sequence[Tool[Any]]) -> None:
        """Tests the set-up with one short request that offers `tools`. Raises what a real question would."""
        seconds = self._settings.agent_seconds
        try:
            async with await self._open_model(tools) as model, asyncio.timeout(seconds):
                await model.reply([{"role": "user", "content": "Reply with the word OK."}], may_call=True)
        except TimeoutError:
            raise UpstreamError("agent.no_answer", address=model.address, seconds=seconds) from None

    async def ask(self, question: str, caller: Caller) -> Transcript:
        """Answers one question. An error says which calls were made before it."""
        settings = self._settings
        model = await self._open_model(list(self._tools.values()))
        from mcp_hub_mcp.agent.loop import AgentRun, answer  # `_open_model` has loaded it, in a thread

        transcript = Transcript()
        run = AgentRun(model, self._toolbox, self._tools, caller, settings.agent_steps, transcript)
        try:
            async with model, asyncio.timeout(settings.agent_seconds):
                await answer(question, run)
        except TimeoutError:
            timed_out = UpstreamError("agent.timed_out", seconds=settings.agent_seconds)
            self._add_calls_made(timed_out, transcript)
            raise timed_out from None
        except ExpectedError as error:
            self._add_calls_made(error, transcript)
            raise
        return transcript

    async def _open_model(self, tools: Sequence[Tool[Any]]) -> ChatModel:
        """A client of the model, once all that a question needs is known to be there."""
        if not (key := self._settings.openai_api_key):
            raise OperatorError("agent.no_model")
        with missing_extra("agent", "ask_agent"):
            await asyncio.to_thread(import_module, "mcp_hub_mcp.agent.loop")
        return ChatModel(self._settings, key.get_secret_value(), tools)

    def _add_calls_made(self, error: ExpectedError, transcript: Transcript) -> None:
        """Adds to an error the calls that came before it, if any: "calculate (2), rag_search (1, failed)"."""
        counts: Counter[tuple[str, str]] = Counter()
        for call in transcript.calls:
            tool = call.tool if call.tool in self._tools else "other tools"  # never a name the model made up
            outcome = ", failed" if call.reply.is_error else ""
            counts[tool, outcome] += 1
        if counts:
            listed = ", ".join(f"{tool} ({count}{outcome})" for (tool, outcome), count in counts.items())
            error.add_context("agent.calls_made", calls=listed)
