"""The `allowlist` command."""

import io
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_hub_mcp import NAME
from mcp_hub_mcp.cli.common import Demo, new_history_notices, with_services
from mcp_hub_mcp.errors import CallerError, UpstreamError
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.exports.allowlist import Policy
    from mcp_hub_mcp.usecases.services import Services


def allowlist(
    context: typer.Context,
    client: Annotated[str, typer.Option(metavar="C", help="claude-code, copilot, vscode or codex.")],
    demo: Demo = False,
) -> None:
    """Print the managed policy that lets a client run the Hub's approved servers, and no others.

    What it cannot list exactly is reported on stderr. If the catalog or its history is missing, it prints nothing.
    """
    policy = _policy_of(client)
    text, remarks = with_services(context, lambda services: _export(services, policy))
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
    raise CallerError("command.bad_client", known=", ".join(POLICIES))


async def _export(services: "Services", policy: "Policy") -> tuple[str, list[Message]]:
    """The policy file, and the remarks on it."""
    from mcp_hub_mcp.cli.banner import own_url
    from mcp_hub_mcp.exports.accepted import approved_in, hub_mirror, view_with_hub
    from mcp_hub_mcp.exports.allowlist import build_allowlist

    settings, catalog = services.settings, services.catalog
    hub = hub_mirror(catalog)  # first, so that no time is spent on a registry if there is no Hub
    await catalog.load()
    await catalog.require_history()
    servers = approved_in(await view_with_hub(catalog))
    if not servers:
        raise UpstreamError("export.no_servers")
    result = build_allowlist(
        policy, servers, own_url(settings), services.server_urls, gallery=settings.serve_registry
    )

    remarks = [*result.remarks, *hub.notices(), *new_history_notices(services)]
    if len(catalog.listings.mirrors) > 1:
        remarks.append(Message("export.registry_left_out"))
    if not settings.public_url:
        remarks.append(Message("export.own_url", url=own_url(settings)))
    allowed, total = result.allowed_servers, len(servers)
    remarks.append(
        Message("export.summary", client=policy.title, allowed=allowed, total=total, place=policy.place)
    )
    return result.text, remarks
