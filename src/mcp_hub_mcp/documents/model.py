"""What becomes of a file: a document in chunks, or a reason to skip it."""

from dataclasses import dataclass
from typing import NamedTuple

MAX_FILE_BYTES = 50_000_000
MAX_TEXT_CHARS = 10_000_000
MAX_CHUNKS = 50_000
LONGEST_TITLE = 120


class UnreadableError(Exception):
    """Its message completes "The file was skipped because …"."""


def check_length(characters: int) -> None:
    if characters > MAX_TEXT_CHARS:
        raise UnreadableError(f"it is too large: its text passes {MAX_TEXT_CHARS:,} characters. Split it")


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
    lead: str  # the header of the table in whose middle it starts


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    chunks: tuple[Chunk, ...]
    modified: str = ""  # the file's time of last change, in UTC. The library fills it in

    def text_of(self, chunk: Chunk) -> str:
        return chunk.lead + self.text[chunk.start : chunk.end]


@dataclass(frozen=True, slots=True)
class Skipped:
    reason: str
    lasting: bool = True  # false where the same bytes may fare better another time


Outcome = Document | Skipped
