"""Keeps a table's keyword index on disk, since cutting its texts into terms is half the work of a restart."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from mcp_hub_mcp.runtime.files import DerivedFile
from mcp_hub_mcp.search.keywords import KeywordIndex
from mcp_hub_mcp.search.table import Entry, PassageTable

T = TypeVar("T")

_CHANGED_SHARE = 0.1  # of the rows, before the file is written again. A restart soon indexes fewer by itself


class KeywordFile:
    """The index, after a line that names each entry by a digest of its texts. So an old file still serves in part."""

    def __init__(self, path: Path) -> None:
        self._file = DerivedFile(path, "keyword index")
        self._changes_when_saved = 0
        self._is_outdated = False

    def restore(self, table: PassageTable[T], entries: Sequence[Entry[T]]) -> None:
        """Puts those of `entries` that the file knows into the table, if that is empty."""
        if table.entries or (content := self._file.load()) is None:
            return
        slots, _, keywords = content.partition(b"\n")
        by_digest = defaultdict(list)
        for entry in reversed(entries):
            by_digest[_digest(entry)].append(entry)
        found = [
            (by_digest[digest].pop() if by_digest[digest] else None, size)
            for digest, size in json.loads(slots)
        ]
        table.adopt(KeywordIndex.from_bytes(keywords), found)
        self._is_outdated = any(entry is None for entry, _ in found)

    def save(self, table: PassageTable[T]) -> None:
        """Writes the file if enough has changed, or removes it if the table has become empty."""
        changes = table.changed_rows - self._changes_when_saved
        if not self._is_outdated and changes <= _CHANGED_SHARE * table.passage_count:
            return
        table.compact()
        slots = [(_digest(entry), len(entry.passages)) for entry in table.entries if entry]
        self._file.save(json.dumps(slots).encode() + b"\n" + table.keywords.to_bytes() if slots else None)
        self._changes_when_saved, self._is_outdated = table.changed_rows, False


def _digest(entry: Entry[T]) -> str:
    digest = hashlib.sha256()
    for text in entry.keywords or entry.passages:
        digest.update(text.encode(errors="surrogatepass") + b"\xff")  # which is in no UTF-8 text
    return digest.hexdigest()[:32]
