"""The `doctor` command. What it tests is in `doctor_checks`."""

import os
from typing import TYPE_CHECKING

import typer

from mcp_hub_mcp.cli.common import Demo
from mcp_hub_mcp.errors import ExpectedError

if TYPE_CHECKING:
    from mcp_hub_mcp.cli.doctor.checks import Check
    from mcp_hub_mcp.settings import Settings

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}
_INDENT = " " * 19  # to the column of a check's words


def doctor(context: typer.Context, demo: Demo = False) -> None:
    """Test the settings, the Hub, TLS, the model and the cache, and say how to fix each failure."""
    from mcp_hub_mcp.cli.doctor.checks import CHECKS
    from mcp_hub_mcp.runtime import logs
    from mcp_hub_mcp.settings import load_settings

    flags = context.find_root().params
    try:
        settings = load_settings(host=flags["host"], port=flags["port"], toolsets=flags["toolsets"])
    except ExpectedError as error:
        _print("Settings", "FAIL", f"{error} Correct it and run doctor again: nothing else was tested.")
        raise typer.Exit(1) from None
    logs.configure("debug" if settings.log_level == "debug" else "error")

    verdicts, is_stuck = [], False
    for check in CHECKS:
        try:
            verdict, words = _outcome(check, settings, demo or flags["demo"])
        except TimeoutError:
            verdict, words = "FAIL", f"No result within {check.seconds:g} s. Check {check.depends_on}."
            is_stuck = True
        if words:
            _print(check.title, verdict, words)
            verdicts.append(verdict)

    failures = verdicts.count("FAIL")
    typer.echo(f"\n{failures} of {len(verdicts)} checks failed." if failures else "\nNo check failed.")
    if is_stuck:
        os._exit(1)  # an orderly exit would wait for the threads that the check left behind
    if failures:
        raise typer.Exit(1)


def _outcome(check: "Check", settings: "Settings", demo: bool) -> tuple[str, str | None]:
    """A check's verdict and words. Raises `TimeoutError` if it has none in time.

    It has a thread and an event loop of its own, so that it can be left behind even while it blocks, as it may
    on a name server or a network drive.
    """
    import asyncio
    import threading
    from concurrent.futures import Future

    outcome: Future[tuple[str, str | None]] = Future()
    threading.Thread(
        target=lambda: outcome.set_result(asyncio.run(_run(check, settings, demo))), daemon=True
    ).start()
    return outcome.result(check.seconds)


async def _run(check: "Check", settings: "Settings", demo: bool) -> tuple[str, str | None]:
    import logging
    from contextlib import AsyncExitStack

    from mcp_hub_mcp.app import App
    from mcp_hub_mcp.cli.doctor.checks import Caution

    try:
        async with AsyncExitStack() as stack:
            words = await check.run(App(settings, stack, demo=demo, shared=settings.exposed))
    except ExpectedError as error:
        return "FAIL", str(error)
    except Exception as error:  # one check's surprise must not cost the operator the others
        logging.getLogger(__name__).debug("The %s check failed", check.title, exc_info=True)
        # Its message is not shown, since it may hold a secret.
        return "FAIL", (
            f"Unexpected {type(error).__name__}. Check {check.depends_on}; MCP_HUB_LOG_LEVEL=debug shows more."
        )
    return "warn" if isinstance(words, Caution) else "ok", words


def _print(title: str, verdict: str, words: str) -> None:
    words = words.replace("\n", f"\n{_INDENT}")
    typer.echo(f"{typer.style(f'{verdict:<4}', _COLOURS[verdict], bold=True)}  {title:<12} {words}")
