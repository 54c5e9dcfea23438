"""Which of a server's live tools may be shown and run, and the refusal where one may not."""

import json
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.gateway.arguments import find_problems
from mcp_hub_mcp.gateway.errors import NotReadOnlyError
from mcp_hub_mcp.gateway.pool import ToolList
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.text import fenced, inline
from mcp_hub_mcp.trust.decision import HeldError, block_of, label_of, require_unblocked, who_can_approve
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.pins.definitions import Definition, visible_json

_MAX_SCHEMA_CHARS = 16_000  # in an error


class Rules:
    """The server's own marks, the pins, the blocks and the access rules, applied to one tool."""

    def __init__(self, settings: Settings, access: Access) -> None:
        self._access = access
        self.allows_writes = settings.gateway_writes
        self._named_read_only = frozenset(settings.gateway_read_only_tools)

    def is_read_only(self, server: Server, tool: Definition) -> bool:
        keys = [server.name] if server.id is None else [server.name, str(server.id)]
        return (
            tool.read_only
            or any(f"{key}:{tool.name}" in self._named_read_only for key in keys)
            or self._access.rules.counts_as_read_only(server.handle, tool.name)
        )

    def require_permitted(self, caller: Identity, server: Server, tool: str | None = None) -> None:
        """Raises if the tool, or with None the whole server, is blocked or is not for this caller."""
        require_unblocked(server, tool or "")
        self._access.require(caller, server, tool)

    def permitted(self, caller: Identity, server: Server, tool_list: ToolList) -> ToolList:
        """`tool_list` without the tools that are blocked, or are not for this caller."""
        verdicts = {name: self._access.decide(caller, server, name) for name in tool_list.tools}
        tools = {
            name: tool
            for name, tool in tool_list.tools.items()
            if verdicts[name].is_allowed and not block_of(server, name)
        }
        refusals = tuple(verdict for verdict in verdicts.values() if not verdict.is_allowed)
        left_out = frozenset(verdicts.keys() - tools.keys())
        return replace(
            tool_list, tools=tools, held=tool_list.held - left_out, refusals=refusals, left_out=left_out
        )

    def accepted_tool(self, caller: Identity, server: Server, tool_list: ToolList, name: str) -> Definition:
        """The tool with this name. A refusal quotes nothing of a held tool."""
        self.require_permitted(caller, server, name)
        if name in tool_list.tools and name in tool_list.held:
            raise HeldError(
                "gateway.tool_held", tool=name, server=label_of(server), advice=who_can_approve(server)
            )
        if name not in tool_list.tools:
            known = self.permitted(caller, server, tool_list).tools.keys() - tool_list.held
            nearest = inline(", ".join(get_close_matches(name, known)))
            hint = Message("gateway.nearest_tools", names=nearest) if nearest else ""
            raise CallerError("gateway.unknown_tool", server=label_of(server), tool=name, hint=hint)
        return tool_list.tools[name]

    def check_call(
        self, server: Server, tool: Definition, arguments: dict[str, Any], *, read_only: bool
    ) -> None:
        """Raises unless the tool may be called this way, with these arguments."""
        if read_only and not self.is_read_only(server, tool):
            way = Message("gateway.use_call_server_tool" if self.allows_writes else "gateway.writes_are_off")
            raise NotReadOnlyError("gateway.not_read_only", server=label_of(server), tool=tool.name, way=way)
        if problems := find_problems(tool, arguments):
            schema = json.dumps(visible_json(tool.input_schema), ensure_ascii=False)
            shown = Message("gateway.long_schema")
            if len(schema) <= _MAX_SCHEMA_CHARS:
                shown = Message("gateway.schema", schema=fenced(schema, "json"))
            raise CallerError("gateway.bad_arguments", tool=tool.name, problems=tuple(problems), schema=shown)
