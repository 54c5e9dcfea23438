"""The get_catalog_overview tool: totals, rankings, tags and categories."""

from collections.abc import Iterable, Sequence

from mcp_hub_mcp.discovery.languages import Languages
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import counted, inline
from mcp_hub_mcp.toolkit import Arguments, Caller, Part, Result, tool
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, Mention
from mcp_hub_mcp.usecases.services import Services

_MAX_LEADERS = 5  # in each ranking
_MAX_LABELS = 40  # tags, and categories


class FavoritedServer(Mention):
    favorites_count: int

    def line(self) -> str:
        return self.item(counted(self.favorites_count, "favourite"))


class NewServer(Mention):
    created_at: str

    def line(self) -> str:
        return self.item(f"added {self.created_at}")


class Contributor(Part):
    author: str
    author_username: str
    servers: int

    def line(self) -> str:
        servers = counted(self.servers, "server")
        return f"- **{inline(self.author)}** ({inline(self.author_username)}): {servers}"


class ServerCount(Part):
    """How many servers have a source, a tag or a category."""

    name: str
    servers: int


class Overview(Result):
    total_servers: int
    total_tools: int
    languages: tuple[str, ...] = ()
    sources: tuple[ServerCount, ...]
    most_favorited: tuple[FavoritedServer, ...]
    newest: tuple[NewServer, ...]
    top_contributors: tuple[Contributor, ...]
    tags: tuple[ServerCount, ...]
    categories: tuple[ServerCount, ...]
    publish_url: str = ""
    about: str

    def render(self) -> str:
        totals = f"{counted(self.total_servers, 'approved server')} with {counted(self.total_tools, 'tool')}"
        paragraphs = [f"The catalog has {totals}."]
        if self.languages:
            languages = " and ".join(self.languages)
            paragraphs.append(f"Its listings are in {languages}: search with phrases in each language.")
        rankings: dict[str, Sequence[FavoritedServer | NewServer | Contributor]] = {
            "Most favourited": self.most_favorited,
            "Newest": self.newest,
            "Top contributors": self.top_contributors,
        }
        for title, leaders in rankings.items():
            if leaders:
                paragraphs.append("\n".join([f"{title}:", *(leader.line() for leader in leaders)]))
        breakdowns = {"Sources": self.sources, "Tags": self.tags, "Categories": self.categories}
        for title, counts in breakdowns.items():
            if counts:
                items = ", ".join(f"{inline(count.name)} ({count.servers})" for count in counts)
                paragraphs.append(f"{title}: {items}")
        if self.publish_url:
            paragraphs.append(f"To publish a server of your own: {self.publish_url}")
        return "\n\n".join([*paragraphs, self.about])


@tool(
    "Catalog overview",
    "The MCP server catalog's totals, languages, tags, categories, top contributors, and most favourited and "
    "newest servers.",
)
async def get_catalog_overview(services: Services, arguments: Arguments, caller: Caller) -> Overview:
    view, notices = await services.catalog.browse()
    for kind, labels in (("tags", view.tags), ("categories", view.categories)):
        if len(labels) > _MAX_LABELS:
            notices += (Message("result.labels_cut", shown=_MAX_LABELS, total=len(labels), kind=kind),)
    most_favorited = view.top("favorites", _MAX_LEADERS)
    newest = view.top("created_at", _MAX_LEADERS)
    return Overview(
        total_servers=len(view.servers),
        total_tools=view.tool_count,
        languages=Languages(view.servers).names,
        sources=_counts(view.sources.items()),
        most_favorited=tuple(
            FavoritedServer.of(server, favorites_count=server.favorites_count)
            for server in most_favorited
            if server.favorites_count
        ),
        newest=tuple(
            NewServer.of(server, created_at=server.created_at.date().isoformat())
            for server in newest
            if server.created_at
        ),
        top_contributors=tuple(
            Contributor(author=author, author_username=username, servers=count)
            for (author, username), count in view.authors.most_common(_MAX_LEADERS)
        ),
        tags=_counts(view.tags[:_MAX_LABELS]),
        categories=_counts(view.categories[:_MAX_LABELS]),
        publish_url=services.catalog.listings.publish_url,
        about=UNTRUSTED,
        notices=notices,
    )


def _counts(pairs: Iterable[tuple[str, int]]) -> tuple[ServerCount, ...]:
    return tuple(ServerCount(name=name, servers=count) for name, count in pairs)
