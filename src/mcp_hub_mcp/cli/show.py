"""The `show` command."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.catalog import CatalogAccess, as_result
from mcp_hub_mcp.cli.common import AsJson, Demo
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import counted

if TYPE_CHECKING:
    from mcp_hub_mcp.workstation.catalog import Answer, Catalog

_MORE_TOOLS = "result.more_tools"  # the notice that points to the next page
_PAGED_LISTS = ("tools", "prompts", "resources")
_HEADING_OR_ITEM_NAME = re.compile(
    r"^#+ (?P<heading>.*)|^(?P<bullet> *- )\*\*(?P<name>.*?)\*\*", re.MULTILINE
)


def show(
    context: typer.Context,
    server: Annotated[str, typer.Argument(metavar="ID", help="The server's id, or its name.")],
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Print all that is known about a server. Exits with 1 unless it is one approved server."""
    result = CatalogAccess(context).run(lambda catalog: _whole_details(catalog, server))
    if as_json:
        print(json.dumps(result.structured, indent=2))
    else:
        _print_markdown(result.text)
    if result.structured["outcome"] != "found":
        raise typer.Exit(1)


async def _whole_details(catalog: "Catalog", server: str) -> "Answer":
    """A server's details with all pages joined. Pages suit a model's context; a terminal has room for all."""
    from mcp_hub_mcp.toolsets.catalog.get_mcp_server_details import DetailsPage
    from mcp_hub_mcp.usecases.resolve import id_or_name

    wanted = id_or_name(server)
    arguments: dict[str, Any] = {"server_id" if isinstance(wanted, int) else "name": wanted}
    pages = [await catalog.ask("get_mcp_server_details", arguments)]
    while (offset := pages[-1].structured.get("next_tools_offset")) is not None:
        pages.append(await catalog.ask("get_mcp_server_details", arguments | {"tools_offset": offset}))
    last = pages[-1]
    if len(pages) == 1 or last.structured["outcome"] != "found":
        return last

    joined = dict(last.structured)
    for name in _PAGED_LISTS:
        joined[name] = [item for page in pages for item in page.structured[name]]
    joined |= {name: pages[0].structured[name] for name in ("reviews", "changes")}
    counts = {name: counted(len(joined[name]), name.removesuffix("s")) for name in _PAGED_LISTS}
    offsets = (page.structured["next_tools_offset"] for page in pages)
    pointers = {str(Message(_MORE_TOOLS, offset=offset, **counts)) for offset in offsets}
    notices = (notice for page in pages for notice in page.structured.get("notices", ()))
    joined["notices"] = tuple(dict.fromkeys(notice for notice in notices if notice not in pointers))
    return as_result(DetailsPage, last).model_validate(joined)


def _print_markdown(text: str) -> None:
    """Prints with headings and item names in bold. A Markdown renderer would swallow `<host>` and `__init__`."""

    def in_bold(match: re.Match[str]) -> str:
        return (match["bullet"] or "") + typer.style(match["heading"] or match["name"], bold=True)

    typer.echo(_HEADING_OR_ITEM_NAME.sub(in_bold, text))
