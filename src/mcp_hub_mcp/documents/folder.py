"""Which files the folder holds, and whether each has changed.

The folder is polled, not watched: network shares and Docker Desktop's mounts send no events.
"""

import os
import stat
import time
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from mcp_hub_mcp.documents.exclusions import CONFIGMAP_FOLDER, why_ignored
from mcp_hub_mcp.documents.model import Skipped
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.unicode import normalized

_NANOSECONDS = 10**9
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_SECOND = 253_402_300_799  # of the year 9999, where `datetime` ends


class File(NamedTuple):
    """A file as it was when the folder was listed."""

    path: str
    size: int
    fingerprint: str  # differs whenever the contents may
    modified_ns: int

    @property
    def modified(self) -> str:
        """The time of its last change, in UTC."""
        seconds = min(max(self.modified_ns // _NANOSECONDS, 0), _LAST_SECOND)
        return f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True, slots=True)
class FolderListing:
    """Everything in the documents folder, at any depth, sorted by what is to be done with it."""

    root: Path  # with links resolved
    cache_dir: Path | None = None  # resolved too. It is left out, or its files would multiply without end
    files: dict[str, File] = field(default_factory=dict)  # by source: the name under which it is cited
    refused: dict[str, Skipped] = field(default_factory=dict)  # broken links and the like
    ignored: dict[str, Message] = field(
        default_factory=dict
    )  # hidden files and the like, each with the reason


def list_folder(folder: Path, cache_dir: Path | None = None) -> FolderListing:
    """Lists the documents folder. Raises `OperatorError` if the folder itself cannot be read."""
    real_cache_dir = Path(os.path.realpath(cache_dir)) if cache_dir else None
    listing = FolderListing(Path(os.path.realpath(folder)), real_cache_dir)
    try:
        _walk(listing, str(listing.root), "", frozenset())
    except FileNotFoundError:
        raise OperatorError("documents.no_folder", folder=folder) from None
    except OSError as error:
        raise OperatorError("documents.unreadable_folder", folder=folder, problem=error.strerror) from None
    return listing


def is_visible_inside(root: Path, target: Path) -> bool:
    """Whether a resolved path is in the folder, and not hidden there."""
    return target.is_relative_to(root) and all(
        CONFIGMAP_FOLDER.fullmatch(part) or not why_ignored(part) for part in target.relative_to(root).parts
    )


def _walk(listing: FolderListing, folder: str, prefix: str, followed: frozenset[Path]) -> None:
    """Adds one folder's entries to the listing. `followed` holds the linked folders on the way here."""
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    for entry in entries:
        source = prefix + _printable(entry.name)
        while source in listing.files:  # two names may be equal once normalised, as in NFC and NFD
            source += "~"
        if reason := why_ignored(entry.name):
            listing.ignored[source] = reason
            continue
        try:
            _visit(listing, entry, source, followed)
        except FileNotFoundError:
            if entry.is_symlink():  # otherwise it was deleted meanwhile
                listing.refused[source] = Skipped(Message("skipped.broken_link"))
        except OSError as error:
            listing.refused[source] = Skipped(Message("skipped.cannot_open", problem=error.strerror))
        except RecursionError:
            listing.refused[source] = Skipped(Message("skipped.folder_too_deep"))


def _visit(listing: FolderListing, entry: os.DirEntry[str], source: str, followed: frozenset[Path]) -> None:
    """Adds one file, link or subfolder to the listing."""
    status = entry.stat(follow_symlinks=False)
    attributes = getattr(status, "st_file_attributes", 0)  # on Windows, where a junction is a link too
    if attributes & stat.FILE_ATTRIBUTE_HIDDEN:
        listing.ignored[source] = Message("skipped.hidden")
        return
    if entry.is_symlink() or attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT:
        target = Path(os.path.realpath(entry))
        if not is_visible_inside(listing.root, target):
            listing.refused[source] = Skipped(Message("skipped.link_outside_or_hidden"))
            return
        status = target.stat()
        if stat.S_ISDIR(status.st_mode) and target != Path(entry):
            # Only a ConfigMap's links to folders are followed, since their targets are hidden. Each at most once.
            is_in_configmap = any(map(CONFIGMAP_FOLDER.fullmatch, target.parts))
            if target in followed or not is_in_configmap:
                listing.ignored[source] = Message("skipped.linked_folder")
                return
            followed |= {target}
    if not stat.S_ISDIR(status.st_mode):
        listing.files[source] = File(entry.path, status.st_size, _fingerprint(status), status.st_mtime_ns)
    elif listing.cache_dir and Path(entry) in (listing.cache_dir, listing.cache_dir / "documents"):
        listing.ignored[source] = Message("skipped.our_cache")
    else:
        _walk(listing, entry.path, f"{source}/", followed)


def _fingerprint(status: os.stat_result) -> str:
    # Where a file system keeps whole seconds, a second write may leave the times as they are. So the fingerprint
    # of a fresh file changes once more by itself, and the file is read again.
    has_coarse_times = status.st_ctime_ns % _NANOSECONDS == 0
    unsettled = has_coarse_times and abs(time.time_ns() - status.st_mtime_ns) < 2 * _NANOSECONDS
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} {unsettled}"


def _printable(name: str) -> str:
    """A name that can be logged, sent and typed again. macOS decomposes Hangul, and Linux allows any bytes."""
    name = normalized("NFC", name)
    return name if name.isprintable() else "".join(map(_escape_unprintable, name))


def _escape_unprintable(character: str) -> str:
    is_space = unicodedata.category(character) == "Zs"
    return character if character.isprintable() or is_space else f"%{ord(character) & 0xFF:02X}"
