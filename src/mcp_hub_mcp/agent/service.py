"""Decides what the model may call, and runs one question within its deadline."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import httpx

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
        Network.of(settings).client_options(settings.openai_base_url, httpx.Proxy)

    async def check(self, tools: Sequence[Tool[Any]]) -> None:
        """Tests the set-up with one short request that offers `tools`. Raises what a real question would."""
        seconds = self._settings.agent_seconds
        try:
            async with await self._open_model(tools) as model, asyncio.timeout(seconds):
                await model.reply([{"role": "user", "content": "Reply with the word OK."}], may_call=True)
        except TimeoutError:
            problem = f"gave no answer within {seconds:g} s"
            raise UpstreamError(
                model.say(problem, "Check OPENAI_BASE_URL and MCP_HUB_AGENT_SECONDS")
            ) from None

    async def ask(self, question: str, caller: Caller) -> Transcript:
        """Answers one question. An error says which calls were made before it."""
        settings = self._settings
        model = await self._open_model(list(self._tools.values()))
        from mcp_hub_mcp.agent.loop import Run, answer  # `_open_model` has loaded it, in a thread

        transcript = Transcript()
        run = Run(model, self._toolbox, self._tools, caller, settings.agent_steps, transcript)
        try:
            async with model, asyncio.timeout(settings.agent_seconds):
                await answer(question, run)
        except TimeoutError:
            raise UpstreamError(
                f"The agent timed out: no answer within {settings.agent_seconds:g} s (MCP_HUB_AGENT_SECONDS). "
                f"Try again, or ask a narrower question.{self._calls_made(transcript)}"
            ) from None
        except ExpectedError as error:
            error.add_context("agent.failed", calls=self._calls_made(transcript))
            raise
        return transcript

    async def _open_model(self, tools: Sequence[Tool[Any]]) -> ChatModel:
        """A client of the model, once all that a question needs is known to be there."""
        if not (key := self._settings.openai_api_key):
            raise OperatorError(
                "No model is configured. The operator must set OPENAI_API_KEY (any value, if the endpoint needs no "
                "key), and OPENAI_BASE_URL and LLM_MODEL for a model that is not OpenAI's."
            )
        with missing_extra("agent", "ask_agent"):
            await asyncio.to_thread(import_module, "mcp_hub_mcp.agent.loop")
        return ChatModel(self._settings, key.get_secret_value(), tools)

    def _calls_made(self, transcript: Transcript) -> str:
        """A sentence to add to an error, or nothing if no call was made."""
        counts: Counter[tuple[str, str]] = Counter()
        for call in transcript.calls:
            tool = call.tool if call.tool in self._tools else "other tools"  # never a name the model made up
            outcome = ", failed" if call.reply.is_error else ""
            counts[tool, outcome] += 1
        if not counts:
            return ""
        listed = ", ".join(f"{tool} ({count}{outcome})" for (tool, outcome), count in counts.items())
        return f" Calls made: {listed}."
