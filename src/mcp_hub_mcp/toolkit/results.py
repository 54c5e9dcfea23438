"""A tool's result: one value with two complete forms, text and structured, each within a size limit."""

import json
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from mcp_hub_mcp.messages import Message

MAX_RESULT_CHARS = 24_000
_RESERVED_CHARS = 400  # for the notice about ignored arguments, which is added last


def _as_message(value: object) -> object:
    """A result that a command has got from a deployment is already worded."""
    return Message("general.relayed", text=value) if isinstance(value, str) else value


_JSON = json.JSONEncoder(ensure_ascii=False, check_circular=False)

Worded = Annotated[Message, BeforeValidator(_as_message), PlainSerializer(str, return_type=str)]
"""A message in a result, which a caller gets in English."""


class Part(BaseModel):
    """An object in a structured result.

    A field with no default is always sent. One with a default is left out while it has that value.
    """

    model_config = ConfigDict(frozen=True)


class Result(Part):
    """All that a tool returns. A subclass declares its fields, and renders them as text."""

    notices: tuple[Worded, ...] = ()
    """What the reader must know about this answer: that it is old, partial or cut."""

    @abstractmethod
    def render(self) -> str:
        """Every field but `notices`, as text."""

    @cached_property
    def text(self) -> str:
        notes = [f"Note: {notice}" for notice in self.notices]
        return "\n\n".join([*notes, self.render()])

    @cached_property
    def structured(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    @cached_property
    def size(self) -> int:
        """The characters in the longer of the two forms."""
        return max(len(self.text), len(_JSON.encode(self.structured)))

    @property
    def fits(self) -> bool:
        return self.size <= MAX_RESULT_CHARS - _RESERVED_CHARS

    def noting(self, notice: Message) -> Self:
        """This result with one more notice."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        # Not `model_copy`, which would keep the cached forms.
        return self.model_validate(fields | {"notices": (*self.notices, notice)})


R = TypeVar("R", bound=Result)


def fit(build: Callable[[int], R], count: int) -> R:
    """The result of `build(count)` or, if that is over the size limit, of a smaller count, down to one."""
    result = build(count)
    while not result.fits and count > 1:
        # Scaled as if all items were of one size, and a little further, since they are not.
        count = max(1, int(count * 0.95 * MAX_RESULT_CHARS / result.size))
        result = build(count)
    return result
