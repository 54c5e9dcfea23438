"""The `show` command."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import (
    AsJson,
    Demo,
    run_tool,
    with_services,
)

if TYPE_CHECKING:
    from mcp_hub_mcp.toolkit import Result
    from mcp_hub_mcp.usecases.services import Services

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
    result = with_services(context, lambda services: _whole_details(services, server))
    if as_json:
        print(json.dumps(result.structured, indent=2))
    else:
        _print_markdown(result.text)
    if result.structured["outcome"] != "found":
        raise typer.Exit(1)


async def _whole_details(services: "Services", server: str) -> "Result":
    """A server's details with all pages joined. Pages suit a model's context; a terminal has room for all."""
    from mcp_hub_mcp.usecases.resolve import id_or_name

    wanted = id_or_name(server)
    arguments: dict[str, Any] = {"server_id" if isinstance(wanted, int) else "name": wanted}
    pages = [await run_tool(services, "get_mcp_server_details", arguments)]
    while (offset := pages[-1].structured.get("next_tools_offset")) is not None:
        pages.append(await run_tool(services, "get_mcp_server_details", arguments | {"tools_offset": offset}))
    last = pages[-1]
    if len(pages) == 1 or last.structured["outcome"] != "found":
        return last

    joined = dict(last.structured)
    for name in _PAGED_LISTS:
        joined[name] = [item for page in pages for item in page.structured[name]]
    joined |= {name: pages[0].structured[name] for name in ("reviews", "changes")}
    notices = [notice for page in pages for notice in page.notices if notice.code != "result.more_tools"]
    joined["notices"] = tuple(dict.fromkeys(notices))  # each once, and none that points to the next page
    return last.model_validate(joined)


def _print_markdown(text: str) -> None:
    """Prints with headings and item names in bold. A Markdown renderer would swallow `<host>` and `__init__`."""

    def in_bold(match: re.Match[str]) -> str:
        return (match["bullet"] or "") + typer.style(match["heading"] or match["name"], bold=True)

    typer.echo(_HEADING_OR_ITEM_NAME.sub(in_bold, text))
