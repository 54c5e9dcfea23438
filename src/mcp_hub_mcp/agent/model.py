"""The client of the language model: an OpenAI-compatible chat completions endpoint."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from mcp_hub_mcp.agent.reason import reason_given
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net.upstream import BadReplyError, Upstream
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Tool

ChatMessage = dict[str, Any]

_MIN_SECRET_CHARS = 7  # a shorter key is a placeholder such as "ollama", and may be a word of the answer


class _KnownFailure(NamedTuple):
    """A failure that can be told from the words in the endpoint's error body."""

    pattern: bytes
    error_class: type[ExpectedError]
    problem: str
    next_step: str


_KNOWN_FAILURES = (
    _KnownFailure(
        rb"insufficient_quota", OperatorError, "says the quota is used up", "Check the plan of OPENAI_API_KEY"
    ),
    _KnownFailure(
        rb"context[ _](length|size|window)",
        UpstreamError,
        "says the conversation is too long for the model",
        "Ask a narrower question, or set LLM_MODEL to a model with a larger context",
    ),
    _KnownFailure(
        rb"not support tools|tool.call.parser|--jinja",
        OperatorError,
        "says it cannot call tools",
        "Turn on tool calling there, or set LLM_MODEL to a model that has it",
    ),
)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A tool call that the model asks for. `arguments` is None unless `arguments_text` is a JSON object."""

    tool: str
    arguments_text: str
    arguments: dict[str, Any] | None
    wire: ChatMessage  # as it goes back to the endpoint in the conversation's history


@dataclass(frozen=True, slots=True)
class Completion:
    """One reply of the model: an answer, or tool calls."""

    text: str
    tool_calls: Sequence[ToolCall]
    cut_off: bool  # by a length limit or a content filter
    wire: ChatMessage  # as it goes back to the endpoint in the conversation's history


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
        self._key = key
        self._model = settings.llm_model
        self._extra_body = settings.agent_extra_body
        # A gateway may take its credentials in the query.
        secrets = (key, *(value for values in parameters.values() for value in values))
        self._secrets = [secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS]
        self._seconds = 2 * settings.agent_seconds  # the question's own deadline comes first
        self._tools = [_function_definition(tool) for tool in tools]

    async def reply(self, messages: Sequence[ChatMessage], *, may_call: bool) -> Completion:
        """The model's next message. Unless it `may_call` tools, it is told to answer in words."""
        body: ChatMessage = {**self._extra_body, "model": self._model, "messages": messages}
        if self._tools:  # an empty list is refused
            body["tools"] = self._tools
            if not may_call:
                body["tool_choice"] = "none"
        try:
            completion = await self.read(self._url, body=body, seconds=self._seconds)
        except UpstreamRefusedError:
            next_step = "Check OPENAI_API_KEY, and that it may use LLM_MODEL"
            raise OperatorError(self.say("refused the key (HTTP 401 or 403)", next_step)) from None
        except BadReplyError as error:
            raise self._error_for(error) from None
        try:
            return self._read_completion(completion["choices"][0], len(messages))
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise UpstreamError(self.say("sent JSON that is not a chat completion")) from None

    def _read_completion(self, choice: ChatMessage, position: int) -> Completion:
        """`position` is the message's place in the conversation, which makes ids for calls that have none."""
        # Keys that we do not know go back as they came: reasoning models require their own to be returned.
        message = {
            key: self._sanitized(value) for key, value in choice["message"].items() if value is not None
        }
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        calls = message.get("tool_calls", ())
        tool_calls = [
            self._read_tool_call(call, f"call_{position}_{index}") for index, call in enumerate(calls)
        ]
        wire = message | {"role": "assistant", "content": message.get("content")}
        cut_off = choice.get("finish_reason") in ("length", "content_filter")
        return Completion(_without_reasoning(content).strip(), tool_calls, cut_off, wire)

    def _read_tool_call(self, call: ChatMessage, fallback_id: str) -> ToolCall:
        name = str(call["function"].get("name"))
        given = call["function"].get("arguments") or "{}"
        arguments_text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        try:
            parsed = self._sanitized(json.loads(arguments_text))
        except (ValueError, RecursionError):
            parsed = None
        arguments = parsed if isinstance(parsed, dict) else None
        if arguments is not None:
            arguments_text = json.dumps(arguments, ensure_ascii=False)
        # Some endpoints parse the history, and would refuse the model's own broken JSON.
        function = {"name": name, "arguments": "{}" if arguments is None else arguments_text}
        wire = call | {"id": call.get("id") or fallback_id, "type": "function", "function": function}
        return ToolCall(name, arguments_text, arguments, wire)

    def _sanitized(self, value: Any) -> Any:
        """A JSON value without the API key, and without lone surrogates or NaN, which could not be sent on."""
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if isinstance(value, dict):
            return {self._sanitized(key): self._sanitized(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._sanitized(item) for item in value]
        if not isinstance(value, str):
            return value
        text = value.encode(errors="replace").decode()
        return text.replace(self._key, "[OPENAI_API_KEY]") if len(self._key) >= _MIN_SECRET_CHARS else text

    def _error_for(self, error: BadReplyError) -> ExpectedError:
        """The error to raise: our diagnosis, followed by the endpoint's own reason."""
        reason = reason_given(error.body, self._secrets)
        error_class, message = self._diagnose(error, has_reason=bool(reason))
        return error_class(f'{message} It said: "{reason}"' if reason else message)

    def _diagnose(self, error: BadReplyError, *, has_reason: bool) -> tuple[type[ExpectedError], str]:
        status = f"(HTTP {error.status})"
        for pattern, error_class, problem, next_step in _KNOWN_FAILURES:
            if re.search(pattern, error.body[:4000], re.IGNORECASE):
                return error_class, self.say(f"{problem} {status}", next_step)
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


def _function_definition(tool: Tool[Any]) -> ChatMessage:
    """A tool in the form that the chat completions API takes."""
    parameters = tool.definition["inputSchema"]
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }
