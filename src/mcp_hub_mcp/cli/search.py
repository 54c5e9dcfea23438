"""The `search` command."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp import NAME
from mcp_hub_mcp.cli.catalog import CatalogAccess, LocalCatalog, as_result
from mcp_hub_mcp.cli.common import AsJson, Demo

if TYPE_CHECKING:
    from mcp_hub_mcp.usecases.services import Services
    from mcp_hub_mcp.workstation.catalog import Answer, Catalog


def search(
    context: typer.Context,
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="A need in plain words, or a name.")],
    phrases: Annotated[
        list[str] | None,
        typer.Option(
            "--phrase",
            metavar="TEXT",
            help="A need as a listing would put it. Give one for each language.",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many servers to show. Default: those that fit, up to 10."),
    ] = None,
    tag: Annotated[str, typer.Option(metavar="T", help="Only servers with this tag.")] = "",
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Find the servers that fit a need. The first search downloads the model and builds the index."""
    arguments = {"query": " ".join(query), "phrases": phrases, "limit": limit, "tag": tag}

    async def work(catalog: "Catalog") -> "Answer":
        from mcp_hub_mcp.toolsets.catalog.search_mcp_servers import SearchArguments

        SearchArguments.read(arguments)  # refuse before any waiting
        if isinstance(catalog, LocalCatalog):
            await _wait_until_indexed(catalog.services)
        return await catalog.ask("search_mcp_servers", arguments)

    answer = CatalogAccess(context, model=True).run(work, "search")
    if as_json:
        print(json.dumps(answer.structured, indent=2))
    else:
        _print_matches(answer, has_phrases=bool(phrases))


async def _wait_until_indexed(services: "Services") -> None:
    """Waits, with a progress bar, until search by meaning is ready.

    A server answers by keywords meanwhile. A command has one answer to give, so it waits for the best.
    """
    import asyncio

    from rich.console import Console
    from rich.progress import Progress

    embedder, listings = services.embedder, services.catalog.listings
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Loading the catalog", total=None)
        while services.readiness().indexing or embedder.status.state == "loading":
            if not listings.is_loading and not listings.is_ready:
                return  # there is nothing to index, and the search will say why
            if embedder.status.step:
                progress.update(bar, description=f"Embedding model: {embedder.status.step}")
            elif not listings.is_loading:
                done, total = services.index.progress
                progress.update(bar, description="Indexing the catalog", completed=done, total=total)
            await asyncio.sleep(0.05)
    if embedder.status.reason:
        print(f"{NAME}: {embedder.status.reason}", file=sys.stderr)


def _print_matches(answer: "Answer", *, has_phrases: bool) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from mcp_hub_mcp.toolsets.catalog.search_mcp_servers import Matches

    result = as_result(Matches, answer)
    # Publishers' words go in as `Text`, which is never read as markup.
    console = Console(highlight=False)
    for notice in result.notices:
        console.print(Text(f"{notice}\n", "yellow"), soft_wrap=True)
    table = Table("ID", "Server", box=None, leading=1, pad_edge=False)
    table.columns[0].justify = "right"
    table.columns[1].overflow = "fold"
    for server in result.servers:
        facts = [server.name if server.title else server.author]  # a registry's name starts with its author
        if server.favorites_count:
            facts.append(f"★ {server.favorites_count}")
        if server.source != "hub":
            facts.append(server.source)
        if not server.fits and not result.nearest_only:
            facts.append("weak match")
        cell = Text.assemble(
            (server.title or server.name, "bold"), *((f" · {fact}", "dim") for fact in facts if fact)
        )
        if server.description:
            cell.append(f"\n{server.description}")
        if server.matched_tools:
            cell.append(f"\nTools: {', '.join(server.matched_tools)}", "cyan")
        for warning in server.warnings:
            cell.append(f"\nWarning: {warning}", "yellow")
        table.add_row(str(server.id or ""), cell)
    if result.servers:
        console.print(table)
    if not has_phrases and not (result.servers and all(server.fits for server in result.servers)):
        console.print(Text("\nTo say the need in a listing's words, add --phrase TEXT.", "dim"))
