"""What is known of one tool call on its way to a server and back."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from mcp_hub_mcp.messages import Message

Progress = Callable[[float, float | None, str], Awaitable[None]]


@dataclass(slots=True)
class Delivery:
    """The session fills it in as the call goes on, so that it also tells of a call that fails or is cut short."""

    on_progress: Progress | None = None
    may_have_run: bool = False  # it was sent, and nothing proves that the server turned it away
    is_awaited_on_stream: bool = False  # the server took it with 202, in place of an answer
    said: dict[str, Any] | None = None  # what the server sent with a failure, as a tool's result
    notices: list[Message] = field(default_factory=list)
    size: int = 0  # of the answer, in bytes
    memory: ExitStack = field(
        default_factory=ExitStack
    )  # closing it frees the room that a large answer takes
