"""Encrypts what is stored, so that it opens only with the secret key, and only in the row that it was written for."""

import json
import logging
import secrets
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.runtime.secret_key import derive

logger = logging.getLogger(__name__)

_NONCE_BYTES = 12

# How a row stands to the keys that this process has. One with a "spare_copy" also opens with a key that was given up.
Standing = Literal["current", "needs_old_key", "spare_copy", "unreadable"]


class Sealer:
    """AES-256-GCM, with a row's identity as the associated data. This is part of the store's format.

    While the key is being changed, a text is sealed with the new key and again with the old, and the two halves are
    stored together. So a replica that has only one of the keys can open whatever the others write.

    The keys are asked for when first needed, so that servers which want no credentials work without one.
    """

    def __init__(self, secret_keys: Callable[[], Sequence[bytes]]) -> None:
        self._secret_keys = secret_keys
        self._outage = Outage(
            logger, "Some stored credentials cannot be decrypted, so their users are asked for them again."
        )

    @cached_property
    def ciphers(self) -> list[AESGCM]:
        """That of the key, and perhaps that of the old one. Raises `OperatorError` if there is no key."""
        return [AESGCM(derive(key, "credentials")) for key in self._secret_keys()]

    def seal(self, text: str, *row: str) -> bytes:
        sealed = b""
        for cipher in self.ciphers:
            nonce = secrets.token_bytes(_NONCE_BYTES)
            sealed += nonce + cipher.encrypt(nonce, text.encode(), json.dumps(row).encode())
        return sealed

    def open(self, sealed: bytes, *row: str) -> str | None:
        """The text, or None if it was sealed with another key or for another row."""
        text, _ = self.examine(sealed, *row)
        if text is None:
            self._outage.note(OperatorError("credentials.key_changed"))
        return text

    def examine(self, sealed: bytes, *row: str) -> tuple[str | None, Standing]:
        middle = len(sealed) // 2
        parts = {"whole": sealed, "new half": sealed[:middle], "old half": sealed[middle:]}
        for cipher, (name, part) in product(self.ciphers, parts.items()):
            try:
                text = cipher.decrypt(
                    part[:_NONCE_BYTES], part[_NONCE_BYTES:], json.dumps(row).encode()
                ).decode()
            except (InvalidTag, ValueError):
                continue
            if cipher is not self.ciphers[0]:
                return text, "needs_old_key"
            # A replica that opens only the old half has yet to be restarted, and must leave the new half alone.
            return text, "spare_copy" if name == "new half" and len(self.ciphers) == 1 else "current"
        return None, "unreadable"
