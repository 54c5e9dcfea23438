"""A server that a result only mentions: in a ranking, or as one of several that have a name."""

from typing import Any, Self

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.text import counted, inline
from mcp_hub_mcp.toolsets.catalog.summary import NamedServer, ServerSummary


class Mention(NamedServer):
    """It has room for the gravest warning, and a count of the others."""

    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, server: Server, **subclass_fields: Any) -> Self:
        warnings = ServerSummary.of(server).warnings
        if len(warnings) > 1:
            warnings = (warnings[0], f"Its details have {counted(len(warnings) - 1, 'more warning')}.")
        return cls(id=server.id, name=server.name, warnings=warnings, **subclass_fields)

    def item(self, fact: str) -> str:
        """An item of a Markdown list."""
        line = f"- {self.label}: {fact}"
        return f"{line}\n  Warning: {inline(' '.join(self.warnings))}" if self.warnings else line
