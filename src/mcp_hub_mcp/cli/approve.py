"""The `approve` command."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, approved_server, with_app

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App


def approve(
    context: typer.Context,
    server: Annotated[str, typer.Argument(metavar="ID", help="The server's id, or its name.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even in a terminal.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be approved.")] = False,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Show how a server's launch and tools have changed, and accept them as they are now."""

    def decide(difference: str) -> bool:
        if not as_json:
            print(difference)
        if dry_run or yes or as_json or not sys.stdin.isatty():
            return not dry_run
        return typer.confirm("Approve this?")

    report = with_app(context, lambda app: _approve(app, server, decide), embedding_model="none")
    if as_json:
        print(json.dumps(report, indent=2))
    elif report["approved"]:
        print("Approved. Running servers take it up within seconds.")
    elif not report["launch"] and not report["tools"]:
        print(f"Nothing to approve: {report['name']} is as it was accepted in {report['store']}.")
    elif not dry_run:
        sys.exit("Nothing was approved.")


async def _approve(app: "App", key: str, decide: Callable[[str], bool]) -> dict[str, Any]:
    """Accepts exactly what `decide` was shown, whatever the listing says by the time it has answered."""
    from mcp_hub_mcp.trust.launch_changes import described
    from mcp_hub_mcp.trust.pins.approval import accept_tools, held_tools

    catalog, store = app.catalog, await app.catalog_store()
    assert catalog
    _, notices = await catalog.load()
    for (
        notice
    ) in notices:  # before the question: with the Hub down, the listing that is shown may be an old one
        typer.echo(f"Note: {notice}", err=True)
    server = await approved_server(catalog, key)
    if failure := await catalog.save_history():
        raise failure

    launch = None
    paragraphs = [server.name if server.id is None else f"{server.name} (id {server.id})"]
    if changed_at := server.evidence.launch_changed_at:
        before, after = list(map(described, server.accepted_launches)), list(map(described, server.launches))
        launch = {"before": before, "after": after}
        lines = [*(f"- {line}" for line in before or ["none"]), *(f"+ {line}" for line in after or ["none"])]
        paragraphs.append("\n".join([f"Its launch changed on {changed_at:%Y-%m-%d}:", *lines]))

    tools = await held_tools(store, server.ref)
    paragraphs += [tool.text for tool in tools]

    is_approved = bool(launch or tools) and decide("\n\n".join(paragraphs) + "\n")
    if is_approved:
        await accept_tools(store, server.ref, tools)
        if launch:
            await catalog.accept_launches(server)
    return {
        "id": server.id,
        "name": server.name,
        "approved": is_approved,
        "launch": launch,
        "tools": [tool.structured for tool in tools],
        "store": store.location,
    }
