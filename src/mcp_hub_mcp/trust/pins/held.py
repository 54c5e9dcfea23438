"""The tools that wait for approval, and how each differs from its accepted definition."""

import difflib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mcp_hub_mcp.storage import Transaction
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.trust.launch_changes import with_escapes
from mcp_hub_mcp.trust.pins.definitions import INSTRUCTIONS
from mcp_hub_mcp.trust.pins.normal_form import normal_form


@dataclass(frozen=True, slots=True)
class HeldTool:
    """A definition that waits for approval. It and `accepted` are JSON."""

    name: str
    digest: str
    definition: str
    accepted: str | None  # the one that was last accepted under this name. None for a new tool
    seen_at: str
    users: int  # how many had it in their latest list

    @property
    def first_seen(self) -> datetime:
        return datetime.fromisoformat(self.seen_at)

    @property
    def diff(self) -> list[str]:
        """The lines of a unified diff. Characters that would not be seen are written as escapes."""
        diff = list(difflib.unified_diff(_lines(self.accepted), _lines(self.definition)))
        return [
            with_escapes("  …" if line.startswith("@@") else line) for line in diff[3:]
        ]  # past its heading

    @property
    def text(self) -> str:
        """A heading and a diff, for a terminal."""
        if self.name == INSTRUCTIONS:
            news = "The server's instructions " + ("are new" if self.accepted is None else "have changed")
        else:
            news = f"The tool {self.name} " + ("is new" if self.accepted is None else "has changed")
        seen = f"first seen {self.first_seen:%Y-%m-%d %H:%M} UTC"
        heading = f"{news} ({seen}, offered to {counted(self.users, 'user')}):"
        return "\n".join([with_escapes(heading), *self.diff])

    @property
    def structured(self) -> dict[str, Any]:
        return {
            "tool": self.name,
            "digest": self.digest,
            "before": json.loads(self.accepted) if self.accepted else None,
            "after": json.loads(self.definition),
            "seen_at": self.seen_at,
            "users": self.users,
        }


def servers_with_held_tools(transaction: Transaction) -> list[str]:
    rows = transaction.execute(
        "SELECT DISTINCT server FROM catalog_tool_definitions WHERE accepted_at IS NULL ORDER BY server"
    )
    return [server for (server,) in rows]


def held_tools(transaction: Transaction, server: str) -> list[HeldTool]:
    latest_accepted = dict(
        transaction.execute(
            """SELECT tool, definition FROM catalog_tool_definitions
               WHERE server = ? AND accepted_at IS NOT NULL ORDER BY accepted_at""",
            [server],
        )
    )
    users = dict(
        transaction.execute(
            "SELECT digest, count(*) FROM catalog_tool_sightings WHERE server = ? GROUP BY digest", [server]
        )
    )
    held = transaction.execute(
        """SELECT tool, digest, definition, seen_at FROM catalog_tool_definitions
           WHERE server = ? AND accepted_at IS NULL ORDER BY tool, seen_at""",
        [server],
    )
    return [
        HeldTool(name, digest, definition, latest_accepted.get(name), seen_at, users.get(digest, 0))
        for name, digest, definition, seen_at in held
    ]


def _lines(definition: str | None) -> list[str]:
    if definition is None:
        return []
    parts = normal_form(definition)  # so that a new order of `required` does not hide the real change
    if parts.get("name") == INSTRUCTIONS:
        return str(parts["description"]).split("\n")
    return json.dumps(parts, indent=2, ensure_ascii=False).split("\n")
