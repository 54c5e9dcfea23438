"""Times every tool, route, page and command, on a small and a large input. It needs Linux.

    python -m benchmarks.everything --data FOLDER [--servers 10000] [--only commands] [--only admin]

Each size has one server, with every feature on. A request is made six times, and a command is run once. Exits with 1
if anything fails, or if the product has a tool, a route or a command that has no row in everything_rows.py.
"""

import argparse
import asyncio
import compileall
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import httpx
import typer
from starlette.applications import Starlette
from starlette.routing import Route

import mcp_hub_mcp
from benchmarks.everything_deployment import Deployment, Size, Timing, settings_of
from benchmarks.everything_rows import COMMANDS, GROUPS, Rows
from benchmarks.load import machine
from benchmarks.search_server import option_parser
from mcp_hub_mcp.app import Setup, open_http_app
from mcp_hub_mcp.cli import cli
from mcp_hub_mcp.settings import load_settings
from mcp_hub_mcp.toolkit import Toolbox
from mcp_hub_mcp.transport.registry_routes import RegistryBackend
from mock_hub import MockHub, running
from tests.support.oidc import LoginIssuer
from tests.support.product import environment, free_port

SMALL = Size(
    servers=30,
    moved=2,
    query_words=5,
    page=10,
    together=1,
    entries=2,
    live_tools=5,
    text_chars=1000,
    memories=10,
    documents=5,
    searches=5,
    audit_entries=100,
)
LARGE = Size(
    servers=3000,
    moved=50,
    query_words=500,
    page=1000,
    together=20,
    entries=80,
    live_tools=200,
    text_chars=100_000,
    memories=5000,
    documents=500,
    searches=300,
    audit_entries=100_000,
)
REPEATS = 5

# The registry has no table of routes. It has a method for each.
_REGISTRY_PATHS = {
    "servers": "servers",
    "versions": "servers/{name}/versions",
    "version": "servers/{name}/versions/{version}",
    "kiro_document": "kiro.json",
}


class Measured(NamedTuple):
    first: Timing
    later: Timing  # the median


def without_a_row() -> list[str]:
    """The product's tools, routes and commands that would not be timed."""
    timed = {name.partition(",")[0] for rows in GROUPS.values() for name in rows}
    registry = [
        f"GET /v0.1/{_REGISTRY_PATHS.get(name, name)}" for name in vars(RegistryBackend) if name[0] != "_"
    ]
    offered = {*asyncio.run(_tools_and_routes()), *registry, *_commands(typer.main.get_command(cli))}
    return sorted(offered - timed)


def _commands(group: Any) -> Iterator[str]:
    for name, command in group.commands.items():
        yield from (f"{name} {it}" for it in _commands(command)) if hasattr(command, "commands") else [name]


async def _tools_and_routes() -> list[str]:
    """Builds the app in this process, and notes what its toolboxes and routers are given."""
    with ExitStack() as stack:
        folder, issuer = Path(stack.enter_context(tempfile.TemporaryDirectory())), LoginIssuer()
        issuer.url = stack.enter_context(running(issuer))
        hub_url = stack.enter_context(running(MockHub([])))
        variables = settings_of(folder, free_port(), hub_url, issuer.url, issuer.url)
        stack.enter_context(patch.dict(os.environ, environment(folder, **variables), clear=True))
        toolboxes, routers = (
            stack.enter_context(patch.object(it, "__init__", autospec=True, side_effect=it.__init__))
            for it in (Toolbox, Starlette)
        )
        async with (
            open_http_app(Setup(load_settings(dotenv=False))) as app,
            httpx.AsyncClient(transport=httpx.ASGITransport(app.asgi)) as browser,
        ):
            await browser.get(f"{variables['MCP_HUB_PUBLIC_URL']}/sign-in")  # a first visit loads the site
    tools = [name for call in toolboxes.call_args_list for name in call.args[0].tools]
    routes = [it for call in routers.call_args_list for it in call.args[0].routes if isinstance(it, Route)]
    return tools + [
        f"{method} {route.path_format}"
        for route in routes
        for method in (route.methods or {"POST"}) - {"HEAD"}
    ]


def measure(rows: Rows, size: Size, options: argparse.Namespace) -> dict[str, Measured]:
    results = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.model != "none":
            _link_model_cache(folder / "cache", options.cache)
        deployment = Deployment(stack, folder, options.data, size, options.model)
        for name, row in rows.items():
            timings = []
            for _ in range(1 if name in COMMANDS else 1 + REPEATS):
                row(deployment)
                timings.append(deployment.last)
            results[name] = Measured(timings[0], Timing(*map(median, zip(*timings[-REPEATS:], strict=True))))
    return results


def _link_model_cache(cache: Path, kept: Path) -> None:
    """The model and its vectors outlast a run, and the catalog's snapshot does not."""
    cache.mkdir()
    (kept / "models").mkdir(parents=True, exist_ok=True)
    for name in ("models", "vectors.sqlite3"):
        (cache / name).symlink_to(kept / name)


def print_table(small: dict[str, Measured], large: dict[str, Measured]) -> None:
    print("| Milliseconds | Small: wall | CPU | Large: wall | CPU | Large, first time: wall | CPU |")
    print(f"|---|{'--:|' * 6}")
    for group, rows in GROUPS.items():
        if names := [name for name in rows if name in large]:
            print(f"| **{group.title()}** |{' |' * 6}")
        for name in names:
            seconds = [
                *small[name].later,
                *large[name].later,
                *(() if name in COMMANDS else large[name].first),
            ]
            cells = [f"{1000 * it:,.{int(it < 0.01)}f}" for it in seconds] + [""] * (6 - len(seconds))
            print(f"| {re.sub('^[^,]+', lambda it: f'`{it[0]}`', name)} | {' | '.join(cells)} |")
    print(f"\n{machine()}")


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(model="none")
    parser.add_argument("--servers", type=int, default=LARGE.servers, help="in the large catalog")
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help=f"{', '.join(GROUPS)}, or a part of a row's name"
    )
    options = parser.parse_args()
    rows = {
        name: row
        for group, its_rows in GROUPS.items()
        for name, row in its_rows.items()
        if any(group == text if text in GROUPS else text in name for text in options.only or GROUPS)
    }
    if not rows:
        parser.error("--only matches no row")
    if options.servers < 2 * LARGE.moved:
        parser.error(f"--servers must be at least {2 * LARGE.moved}")
    if missing := without_a_row():
        sys.exit(f"Add a row to benchmarks/everything_rows.py for: {', '.join(missing)}")
    compileall.compile_dir(Path(mcp_hub_mcp.__file__).parent, quiet=1)  # as installing does
    print_table(
        measure(rows, SMALL, options), measure(rows, replace(LARGE, servers=options.servers), options)
    )


if __name__ == "__main__":
    main()
