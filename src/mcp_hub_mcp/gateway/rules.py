"""Which of a server's live tools may be shown and run, and the refusal where one may not."""

import json
from difflib import get_close_matches
from typing import Any

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.gateway.arguments import find_problems
from mcp_hub_mcp.gateway.errors import HeldError, NotReadOnlyError, label_of, who_can_approve
from mcp_hub_mcp.gateway.pool import ToolList
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.text import fenced, inline
from mcp_hub_mcp.trust.pins.definitions import Definition

_MAX_SCHEMA_CHARS = 16_000  # in an error


class Rules:
    """The server's own marks, the pins and the operator's settings, applied to one tool."""

    def __init__(self, settings: Settings) -> None:
        self.allows_writes = settings.gateway_writes
        self._named_read_only = frozenset(settings.gateway_read_only_tools)

    def is_read_only(self, server: Server, tool: Definition) -> bool:
        keys = [server.name] if server.id is None else [server.name, str(server.id)]
        return tool.read_only or any(f"{key}:{tool.name}" in self._named_read_only for key in keys)

    def accepted_tool(self, server: Server, tool_list: ToolList, name: str) -> Definition:
        """The tool with this name. A refusal quotes nothing of a held tool."""
        if name in tool_list.held:
            raise HeldError(
                f"The tool {name} of {label_of(server)} is held, because it is new or has changed since it was "
                f"accepted. {who_can_approve(server)} The server's other tools still work."
            )
        if name not in tool_list.tools:
            nearest = get_close_matches(name, tool_list.tools.keys() - tool_list.held)
            hint = f" The nearest names are {inline(', '.join(nearest))}." if nearest else ""
            raise CallerError(
                f"{label_of(server)} has no tool {name!r} at present.{hint} get_server_tools lists what it has."
            )
        return tool_list.tools[name]

    def check_call(
        self, server: Server, tool: Definition, arguments: dict[str, Any], *, read_only: bool
    ) -> None:
        """Raises unless the tool may be called this way, with these arguments."""
        if read_only and not self.is_read_only(server, tool):
            way = (
                "Use call_server_tool, which the user may be asked to allow."
                if self.allows_writes
                else "The operator has turned off call_server_tool, so only read-only tools can be called here. "
                "get_install_config gives a config that connects to the server directly."
            )
            raise NotReadOnlyError(
                f"{label_of(server)} does not mark {tool.name} as read-only, so it was not run. {way}"
            )
        if problems := find_problems(tool, arguments):
            schema = visible(json.dumps(tool.input_schema, ensure_ascii=False))
            if len(schema) <= _MAX_SCHEMA_CHARS:
                shown = f"Its input schema, which is the server's own text:\n{fenced(schema, 'json')}"
            else:
                shown = "Its schema is long: get_server_tools gives it, if you name the tool."
            raise CallerError(
                f"{tool.name} was not run, because of its arguments. {' '.join(problems)}\n\n{shown}"
            )
