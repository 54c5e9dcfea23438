"""The OIDC issuer's signing keys, kept in memory: renewed while in use, and kept through an outage."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from mcp_hub_mcp.auth.errors import IssuerUnreachableError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage

logger = logging.getLogger(__name__)

Jwk = dict[str, Any]  # one key, as a JSON Web Key

_FRESH_SECONDS = 300  # a key that the issuer has withdrawn goes on working for up to twice this
_PAUSE_SECONDS = 5  # after a fetch that did not find its key, so that made-up ids cannot flood the issuer


class KeyCache:
    """Signing keys by id. At most one fetch runs at a time, and every request that needs it waits for that one."""

    def __init__(self, fetch_keys: Callable[[], Awaitable[list[Jwk]]], background: Background) -> None:
        self._fetch_keys = fetch_keys
        self._background = background
        self._keys: dict[str | None, Jwk] = {}
        self._fetched_at = -math.inf
        self._paused_until = -math.inf
        self._refreshing: asyncio.Task[None] | None = None
        self._last_fetch_failed = False
        self._outage = Outage(logger, "The keys that tokens are checked with cannot be renewed for now.")

    async def get(self, key_id: str | None) -> Jwk | None:
        """The key with this id, or None if the issuer has none. Raises `IssuerUnreachableError` if it cannot say."""
        now = time.monotonic()
        age = now - self._fetched_at
        is_known = key_id in self._keys
        is_due = not is_known or age > _FRESH_SECONDS
        if is_due and now >= self._paused_until and not self._refreshing:
            self._refreshing = self._background.start("OIDC key refresh", partial(self._refresh, key_id))

        # Under steady use keys are renewed unnoticed. After a quiet spell they are old enough to wait for.
        is_expired = age > 2 * _FRESH_SECONDS and not self._last_fetch_failed
        if self._refreshing and (is_expired or not is_known):
            await asyncio.shield(self._refreshing)  # others wait for it too, should this caller leave

        if self._last_fetch_failed and key_id not in self._keys:
            raise IssuerUnreachableError("oidc.keys_unavailable")
        return self._keys.get(key_id)

    async def _refresh(self, wanted_id: str | None) -> None:
        keys: list[Jwk] | None = None
        try:
            with self._outage.attempt():
                keys = await self._fetch_keys()
                self._store(keys)
        finally:
            self._refreshing = None
            self._last_fetch_failed = keys is None
            if self._last_fetch_failed or wanted_id not in self._keys:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def _store(self, keys: list[Jwk]) -> None:
        self._keys = {key.get("kid"): key for key in keys}
        if len(keys) == 1:  # a token may then leave out its key's id
            self._keys[None] = keys[0]
        self._fetched_at = time.monotonic()
