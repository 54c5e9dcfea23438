"""The `allowlist` command."""

import io
import sys
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp import NAME
from mcp_hub_mcp.cli.common import Demo, with_app
from mcp_hub_mcp.errors import CallerError, OperatorError, UpstreamError

if TYPE_CHECKING:
    from mcp_hub_mcp.app import App
    from mcp_hub_mcp.catalog.model import Server
    from mcp_hub_mcp.catalog.service import Catalog
    from mcp_hub_mcp.exports.allowlist import Policy

_NEW_HISTORY = timedelta(hours=1)


def allowlist(
    context: typer.Context,
    client: Annotated[str, typer.Option(metavar="C", help="claude-code, copilot, vscode or codex.")],
    demo: Demo = False,
) -> None:
    """Print the managed policy that lets a client run the Hub's approved servers, and no others.

    What it cannot list exactly is reported on stderr. If the catalog or its history is missing, it prints nothing.
    """
    policy = _policy_of(client)
    text, remarks = with_app(context, lambda app: _export(app, policy), embedding_model="none")
    for remark in remarks:
        print(f"{NAME}: {remark}", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the client reads the file as UTF-8
    print(text)


def _policy_of(name: str) -> "Policy":
    from mcp_hub_mcp.exports.allowlist import POLICIES
    from mcp_hub_mcp.install import client_called

    client = client_called(name)
    for policy in POLICIES.values():
        if client and client.id == policy.clients[0]:
            return policy
    raise CallerError(f"Bad option --client: it should be one of {', '.join(POLICIES)}.")


async def _export(app: "App", policy: "Policy") -> tuple[str, list[str]]:
    """The policy file, and the remarks on it."""
    from mcp_hub_mcp.cli.banner import local_url
    from mcp_hub_mcp.exports.accepted import hub_mirror
    from mcp_hub_mcp.exports.allowlist import build_allowlist

    assert app.catalog
    settings, servers = app.settings, await _approved_servers(app.catalog)
    own_url = settings.public_url or local_url(settings, settings.port)
    result = build_allowlist(policy, servers, own_url, gallery=settings.serve_registry)

    remarks = [*result.remarks, *hub_mirror(app.catalog).notices()]
    if len(app.catalog.mirrors) > 1:
        remarks.append("The registry's servers are left out, since nobody has approved them.")
    began_at = app.catalog.history_began_at
    if began_at and not app.demo and datetime.now(UTC) - began_at < _NEW_HISTORY:
        remarks.append(
            f"The history in {(await app.catalog_store()).location} began only at {began_at:%H:%M} UTC, and "
            "accepted every launch as it was then. If the server has an older one, run this with its settings."
        )
    if not settings.public_url:
        remarks.append(
            f"This server is listed as {own_url}. If people reach it elsewhere, set MCP_HUB_PUBLIC_URL."
        )
    remarks.append(
        f"This lets {policy.title} use {result.allowed_servers:,} of the Hub's {len(servers):,} approved servers, "
        f"and this one. Merge it into {policy.place}."
    )
    return result.text, remarks


async def _approved_servers(catalog: "Catalog") -> "list[Server]":
    """All of them, each with its accepted launches. Anything less would block servers that people rely on."""
    from mcp_hub_mcp.exports.accepted import approved_in, has_history, hub_mirror, view_with_hub

    hub_mirror(catalog)  # so that no time is spent on a registry if there is no Hub
    await catalog.load()
    servers = approved_in(await view_with_hub(catalog))
    await catalog.require_history()
    if not servers:
        raise UpstreamError("The Hub has no approved server, and a list without any would block them all.")
    if not all(map(has_history, servers)):
        failure = await catalog.save_history()
        raise OperatorError(f"Some servers are missing from the catalog's history. {failure or 'Try again.'}")
    return servers
