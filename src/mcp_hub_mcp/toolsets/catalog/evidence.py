"""The parts of a server's details that do not come from its listing: changes, reviews and verification."""

from datetime import UTC, datetime
from typing import Any, Self

from mcp_hub_mcp.catalog.model import Review
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.messages import Message, ago
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.toolkit import Part, Worded
from mcp_hub_mcp.trust.model import Change, Server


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
        sides = {"before": self.before, "after": self.after}
        values = [f'{label} "{inline(value)}"' for label, value in sides.items() if value]
        what = " ".join(filter(None, (subject, self.kind.replace("_", " "))))
        return f"- {self.date:%Y-%m-%d %H:%M} UTC · {what}" + (f": {', '.join(values)}" if values else "")


class ReviewItem(Part):
    author: str
    stars: float | None = None
    date: datetime | None = None
    text: str
    by_owner: bool = False

    @classmethod
    def of(cls, review: Review) -> Self:
        return cls(
            author=review.author,
            stars=review.stars,
            date=review.written_at,
            text=review.text,
            by_owner=review.by_owner,
        )

    def line(self) -> str:
        facts = [inline(self.author or "someone") + (" (its owner)" if self.by_owner else "")]
        if self.stars:
            facts.append(f"{self.stars:g} of 5")
        if self.date:
            facts.append(f"{self.date:%Y-%m-%d}")
        return f'- {" · ".join(facts)}: "{inline(self.text)}"'


class VerificationItem(Part):
    state: str
    checked_at: datetime | None
    differences: tuple[Worded, ...]
    transport: str = ""
    reason: str = ""

    @classmethod
    def of(cls, server: Server) -> Self:
        found = server.verification
        reason = found.reason
        if not found.checked_at:
            is_remote = remote_address(server.launches) is not None
            reason = Message(
                "verification.not_allowed" if is_remote else "verification.nothing_to_connect_to"
            )
        return cls(
            state=found.state,
            checked_at=found.checked_at and found.checked_at.replace(microsecond=0),
            differences=found.differences,
            transport=found.transport,
            reason=str(reason or ""),
        )

    def line(self) -> str:
        text = self.state.replace("_", " ")
        if self.transport:
            text += f" over {self.transport}"
        if self.reason:
            text += f" ({self.reason})"
        if self.checked_at:
            age = ago(abs((datetime.now(UTC) - self.checked_at).total_seconds()))
            text += f", checked {self.checked_at:%Y-%m-%d %H:%M} UTC, {age}"
        return " ".join((f"{text}.", *map(str, self.differences)))
