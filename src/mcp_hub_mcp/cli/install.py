"""The `config`, `check` and `try` commands."""

import io
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.catalog import CatalogAccess, names_a_deployment
from mcp_hub_mcp.cli.changing import client_named
from mcp_hub_mcp.cli.common import AsJson, Demo, print_notices
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.imports import import_sdk

if TYPE_CHECKING:
    from mcp_hub_mcp.cli.trial import TrialResult
    from mcp_hub_mcp.install import Client
    from mcp_hub_mcp.workstation.catalog import Answer, Catalog

_SOME_CLIENTS = "Such as cursor, vscode, claude-code, codex or generic; a wrong one lists them all."

ConfigFile = Annotated[Path, typer.Argument(metavar="FILE", help="A client's config file, or - for stdin.")]
ClientOfFile = Annotated[
    str | None, typer.Option(metavar="C", help=f"Unless the file's name or shape tells. {_SOME_CLIENTS}")
]


def config(
    context: typer.Context,
    servers: Annotated[
        list[str], typer.Argument(metavar="ID...", help="A server's id or name. Several give one snippet.")
    ],
    client: Annotated[str, typer.Option(metavar="C", help=_SOME_CLIENTS)],
    os: Annotated[
        str | None, typer.Option(help="linux, macos or windows; this machine's by default.")
    ] = None,
    launch: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Another of the server's ways to connect.")
    ] = None,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Print the config that adds servers to a client. Exits with 1 if one of them has none."""
    from mcp_hub_mcp.install import this_system

    arguments = {"servers": servers, "client": client, "os": os or this_system(), "launch": launch}
    answer = CatalogAccess(context).run(lambda catalog: catalog.ask("get_install_config", arguments))
    result = _printed(answer, as_json)
    if not result.get("snippet") or any("reason" in server for server in result.get("servers", ())):
        raise typer.Exit(1)


def check(
    context: typer.Context,
    file: ConfigFile,
    client: ClientOfFile = None,
    os: Annotated[
        str | None, typer.Option(help="linux, macos or windows, to check what depends on it too.")
    ] = None,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Find what stops a config from working, and print a corrected one. Exits with 1 on any problem."""
    arguments = {"config": _read(file), "client": client or _client_at(file), "os": os}
    access = CatalogAccess(context)

    async def work(catalog: "Catalog") -> "Answer":
        if not access.is_remote:
            return await catalog.ask("check_mcp_config", arguments)
        from mcp_hub_mcp.cli.remote_check import check_at_deployment

        return await check_at_deployment(catalog, arguments)

    if _printed(access.run(work), as_json)["problems"]:
        raise typer.Exit(1)


def try_(
    context: typer.Context,
    file: ConfigFile,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this entry.")] = None,
    client: ClientOfFile = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=3600, help="How long each server may take.")
    ] = 30,
    as_json: AsJson = False,
) -> None:
    """Start or connect to each server of a config, and say why it fails. Exits with 1 if one does.

    This runs the commands that the file names, as its client would. It lists their tools and calls none.
    """
    import_sdk()
    from mcp_hub_mcp.cli.trial import try_config

    client = client or _client_at(file)
    chosen, text = client_named(client) if client else None, _read(file)
    from_catalog = _catalog_warnings(context, text, chosen) if names_a_deployment() else {}

    def with_warnings(outcome: "TrialResult") -> "TrialResult":
        return replace(outcome, warnings=(*from_catalog.get(outcome.name, ()), *outcome.warnings))

    def show(outcome: "TrialResult") -> None:
        if not as_json:
            print(*with_warnings(outcome).lines(), sep="\n", flush=True)

    used, outcomes = try_config(text, file, chosen, name, timeout, show)
    outcomes = list(map(with_warnings, outcomes))
    failed = sum(outcome.status == "failed" for outcome in outcomes)
    if as_json:
        print(
            json.dumps(
                {"client": used.id, "ok": not failed, "entries": list(map(asdict, outcomes))}, indent=2
            )
        )
    else:
        tried = sum(outcome.status != "skipped" for outcome in outcomes)
        print(f"\n{tried - failed} of {tried} worked, tried as {used.title} would. No tool was called.")
    if failed:
        raise typer.Exit(1)


def _catalog_warnings(context: typer.Context, text: str, client: "Client | None") -> dict[str, list[str]]:
    """A trial needs no catalog, so it goes ahead if the deployment fails."""
    from mcp_hub_mcp.cli.remote_check import catalog_warnings

    try:
        return CatalogAccess(context).run(lambda catalog: catalog_warnings(catalog, text, client))
    except ExpectedError as error:
        print_notices([Message("workstation.not_checked", cause=error.message)])
        return {}


def _printed(result: "Answer", as_json: bool) -> dict[str, Any]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # it will be pasted into a file that is read as UTF-8
    print(json.dumps(result.structured, indent=2) if as_json else result.text)
    return result.structured


def _read(file: Path) -> str:
    from mcp_hub_mcp.install.checker.config_file import MAX_CHARS

    try:
        source = sys.stdin.buffer if str(file) == "-" else file.open("rb")
        with io.TextIOWrapper(source, encoding="utf-8", newline="") as stream:
            return stream.read(MAX_CHARS + 1)  # enough for the checker to see that it is too long
    except OSError as error:
        raise CallerError("command.unreadable_file", file=file, reason=error.strerror) from None
    except UnicodeDecodeError:
        raise CallerError("command.not_utf8", file=file) from None


def _client_at(file: Path) -> str | None:
    from mcp_hub_mcp.install.clients import client_at

    client = client_at(file)
    return client.id if client else None
