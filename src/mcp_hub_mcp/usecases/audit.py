"""Searches the audit trail by what an operator types."""

from mcp_hub_mcp.access.audit import AuditFilter
from mcp_hub_mcp.access.identity import owners_named
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.text import read_moment
from mcp_hub_mcp.usecases.resolve import id_or_name, resolve_approved
from mcp_hub_mcp.usecases.services import Services

_MAX_CHARS = 500


async def audit_filter(
    services: Services, *, since: str = "", user: str = "", server: str = "", event: str = ""
) -> AuditFilter:
    """`user` is a subject or a readable name. An id or a registry name is found even if it is listed no longer."""
    since, user, server, event = (
        it.replace("\0", "").strip()[:_MAX_CHARS] for it in (since, user, server, event)
    )
    server = await _handle_of(services, server) if server else ""
    settings = services.settings
    owners = owners_named(user, settings.oidc_issuer, settings.oidc_subject_claims) if user else []
    if user and ":" not in user:  # a bare name may be a token's, also where there is an issuer
        owners.append(f"token:{user}")
    try:
        return AuditFilter(read_moment(since), owners, user, server, event)
    except ValueError:
        raise CallerError("approval.bad_since", text=since[:40]) from None


async def _handle_of(services: Services, text: str) -> str:
    if isinstance(wanted := id_or_name(text), int):
        return str(wanted)
    try:
        return (await resolve_approved(services, text)).server.handle
    except ExpectedError:
        if "/" not in text:
            raise
        return text
