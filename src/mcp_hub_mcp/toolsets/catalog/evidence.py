"""The parts of a server's details that do not come from its listing: reviews and verification."""

from datetime import UTC, datetime
from typing import Self

from mcp_hub_mcp.catalog.model import Review, Server
from mcp_hub_mcp.catalog.notices import ago
from mcp_hub_mcp.text import inline
from mcp_hub_mcp.toolkit import Part
from mcp_hub_mcp.trust.launch_changes import remote_address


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
    differences: tuple[str, ...]
    transport: str = ""
    reason: str = ""

    @classmethod
    def of(cls, server: Server) -> Self:
        found = server.evidence.verification
        reason = str(found.reason or "")
        if not found.checked_at:
            is_remote = remote_address(server.launches) is not None
            reason = (
                "we connect only where the operator allows"
                if is_remote
                else "it has no address to connect to"
            )
        return cls(
            state=found.state,
            checked_at=found.checked_at and found.checked_at.replace(microsecond=0),
            differences=tuple(map(str, found.differences)),
            transport=found.transport,
            reason=reason,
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
        return " ".join((f"{text}.", *self.differences))
