"""The `getContext` tool."""

from functools import cache

from pydantic import Field, field_validator

from mcp_hub_mcp.memory.model import Memory, Metadata, key_spellings
from mcp_hub_mcp.memory.passages import span_of
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.search import RELEVANT, UNRELATED, Match
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.memory.items import (
    MemoryItem,
    partial_content_notices,
    shrink_to_fit,
)

_RUNNER_UP_CHARS = 4000  # of content, for each match but the best
_MAX_RESULTS = 200  # more never fit in a result


class GetArguments(Arguments):
    query: str = Field(max_length=4000, description="A question or topic in plain words, or a key")
    limit: int = Field(5, ge=1, le=1000)
    threshold: float = Field(
        UNRELATED, ge=0, le=1, description=f"The lowest score to return. From {RELEVANT} up is related"
    )
    metadata: Metadata | None = Field(
        None, description="A JSON object as a string. Only memories whose metadata has all its values"
    )

    @field_validator("query")
    @classmethod
    def _not_blank(cls, query: str) -> str:
        if not (query := query.strip()):
            raise ValueError("it is empty. Say what to recall, or browse with listContext")
        return query


class ScoredItem(MemoryItem):
    score: float


class GetResult(Result):
    results: tuple[ScoredItem, ...]

    def render(self) -> str:
        if not self.results:
            return "No memory matches. Try other words or a lower threshold, or browse with listContext."
        blocks = (item.render(f"score {item.score}") for item in self.results)
        return "\n\n".join((f"Best matches first. A score below {RELEVANT} may be unrelated.", *blocks))


@tool(
    "Recall memories",
    "Find stored memories by meaning and keywords, best first. An exact key comes first. "
    "Use it before asking the user for something they may have told you before.",
    name="getContext",
)
async def get_context(memories: Memories, arguments: GetArguments, caller: Caller) -> GetResult:
    matches, notice = await memories.find(
        caller.owner,
        arguments.query,
        min(arguments.limit, _MAX_RESULTS),
        arguments.threshold,
        arguments.metadata,
    )

    span_in = cache(span_of)  # it splits a whole memory, and `build` is called until the result fits

    def item(match: Match[Memory], max_chars: int) -> ScoredItem:
        """A long memory is shown around its best passage, or from the start if asked for by key."""
        memory = match.value
        content = memory.value.content
        start = 0
        if len(content) > max_chars and memory.key not in key_spellings(arguments.query):
            passage_start, passage_end = span_in(content, next(iter(match.passages)))
            middle = (passage_start + passage_end) // 2
            start = max(0, min(middle - max_chars // 2, len(content) - max_chars))
        return ScoredItem.of(memory, start, max_chars, score=round(match.relevance, 3))

    def build(count: int, max_chars: int) -> GetResult:
        results = tuple(
            item(match, max_chars if rank == 0 else min(max_chars, _RUNNER_UP_CHARS))
            for rank, match in enumerate(matches[:count])
        )
        notices = [notice] if notice else []
        notices += partial_content_notices(results)
        if count < len(matches):
            notices.append(Message("memory.matches_cut", count=count))
        return GetResult(results=results, notices=tuple(notices))

    longest = max((len(match.value.value.content) for match in matches), default=0)
    return shrink_to_fit(build, len(matches), longest)
