"""Encrypts what is stored, so that it opens only with the secret key, and only in the row that it was written for."""

import json
import logging
import secrets
from collections.abc import Callable
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.runtime.secret_key import derive

logger = logging.getLogger(__name__)

_NONCE_BYTES = 12


class Sealer:
    """AES-256-GCM, with a row's identity as the associated data. This is part of the store's format.

    The key is asked for when first needed, so that servers which want no credentials work without one.
    """

    def __init__(self, secret_key: Callable[[], bytes]) -> None:
        self._secret_key = secret_key
        self._outage = Outage(
            logger, "Some stored credentials cannot be decrypted, so their users are asked for them again."
        )

    @cached_property
    def cipher(self) -> AESGCM:
        """Raises `OperatorError` if there is no key."""
        return AESGCM(derive(self._secret_key(), "credentials"))

    def seal(self, text: str, *row: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self.cipher.encrypt(nonce, text.encode(), json.dumps(row).encode())

    def open(self, sealed: bytes, *row: str) -> str | None:
        """The text, or None if it was sealed with another key or for another row."""
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return self.cipher.decrypt(nonce, ciphertext, json.dumps(row).encode()).decode()
        except (InvalidTag, ValueError):
            self._outage.note(OperatorError("credentials.key_changed"))
            return None
