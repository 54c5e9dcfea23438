"""The `approve` command."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, new_history_notices, print_notices, with_services
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import with_id

if TYPE_CHECKING:
    from mcp_hub_mcp.usecases.approve import Waiting
    from mcp_hub_mcp.usecases.services import Services


def approve(
    context: typer.Context,
    server: Annotated[str, typer.Argument(metavar="ID", help="The server's id, or its name.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Needed outside a terminal.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be approved.")] = False,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Show how a server's launch and tools have changed, and accept them as they are now."""
    can_ask = sys.stdin.isatty() and not as_json

    async def work(services: "Services") -> dict[str, Any]:
        from mcp_hub_mcp.usecases import approve as approval

        shown = await approval.waiting_at(services, server)
        # Before the question: with the Hub down, the listing that is shown may be an old one.
        print_notices([*shown.notices, *(new_history_notices(services) if shown.is_empty else ())])
        report = _report(shown, services.store.location)
        if shown.is_empty:
            return report
        if not as_json:
            print(_difference(shown))
        if not dry_run and (yes or (can_ask and typer.confirm("Approve this?"))):
            await approval.approve(services, shown, "local")
            report["approved"] = True
        return report

    report = with_services(context, work)
    is_waiting = not report["approved"] and (report["launch"] or report["tools"])
    if as_json:
        print(json.dumps(report, indent=2))
    elif report["approved"]:
        print(Message("command.approved"))
    elif not is_waiting:
        print(Message("command.nothing_to_approve", name=report["name"], store=report["store"]))
    if is_waiting and not dry_run:
        sys.exit(str(Message("command.declined" if can_ask else "command.needs_yes")))


def _report(shown: "Waiting", store: str) -> dict[str, Any]:
    server, change = shown.server, shown.launch_change
    return {
        "id": server.id,
        "name": server.name,
        "approved": False,
        "launch": change and {"before": change.before, "after": change.after},
        "tools": [tool.structured for tool in shown.tools],
        "store": store,
    }


def _difference(shown: "Waiting") -> str:
    server = shown.server
    paragraphs = [with_id(server.name, server.id)]
    if change := shown.launch_change:
        lines = [f"Its launch changed on {change.changed_at:%Y-%m-%d}:"]
        lines += [f"- {line}" for line in change.before or ["none"]]
        lines += [f"+ {line}" for line in change.after or ["none"]]
        paragraphs.append("\n".join(lines))
    return "\n\n".join([*paragraphs, *(tool.text for tool in shown.tools)]) + "\n"
