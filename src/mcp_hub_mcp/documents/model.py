"""What becomes of a file: a document in chunks, or a reason to skip it."""

from dataclasses import dataclass
from typing import NamedTuple

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message

MAX_FILE_BYTES = 50_000_000
MAX_TEXT_CHARS = 10_000_000
MAX_CHUNKS = 50_000
MAX_TITLE_CHARS = 120


class UnreadableError(OperatorError):
    """A file cannot be used. The message is one of the topic `skipped`."""


def check_length(characters: int) -> None:
    """Refuses a file whose text has grown past the limit."""
    if characters > MAX_TEXT_CHARS:
        raise UnreadableError("skipped.too_many_characters", limit=MAX_TEXT_CHARS)


class Section(NamedTuple):
    """A part of a file that is cited as one place."""

    text: str
    heading: str = ""  # with those above it: "Travel > Hotels"
    page: int | None = None
    sheet: str = ""
    slide: int | None = None


class Chunk(NamedTuple):
    """A span of a document's text that is searched and returned as one passage."""

    start: int
    end: int
    heading: str
    page: int | None
    sheet: str
    slide: int | None
    table_header: str  # if it starts in the middle of a table, and otherwise empty


@dataclass(frozen=True, slots=True)
class Document:
    """A file's text, and the chunks into which it is cut."""

    text: str
    chunks: tuple[Chunk, ...]
    notes: tuple[Message, ...] = ()  # what of the file is missing from the text, or may be wrong in it
    modified: str = ""  # the file's time of last change, in UTC. The library fills it in

    def text_of(self, chunk: Chunk) -> str:
        return chunk.table_header + self.text[chunk.start : chunk.end]


@dataclass(frozen=True, slots=True)
class Skipped:
    """Why a file gave no document."""

    reason: Message
    lasting: bool = True  # false if another try may work though the file is unchanged, as after a timeout


ParseOutcome = Document | Skipped
