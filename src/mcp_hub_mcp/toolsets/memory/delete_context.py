"""The `deleteContext` tool."""

from mcp_hub_mcp.memory.model import Key
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolsets.memory.items import quoted_key


class DeleteArguments(Arguments):
    key: Key


class DeleteResult(Result):
    key: str
    deleted: bool
    versions: int

    def render(self) -> str:
        if self.deleted:
            return f"Deleted {quoted_key(self.key)} for good ({counted(self.versions, 'version')})."
        return f"No memory has the key {quoted_key(self.key)}, so nothing was deleted. listContext shows the keys."


@tool(
    "Delete a memory",
    "Delete a memory and all its earlier values. This cannot be undone. To correct a memory, use setContext.",
    name="deleteContext",
    read_only=False,
    destructive=True,
)
async def delete_context(memories: Memories, arguments: DeleteArguments, caller: Caller) -> DeleteResult:
    removed = await memories.delete(caller.owner, arguments.key)
    return DeleteResult(key=arguments.key, deleted=bool(removed), versions=removed)
