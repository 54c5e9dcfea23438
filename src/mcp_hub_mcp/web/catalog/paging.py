"""Where a page is in a longer list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from starlette.requests import Request

from mcp_hub_mcp.messages import Message

T = TypeVar("T")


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
