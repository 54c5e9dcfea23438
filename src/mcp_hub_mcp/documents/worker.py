"""The process that parses files, so that a parser which hangs, crashes or eats memory harms nothing else.

It sends an empty frame once it is up. Then it answers each line, `[folder, path]` in JSON, with that file's outcome.
"""

import faulthandler
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from mcp_hub_mcp.documents.cache import serialize
from mcp_hub_mcp.documents.chunking import document_of
from mcp_hub_mcp.documents.exclusions import why_name_is_secret, why_text_is_secret
from mcp_hub_mcp.documents.folder import is_visible_inside
from mcp_hub_mcp.documents.formats import DEFAULT_FORMAT, FORMATS, UNSUPPORTED
from mcp_hub_mcp.documents.masking import without_secrets
from mcp_hub_mcp.documents.model import MAX_FILE_BYTES, ParseOutcome, Section, Skipped, UnreadableError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.child import Send, run_as_child

_MAX_MEMORY_BYTES = 2 * 2**30
# Neither wait on a named pipe nor follow a link that took the file's place after it was checked.
_OPEN_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)


def outcome_of(root: Path, path: Path) -> ParseOutcome:
    """Parses one file of the documents folder `root`."""
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        return Skipped(Message("skipped.unsupported", suffix=suffix, formats=UNSUPPORTED[suffix]))
    parser = import_module(f"{__package__}.formats.{FORMATS.get(suffix, DEFAULT_FORMAT)}")
    try:
        data = _read_file(root, path)
    except OSError as error:
        return Skipped(Message("skipped.cannot_open", problem=error.strerror), lasting=False)
    except UnreadableError as error:
        return Skipped(error.message)
    try:
        return document_of(_screened(path, parser.sections(data)))
    except UnreadableError as error:
        return Skipped(error.message)
    except (MemoryError, RecursionError):
        return Skipped(Message("skipped.too_large_to_parse"))
    except Exception as error:  # noqa: BLE001 - a parser may raise anything at a damaged file
        return Skipped(Message("skipped.corrupt", suffix=suffix, error_type=type(error).__name__))


def _screened(path: Path, sections: Iterable[Section | Message]) -> Iterator[Section | Message]:
    """The sections with their secrets masked. Raises `UnreadableError` if the whole file is a credential."""
    for section in sections:
        if isinstance(section, Section):
            if reason := why_text_is_secret(path, section.text):
                raise UnreadableError(reason)
            if (masked := without_secrets(path, section.text)) != section.text:
                section = section._replace(text=masked)
                yield Message("unread.secrets")
        yield section


def _read_file(root: Path, path: Path) -> bytes:
    """A file's bytes, if it is a regular file of the folder, of a fit size, and not named like credentials."""
    real = Path(os.path.realpath(path))
    if not is_visible_inside(root, real):
        raise UnreadableError("skipped.link_outside")
    for name in (path, real):  # a link's name and its target's
        if reason := why_name_is_secret(name.relative_to(root)):
            raise UnreadableError(reason)
    with open(real, "rb", opener=lambda name, flags: os.open(name, flags | _OPEN_FLAGS)) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("skipped.not_a_regular_file")
        if status.st_size > MAX_FILE_BYTES:
            size, limit = status.st_size / 1e6, MAX_FILE_BYTES // 10**6
            raise UnreadableError("skipped.too_many_bytes", megabytes=size, limit=limit)
        if not (data := file.read(status.st_size)):
            raise UnreadableError("skipped.empty")
        return data


def _limit_resources() -> None:
    if sys.platform != "win32":
        import resource

        os.nice(5)
        for limit, value in ((resource.RLIMIT_AS, _MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # macOS refuses the first, and a lower limit may be in force
                resource.setrlimit(limit, (value, value))


def _serve(seconds: float, send: Send) -> None:
    _limit_resources()
    send(b"")
    for line in sys.stdin.buffer:
        # The server ends a parse that takes too long. This is for when the server itself was killed.
        faulthandler.dump_traceback_later(2 * seconds, exit=True)
        root, path = json.loads(line)
        send(serialize(outcome_of(Path(root), Path(path))))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    run_as_child(lambda send: _serve(float(sys.argv[1]), send))
