"""A background task's crash is logged and reported, spares its neighbours, and is restarted if asked."""

import asyncio

import pytest

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime import background as background_module
from mcp_hub_mcp.runtime.background import Background, crashed_tasks
from mcp_hub_mcp.web.health import health_of
from tests.support.clock import Clock


async def crash():
    raise KeyError("a bug")


async def test_a_crash_is_logged_and_reported_for_a_while_and_spares_the_other_tasks(caplog, monkeypatch):
    async with Background() as background:
        neighbour = background.start("neighbour", asyncio.Event().wait)
        await background.start("sweeping", crash)
        assert (crashed_tasks(), neighbour.done()) == (["sweeping"], False)
        Clock(monkeypatch, background_module).advance(61)
        assert crashed_tasks() == []
    assert neighbour.cancelled()
    assert "'sweeping' crashed" in caplog.text
    assert "KeyError: 'a bug'" in caplog.text


async def test_a_task_that_is_kept_running_restarts_until_it_returns(monkeypatch):
    monkeypatch.setattr(background_module, "_MIN_PAUSE_SECONDS", 0)
    attempts = [crash, crash, lambda: asyncio.sleep(0), crash]
    async with Background() as background:
        await background.keep_running("sweeping", lambda: attempts.pop(0)())
    assert attempts == [crash]


async def test_the_owners_own_error_comes_out_as_it_is_and_later_tasks_are_cancelled():
    with pytest.raises(OperatorError):
        async with Background() as background:
            raise OperatorError("runtime.unknown_exporter")
    await asyncio.wait([late := background.start("late", crash)])
    assert late.cancelled()


def test_the_page_calls_a_server_with_a_crashed_task_degraded():
    report = {"ready": True, "indexing": False, "sources": {}, "crashed_tasks": ["sweeping"]}
    health = health_of(report, counts=False)
    assert health.word == Message("health.degraded")
    assert health.parts == {
        Message("health.background_work"): ("bad", Message("health.crashed", tasks="sweeping"))
    }
