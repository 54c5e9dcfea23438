"""Keep notes across conversations, and find them by meaning ([memory](memory.md))."""

from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.toolkit import Readiness, Toolset
from mcp_hub_mcp.toolsets.memory.delete_context import delete_context
from mcp_hub_mcp.toolsets.memory.get_context import get_context
from mcp_hub_mcp.toolsets.memory.list_context import list_context
from mcp_hub_mcp.toolsets.memory.set_context import set_context

TOOLS = (set_context, get_context, list_context, delete_context)

_INSTRUCTIONS = (
    "You have a memory that outlasts this conversation: look up the user's preferences and past decisions with "
    "getContext, and store lasting new ones with setContext."
)


def toolset(memories: Memories) -> Toolset[Memories]:
    def readiness() -> Readiness:
        state = "ready" if memories.reachable else "failed"
        details = {"memory": {"state": state, "indexes": memories.loaded}}
        return Readiness(memories.reachable, memories.indexing, details)

    return Toolset(memories, TOOLS, _INSTRUCTIONS, readiness)
