"""The `doctor` command. It runs each of `checks.CHECKS` under a time limit, and prints a line for it."""

import os
from collections.abc import Sequence

import typer

from mcp_hub_mcp.cli.common import Demo, log_errors_only
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.imports import import_sdk

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}
_INDENT = " " * 19  # to the column where a check's message starts


def doctor(context: typer.Context, demo: Demo = False) -> None:
    """Test the settings, the Hub, TLS, the model and the cache, and say how to fix each failure."""
    import_sdk()
    from mcp_hub_mcp.app import Setup
    from mcp_hub_mcp.cli.doctor.checks import CHECKS, run_check
    from mcp_hub_mcp.settings import load_settings

    flags = context.find_root().params
    try:
        settings = load_settings(host=flags["host"], port=flags["port"], toolsets=flags["toolsets"])
    except ExpectedError as error:
        _print_row("Settings", "FAIL", [Message("doctor.bad_settings", cause=error.message)])
        raise typer.Exit(1) from None
    log_errors_only(settings)

    setup = Setup(settings, demo or flags["demo"], "read")
    verdicts = []
    any_timed_out = False
    for check in CHECKS:
        try:
            verdict, lines = run_check(check, setup)
        except TimeoutError:
            verdict = "FAIL"
            lines = [Message("doctor.timeout", seconds=check.seconds, depends_on=check.depends_on)]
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


def _print_row(title: str, verdict: str, lines: Sequence[Message]) -> None:
    message = f"\n{_INDENT}".join(map(str, lines))
    label = typer.style(f"{verdict:<4}", _COLOURS[verdict], bold=True)
    typer.echo(f"{label}  {title:<12} {message}")
