"""Heavy work keeps to its pool, its queue and its deadline."""

import asyncio
import threading
import time
from importlib import import_module

import pytest

from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.errors import BusyError, CallerError
from mcp_hub_mcp.runtime.thread_pools import ThreadPool, check_deadline
from mcp_hub_mcp.settings import Settings
from tests.support.product import PATIENCE

# By its path, since the package has a tool of the same name.
arithmetic = import_module("mcp_hub_mcp.toolsets.utility.tools")


@pytest.fixture
def release():
    """Work that waits for this event holds its thread until the test sets it, or ends."""
    event = threading.Event()
    yield event
    event.set()


async def test_search_answers_while_more_heavy_calls_wait_than_there_are_threads(
    shared_hub, tmp_path, release, monkeypatch
):
    monkeypatch.setattr(arithmetic, "evaluate", lambda expression: release.wait() and "2")
    settings = Settings(
        _env_file=None, url=shared_hub, toolsets="catalog,utility", embedding_model=None, cache_dir=tmp_path
    )
    async with open_app(Setup(settings)) as app, asyncio.timeout(PATIENCE):
        while app.readiness()["indexing"]:
            await asyncio.sleep(0.01)
        heavy = asyncio.gather(*(app.toolbox.call("calculate", {"expression": "1+1"}) for _ in range(50)))
        assert "Weather Now" in (await app.toolbox.call("search_mcp_servers", {"query": "weather"})).text
        release.set()
        assert {reply.text for reply in await heavy} == {"1+1 = 2"}


async def test_a_full_pool_refuses_at_once_and_takes_work_again_later(release):
    pool = ThreadPool("testing", max_jobs=2, seconds=PATIENCE)
    admitted = asyncio.gather(pool.run(release.wait), pool.run(release.wait))
    await asyncio.sleep(0)
    with pytest.raises(BusyError, match="This server is busy testing for other calls"):
        await pool.run(int)
    release.set()
    assert await admitted == [True, True]
    assert await pool.run(int, "ff", base=16) == 255


async def test_at_the_deadline_callers_are_answered_and_waiting_work_never_starts(release):
    pool, ran = ThreadPool("testing", seconds=0.05), []
    stuck = pool._executor.submit(release.wait)
    with pytest.raises(BusyError, check=lambda it: it.message.code == "runtime.pool_full"):
        await pool.run(ran.append, "late")
    release.set()
    await asyncio.wrap_future(stuck)
    await asyncio.wrap_future(pool._executor.submit(int))
    assert ran == []


async def test_work_that_checks_the_deadline_gives_its_thread_back():
    def endless():
        while True:
            check_deadline()
            time.sleep(0.001)

    pool = ThreadPool("testing", seconds=0.2)
    with pytest.raises(BusyError, check=lambda it: it.message.code == "runtime.pool_timeout"):
        await pool.run(endless)
    async with asyncio.timeout(PATIENCE):
        assert await asyncio.wrap_future(pool._executor.submit(int)) == 0


async def test_the_works_own_error_reaches_the_caller():
    error = CallerError("transport.no_method")

    def refuse():
        raise error

    with pytest.raises(CallerError, check=lambda it: it is error):
        await ThreadPool("testing").run(refuse)
