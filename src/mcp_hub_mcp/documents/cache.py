"""What parsing each file gave, kept between runs. If the cache is deleted, damaged or full, only time is lost."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mcp_hub_mcp import __version__
from mcp_hub_mcp.documents.folder import File
from mcp_hub_mcp.documents.model import Chunk, Document, ParseOutcome, Skipped
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.outage import Outage

logger = logging.getLogger(__name__)

_PARSERS_REVISION = 6  # raise it when the same file would now be parsed, cut or skipped differently


def serialize(outcome: ParseOutcome) -> bytes:
    """An outcome as JSON, for the cache and for the pipe from a worker."""
    if isinstance(outcome, Skipped):
        reason = outcome.reason
        return json.dumps({"code": reason.code, "params": reason.params, "lasting": outcome.lasting}).encode()
    notes = [(note.code, note.params) for note in outcome.notes]
    fields = {"text": outcome.text, "chunks": outcome.chunks, "notes": notes}
    return json.dumps(fields, ensure_ascii=False).encode()


def deserialize(data: bytes) -> ParseOutcome:
    fields = json.loads(data)
    if "code" in fields:
        return Skipped(Message(fields["code"], **fields["params"]), fields["lasting"])
    notes = tuple(Message(code, **params) for code, params in fields["notes"])
    return Document(fields["text"], tuple(Chunk(*chunk) for chunk in fields["chunks"]), notes)


class ParseCache:
    """The outcomes for one documents folder.

    Each is a file named after its document's path and fingerprint, so that processes share them without a lock.
    """

    def __init__(self, cache_dir: Path, folder: Path) -> None:
        self._folder = cache_dir / "documents" / _digest(str(folder))
        self._outage = Outage(logger, "Documents will be parsed again at the next start.")

    def load(self, file: File) -> ParseOutcome | None:
        try:
            return deserialize(self._path_for(file).read_bytes())
        except (OSError, ValueError, TypeError, KeyError):  # a half-written file is not valid JSON either
            return None

    def save(self, file: File, outcome: ParseOutcome) -> None:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._path_for(file).write_bytes(serialize(outcome))
        except OSError as error:
            self._outage.note(
                OperatorError("documents.cache_failed", folder=self._folder, problem=error.strerror)
            )

    def keep_only(self, files: Iterable[File]) -> None:
        """Removes all other files' outcomes, so that the text of a deleted document does not linger."""
        wanted = set(map(self._path_for, files))
        with suppress(OSError):
            for path in set(self._folder.iterdir()) - wanted:
                path.unlink(missing_ok=True)

    def _path_for(self, file: File) -> Path:
        return self._folder / _digest(f"{__version__} {_PARSERS_REVISION} {file.fingerprint} {file.path}")


def _digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=16).hexdigest()
