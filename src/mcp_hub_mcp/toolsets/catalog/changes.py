"""A change to a listing, as the tools show it."""

from datetime import datetime
from typing import Any, Self

from mcp_hub_mcp.catalog.model import Change
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.toolkit import Part


class ChangeItem(Part):
    kind: str
    date: datetime
    before: str = ""
    after: str = ""

    @classmethod
    def of(cls, change: Change, **subclass_fields: Any) -> Self:
        date = change.noticed_at.replace(microsecond=0)
        return cls(kind=change.kind, date=date, before=change.before, after=change.after, **subclass_fields)

    def line(self, subject: str = "") -> str:
        values = [f'{label} "{inline(value)}"' for label, value in self._values() if value]
        what = " ".join(filter(None, (subject, self.kind.replace("_", " "))))
        return f"- {self.date:%Y-%m-%d %H:%M} UTC · {what}" + (f": {', '.join(values)}" if values else "")

    def _values(self) -> tuple[tuple[str, str], ...]:
        return ("before", self.before), ("after", self.after)
