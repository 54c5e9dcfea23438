"""The `show` command."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, with_app

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App
    from mcp_hub_mcp.toolkit import Result

_LISTS = ("tools", "prompts", "resources")
_BOLD = re.compile(r"^#+ (.*)|^( *- )\*\*(.*?)\*\*", re.MULTILINE)


def show(
    context: typer.Context,
    server: Annotated[str, typer.Argument(metavar="ID", help="The server's id, or its name.")],
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Print all that is known about a server. Exits with 1 unless it is one approved server."""
    arguments = _arguments_for(server)
    result = with_app(context, lambda app: _all_pages(app, arguments), embedding_model="none")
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


async def _all_pages(app: "App", arguments: dict[str, Any]) -> "Result":
    """The pages are for a model's context. A terminal has room for all of them."""
    pages = [await app.toolbox.run("get_mcp_server_details", arguments)]
    while (offset := pages[-1].structured.get("next_tools_offset")) is not None:
        pages.append(await app.toolbox.run("get_mcp_server_details", arguments | {"tools_offset": offset}))
    if len(pages) == 1 or pages[-1].structured["outcome"] != "found":
        return pages[-1]
    lists = {name: [item for page in pages for item in page.structured[name]] for name in _LISTS}
    notices = dict.fromkeys(note for page in pages for note in page.notices if "tools_offset" not in note)
    return pages[-1].model_validate(pages[-1].structured | lists | {"notices": tuple(notices)})


def _print_markdown(text: str) -> None:
    """Only our own headings and names turn bold. A Markdown renderer would swallow `<host>` and `__init__`."""
    typer.echo(_BOLD.sub(lambda mark: (mark[2] or "") + typer.style(mark[1] or mark[3], bold=True), text))
