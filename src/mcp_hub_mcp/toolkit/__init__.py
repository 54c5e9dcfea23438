"""What a tool is: its arguments, its result, and the one path that every call takes."""

from mcp_hub_mcp.toolkit.arguments import Arguments
from mcp_hub_mcp.toolkit.results import MAX_RESULT_CHARS, Part, Result, Worded, fit
from mcp_hub_mcp.toolkit.tool import Caller, Readiness, Tool, Toolset, tool
from mcp_hub_mcp.toolkit.toolbox import Reply, Toolbox

__all__ = [
    "MAX_RESULT_CHARS",
    "Arguments",
    "Caller",
    "Part",
    "Readiness",
    "Reply",
    "Result",
    "Tool",
    "Toolbox",
    "Toolset",
    "Worded",
    "fit",
    "tool",
]
