"""The `verify` command."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, print_notices, print_table, with_services
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.trust.model import Server, Verification
    from mcp_hub_mcp.trust.verification.check import CheckResult
    from mcp_hub_mcp.usecases.services import Services

_COLOURS = {
    "working": "green",
    "needs_sign_in": "yellow",
    "unreachable": "red",
    "not_mcp": "red",
    "not_checked": "dim",
}
_FAILURES = ("unreachable", "not_mcp")


def verify(
    context: typer.Context,
    server: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="One server's id or name. The default is all.")
    ] = None,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Connect to the remote servers in MCP_HUB_CONNECT_HOSTS now. Exits with 1 if one does not work."""
    rows, notices = with_services(context, lambda services: _verify(services, server), "connect")
    if as_json:
        print(json.dumps({"servers": rows, "notices": notices}, indent=2, default=str))
    else:
        _print_report(rows, notices)
    states = {row["state"] for row in rows}
    if states & set(_FAILURES) or (server is not None and "not_checked" in states):
        raise typer.Exit(1)


async def _verify(services: "Services", key: str | None) -> tuple[list[dict[str, Any]], list[Message]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from mcp_hub_mcp.launch.remote import remote_address
    from mcp_hub_mcp.trust.model import Verification
    from mcp_hub_mcp.trust.verification.check import CheckResult
    from mcp_hub_mcp.trust.verification.verifier import CheckTarget
    from mcp_hub_mcp.usecases.resolve import resolve_approved

    catalog, verifier = services.catalog, services.verifier
    if verifier is None:
        raise OperatorError("command.no_connect_hosts")
    view, stale = await catalog.load()
    if key is None:
        servers = [server for server in view.servers if remote_address(server.launches)]
    else:
        servers = [(await resolve_approved(services, key)).server]

    outcomes: dict[str, CheckResult] = {}
    targets = []
    for server in servers:
        if isinstance(target := verifier.target_for(server), CheckTarget):
            targets.append(target)
        elif key is not None:
            outcomes[server.ref] = CheckResult(Verification(reason=target))

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Verifying", total=len(targets))

        def on_done(server: "Server", outcome: CheckResult) -> None:
            outcomes[server.ref] = outcome
            progress.advance(bar)

        await verifier.verify(targets, on_done)

    notices = list(stale)
    if skipped := len(servers) - len(outcomes):
        notices.append(Message("command.not_contacted", count=skipped))
    if failure := await catalog.save_history():
        notices.append(Message("command.results_not_kept", cause=failure.message))
    checked = [catalog.reassessed(server) for server in servers if server.ref in outcomes]
    return [_row(server, outcomes[server.ref]) for server in checked], notices


def _row(server: "Server", outcome: "CheckResult") -> dict[str, Any]:
    found: Verification = server.verification if outcome.verification.checked_at else outcome.verification
    is_working = found.state == "working"
    return {
        "id": server.id,
        "name": server.name,
        "state": found.state,
        "checked_at": found.checked_at and found.checked_at.isoformat(timespec="seconds"),
        "transport": found.transport,
        "tools": [tool.name for tool in found.tools] if is_working else [],
        "differences": list(map(str, found.differences)),
        "reason": str(found.reason or ""),
        "detail": outcome.detail,
    }


def _print_report(rows: list[dict[str, Any]], notices: list[Message]) -> None:
    from rich.text import Text

    if rows:
        print_table(
            ("ID", "Server", "State", "Transport", "Tools", "Remarks"),
            [
                (
                    row["id"] or "",
                    row["name"],
                    Text(row["state"], _COLOURS[row["state"]]),
                    row["transport"],
                    len(row["tools"]) if row["state"] == "working" else "",
                    " ".join(row["differences"]) or row["detail"] or row["reason"],
                )
                for row in rows
            ],
        )
    counts = Counter(row["state"] for row in rows)
    print(
        ", ".join(f"{counts[state]} {state}" for state in _COLOURS if counts[state]) or "Nothing was checked."
    )
    print_notices(notices)
