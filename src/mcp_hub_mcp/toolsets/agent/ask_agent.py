from collections.abc import Iterator

from pydantic import Field, field_validator

from mcp_hub_mcp.agent import Agent, Call
from mcp_hub_mcp.toolkit import MAX_RESULT_CHARS, Arguments, Caller, Part, Result, fit, tool
from mcp_hub_mcp.toolkit.text import inline, shortened

MAX_QUESTION_CHARS = 8000

_DETAIL_CHARS = 300
_CHARS_PER_ITEM = 100  # a short answer keeps its whole lists; a long one shares the cut with them

# Where a tool's result names what it read: the kind, the list (None for the result itself) and the key.
_SOURCES = {
    "rag_search": ("document", "passages", "source"),
    "read_document": ("document", None, "source"),
    "getContext": ("memory", "results", "key"),
    "listContext": ("memory", "memories", "key"),
    "search_mcp_servers": ("server", "servers", "name"),
    "list_mcp_servers": ("server", "servers", "name"),
    "get_mcp_server_details": ("server", None, "name"),
    "get_install_config": ("server", None, "name"),
}


class AskArguments(Arguments):
    question: str = Field(max_length=MAX_QUESTION_CHARS)

    @field_validator("question")
    @classmethod
    def _says_something(cls, question: str) -> str:
        if not question.strip():
            raise ValueError("it is empty")
        return question


class CallMade(Part):
    tool: str
    arguments: str
    error: str = ""

    @property
    def line(self) -> str:
        failure = f" failed: {self.error}" if self.error else ""
        return inline(f"- {self.tool} {self.arguments}{failure}")


class Source(Part):
    kind: str
    name: str


class Answer(Result):
    answer: str
    calls: tuple[CallMade, ...]
    sources: tuple[Source, ...]

    def render(self) -> str:
        calls = "\n".join(call.line for call in self.calls)
        sources = "\n".join(f"- {source.kind}: {inline(source.name)}" for source in self.sources)
        parts = (
            self.answer,
            f"Calls made:\n{calls}"
            if calls
            else "The model called no tool: this answer is from its own knowledge.",
            sources and f"Sources it was shown:\n{sources}",
        )
        return "\n\n".join(filter(None, parts))


@tool(
    "Ask the agent",
    "Have this server's own language model answer a question with the read-only tools here. Returns its answer, "
    "the calls it made and the sources it was shown. Slower than calling those tools yourself.",
    open_world=True,
)
async def ask_agent(agent: Agent, arguments: AskArguments, caller: Caller) -> Answer:
    transcript = await agent.ask(arguments.question, caller)
    calls = [_brief(call) for call in transcript.calls]
    sources = list(dict.fromkeys(source for call in transcript.calls for source in _sources(call)))
    whole = max(len(transcript.answer), _CHARS_PER_ITEM * max(len(calls), len(sources)))

    def answer(chars: int) -> Answer:
        items = max(1, chars // _CHARS_PER_ITEM)
        cuts = (
            len(transcript.answer) > chars and "The answer was cut to fit the size limit.",
            len(calls) > items and f"Only {items} of {len(calls)} calls fit the size limit.",
            len(sources) > items and f"Only {items} of {len(sources):,} sources fit the size limit.",
        )
        return Answer(
            answer=shortened(transcript.answer, chars),
            calls=tuple(calls[:items]),
            sources=tuple(sources[:items]),
            notices=(*transcript.notices, *(cut for cut in cuts if cut)),
        )

    return fit(answer, min(whole, MAX_RESULT_CHARS))


def _brief(call: Call) -> CallMade:
    return CallMade(
        tool=shortened(call.tool, 64),
        arguments=shortened(call.arguments, _DETAIL_CHARS),
        error="" if call.reply.result else shortened(call.reply.text, _DETAIL_CHARS),
    )


def _sources(call: Call) -> Iterator[Source]:
    if call.reply.result and call.tool in _SOURCES:
        kind, within, key = _SOURCES[call.tool]
        result = call.reply.result.structured
        for item in result.get(within, ()) if within else [result]:
            if key in item:
                yield Source(kind=kind, name=shortened(item[key], _DETAIL_CHARS))
