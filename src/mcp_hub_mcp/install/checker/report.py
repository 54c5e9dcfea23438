"""What a check finds."""

from collections.abc import Collection
from dataclasses import dataclass

from mcp_hub_mcp.install.clients import Client
from mcp_hub_mcp.launch.faults import Severity
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.trust.decision import EntryState
from mcp_hub_mcp.trust.model import Server


@dataclass(frozen=True, slots=True)
class Problem:
    severity: Severity
    message: Message
    server: str = ""  # the key of the entry
    line: int | None = None
    column: int | None = None
    corrected: bool = False  # `Report.fixed` no longer has it


@dataclass(frozen=True, slots=True)
class Report:
    client: Client | None  # None if the text was too broken to tell
    problems: tuple[Problem, ...]  # errors first, then warnings
    fixed: str = ""  # empty if the text could not be read
    notes: tuple[Message, ...] = ()
    listed: tuple[tuple[str, Server | None], ...] = ()  # each entry's key, and the catalog's server for it
    states: tuple[EntryState, ...] = ()  # one for each of `listed`

    @property
    def corrected_count(self) -> int:
        return sum(problem.corrected for problem in self.problems)


def quoted(word: object, secrets: Collection[str] = ()) -> str:
    """A key or a short value of the user's, fit to stand in a message."""
    return "`" + " ".join(clean(str(word), 60, secrets=secrets).replace("`", "'").split()) + "`"
