from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from mcp_hub_mcp.toolkit import Arguments, Caller, Part, Result, tool
from mcp_hub_mcp.toolkit.text import counted, inline
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, Named

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.service import Catalog

_LEADERS, _LABELS = 5, 40


class Favourite(Named):
    favorites_count: int


class Newcomer(Named):
    created_at: str


class Contributor(Part):
    author: str
    author_username: str
    servers: int


class Count(Part):
    name: str
    servers: int


class Overview(Result):
    total_servers: int
    total_tools: int
    sources: tuple[Count, ...]
    most_favorited: tuple[Favourite, ...]
    newest: tuple[Newcomer, ...]
    top_contributors: tuple[Contributor, ...]
    tags: tuple[Count, ...]
    categories: tuple[Count, ...]
    about: str

    def render(self) -> str:
        sections = {
            "Most favourited": [
                f"- {it.label}: {counted(it.favorites_count, 'favourite')}" for it in self.most_favorited
            ],
            "Newest": [f"- {it.label}: added {it.created_at}" for it in self.newest],
            "Top contributors": [
                f"- **{inline(it.author)}** ({inline(it.author_username)}): {counted(it.servers, 'server')}"
                for it in self.top_contributors
            ],
        }
        counts = {"Sources": self.sources, "Tags": self.tags, "Categories": self.categories}
        totals = f"{counted(self.total_servers, 'approved server')} with {counted(self.total_tools, 'tool')}"
        return "\n\n".join(
            [
                f"The catalog has {totals}.",
                *("\n".join((f"{title}:", *lines)) for title, lines in sections.items() if lines),
                *(
                    f"{title}: " + ", ".join(f"{inline(it.name)} ({it.servers})" for it in items)
                    for title, items in counts.items()
                    if items
                ),
                self.about,
            ]
        )


@tool(
    "Catalog overview",
    "Totals for the MCP server catalog, with its most favourited and newest servers, top contributors, "
    "tags and categories. Use it for counting questions, or to see what is there.",
)
async def get_catalog_overview(catalog: Catalog, arguments: Arguments, caller: Caller) -> Overview:
    view, notices = await catalog.browse()
    for kind, labels in (("tags", view.tags), ("categories", view.categories)):
        if len(labels) > _LABELS:
            notices += (
                f"Only the top {_LABELS} of {len(labels):,} {kind} are shown; list_mcp_servers filters by any.",
            )
    return Overview(
        total_servers=len(view.servers),
        total_tools=view.tool_count,
        sources=_counts(view.sources.items()),
        most_favorited=tuple(
            Favourite(id=server.id, name=server.name, favorites_count=server.favorites_count)
            for server in view.ordered("favorites", descending=True)[:_LEADERS]
            if server.favorites_count
        ),
        newest=tuple(
            Newcomer(id=server.id, name=server.name, created_at=server.created_at.date().isoformat())
            for server in islice(
                filter(view.is_featured, view.ordered("created_at", descending=True)), _LEADERS
            )
            if server.created_at
        ),
        top_contributors=tuple(
            Contributor(author=author, author_username=username, servers=count)
            for (author, username), count in view.authors.most_common(_LEADERS)
        ),
        tags=_counts(view.tags[:_LABELS]),
        categories=_counts(view.categories[:_LABELS]),
        about=UNTRUSTED,
        notices=notices,
    )


def _counts(pairs: Iterable[tuple[str, int]]) -> tuple[Count, ...]:
    return tuple(Count(name=name, servers=count) for name, count in pairs)
