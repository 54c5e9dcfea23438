"""The client of the language model: an OpenAI-compatible chat completions endpoint."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net.upstream import BadReplyError, Upstream
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.toolkit import Tool
from mcp_hub_mcp.urls import parse_url

ChatMessage = dict[str, Any]

_MIN_SECRET_CHARS = 7  # a shorter key is a placeholder such as "ollama", and may be a word of the answer


# Failures that can be told from the words in the endpoint's error body: a pattern, the error and its code.
_KNOWN_FAILURES = (
    (rb"insufficient_quota", OperatorError, "agent.quota_used_up"),
    (rb"context[ _](length|size|window)", UpstreamError, "agent.conversation_too_long"),
    (rb"not support tools|tool.call.parser|--jinja", OperatorError, "agent.no_tool_calling"),
)

_MAX_BODY_BYTES = 100_000
_MAX_REASON_CHARS = 500
_FRAGMENT_CHARS = 8  # characters of a secret that are unlikely to appear by chance
_TAIL_CHARS = 4  # providers show this much of a key that they have masked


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
        url = parse_url(settings.openai_base_url)
        path = url.path.removesuffix("/chat/completions")  # Azure shows a deployment's address with it
        base = str(url._replace(path=path, query=""))
        parameters = parse_qs(url.query)
        # Azure's versioned API, known by this parameter, documents a header of its own for the key.
        headers = {"api-key": key} if parameters.pop("api-version", None) else {}
        super().__init__("model", "The model endpoint", "OPENAI_BASE_URL", base, settings, key, headers)
        self._url = str(url._replace(path=f"{path}/chat/completions"))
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
            raise OperatorError("agent.key_refused", address=self.address) from None
        except BadReplyError as error:
            raise self._error_for(error) from None
        try:
            return self._read_completion(completion["choices"][0], len(messages))
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise UpstreamError("agent.not_a_completion", address=self.address) from None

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
        diagnosis = self._diagnose(error, has_reason=bool(reason))
        if reason:
            diagnosis.add_context("agent.endpoint_said", reason=reason)
        return diagnosis

    def _diagnose(self, error: BadReplyError, *, has_reason: bool) -> ExpectedError:
        address, status = self.address, error.status
        for pattern, error_class, code in _KNOWN_FAILURES:
            if re.search(pattern, error.body[:4000], re.IGNORECASE):
                return error_class(code, address=address, status=status)
        if status == 429 and error.retry_after:
            return UpstreamError("agent.rate_limited_for", address=address, seconds=error.retry_after)
        if status == 429:
            return UpstreamError("agent.rate_limited", address=address)
        if status in (400, 422) and has_reason:
            return OperatorError("agent.may_need_a_field", address=address, status=status)
        if status in (400, 404, 405, 422):
            return OperatorError(
                "agent.wrong_model_or_url", address=address, status=status, model=self._model
            )
        return UpstreamError(error.message)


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


def reason_given(body: bytes, secrets: Sequence[str]) -> str:
    """The message in a JSON error body, on one line, or nothing. Other bodies are some gateway's own pages."""
    if len(body) > _MAX_BODY_BYTES:
        return ""
    try:
        message = _find_message(json.loads(body))
    except (ValueError, RecursionError):
        return ""
    printable = "".join(character if character.isprintable() else " " for character in message)
    # An endpoint may repeat a secret whole or in part, so any word with a fragment of one is hidden.
    fragments = _fragments_of(secrets)
    words = []
    for word in printable.split()[:_MAX_REASON_CHARS]:
        reveals_a_secret = any(fragment in word for fragment in fragments)
        words.append("[hidden]" if reveals_a_secret else word)
    return shortened(" ".join(words), _MAX_REASON_CHARS)


def _fragments_of(secrets: Sequence[str]) -> set[str]:
    fragments = set()
    for secret in secrets:
        fragments.add(secret[-_TAIL_CHARS:])
        for start in range(len(secret) - _FRAGMENT_CHARS + 1):
            fragments.add(secret[start : start + _FRAGMENT_CHARS])
    return fragments


def _find_message(error: object) -> str:
    """The message in an error body, wherever the provider puts it.

    OpenAI nests it in `error`, Ollama puts it there directly, Gemini sends a list, and FastAPI says `detail`.
    """
    match error:
        case str():
            return error
        case [first, *_]:
            return _find_message(first)
        case dict():
            messages = (_find_message(error.get(key)) for key in ("message", "error", "detail", "msg"))
            return next(filter(None, messages), "")
    return ""
