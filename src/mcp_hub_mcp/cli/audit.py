"""The `audit` command."""

import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, print_notices, print_table, with_services
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.access.audit import AuditFilter, Entry
    from mcp_hub_mcp.usecases.services import Services

_TABLE_ROWS = 100
_PAGE_ENTRIES = 5000


def audit(
    context: typer.Context,
    since: Annotated[
        str, typer.Option(metavar="TIME", help="A date, a time, or an age such as 24h or 7d.")
    ] = "",
    user: Annotated[
        str, typer.Option(metavar="USER", help="token:NAME, user:SUBJECT, or a readable name.")
    ] = "",
    server: Annotated[str, typer.Option(metavar="ID", help="A server's id, or its name.")] = "",
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"The default is {_TABLE_ROWS}, and all with --json."),
    ] = None,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Search the audit trail: calls, refusals, approvals, blocks, connections and sign-ins. The newest come first."""

    async def work(services: "Services") -> None:
        from mcp_hub_mcp.usecases.audit import audit_filter

        wanted = await audit_filter(services, since=since, user=user, server=server)
        if as_json:
            await _print_json(services, wanted, limit)
        else:
            await _print_table(services, wanted, limit or _TABLE_ROWS)

    with_services(context, work, "decide")  # which reads no list unless a server is given by name


async def _print_table(services: "Services", wanted: "AuditFilter", limit: int) -> None:
    from mcp_hub_mcp.access.identity import subject_of
    from mcp_hub_mcp.trust.launch_changes import with_escapes

    page = await services.audit.search(wanted, limit)
    if not page.entries:
        print(f"No entries in {services.store.location}.")
        return
    rows = [
        [
            f"{it.time:%Y-%m-%d %H:%M:%S}",
            subject_of(it.actor, services.settings.oidc_issuer),
            it.actor_name,
            it.event,
            f"{it.server} {it.detail.get('server_name', '')}".strip(),
            it.tool,
            it.outcome,
            it.detail.get("reason") or it.detail.get("user", ""),
        ]
        for it in page.entries
    ]
    titles = ["Time (UTC)", "Who", "Name", "Event", "Server", "Tool", "Outcome", "Note"]
    print_table(titles, [list(map(with_escapes, row)) for row in rows])
    if page.next_id:
        print_notices([Message("command.more_entries", count=limit)])


async def _print_json(services: "Services", wanted: "AuditFilter", limit: int | None) -> None:
    """Prints as it reads, since there may be millions."""
    separator = ""
    print('{"entries": [', end="")
    async for entry in _entries(services, wanted, limit):
        fields = {"time": entry.time.isoformat(timespec="milliseconds")} | entry._asdict()
        del fields["happened_at"]
        print(separator, json.dumps(fields, ensure_ascii=False), sep="\n", end="")
        separator = ","
    print("\n]}")


async def _entries(services: "Services", wanted: "AuditFilter", limit: int | None) -> AsyncIterator["Entry"]:
    count = 0
    while limit is None or count < limit:
        page = await services.audit.search(
            wanted, min(limit - count, _PAGE_ENTRIES) if limit else _PAGE_ENTRIES
        )
        for entry in page.entries:
            yield entry
        if page.next_id is None:
            return
        count, wanted = count + len(page.entries), replace(wanted, before_id=page.next_id)
