"""The `insights` command."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, is_demo, print_notices, print_table, with_services
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.usecases.insights import InsightsReport
    from mcp_hub_mcp.usecases.services import Services

_WORDINGS_IN_A_ROW = 3


def insights(
    context: typer.Context,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many rows of each table to print. --json has all.")
    ] = 20,
    erase: Annotated[bool, typer.Option("--erase", help="Erase all queries, choices and counts.")] = False,
    erase_matching: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Erase only the queries that hold this text.")
    ] = None,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Show the needs that found nothing, what is installed most, and the listings to mend."""
    if erase_matching is not None and not erase_matching.strip():
        raise CallerError("insights.empty_text")
    if erase and erase_matching:
        raise CallerError("insights.both_options")
    if erase or erase_matching:
        count = with_services(context, lambda services: _erase(services, erase_matching))
        print(json.dumps({"erased_queries": count}) if as_json else f"Different queries erased: {count:,}.")
        return

    report = with_services(context, _report, "connect" if is_demo(context) else "read", model=True)
    if as_json:
        print(json.dumps(report, indent=2, default=str))
    else:
        _print_report(report, limit)


async def _erase(services: "Services", containing: str | None) -> int:
    from mcp_hub_mcp.discovery.usage import writes

    count = await services.store.write(writes.erase, containing)
    await services.store.scrub()
    if not count:
        print_notices([Message("insights.nothing_erased", where=_where_usage_is(services))])
    return count


def _where_usage_is(services: "Services") -> Message:
    """Someone who finds no usage may have looked in another store than their server's."""
    if services.demo:
        return Message("insights.demo_store")
    return Message("insights.looked_in", store=services.store.location)


async def _report(services: "Services") -> "InsightsReport":
    from rich.console import Console

    from mcp_hub_mcp.usecases.insights import build_report

    if services.demo and services.verifier:  # its store is new, so nothing has verified the sample servers
        view, _ = await services.catalog.load()
        await services.verifier.verify(services.verifier.targets_among(view.servers))
    with Console(stderr=True).status("Grouping the needs and checking the listings"):
        report = await build_report(services)
    if not report["unmet_needs"] and not report["servers"]:
        report["notices"].append(Message("insights.nothing_found", where=_where_usage_is(services)))
    return report


def _print_report(report: "InsightsReport", limit: int) -> None:
    def section(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            print(f"{title}: none.\n")
            return
        print(f"{title}, the first {limit} of {len(rows):,}:" if len(rows) > limit else f"{title}:")
        print_table(columns, rows[:limit])

    period = f"in the last {report['days']} days"
    section(
        f"Needs that found nothing {period}",
        ("Searches", "Last", "Need", "Also as"),
        [
            (
                row["searches"],
                row["last_searched_on"],
                row["need"],
                " | ".join(row["other_wordings"][:_WORDINGS_IN_A_ROW]),
            )
            for row in report["unmet_needs"]
        ],
    )
    section(
        f"Servers whose configs were asked for {period}",
        ("People", "Requests", "ID", "Server"),
        [(row["people"], row["requests"], row["id"] or "", row["name"]) for row in report["servers"]],
    )
    section(
        "Clients that they were for",
        ("Requests", "Client"),
        [(row["requests"], row["client"]) for row in report["clients"]],
    )
    section(
        "Listings to mend",
        ("ID", "Server", "Author", "Reason", "Detail"),
        [
            (row["id"] or "", row["name"], row["author"], row["reason"], row["detail"])
            for row in report["listings"]
        ],
    )
    print_notices(report["notices"])
