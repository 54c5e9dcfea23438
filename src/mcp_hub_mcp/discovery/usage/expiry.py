"""Removes the usage that has grown too old, also after `MCP_HUB_USAGE` was turned off."""

import asyncio
import logging
import time
from typing import NoReturn

from mcp_hub_mcp.discovery.usage import reads
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

_EXPIRY_SECONDS = 600


async def keep_expiring(store: Store, days: int) -> NoReturn:
    outage = Outage(logger, "Old usage cannot be removed for now.")
    while True:
        with outage.attempt():
            await expire_once(store, days)
        await asyncio.sleep(_EXPIRY_SECONDS)


async def expire_once(store: Store, days: int) -> None:
    if await _holds_usage(store):
        from mcp_hub_mcp.discovery.usage import writes  # not loaded where usage was never on

        await store.write(writes.expire, time.time(), days)


async def _holds_usage(store: Store) -> bool:
    """Most deployments never had usage on. For them this creates no store, writes nothing and logs nothing."""
    try:
        return await store.exists() and await store.read(reads.has_usage)
    except ExpectedError:  # the history shares this store, and logs its outages
        return False
