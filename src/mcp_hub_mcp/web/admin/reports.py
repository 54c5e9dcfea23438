"""The pages that only report: the insights, and the audit trail."""

from collections import Counter
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.access.audit import AuditPage
from mcp_hub_mcp.access.identity import subject_of
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.usecases.audit import audit_filter
from mcp_hub_mcp.usecases.insights import build_report
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.catalog.selection import page_asked_for
from mcp_hub_mcp.web.frame import Frame

_DEFECTS_PER_PAGE = 25
_ENTRIES_PER_PAGE = 50


class ReportPages:
    def __init__(self, frame: Frame, services: Services) -> None:
        self._frame = frame
        self._services = services

    async def insights(self, request: Request) -> Response:
        report = await build_report(self._services)
        page = page_asked_for(request, _DEFECTS_PER_PAGE, len(report["listings"]))
        return self._frame.render(
            request,
            "admin/insights.html",
            report=report,
            page=page,
            defect_counts=Counter(row["reason"] for row in report["listings"]).most_common(),
            client_titles={client.id: client.title for client in CLIENTS.values()},
        )

    async def audit(self, request: Request) -> Response:
        services, params = self._services, request.query_params
        typed = {name: params.get(name, "") for name in ("since", "user", "server", "event")}
        found, problem = AuditPage(), None
        try:
            wanted = await audit_filter(services, **typed)
            wanted = replace(wanted, before_id=_entry_id(params.get("before_id", "")))
            found = await services.audit.search(wanted, _ENTRIES_PER_PAGE)
        except CallerError as error:
            problem = error.message
        issuer = services.settings.oidc_issuer
        return self._frame.render(
            request,
            "admin/audit.html",
            400 if problem else 200,
            typed=typed,
            entries=[(entry, subject_of(entry.actor, issuer)) for entry in found.entries],
            next_id=found.next_id,
            problem=problem,
        )


def _entry_id(text: str) -> int | None:
    if not text:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) <= 18):
        raise CallerError("admin.bad_before_id")
    return int(text)
