"""Which servers a list shows, as its address says, and the labels that would narrow it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

from starlette.requests import Request

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.trust.model import ServerFilter
from mcp_hub_mcp.trust.view import View, server_filter
from mcp_hub_mcp.usecases.find import MAX_QUERY_CHARS, visible_query

LabelKind = Literal["category", "tag", "author"]
LABEL_KINDS: tuple[LabelKind, ...] = ("category", "tag", "author")

_MAX_LABEL_CHARS = 300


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

    @property
    def keep(self) -> ServerFilter | None:
        return server_filter(**{str(kind): label for kind, label in self.filters.items()})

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


def labels_in(view: View, kind: LabelKind) -> Iterator[Label]:
    """The most used comes first."""
    if kind == "author":
        for (name, username), count in view.authors.most_common():
            yield Label(username or name, name, count)
    else:
        for label, count in view.tags if kind == "tag" else view.categories:
            yield Label(label, label, count)
