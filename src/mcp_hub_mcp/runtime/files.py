"""Writes the files of the cache."""

import logging
from pathlib import Path
from uuid import uuid4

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
