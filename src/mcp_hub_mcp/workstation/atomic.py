"""Replaces a file in one step, so that a reader, or a crash at any moment, finds the old content or the new."""

import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcp_hub_mcp import NAME

_WINDOWS_RETRIES = 10


def replace_content(
    path: Path, content: bytes, *, new_mode: int, last_check: Callable[[], None] = lambda: None
) -> None:
    """Writes beside the file, and renames. The file keeps its mode and owner, and a symbolic link stays one.

    A file that does not exist gets `new_mode`, less the umask. `last_check` may raise to stop the renaming.
    Callers hold a lock, so the draft has a fixed name, and one that a crash has left is gone after the next write.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{NAME}.tmp")
    old = target.stat() if target.exists() else None
    draft.unlink(missing_ok=True)
    try:
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else new_mode)
        ) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old:
            if sys.platform != "win32":
                with suppress(PermissionError):  # only root can give a file away
                    os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        last_check()
        _rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _rename(draft: Path, target: Path) -> None:
    # Windows refuses while another program, such as a virus scanner, has either file open.
    for _ in range(_WINDOWS_RETRIES if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(0.1)
    draft.replace(target)
