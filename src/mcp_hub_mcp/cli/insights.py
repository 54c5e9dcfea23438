"""The `insights` command."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, with_app
from mcp_hub_mcp.cli.tables import print_table
from mcp_hub_mcp.errors import CallerError

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App
    from mcp_hub_mcp.storage import Store
    from mcp_hub_mcp.usecases.insights import Report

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
        raise CallerError("Bad option --erase-matching: it is empty. --erase erases everything.")
    if erase and erase_matching:
        raise CallerError("Give --erase for everything, or --erase-matching for some queries, but not both.")
    if erase or erase_matching:
        count = with_app(context, lambda app: _erase(app, erase_matching), embedding_model="none")
        print(json.dumps({"erased_queries": count}) if as_json else f"Different queries erased: {count:,}.")
        return

    report = with_app(context, _report, connects=True)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print_report(report, limit)


async def _erase(app: "App", containing: str | None) -> int:
    from mcp_hub_mcp.discovery.usage import writes

    store = await app.catalog_store()
    count = await store.write(writes.erase, containing)
    await store.scrub()
    if not count:
        typer.echo(f"Note: No query was found to erase. {_where_usage_is(app, store)}", err=True)
    return count


def _where_usage_is(app: "App", store: "Store") -> str:
    """For one who found none, and may have looked in another store than their server's."""
    if app.demo:
        return "With --demo, each process has a store of its own, which lasts only as long as it runs."
    return f"This looked in {store.location}. A server with other settings may keep its usage elsewhere."


async def _report(app: "App") -> "Report":
    from rich.console import Console

    from mcp_hub_mcp.trust.verification.verifier import Target
    from mcp_hub_mcp.usecases.insights import build_report

    assert app.catalog
    if app.demo:  # no server has been there before, to verify its sample servers
        verifier, (view, _) = await app.verifier(), await app.catalog.load()
        targets = [it for server in view.servers if isinstance(it := verifier.target_for(server), Target)]
        await verifier.verify(targets)
    store = await app.catalog_store()
    with Console(stderr=True).status("Grouping the needs and checking the listings"):
        report = await build_report(app.catalog, store, await app.embedder(), app.settings)
    if not report["unmet_needs"] and not report["servers"]:
        report["notices"].append(f"No usage was found. {_where_usage_is(app, store)}")
    return report


def _print_report(report: "Report", limit: int) -> None:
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
    for notice in report["notices"]:
        typer.echo(f"Note: {notice}", err=True)
