"""Each file's outcome, kept between runs. If the cache is deleted, damaged or full, only time is lost."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mcp_hub_mcp import __version__
from mcp_hub_mcp.documents.folder import File
from mcp_hub_mcp.documents.model import Chunk, Document, Outcome, Skipped

logger = logging.getLogger(__name__)

_PARSERS_REVISION = 2  # raise it when the same file would now be parsed or cut differently


def packed(outcome: Outcome) -> bytes:
    if isinstance(outcome, Skipped):
        return json.dumps({"reason": outcome.reason, "lasting": outcome.lasting}).encode()
    return json.dumps({"text": outcome.text, "chunks": outcome.chunks}, ensure_ascii=False).encode()


def unpacked(data: bytes) -> Outcome:
    fields = json.loads(data)
    if "reason" in fields:
        return Skipped(**fields)
    return Document(fields["text"], tuple(Chunk(*chunk) for chunk in fields["chunks"]))


class Cache:
    """One file for each document, named after its stamp, so that processes can share it without a lock."""

    def __init__(self, cache_dir: Path, folder: Path) -> None:
        self._folder = cache_dir / "documents" / _digest(str(folder))
        self._warned = False

    def load(self, file: File) -> Outcome | None:
        try:
            return unpacked(self._place(file).read_bytes())
        except (OSError, ValueError, TypeError, KeyError):  # a half-written file is not valid JSON either
            return None

    def save(self, file: File, outcome: Outcome) -> None:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._place(file).write_bytes(packed(outcome))
        except OSError as error:
            if not self._warned:
                logger.warning("Parsed documents cannot be kept in %s: %s", self._folder, error.strerror)
                self._warned = True

    def keep_only(self, files: Iterable[File]) -> None:
        """So that the text of a deleted document does not linger."""
        wanted = set(map(self._place, files))
        with suppress(OSError):
            for place in set(self._folder.iterdir()) - wanted:
                place.unlink(missing_ok=True)

    def _place(self, file: File) -> Path:
        return self._folder / _digest(f"{__version__} {_PARSERS_REVISION} {file.stamp} {file.path}")


def _digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=16).hexdigest()
