"""One turn of a chat with an OpenAI-compatible endpoint."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from mcp_hub_mcp.agent.reason import reason_given
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.upstream import BadReplyError, Upstream
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Tool

Message = dict[str, Any]

_SHORTEST_SECRET = 7  # a shorter key is a placeholder such as "ollama", and may be a word of the answer

_DIAGNOSES: tuple[tuple[bytes, type[ExpectedError], str, str], ...] = (
    (rb"insufficient_quota", OperatorError, "says the quota is used up", "Check the plan of OPENAI_API_KEY"),
    (
        rb"context[ _](length|size|window)",
        UpstreamError,
        "says the conversation is too long for the model",
        "Ask a narrower question, or set LLM_MODEL to a model with a larger context",
    ),
    (
        rb"not support tools|tool.call.parser|--jinja",
        OperatorError,
        "says it cannot call tools",
        "Turn on tool calling there, or set LLM_MODEL to a model that has it",
    ),
)


@dataclass(frozen=True, slots=True)
class Request:
    """A tool call that the model asks for. `arguments` is None unless `written` is a JSON object."""

    tool: str
    written: str
    arguments: dict[str, Any] | None
    wire: Message


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    requests: Sequence[Request]
    cut_off: bool
    wire: Message


class ChatModel(Upstream):
    """The client of the model's endpoint.

    Each question opens its own, so that slow answers do not queue for `Upstream`'s few connections.
    """

    def __init__(self, settings: Settings, key: str, tools: Sequence[Tool[Any]]) -> None:
        base, _, query = settings.openai_base_url.partition("?")
        base = base.removesuffix("/chat/completions")  # Azure shows a deployment's address with it
        parameters = parse_qs(query)
        # Azure's versioned API, known by this parameter, documents a header of its own for the key.
        headers = {"api-key": key} if parameters.pop("api-version", None) else {}
        super().__init__("model", "The model endpoint", "OPENAI_BASE_URL", base, settings, key, headers)
        self._url = f"{base}/chat/completions?{query}" if query else f"{base}/chat/completions"
        self._key, self._model, self._extra_body = key, settings.llm_model, settings.agent_extra_body
        secrets = (key, *(value for values in parameters.values() for value in values))
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._seconds = 2 * settings.agent_seconds  # the question's own deadline comes first
        self._tools = [_function(tool) for tool in tools]

    async def reply(self, messages: Sequence[Message], *, may_call: bool) -> Turn:
        body: Message = {**self._extra_body, "model": self._model, "messages": messages}
        if self._tools:  # an empty list is refused
            body |= {"tools": self._tools} | ({} if may_call else {"tool_choice": "none"})
        try:
            completion = await self.read(self._url, body=body, seconds=self._seconds)
        except UpstreamRefusedError:
            next_step = "Check OPENAI_API_KEY, and that it may use LLM_MODEL"
            raise OperatorError(self.say("refused the key (HTTP 401 or 403)", next_step)) from None
        except BadReplyError as error:
            raise self._diagnosis(error) from None
        try:
            return self._turn(completion["choices"][0], len(messages))
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise UpstreamError(self.say("sent JSON that is not a chat completion")) from None

    def _turn(self, choice: Message, position: int) -> Turn:
        # Keys that we do not know go back as they came: reasoning models require their own to be returned.
        message = {key: self._clean(value) for key, value in choice["message"].items() if value is not None}
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        calls = message.get("tool_calls", ())
        requests = [self._request(call, f"call_{position}_{index}") for index, call in enumerate(calls)]
        wire = message | {"role": "assistant", "content": message.get("content")}
        cut_off = choice.get("finish_reason") in ("length", "content_filter")
        return Turn(_without_reasoning(content).strip(), requests, cut_off, wire)

    def _request(self, call: Message, spare_id: str) -> Request:
        name, given = str(call["function"].get("name")), call["function"].get("arguments") or "{}"
        written = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        try:
            parsed = self._clean(json.loads(written))
        except (ValueError, RecursionError):
            parsed = None
        arguments = parsed if isinstance(parsed, dict) else None
        if arguments is not None:
            written = json.dumps(arguments, ensure_ascii=False)
        # Some endpoints parse the history, and would refuse the model's own broken JSON.
        function = {"name": name, "arguments": "{}" if arguments is None else written}
        wire = call | {"id": call.get("id") or spare_id, "type": "function", "function": function}
        return Request(name, written, arguments, wire)

    def _clean(self, value: Any) -> Any:
        """Without the key, and without half characters or NaN, which cannot be sent on as JSON in UTF-8."""
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if isinstance(value, dict):
            return {self._clean(key): self._clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._clean(item) for item in value]
        if not isinstance(value, str):
            return value
        text = value.encode(errors="replace").decode()
        return text.replace(self._key, "[OPENAI_API_KEY]") if len(self._key) >= _SHORTEST_SECRET else text

    def _diagnosis(self, error: BadReplyError) -> ExpectedError:
        """Our reading of the failure, followed by the endpoint's own reason."""
        reason = reason_given(error.body, self._secrets)
        kind, message = self._interpret(error, has_reason=bool(reason))
        return kind(f'{message} It said: "{reason}"' if reason else message)

    def _interpret(self, error: BadReplyError, *, has_reason: bool) -> tuple[type[ExpectedError], str]:
        status = f"(HTTP {error.status})"
        for pattern, kind, problem, next_step in _DIAGNOSES:
            if re.search(pattern, error.body[:4000], re.IGNORECASE):
                return kind, self.say(f"{problem} {status}", next_step)
        if error.status == 429:
            when = f"in {error.retry_after:.0f} s" if error.retry_after else "later"
            return UpstreamError, self.say(f"is rate limiting this server {status}", f"Try again {when}")
        if error.status in (400, 422) and has_reason:
            next_step = (
                "If it needs a field in the request, the operator can set it in MCP_HUB_AGENT_EXTRA_BODY"
            )
        elif error.status in (400, 404, 405, 422):
            next_step = f"Check LLM_MODEL ({self._model}) and OPENAI_BASE_URL, which usually ends in /v1"
        else:
            return UpstreamError, str(error)
        return OperatorError, self.say(f"rejected the request {status}", next_step)


def _without_reasoning(content: str) -> str:
    """The answer after a model's reasoning. Some chat templates put the opening tag in the prompt."""
    before, closing, after = content.partition("</think>")
    if before.lstrip().startswith("<think>"):
        return after  # nothing, if it was cut off while reasoning
    is_about_the_tags = "<think>" in before or before.endswith("`")
    return after if closing and not is_about_the_tags else content


def _function(tool: Tool[Any]) -> Message:
    parameters = tool.definition["inputSchema"]
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }
