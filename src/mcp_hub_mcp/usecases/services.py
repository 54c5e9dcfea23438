"""The catalog's services, as app.py builds them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mcp_hub_mcp.toolkit import Readiness

if TYPE_CHECKING:  # they bring numpy and httpx, which listing the tools does not need
    from mcp_hub_mcp.access.audit import AuditTrail
    from mcp_hub_mcp.access.service import Access
    from mcp_hub_mcp.discovery.search.servers import CatalogSearch
    from mcp_hub_mcp.discovery.usage.recorder import UsageRecorder
    from mcp_hub_mcp.gateway.service import Gateway
    from mcp_hub_mcp.install.server_urls import ServerUrls
    from mcp_hub_mcp.search import Embedder
    from mcp_hub_mcp.settings import Settings
    from mcp_hub_mcp.storage import Store
    from mcp_hub_mcp.trust.pins.service import Pins
    from mcp_hub_mcp.trust.service import AssessedCatalog
    from mcp_hub_mcp.trust.verification.verifier import Verifier


@dataclass(frozen=True)
class Services:
    settings: Settings
    demo: bool
    embedder: Embedder
    store: Store
    index: CatalogSearch
    catalog: AssessedCatalog
    pins: Pins
    access: Access
    audit: AuditTrail
    usage: UsageRecorder | None  # without it, no query is kept
    verifier: Verifier | None  # None where no listed server may be contacted
    gateway: Gateway | None
    server_urls: ServerUrls | None  # None without a gateway, or where its address is not known
    site_url: str | None  # where users reach this deployment, if that is known

    def readiness(self) -> Readiness:
        listings, (embedded, texts) = self.catalog.listings, self.index.progress
        sources = {name: mirror.status() for name, mirror in listings.mirrors.items()}
        details = {"sources": sources, "catalog": {"embedded": embedded, "texts": texts}}
        return Readiness(listings.is_ready, self.index.indexing or listings.is_loading, details)
