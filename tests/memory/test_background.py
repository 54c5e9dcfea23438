"""Faults in background work show in /ready, and no filter can hold a thread for long."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.memory import reads, service
from mcp_hub_mcp.memory.schema import open_store
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolsets.memory import toolset
from tests.support.product import PATIENCE


@asynccontextmanager
async def opened(folder):
    async with (
        open_store(Settings(_env_file=None, RAG_CONTEXT_DATA_DIR=folder)) as store,
        service.Memories(store, Embedder(None, folder), 1 << 20, None) as memories,
    ):
        yield memories


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not check():
            await asyncio.sleep(0.02)


async def test_an_unexpected_fault_in_the_store_shows_and_is_got_over(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_PROBE_SECONDS", 0.02)
    async with opened(tmp_path) as memories:
        readiness = toolset(memories).readiness
        with monkeypatch.context() as broken:
            broken.setattr(reads, "revision", lambda *arguments: 1 / 0)
            await until(lambda: not readiness().ready)
            assert readiness().details["memory"]["state"] == "failed"
        await until(lambda: readiness().ready)


async def test_a_filter_is_given_up_at_its_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_FILTER_SECONDS", 0.001)
    async with opened(tmp_path) as memories:
        for key in "abc":
            await memories.put("local", key, "alpaca", {"n": [0] * 500 + [1]})
        with pytest.raises(CallerError, check=lambda error: error.message.code == "memory.slow_filter"):
            await memories.find("local", "alpaca", 5, 0, {"n": [1] * 200})
