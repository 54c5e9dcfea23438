"""The data behind an index: its entries, and the keywords and vector of each of their passages.

An entry's position is its slot, and a passage's position is its row. An entry's rows are consecutive. Removing
an entry only marks its rows as dead, and the table is compacted once most rows are dead.
"""

from array import array
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.search.calibration import Floats
from mcp_hub_mcp.search.keywords import KeywordIndex

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Entry(Generic[T]):
    """One thing that a search can return, such as a server, a memory or a chunk of a file."""

    key: Hashable  # unique in its index
    value: T  # handed back in a match
    passages: Sequence[str]  # at least one, each short enough to embed: see `passages_of`
    keywords: Sequence[str] = ()  # if given, what keyword search reads in place of each passage
    order: int = 0  # of equal matches the lowest comes first, then the one put first

    def __post_init__(self) -> None:
        if not self.passages or len(self.keywords) not in (0, len(self.passages)):
            raise ValueError("An entry needs at least one passage, and keywords for all of them or none.")


class PendingPassage(NamedTuple):
    """A passage that has no vector yet. It names no row, since rows may move while it is being embedded."""

    key: Hashable  # of its entry
    number: int  # its position in `Entry.passages`
    text: str


class PassageTable(Generic[T]):
    """Entries and their passages, in columns that numpy can score at once.

    Not safe for two threads at once, except for reading the two counts.
    """

    def __init__(self) -> None:
        self.keywords = KeywordIndex()
        self.slots: dict[Hashable, int] = {}  # by key
        self.passage_count = 0  # live rows
        self.changed_rows = 0  # those that were ever indexed or removed
        self.embedded_count = 0  # live rows that have a vector
        self.vector_sum = np.zeros(0)  # of the live rows' vectors
        # By slot:
        self.entries: list[Entry[T] | None] = []  # None where one was removed
        self.first_rows = array("q")
        self.orders = array("q")
        self.vector_sum_norms = array("f")  # the length of the sum of the entry's vectors
        # By row:
        self._live = bytearray()
        self._embedded = bytearray()
        self._vectors: Floats = np.zeros((0, 0), np.float32)

    @property
    def live(self) -> NDArray[np.bool_]:
        """For each row, whether its entry is still there."""
        return np.frombuffer(bytes(self._live), np.bool_)

    @property
    def embedded(self) -> NDArray[np.bool_]:
        """For each row, whether it is live and has a vector."""
        return np.frombuffer(bytes(self._embedded), np.bool_)

    @property
    def vectors(self) -> Floats:
        """A view of each row's vector, with zeros where it has none. The array grows here, when it is needed."""
        rows = len(self._live)
        capacity, width = self._vectors.shape
        if rows > capacity:
            grown = np.zeros((rows * 3 // 2, width), np.float32)
            grown[:capacity] = self._vectors
            self._vectors = grown
        return self._vectors[:rows]

    def centroid(self, slot: int) -> Floats | None:
        """The entry's vectors taken as one unit vector, or None if it has none yet."""
        rows = self._rows(slot)
        if not any(self._embedded[rows]):
            return None
        return np.asarray(self._vectors[rows].sum(axis=0) / self.vector_sum_norms[slot], np.float32)

    def keyword_text(self, row: int) -> str:
        """What keyword search read for a row, or "" if the row is dead."""
        slot = bisect_right(self.first_rows, row) - 1
        entry = self.entries[slot]
        return (entry.keywords or entry.passages)[row - self.first_rows[slot]] if entry else ""

    def put(self, entries: Iterable[Entry[T]]) -> None:
        """Adds or replaces entries. One whose text is unchanged keeps its rows and vectors."""
        for entry in entries:
            old = self._entry(entry.key)
            if old and old.passages == entry.passages and old.keywords == entry.keywords:
                slot = self.slots[entry.key]
                self.entries[slot] = entry
                self.orders[slot] = entry.order
            else:
                self.remove([entry.key])
                self._append(entry)

    def adopt(self, keywords: KeywordIndex, slots: Iterable[tuple[Entry[T] | None, int]]) -> None:
        """Fills an empty table from a finished index. Each slot is an entry, or None if that is gone, and its rows."""
        self.keywords = keywords
        for entry, size in slots:
            self._add_slot(entry, size)

    def remove(self, keys: Iterable[Hashable]) -> None:
        for key in keys:
            slot = self.slots.pop(key, None)
            if slot is None:
                continue
            rows = self._rows(slot)
            size = rows.stop - rows.start
            self.embedded_count -= sum(self._embedded[rows])
            self.passage_count -= size
            self.changed_rows += size
            self.vector_sum -= self._vectors[rows].sum(axis=0)
            self._live[rows] = bytes(size)
            self._embedded[rows] = bytes(size)
            self.entries[slot] = None
        if len(self._live) > 2 * self.passage_count:
            self.compact()

    def pending(self, keys: Iterable[Hashable] | None = None) -> list[PendingPassage]:
        """The passages without a vector, of these entries or of all.

        Every entry's first passage comes before any second one, so that all can soon be found by meaning.
        """
        pending = []
        for key in self.slots if keys is None else keys:
            if entry := self._entry(key):
                first_row = self.first_rows[self.slots[key]]
                for number, text in enumerate(entry.passages):
                    if not self._embedded[first_row + number]:
                        pending.append(PendingPassage(key, number, text))
        return sorted(pending, key=lambda passage: passage.number > 0)

    def still_pending(self, passages: Iterable[PendingPassage]) -> list[PendingPassage]:
        """Those that have not been removed, changed or given a vector since they were listed."""
        return [passage for passage in passages if self._pending_row(passage) is not None]

    def set_vectors(self, vectors: Iterable[tuple[PendingPassage, Floats]]) -> None:
        """Gives each passage its vector, if it is still pending."""
        changed_slots = set()
        for passage, vector in vectors:
            row = self._pending_row(passage)
            if row is None:
                continue
            if not self._vectors.shape[1]:  # the first vector tells the model's width
                self._vectors = np.zeros((0, len(vector)), np.float32)
                self.vector_sum = np.zeros(len(vector))
            self.vectors[row] = vector
            self.vector_sum += vector
            self._embedded[row] = True
            self.embedded_count += 1
            changed_slots.add(self.slots[passage.key])
        for slot in changed_slots:
            self.vector_sum_norms[slot] = float(np.linalg.norm(self._vectors[self._rows(slot)].sum(axis=0)))

    def _entry(self, key: Hashable) -> Entry[T] | None:
        slot = self.slots.get(key)
        return None if slot is None else self.entries[slot]

    def _pending_row(self, passage: PendingPassage) -> int | None:
        """The passage's row, or None if it is no longer pending."""
        entry = self._entry(passage.key)
        if entry is None or passage.number >= len(entry.passages):
            return None
        row = self.first_rows[self.slots[passage.key]] + passage.number
        if self._embedded[row] or entry.passages[passage.number] != passage.text:
            return None
        return row

    def _rows(self, slot: int) -> slice:
        is_last = slot + 1 == len(self.first_rows)
        end = len(self._live) if is_last else self.first_rows[slot + 1]
        return slice(self.first_rows[slot], end)

    def _append(self, entry: Entry[T]) -> None:
        self._add_slot(entry, len(entry.passages))
        self.changed_rows += len(entry.passages)
        for text in entry.keywords or entry.passages:
            self.keywords.append(text)

    def _add_slot(self, entry: Entry[T] | None, size: int) -> None:
        if entry:
            self.slots[entry.key] = len(self.entries)
            self.passage_count += size
        self.entries.append(entry)
        self.first_rows.append(len(self._live))
        self.orders.append(entry.order if entry else 0)
        self.vector_sum_norms.append(1)
        self._live += bytes([entry is not None]) * size
        self._embedded += bytes(size)

    def compact(self) -> None:
        """Drops the dead rows and empty slots, and renumbers the rest."""
        if len(self._live) == self.passage_count:
            return
        live = self.live
        kept = [(slot, entry) for slot, entry in enumerate(self.entries) if entry]
        self.keywords.compact(live)
        self._vectors = self.vectors[live]
        self._embedded = bytearray(self.embedded[live].tobytes())
        self._live = bytearray(b"\1" * self.passage_count)
        new_rows = np.cumsum(live) - 1
        self.first_rows = array("q", (int(new_rows[self.first_rows[slot]]) for slot, _ in kept))
        self.orders = array("q", (entry.order for _, entry in kept))
        self.vector_sum_norms = array("f", (self.vector_sum_norms[slot] for slot, _ in kept))
        self.entries = [entry for _, entry in kept]
        self.slots = {entry.key: slot for slot, (_, entry) in enumerate(kept)}
