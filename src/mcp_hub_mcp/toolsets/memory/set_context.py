"""The `setContext` tool."""

from pydantic import Field

from mcp_hub_mcp.memory.model import Content, Key, Metadata
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.memory.writes import WriteOutcome
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.memory.items import quoted_key


class SetArguments(Arguments):
    key: Key = Field(description="A short name that says what it is about, such as editor_preferences")
    content: Content = Field(description="The fact, in sentences that make sense by themselves")
    metadata: Metadata | None = Field(
        None,
        description='Any fields to filter by later, as a JSON string: {"project": "atlas"}. '
        "If left out, an update keeps those it has",
    )


class SetResult(Result):
    key: str
    outcome: WriteOutcome
    version: int

    def render(self) -> str:
        key = quoted_key(self.key)
        return {
            "created": f"Stored {key} as a new memory (version 1).",
            "updated": f"Updated {key}: version {self.version} replaced the earlier value. "
            "listContext with this key shows earlier values.",
            "unchanged": f"{key} is unchanged: this value is already stored (version {self.version}).",
        }[self.outcome]


@tool(
    "Store a memory",
    "Store something to remember in later conversations: a preference, a decision, a fact. "
    "Using a key again updates that memory and keeps its earlier values.",
    name="setContext",
    read_only=False,
)
async def set_context(memories: Memories, arguments: SetArguments, caller: Caller) -> SetResult:
    outcome, memory = await memories.put(caller.owner, arguments.key, arguments.content, arguments.metadata)
    return SetResult(key=memory.key, outcome=outcome, version=memory.version)
