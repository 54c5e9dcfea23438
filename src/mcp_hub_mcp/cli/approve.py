"""The `approve`, `block` and `unblock` commands."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp import NAME
from mcp_hub_mcp.cli.common import (
    AsJson,
    Demo,
    new_history_notices,
    operator,
    print_notices,
    print_table,
    with_services,
)
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import counted, with_id

if TYPE_CHECKING:
    from mcp_hub_mcp.trust.model import Server
    from mcp_hub_mcp.usecases.approve import Waiting
    from mcp_hub_mcp.usecases.services import Services

ServerId = Annotated[str, typer.Argument(metavar="ID", help="The server's id, or its name.")]
OneTool = Annotated[str, typer.Option(metavar="T", help="Only this tool of it.")]


def approve(
    context: typer.Context,
    server: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="The server's id, or its name. Without it, lists what waits."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Needed outside a terminal.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be approved.")] = False,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Show how a server's launch and tools have changed, and accept them as they are now."""
    if server is None:
        if yes:
            raise CallerError("command.approve_which")
        _print_queue(*with_services(context, _queue, "decide"), as_json=as_json)
        return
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
            await approval.approve(services, shown, operator())
            report["approved"] = True
        return report

    report = with_services(context, work, "decide")
    is_waiting = not report["approved"] and (report["launch"] or report["tools"])
    if as_json:
        print(json.dumps(report, indent=2))
    elif report["approved"]:
        print(Message("command.approved"))
    elif not is_waiting:
        print(Message("command.nothing_to_approve", name=report["name"], store=report["store"]))
    if is_waiting and not dry_run:
        sys.exit(str(Message("command.declined" if can_ask else "command.needs_yes")))


def block(
    context: typer.Context,
    server: ServerId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Everyone who meets the server is shown it.")],
    tool: OneTool = "",
    demo: Demo = False,
) -> None:
    """Take a server or one of its tools out of calls, configs and exports, whatever the Hub says."""

    async def work(services: "Services") -> None:
        from mcp_hub_mcp.usecases import approve as approval

        blocked = await approval.block(services, server, tool, reason, operator())
        print_notices(new_history_notices(services))
        if tool and tool not in {it.name for it in blocked.known_tools}:
            print_notices([Message("command.tool_not_known", tool=tool)])
        print(f"Blocked {_named(blocked, tool)}. Running servers take it up within seconds.")

    with_services(context, work, "decide")


def unblock(context: typer.Context, server: ServerId, tool: OneTool = "", demo: Demo = False) -> None:
    """Lift a block."""

    async def work(services: "Services") -> None:
        from mcp_hub_mcp.usecases import approve as approval

        unblocked = await approval.unblock(services, server, tool, operator())
        print(f"Unblocked {_named(unblocked, tool)}. Running servers take it up within seconds.")

    with_services(context, work, "decide")


def _named(server: "Server", tool: str = "") -> str:
    name = with_id(server.name, server.id)
    return f"the tool {tool} of {name}" if tool else name


async def _queue(services: "Services") -> tuple[list["Waiting"], str]:
    from mcp_hub_mcp.usecases.approve import all_waiting

    _, notices = await services.catalog.load()
    queue = await all_waiting(services)
    print_notices([*notices, *(() if queue else new_history_notices(services))])
    return queue, services.store.location


def _print_queue(queue: list["Waiting"], store: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"waiting": [_report(it, store) for it in queue], "store": store}, indent=2))
    elif not queue:
        print(f"Nothing waits for approval in {store}.")
    else:
        rows = [
            (it.server.handle, it.server.name, f"{it.since:%Y-%m-%d %H:%M}", _in_brief(it)) for it in queue
        ]
        print_table(["ID", "Server", "Since (UTC)", "What waits"], rows)
        print(f"`{NAME} approve ID` shows the difference, and asks.")


def _in_brief(waiting: "Waiting") -> str:
    tools = [counted(len(waiting.tools), "tool")] if waiting.tools else []
    return " and ".join([*(["its launch"] if waiting.launch_change else []), *tools])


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
    paragraphs = [_named(shown.server)]
    if change := shown.launch_change:
        lines = [f"Its launch changed on {change.changed_at:%Y-%m-%d}:"]
        lines += [f"- {line}" for line in change.before or ["none"]]
        lines += [f"+ {line}" for line in change.after or ["none"]]
        paragraphs.append("\n".join(lines))
    return "\n\n".join([*paragraphs, *(tool.text for tool in shown.tools)]) + "\n"
