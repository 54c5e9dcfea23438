"""What a list shows, as its address says: which servers, which page of them, and the labels that would narrow it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeVar

from starlette.requests import Request

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.trust.model import ServerFilter
from mcp_hub_mcp.trust.view import View, server_filter
from mcp_hub_mcp.usecases.find import MAX_QUERY_CHARS, visible_query

LabelKind = Literal["category", "tag", "author"]
LABEL_KINDS: tuple[LabelKind, ...] = ("category", "tag", "author")

_MAX_LABEL_CHARS = 300

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Selection:
    """A search, filters and an order, of which any may be empty."""

    query: str
    filters: dict[LabelKind, str]
    sort: str

    @classmethod
    def of(cls, request: Request) -> Self:
        params = request.query_params
        if len(query := params.get("q", "")) > MAX_QUERY_CHARS:
            raise CallerError("site.query_too_long", count=MAX_QUERY_CHARS)
        labels = {kind: params.get(kind, "")[:_MAX_LABEL_CHARS].strip() for kind in LABEL_KINDS}
        filters = {kind: label for kind, label in labels.items() if label}
        return cls(visible_query(query), filters, params.get("sort", "")[:20])

    def keep(self, catalog: View) -> ServerFilter | None:
        tag, category, author = (self.filters.get(kind, "") for kind in ("tag", "category", "author"))
        return server_filter(tag, category, author, catalog.usernames)

    def params(self, changes: dict[str, object] | None = None) -> dict[str, object]:
        """The parameters of a link that keeps this selection, but for `changes`."""
        filters = {str(kind): label for kind, label in self.filters.items()}
        return {"q": self.query, **filters, "sort": self.sort} | (changes or {})


@dataclass(frozen=True, slots=True)
class Label:
    """A tag, a category or an author, and the number of its servers."""

    value: str  # for the address
    title: str
    count: int


def labels_in(view: View, kind: LabelKind, catalog: View) -> Iterator[Label]:
    """The most used comes first. An author who has a namesake in the whole `catalog` is shown with their username."""
    if kind == "author":
        namesakes = Counter(folded(name) for name, _username in catalog.authors)
        names = {username or name: name for name, username in view.authors}
        # Not by `view.authors`, which counts only featured servers: the author's list has the others too.
        counts = Counter(server.author_username or server.author for server in view.servers)
        for account, count in counts.most_common():
            if name := names.get(account):
                yield Label(account, f"{name} (@{account})" if namesakes[folded(name)] > 1 else name, count)
    else:
        for label, count in view.tags if kind == "tag" else view.categories:
            yield Label(label, label, count)


@dataclass(frozen=True, slots=True)
class Page:
    """`size` items from `offset` on, of `total`."""

    offset: int
    size: int
    total: int
    problem: Message | None = None  # why it is not the page that was asked for

    def slice(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.offset : self.end]

    @property
    def end(self) -> int:
        return min(self.offset + self.size, self.total)

    @property
    def previous_offset(self) -> int | None:
        return max(0, self.offset - self.size) if self.offset else None

    @property
    def next_offset(self) -> int | None:
        return self.end if self.end < self.total else None

    @property
    def number(self) -> int:
        return self.offset // self.size + 1

    @property
    def numbers(self) -> list[int]:
        """The pages that get a link: the first, the last, and those beside this one."""
        last = (self.total - 1) // self.size + 1
        near = (1, self.number - 1, self.number, self.number + 1, last)
        return sorted({number for number in near if 1 <= number <= last})


def page_asked_for(request: Request, size: int, total: int, param: str = "offset") -> Page:
    """The page at the address's offset. If there is none there, it is the nearest, and says so."""
    given = request.query_params.get(param) or "0"
    if not (given.isascii() and given.isdecimal()):
        problem = Message("site.bad_offset")
        return Page(0, size, total, problem)
    if len(given) > 9 or int(given) >= max(total, 1):
        last_offset = max(total - 1, 0) // size * size
        problem = Message("site.offset_past_end")
        return Page(last_offset, size, total, problem)
    return Page(int(given), size, total)
