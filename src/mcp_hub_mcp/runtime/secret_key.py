"""The secret key: given in MCP_HUB_SECRET_KEY, or made once and kept in the data folder.

Each use derives a key of its own from it, so that nothing signed for one purpose is good for another. While
MCP_HUB_OLD_SECRET_KEY is set, everything is signed or sealed with both keys, so a replica that has either can read it.
"""

import hmac
import json
import os
import secrets
from pathlib import Path

from filelock import FileLock

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings

KEY_FILE = "secret-key"
_MIN_LENGTH = 32
_LOCK_SECONDS = 10


def has_replicas(settings: Settings) -> bool:
    """Whether other processes may serve the same users, each with a data folder of its own."""
    return settings.redis_url is not None or settings.database_url is not None


def lasting_key(settings: Settings) -> bytes:
    """The key that every replica has, now and after a restart. Raises `OperatorError` if there is none."""
    if settings.secret_key:
        return settings.secret_key.get_secret_value().encode()
    if has_replicas(settings):
        raise OperatorError("runtime.key_not_shared")
    file = settings.catalog_dir / KEY_FILE
    try:
        if not file.exists():
            _make_key_file(file)
        key = file.read_bytes().strip()
    except OSError as error:
        reason = error.strerror or Message("runtime.key_locked")
        raise OperatorError("runtime.key_not_kept", reason=reason) from None
    if len(key) < _MIN_LENGTH:
        raise OperatorError("runtime.key_damaged", file=KEY_FILE)
    return key


def with_old_key(key: bytes, settings: Settings) -> list[bytes]:
    """`key`, and after it the key that it replaces, if a rotation is under way."""
    old_key = settings.old_secret_key.get_secret_value().encode() if settings.old_secret_key else key
    return [key] if old_key == key else [key, old_key]


def derive(key: bytes, *purpose: object) -> bytes:
    """A 32-byte key for one purpose, which is any JSON values."""
    return hmac.digest(key, json.dumps(purpose).encode(), "sha256")


def _make_key_file(file: Path) -> None:
    """Processes that start at once end up with one key, and none reads half of it."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock"), timeout=_LOCK_SECONDS):
        if file.exists():
            return
        draft = file.with_suffix(".new")
        draft.touch(0o600)
        with draft.open("w", encoding="ascii") as output:
            output.write(secrets.token_hex(32) + "\n")
            output.flush()
            os.fsync(output.fileno())
        draft.replace(file)
