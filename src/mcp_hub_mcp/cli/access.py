"""The `access` command."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_hub_mcp.cli.common import AsJson, Demo, with_services
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message

if TYPE_CHECKING:
    from mcp_hub_mcp.usecases.services import Services

_BECAUSE = {
    "no_file": "access.because_no_file",
    "allowed": "access.because_allowed",
    "denied": "access.because_denied",
    "not_allowed": "access.because_not_allowed",
    "default_allow": "access.because_default_allow",
    "default_deny": "access.because_default_deny",
}


def access(
    context: typer.Context,
    user: Annotated[str, typer.Argument(metavar="USER", help="token:NAME, or user:SUBJECT.")],
    server: Annotated[str, typer.Argument(metavar="ID", help="The server's id, or its name.")],
    tool: Annotated[
        str | None, typer.Argument(metavar="[TOOL]", help="The default is any of its tools.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="G", help="A group in the user's token. It can be repeated.")
    ] = None,
    demo: Demo = False,
    as_json: AsJson = False,
) -> None:
    """Say what the access rules decide, and by which rule. Exits with 1 if they refuse."""
    groups = frozenset(name.removeprefix("group:") for name in group or ())
    report = with_services(context, lambda services: _decide(services, user, groups, server, tool))
    print(json.dumps(report, indent=2) if as_json else report["explanation"])
    if not report["allowed"]:
        raise typer.Exit(1)


async def _decide(
    services: "Services", user: str, groups: frozenset[str], wanted: str, tool: str | None
) -> dict[str, Any]:
    from mcp_hub_mcp.access.identity import Identity, owners_named, subject_of
    from mcp_hub_mcp.access.rules import whom_to_ask
    from mcp_hub_mcp.trust.decision import block_notice, block_of, label_of
    from mcp_hub_mcp.usecases.resolve import resolve_approved

    settings = services.settings
    if user.startswith("group:") or not user.strip():
        raise CallerError("access.not_a_user")
    if any(user == name for name, _ in settings.tokens):  # as `audit` and `revoke` read a bare name
        user = f"token:{user}"
    # Where no issuer is set, a rule's own name for a user stands for them.
    owner = next(iter(owners_named(user, settings.oidc_issuer, settings.oidc_subject_claims)), user)
    await services.catalog.sync_history()
    server = (await resolve_approved(services, wanted)).server
    verdict = services.access.decide(Identity(owner, groups=groups), server, tool)
    block = block_of(server) or block_of(server, tool or "")

    subject, line = subject_of(owner, settings.oidc_issuer), verdict.rule and verdict.rule.line
    what = Message("access.tool_of", tool=tool, server=label_of(server)) if tool else label_of(server)
    reason = verdict.reason if settings.access_file else "no_file"
    sentences = [
        Message("access.may" if verdict.is_allowed else "access.may_not", subject=subject, what=what),
        Message(_BECAUSE[reason], file=settings.access_file, line=line),
    ]
    if not verdict.is_allowed:
        sentences.append(Message("access.told", ask=whom_to_ask(verdict)))
    elif tool is None and services.access.rules.restricts(server.handle):
        sentences.append(Message("access.depends_on_the_tool"))
    if block:
        sentences.append(Message("access.but_blocked", notice=block_notice(block)))
    return {
        "allowed": verdict.is_allowed and not block,
        "subject": subject,
        "groups": sorted(groups),
        "id": server.id,
        "name": server.name,
        "tool": tool,
        "reason": "blocked" if block else reason,
        "line": line,
        "contact": verdict.contact,
        "explanation": "\n".join(map(str, sentences)),
    }
