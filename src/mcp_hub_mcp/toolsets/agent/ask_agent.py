"""The `ask_agent` tool."""

from collections.abc import Iterator

from pydantic import Field, field_validator

from mcp_hub_mcp.agent import Agent, Call
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import inline, shortened
from mcp_hub_mcp.toolkit import MAX_RESULT_CHARS, Arguments, Caller, Part, Result, fit, tool

MAX_QUESTION_CHARS = 8000

_MAX_DETAIL_CHARS = 300  # of a call's arguments, of its error, and of a source's name
# When a result must be cut, it keeps one call and one source for this many characters allowed to the answer.
_CHARS_PER_ITEM = 100

# Where each tool's result names what it read: the kind of source, the key of the list that holds the sources
# (None if the result itself is one), and the key of a source's name.
_SOURCE_FIELDS = {
    "rag_search": ("document", "passages", "source"),
    "read_document": ("document", None, "source"),
    "getContext": ("memory", "results", "key"),
    "listContext": ("memory", "memories", "key"),
    "search_mcp_servers": ("server", "servers", "name"),
    "list_mcp_servers": ("server", "servers", "name"),
    "get_mcp_server_details": ("server", None, "name"),
    "get_install_config": ("server", None, "name"),
    "get_server_tools": ("server", None, "name"),
}


class AskArguments(Arguments):
    question: str = Field(max_length=MAX_QUESTION_CHARS)

    @field_validator("question")
    @classmethod
    def _is_not_blank(cls, question: str) -> str:
        if not question.strip():
            raise ValueError(Message("argument.empty"))
        return question


class CallMade(Part):
    tool: str
    arguments: str
    error: str = ""

    @property
    def line(self) -> str:
        failure = f" failed: {self.error}" if self.error else ""
        return inline(f"- {self.tool} {self.arguments}{failure}")


class CitedSource(Part):
    kind: str
    name: str


class AgentAnswer(Result):
    answer: str
    calls: tuple[CallMade, ...]
    sources: tuple[CitedSource, ...]

    def render(self) -> str:
        sections = [self.answer] if self.answer else []
        if self.calls:
            sections.append("\n".join(["Calls made:", *(call.line for call in self.calls)]))
        else:
            sections.append("The model called no tool: this answer is from its own knowledge.")
        if self.sources:
            lines = [f"- {source.kind}: {inline(source.name)}" for source in self.sources]
            sections.append("\n".join(["Sources it was shown:", *lines]))
        return "\n\n".join(sections)


@tool(
    "Ask the agent",
    "Have this server's own language model answer a question with the read-only tools here. Returns its answer, "
    "the calls it made and the sources it was shown. Slower than calling those tools yourself.",
    open_world=True,
)
async def ask_agent(agent: Agent, arguments: AskArguments, caller: Caller) -> AgentAnswer:
    transcript = await agent.ask(arguments.question, caller)
    calls = [_summarize(call) for call in transcript.calls]
    sources = list(dict.fromkeys(source for call in transcript.calls for source in _sources_in(call)))
    chars_for_everything = max(len(transcript.answer), _CHARS_PER_ITEM * max(len(calls), len(sources)))

    def answer_within(chars: int) -> AgentAnswer:
        items = max(1, chars // _CHARS_PER_ITEM)
        notices = list(transcript.notices)
        if len(transcript.answer) > chars:
            notices.append(Message("agent.answer_cut"))
        if len(calls) > items:
            notices.append(Message("agent.calls_cut", count=items, total=len(calls)))
        if len(sources) > items:
            notices.append(Message("agent.sources_cut", count=items, total=len(sources)))
        return AgentAnswer(
            answer=shortened(transcript.answer, chars),
            calls=tuple(calls[:items]),
            sources=tuple(sources[:items]),
            notices=tuple(notices),
        )

    return fit(answer_within, min(chars_for_everything, MAX_RESULT_CHARS))


def _summarize(call: Call) -> CallMade:
    return CallMade(
        tool=shortened(call.tool, 64),
        arguments=shortened(call.arguments, _MAX_DETAIL_CHARS),
        error=shortened(call.reply.text, _MAX_DETAIL_CHARS) if call.reply.is_error else "",
    )


def _sources_in(call: Call) -> Iterator[CitedSource]:
    """The documents, memories or servers that a call's result showed to the model."""
    if not call.reply.result or call.tool not in _SOURCE_FIELDS:
        return
    kind, list_key, name_key = _SOURCE_FIELDS[call.tool]
    result = call.reply.result.structured
    items = result.get(list_key, ()) if list_key else [result]
    for item in items:
        if name_key in item:
            yield CitedSource(kind=kind, name=shortened(item[name_key], _MAX_DETAIL_CHARS))
