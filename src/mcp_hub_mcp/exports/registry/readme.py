"""The Markdown that VS Code shows as a server's details: the only place for its warnings and its tools."""

import re
from collections.abc import Sequence

from mcp_hub_mcp.discovery.summaries import summary_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.trust.model import Server

# They keep a page of a hundred rows small, whatever an owner writes.
_SUMMARY_CHARS = 500
_WARNING_CHARS = 500
_MAX_TOOLS = 25
_TOOL_NAME_CHARS = 64
_TOOL_SUMMARY_CHARS = 100

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~]")


def readme(server: Server, warnings: Sequence[str], page_url: str, *, installable: bool) -> str:
    paragraphs = [f"> **Warning:** {_as_text(warning, _WARNING_CHARS)}" for warning in warnings]
    if not installable:
        paragraphs.append(str(Message("export.not_installable")))
    if summary := summary_of(server.description, _SUMMARY_CHARS):
        paragraphs.append(f'Its publisher says: "{_as_text(summary, _SUMMARY_CHARS)}"')
    if page_url:
        paragraphs.append(
            f"[Its page in the catalog](<{page_url}>) has the whole description and the reviews."
        )
    if tools := server.known_tools:
        lines = []
        for tool in tools[:_MAX_TOOLS]:
            name = shortened(" ".join(tool.name.replace("`", "'").split()), _TOOL_NAME_CHARS)
            about = _as_text(tool.description, _TOOL_SUMMARY_CHARS)
            lines.append(f"- `{name}`: {about}" if about else f"- `{name}`")
        if len(tools) > _MAX_TOOLS:
            lines.append(f"- and {len(tools) - _MAX_TOOLS:,} more")
        paragraphs += ["## Tools", "\n".join(lines)]
    return "\n\n".join(paragraphs)


def _as_text(words: str, limit: int) -> str:
    """A stranger's words on one line, with Markdown escaped, so that they can hold no image and no link."""
    return _MARKUP.sub(r"\\\g<0>", shortened(" ".join(words[: 2 * limit].split()), limit))
