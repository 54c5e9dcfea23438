from mcp_hub_mcp.memory.model import Key
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, tool
from mcp_hub_mcp.toolkit.text import counted
from mcp_hub_mcp.toolsets.memory.items import named


class DeleteArguments(Arguments):
    key: Key


class Deleted(Result):
    key: str
    deleted: bool
    versions: int

    def render(self) -> str:
        if self.deleted:
            return f"Deleted {named(self.key)} for good ({counted(self.versions, 'version')})."
        return f"No memory has the key {named(self.key)}, so nothing was deleted. listContext shows the keys."


@tool(
    "Delete a memory",
    "Delete a memory and all its earlier values. This cannot be undone. To correct a memory, use setContext.",
    name="deleteContext",
    read_only=False,
    destructive=True,
)
async def delete_context(memories: Memories, arguments: DeleteArguments, caller: Caller) -> Deleted:
    removed = await memories.delete(caller.owner, arguments.key)
    return Deleted(key=arguments.key, deleted=bool(removed), versions=removed)
