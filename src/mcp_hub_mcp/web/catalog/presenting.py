"""What the catalog's templates show: small facts about a server, its description as HTML, and notices for a visitor."""

from functools import lru_cache
from inspect import cleandoc
from typing import Any
from zlib import crc32

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from mcp_hub_mcp.discovery.summaries import summary_of
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.install.instructions import publisher_instructions
from mcp_hub_mcp.launch import HTTP, SSE
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.messages import Message, ago
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.trust.decision import block_notice, block_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.warnings import notes_about, warnings_about
from mcp_hub_mcp.usecases.find import MAX_QUERY_CHARS
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.catalog.target import SYSTEMS
from mcp_hub_mcp.web.differences import marked
from mcp_hub_mcp.web.health import source_title

_HUES = 6  # the style sheet has a class for each

_MAX_DESCRIPTION_CHARS = 20_000

_SETTING = ThreadPool("setting descriptions")
_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


def outage_notices(services: Services) -> list[Message]:
    """What is old or missing. The services' own notices name settings, which a visitor can do nothing about."""
    notices: list[Message] = []
    for name, mirror in services.catalog.listings.mirrors.items():
        source, snapshot = source_title(name), mirror.snapshot
        if mirror.is_loading:
            notices.append(Message("site.source_loading", source=source))
        elif snapshot is None:
            notices.append(Message("site.source_missing", source=source))
        elif mirror.failure:
            notices.append(Message("site.source_stale", source=source, when=ago(snapshot.age, terse=False)))
        elif mirror.is_overdue:  # nobody asked for a while, which is no outage
            notices.append(
                Message("site.source_refreshing", source=source, when=ago(snapshot.age, terse=False))
            )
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
    "max_description_chars": _MAX_DESCRIPTION_CHARS,
    "remote_address": remote_address,
    "monogram": _monogram,
    "source_title": source_title,
    "publisher_instructions": publisher_instructions,
    "summary_of": summary_of,
    "block_of": block_of,
    "block_notice": block_notice,
    "dedented": cleandoc,
    "marked": marked,
    "warnings_about": warnings_about,
    "notes_about": notes_about,
}


async def description_html(description: str) -> Markup:
    """A publisher's Markdown as HTML. Its own HTML stays text, and no image loads."""
    return await _SETTING.run(_html, description[:_MAX_DESCRIPTION_CHARS])


@lru_cache(maxsize=64)
def _html(markdown: str) -> Markup:
    blocks = _MARKDOWN.parse(markdown)
    for block in blocks:
        if block.type in ("heading_open", "heading_close"):
            block.tag = "h3"  # below the page's own headings
        elif block.type == "table_open":
            block.attrs["tabindex"] = "0"  # so that a keyboard can scroll a wide one
        block.attrs.pop("style", None)  # a table's alignment, which the content security policy would refuse
        if block.children:
            block.children = _with_web_links_only(block.children)
    return Markup(_MARKDOWN.renderer.render(blocks, _MARKDOWN.options, {}))


def _with_web_links_only(tokens: list[Token]) -> list[Token]:
    """An image becomes its alternative text. A relative link would lead into this site, so only its text stays."""
    kept = []
    is_web_link = False
    for token in tokens:
        if token.type == "image":
            token = Token("text", "", 0, content=token.content)
        elif token.type == "link_open":
            is_web_link = str(token.attrs["href"]).lower().startswith(("http://", "https://"))
            token.attrs["rel"] = "nofollow noreferrer"
        if is_web_link or token.type not in ("link_open", "link_close"):
            kept.append(token)
    return kept
