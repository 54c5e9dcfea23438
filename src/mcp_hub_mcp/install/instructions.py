"""Finds a publisher's own installation instructions, to show where we can make no config."""

import re

from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.trust.model import Server

_MAX_CHARS = 3000
_HEADING = re.compile(r"^(#{1,6}) [^\n]*+|^```[^\n]*+", re.MULTILINE)
_ABOUT_INSTALLING = re.compile(
    r"install|set ?up|getting started|quick ?start|configur|usage|how to|running|\brun\b"
    r"|설치|설정|실행|사용 ?방?법|시작|インストール|設定|セットアップ|使い方|起動|安装|配置|运行|使用|启动",
    re.IGNORECASE,
)
_COMMAND = re.compile(
    r"```|\b(?:git clone|pip3? install|npm (?:i|install)|npx|uvx?|docker (?:run|build|compose)) "
)


def publisher_instructions(server: Server) -> str:
    """Any prose in the listing's config field, and the part of its description that tells how to install it."""
    text = "\n\n".join(filter(None, (server.instructions, _section(server.description))))
    return shortened(text, _MAX_CHARS)


def _section(description: str) -> str:
    """From the first heading about installing to the next one on another topic, or else from the first command."""
    start, level, in_fence = None, 0, False
    for line in _HEADING.finditer(description):
        if not line[1]:
            in_fence = not in_fence
        elif in_fence:  # a shell's comment
            continue
        elif start is None and _ABOUT_INSTALLING.search(line[0]) and line.start():
            start, level = line.start(), len(line[1])
        elif start is not None and len(line[1]) <= level and not _ABOUT_INSTALLING.search(line[0]):
            return description[start : line.start()].strip()
    if start is not None:
        return description[start:].strip()
    if found := _COMMAND.search(description) or _ABOUT_INSTALLING.search(description):
        return description[description.rfind("\n\n", 0, found.start()) + 1 :].strip()
    return ""
