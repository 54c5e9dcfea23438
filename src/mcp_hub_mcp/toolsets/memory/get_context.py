from pydantic import Field, field_validator

from mcp_hub_mcp.memory.keys import spellings
from mcp_hub_mcp.memory.model import Memory, Metadata
from mcp_hub_mcp.memory.passages import place_of
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.search import RELEVANT, UNRELATED, Match
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.memory.items import LONGEST_PART, Shown, cuts, fitted

_RUNNER_UP_CHARS = 4000
_MOST_RESULTS = 200  # more never fit in a result


class GetArguments(Arguments):
    query: str = Field(max_length=4000, description="A question or topic in plain words, or a key")
    limit: int = Field(5, ge=1, le=1000)
    threshold: float = Field(
        UNRELATED, ge=0, le=1, description=f"The lowest score to return. From {RELEVANT} up is related"
    )
    metadata: Metadata | None = Field(None, description="Only memories whose metadata has all these values")

    @field_validator("query")
    @classmethod
    def _says_something(cls, query: str) -> str:
        if not (query := query.strip()):
            raise ValueError("it is empty. Say what to recall, or browse with listContext")
        return query


class Recalled(Shown):
    score: float


class Recollection(Result):
    results: tuple[Recalled, ...]

    def render(self) -> str:
        if not self.results:
            return "No memory matches. Try other words or a lower threshold, or browse with listContext."
        blocks = (item.block(f"score {item.score}") for item in self.results)
        return "\n\n".join((f"Best matches first. A score below {RELEVANT} may be unrelated.", *blocks))


@tool(
    "Recall memories",
    "Find stored memories by meaning and keywords, best first. An exact key comes first. "
    "Use it before asking the user for something they may have told you before.",
    name="getContext",
)
async def get_context(memories: Memories, arguments: GetArguments, caller: Caller) -> Recollection:
    matches, notice = await memories.find(
        caller.owner,
        arguments.query,
        min(arguments.limit, _MOST_RESULTS),
        arguments.threshold,
        arguments.metadata,
    )

    def recollection(count: int, room: int) -> Recollection:
        results = tuple(
            _recalled(match, min(room, _RUNNER_UP_CHARS) if place else room, arguments.query)
            for place, match in enumerate(matches[:count])
        )
        cut = f"Only the best {count} matches fit the size limit."
        notices = (*filter(None, [notice]), *cuts(results), *(cut,) * (count < len(matches)))
        return Recollection(results=results, notices=notices)

    return fitted(recollection, len(matches), LONGEST_PART)


def _recalled(match: Match[Memory], room: int, query: str) -> Recalled:
    """Of a long memory, the part around its best passage; or its beginning, when asked for by key."""
    content, start = match.value.value.content, 0
    if len(content) > room and match.value.key not in spellings(query):
        middle = sum(place_of(content, next(iter(match.passages)))) // 2
        start = max(0, min(middle - room // 2, len(content) - room))
    return Recalled.of(match.value, start, room, score=round(match.relevance, 3))
