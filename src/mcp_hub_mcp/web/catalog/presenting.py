"""What the catalog's templates call: small facts about a server, and notices in words for a visitor."""

from typing import Any
from zlib import crc32

from mcp_hub_mcp.discovery.summaries import summary_of
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.launch import HTTP, SSE
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.messages import Message, ago
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.warnings import notes_about, warnings_about
from mcp_hub_mcp.usecases.find import MAX_QUERY_CHARS
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.catalog import descriptions
from mcp_hub_mcp.web.catalog.target import SYSTEMS
from mcp_hub_mcp.web.health import source_title

_HUES = 6  # the style sheet has a class for each


def outage_notices(services: Services) -> list[Message]:
    """What is old or missing. The services' own notices name settings, which a visitor can do nothing about."""
    notices: list[Message] = []
    for name, mirror in services.catalog.listings.mirrors.items():
        source, snapshot = source_title(name), mirror.snapshot
        if mirror.is_loading:
            notices.append(Message("site.source_loading", source=source))
        elif snapshot is None:
            notices.append(Message("site.source_missing", source=source))
        elif mirror.failure or mirror.is_overdue:
            notices.append(Message("site.source_stale", source=source, when=ago(snapshot.age, terse=False)))
    return notices


def _monogram(server: Server) -> tuple[str, int]:
    """The letter and the hue that stand for a server, in place of a logo."""
    name = server.title or server.short_name
    letter = next((character for character in name if character.isalnum()), "·")
    return letter.upper(), crc32(name.encode(errors="replace")) % _HUES


TEMPLATE_HELPERS: dict[str, Any] = {
    # In the order of the alphabet, with the one for any other client last.
    "clients": sorted(CLIENTS.values(), key=lambda client: (client.is_generic, client.title.lower())),
    "systems": SYSTEMS,
    "transport_titles": {SSE: "SSE", HTTP: "Streamable HTTP"},
    "max_query_chars": MAX_QUERY_CHARS,
    "max_description_chars": descriptions.MAX_CHARS,
    "remote_address": remote_address,
    "monogram": _monogram,
    "source_title": source_title,
    "summary_of": summary_of,
    "warnings_about": warnings_about,
    "notes_about": notes_about,
}
