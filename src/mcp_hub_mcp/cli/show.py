"""The `show` command."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, with_app

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App
    from mcp_hub_mcp.toolkit import Result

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
    arguments = _arguments_for(server)
    result = with_app(context, lambda app: _whole_details(app, arguments), embedding_model="none")
    if as_json:
        print(json.dumps(result.structured, indent=2))
    else:
        _print_markdown(result.text)
    if result.structured["outcome"] != "found":
        raise typer.Exit(1)


def _arguments_for(server: str) -> dict[str, Any]:
    """The tool's arguments for an id or a name."""
    from pydantic import ValidationError

    from mcp_hub_mcp.toolsets.catalog.lookup import ServerArguments

    try:
        return ServerArguments.of(server).model_dump(exclude_defaults=True)
    except ValidationError:
        return {"name": server}  # an empty or overlong name, which the tool will refuse in its own words


async def _whole_details(app: "App", arguments: dict[str, Any]) -> "Result":
    """A server's details with all pages joined. Pages suit a model's context; a terminal has room for all."""
    pages = [await app.toolbox.run("get_mcp_server_details", arguments)]
    while (offset := pages[-1].structured.get("next_tools_offset")) is not None:
        pages.append(await app.toolbox.run("get_mcp_server_details", arguments | {"tools_offset": offset}))
    last = pages[-1]
    if len(pages) == 1 or last.structured["outcome"] != "found":
        return last

    joined = dict(last.structured)
    for name in _PAGED_LISTS:
        joined[name] = [item for page in pages for item in page.structured[name]]
    joined |= {name: pages[0].structured[name] for name in ("reviews", "changes")}
    notices = [notice for page in pages for notice in page.notices if "tools_offset" not in str(notice)]
    joined["notices"] = tuple(dict.fromkeys(notices))  # each once, and none that points to the next page
    return last.model_validate(joined)


def _print_markdown(text: str) -> None:
    """Prints with headings and item names in bold. A Markdown renderer would swallow `<host>` and `__init__`."""

    def in_bold(match: re.Match[str]) -> str:
        return (match["bullet"] or "") + typer.style(match["heading"] or match["name"], bold=True)

    typer.echo(_HEADING_OR_ITEM_NAME.sub(in_bold, text))
