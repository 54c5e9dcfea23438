"""Every source's servers at one moment, arranged for looking up, listing and counting."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import islice
from typing import Any, Literal

from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.trust.model import Server, ServerFilter

Sort = Literal["favorites", "created_at", "name"]


_SORT_KEYS: dict[Sort, Callable[[Server], Any]] = {
    "favorites": lambda server: server.favorites_count,
    "created_at": lambda server: server.created_at,
    "name": lambda server: folded(server.name),
}


class View:
    """The servers of all sources, with their counts and sort orders worked out in advance.

    It is built off the event loop, and never changed afterwards. `servers` and the counts hold only approved
    servers, while `everything`, `by_id` and `named` know the unapproved ones too.
    """

    def __init__(self, everything: Sequence[Server] = (), withdrawn: Sequence[Server] = ()) -> None:
        self.everything = everything
        self.withdrawn = withdrawn  # as the history has them, only to recognise them in someone's config
        self.by_id = {server.id: server for server in everything if server.id is not None}
        self._by_name: defaultdict[str, list[Server]] = defaultdict(list)
        for server in everything:
            self._by_name[folded(server.name)].append(server)

        self.servers = [server for server in everything if server.approved]
        self.in_house_sources = {server.source for server in self.servers if server.in_house}
        self._sorted = {
            (sort, descending): _sorted(self.servers, key, descending=descending)
            for sort, key in _SORT_KEYS.items()
            for descending in (False, True)
        }

        self.tool_count = sum(len(server.tools) for server in self.servers)
        self.tags = _label_counts(tag for server in self.servers for tag in server.tags)
        self.categories = _label_counts(server.category for server in self.servers if server.category)
        self.sources = Counter(server.source for server in self.servers)
        self.usernames = {server.author_username for server in self.servers if server.author_username}
        self.authors = Counter(
            (server.author, server.author_username)
            for server in self.servers
            if server.author and self.is_featured(server)
        )

    def is_featured(self, server: Server) -> bool:
        """Whether it may appear among the newest servers, and counts for its author.

        A public registry would crowd the company out of those lists, so it counts only where it is alone.
        """
        if self.in_house_sources:
            return server.in_house
        return not server.deprecated

    def ordered(self, sort: Sort, *, descending: bool) -> Sequence[Server]:
        return self._sorted[sort, descending]

    def top(self, sort: Sort, count: int) -> list[Server]:
        """The most favourited or the newest of the featured servers. One without a date is not new."""
        leaders = islice(filter(self.is_featured, self.ordered(sort, descending=True)), count)
        return [server for server in leaders if sort != "created_at" or server.created_at]

    def named(self, name: str) -> list[Server]:
        """The servers that this name most likely means. Unapproved ones count only if no approved one has it."""
        candidates = self._by_name.get(folded(name), [])
        candidates = [server for server in candidates if server.approved] or candidates
        # Servers with an id come first, as a caller can choose among them. The others differ only by case.
        with_id = [server for server in candidates if server.id is not None]
        same_case = [server for server in candidates if server.name == name.strip()]
        return with_id or same_case or candidates


def server_filter(
    tag: str = "", category: str = "", author: str = "", usernames: Container[str] = ()
) -> ServerFilter | None:
    """A filter for servers that have all that is given, or None if nothing is.

    An `author` that is one of `usernames` means that account alone, whoever else has it as a nickname.
    """
    username = author.strip().removeprefix("@")
    is_account = username in usernames
    tag, category, author = folded(tag), folded(category), folded(username)

    def is_by_author(server: Server) -> bool:
        if is_account:
            return server.author_username == username
        return author in (folded(server.author), folded(server.author_username))

    def keep(server: Server) -> bool:
        return (
            (not tag or tag in map(folded, server.tags))
            and (not category or category == folded(server.category))
            and (not author or is_by_author(server))
        )

    return keep if tag or category or author else None


def _sorted(servers: Sequence[Server], key: Callable[[Server], Any], *, descending: bool) -> list[Server]:
    """Sorts with unknown values last. Ties keep their order, so that pages neither repeat nor lose a server."""
    known = [server for server in servers if key(server) is not None]
    unknown = [server for server in servers if key(server) is None]
    return sorted(known, key=key, reverse=descending) + unknown


def _label_counts(labels: Iterable[str]) -> list[tuple[str, int]]:
    """Each label in its commonest spelling, with its count. The most used comes first."""
    spellings_by_label: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label in labels:
        spellings_by_label[folded(label)][label] += 1
    counts = []
    for spellings in spellings_by_label.values():
        commonest, _ = spellings.most_common(1)[0]
        counts.append((commonest, spellings.total()))
    return sorted(counts, key=lambda pair: (-pair[1], folded(pair[0])))
