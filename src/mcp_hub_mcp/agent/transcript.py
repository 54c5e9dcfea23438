"""What happened while one question was answered."""

from dataclasses import dataclass, field

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.toolkit import Reply


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call that the model made, and the reply that it got."""

    tool: str
    arguments: str  # JSON, or whatever the model wrote in its place
    reply: Reply


@dataclass(slots=True)
class Transcript:
    """The answer, the calls that led to it, and notices for the user. It is filled in as the agent works."""

    answer: str = ""
    calls: list[Call] = field(default_factory=list)
    notices: list[Message] = field(default_factory=list)

    def add_notice(self, notice: Message) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
