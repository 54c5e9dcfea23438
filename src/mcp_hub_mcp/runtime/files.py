"""Writes the files of the cache."""

import hashlib
import logging
import sys
from functools import cache
from pathlib import Path
from uuid import uuid4

from mcp_hub_mcp import __version__

logger = logging.getLogger(__name__)


def replace_file(path: Path, content: bytes | None) -> None:
    """Replaces a file of the cache in one step, or with None removes it. Serving goes on if that fails."""
    draft = path.with_suffix(f".{uuid4().hex}.tmp")
    try:
        if content is None:
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        logger.warning("Cannot keep %s on disk (%s). Check MCP_HUB_CACHE_DIR.", path.parent.name, error)


class DerivedFile:
    """A file of the cache that holds what this program worked out, and that any other program ignores.

    Another may mask less, or read a launch otherwise. `kind` is for the log.
    """

    def __init__(self, path: Path, kind: str) -> None:
        self._path = path
        self._kind = kind

    def load(self) -> bytes | None:
        """What was saved, or None if there is nothing that can be used."""
        try:
            header, _, content = self._path.read_bytes().partition(b"\n")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            header = content = b""
        checksum, _, program = header.partition(b" ")
        if checksum != _checksum(content):
            logger.warning("The cached %s %s is unreadable and will be rebuilt.", self._kind, self._path)
            return None
        return content if program == _this_program() else None

    def save(self, content: bytes | None) -> None:
        """Replaces the file, or with None removes it."""
        replace_file(self._path, content and b"%b %b\n%b" % (_checksum(content), _this_program(), content))


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


@cache
def _this_program() -> bytes:
    """The version alone would not do, since it stays the same from one commit to the next."""
    code = b"".join(module.read_bytes() for module in sorted(Path(__file__).parents[1].rglob("*.py")))
    return f"{__version__} {sys.implementation.cache_tag} ".encode() + _checksum(code)
