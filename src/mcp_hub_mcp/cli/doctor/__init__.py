"""The `doctor` command. It runs each of `checks.CHECKS` under a time limit, and prints a line for it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from mcp_hub_mcp.cli.common import Demo, log_errors_only
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.cli.doctor.checks import Check
    from mcp_hub_mcp.settings import Settings

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}
_INDENT = " " * 19  # to the column where a check's message starts


def doctor(context: typer.Context, demo: Demo = False) -> None:
    """Test the settings, the Hub, TLS, the model and the cache, and say how to fix each failure."""
    from mcp_hub_mcp.cli.doctor.checks import CHECKS
    from mcp_hub_mcp.settings import load_settings

    flags = context.find_root().params
    try:
        settings = load_settings(host=flags["host"], port=flags["port"], toolsets=flags["toolsets"])
    except ExpectedError as error:
        _print_row("Settings", "FAIL", [Message("doctor.bad_settings", cause=error.message)])
        raise typer.Exit(1) from None
    log_errors_only(settings)

    verdicts = []
    any_timed_out = False
    for check in CHECKS:
        try:
            verdict, lines = _run_with_time_limit(check, settings, demo or flags["demo"])
        except TimeoutError:
            verdict, lines = (
                "FAIL",
                [Message("doctor.timeout", seconds=check.seconds, depends_on=check.depends_on)],
            )
            any_timed_out = True
        if lines:
            _print_row(check.title, verdict, lines)
            verdicts.append(verdict)

    failures = verdicts.count("FAIL")
    typer.echo(f"\n{failures} of {len(verdicts)} checks failed." if failures else "\nNo check failed.")
    if any_timed_out:
        os._exit(1)  # an orderly exit would wait for the threads that the check left behind
    if failures:
        raise typer.Exit(1)


def _run_with_time_limit(check: "Check", settings: "Settings", demo: bool) -> tuple[str, Sequence[Message]]:
    """A check's verdict and its lines, if it applies. Raises `TimeoutError` if it does not end in time.

    The check has a thread and an event loop of its own, so that it can be left behind even while it blocks, as
    it may on a name server or a network drive.
    """
    import asyncio
    import threading
    from concurrent.futures import Future

    outcome: Future[tuple[str, Sequence[Message]]] = Future()

    def run() -> None:
        outcome.set_result(asyncio.run(_run_check(check, settings, demo)))

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(check.seconds)


async def _run_check(check: "Check", settings: "Settings", demo: bool) -> tuple[str, Sequence[Message]]:
    import logging
    from contextlib import AsyncExitStack

    from mcp_hub_mcp.app import Setup
    from mcp_hub_mcp.cli.doctor.checks import Caution, FailedError

    try:
        async with AsyncExitStack() as stack:
            found = await check.run(Setup(settings, demo, "read"), stack)
    except ExpectedError as error:
        return "FAIL", error.lines if isinstance(error, FailedError) else [error.message]
    except Exception as error:  # one check's surprise must not cost the operator the others
        logging.getLogger(__name__).debug("The %s check failed", check.title, exc_info=True)
        # Its message is not shown, since it may hold a secret.
        return "FAIL", [Message("doctor.surprise", error=type(error).__name__, depends_on=check.depends_on)]
    return "warn" if isinstance(found, Caution) else "ok", [found] if isinstance(
        found, Message
    ) else found or []


def _print_row(title: str, verdict: str, lines: Sequence[Message]) -> None:
    message = f"\n{_INDENT}".join(map(str, lines))
    label = typer.style(f"{verdict:<4}", _COLOURS[verdict], bold=True)
    typer.echo(f"{label}  {title:<12} {message}")
