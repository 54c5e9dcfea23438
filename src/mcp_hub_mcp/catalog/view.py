"""Every source's servers at one moment, arranged for looking up, listing and counting."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.runtime.unicode import normalized

Sort = Literal["favorites", "created_at", "name"]


def folded(text: str) -> str:
    """The form in which names, tags and authors are compared."""
    return " ".join(normalized("NFKC", text).casefold().split())


_SORT_KEYS: dict[Sort, Callable[[Server], Any]] = {
    "favorites": lambda server: server.favorites_count,
    "created_at": lambda server: server.created_at,
    "name": lambda server: folded(server.name),
}


class View:
    """Built off the event loop, and never changed afterwards."""

    def __init__(self, everything: Sequence[Server] = ()) -> None:
        self.everything = everything
        self.servers = [server for server in everything if server.approved]
        self.by_id = {server.id: server for server in everything if server.id is not None}
        self.tags = _counted(tag for server in self.servers for tag in server.tags)
        self.categories = _counted(server.category for server in self.servers if server.category)
        self.sources = Counter(server.source for server in self.servers)
        self.tool_count = sum(len(server.tools) for server in self.servers)
        own = filter(self.is_featured, self.servers)
        self.authors = Counter((server.author, server.author_username) for server in own if server.author)
        self._orders = {
            (sort, descending): _ordered(self.servers, key, descending)
            for sort, key in _SORT_KEYS.items()
            for descending in (False, True)
        }
        self._by_name: defaultdict[str, list[Server]] = defaultdict(list)
        for server in everything:
            self._by_name[folded(server.name)].append(server)

    def is_featured(self, server: Server) -> bool:
        """Whether it counts in the league tables, which a public registry would crowd the company out of."""
        return server.source == "hub" or not (self.sources["hub"] or server.deprecated)

    def ordered(self, sort: Sort, *, descending: bool) -> Sequence[Server]:
        return self._orders[sort, descending]

    def named(self, name: str) -> list[Server]:
        """The approved servers with this name or, if there are none, the unapproved ones."""
        found = self._by_name.get(folded(name), [])
        found = [server for server in found if server.approved] or found
        # A registry's server has no id to be told apart by. It yields to the Hub's, and its case counts.
        own = [server for server in found if server.id is not None]
        return own or [server for server in found if server.name == name.strip()] or found


def matching(tag: str = "", category: str = "", author: str = "") -> Callable[[Server], bool] | None:
    """A test for servers that have all that is given, or None if nothing is."""
    tag, category, author = folded(tag), folded(category), folded(author).removeprefix("@")

    def keep(server: Server) -> bool:
        return (
            (not tag or tag in map(folded, server.tags))
            and (not category or category == folded(server.category))
            and (not author or author in (folded(server.author), folded(server.author_username)))
        )

    return keep if tag or category or author else None


def _ordered(servers: Sequence[Server], key: Callable[[Server], Any], descending: bool) -> list[Server]:
    """Ties keep the given order, so that pages neither repeat nor lose a server. Unknown values come last."""
    known = sorted((server for server in servers if key(server) is not None), key=key, reverse=descending)
    return known + [server for server in servers if key(server) is None]


def _counted(labels: Iterable[str]) -> list[tuple[str, int]]:
    """Most used first, each in its commonest spelling."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label in labels:
        spellings[folded(label)][label] += 1
    counts = [(seen.most_common(1)[0][0], seen.total()) for seen in spellings.values()]
    return sorted(counts, key=lambda pair: (-pair[1], folded(pair[0])))
