"""One way to start or reach a server."""

import re
import shlex
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from mcp_hub_mcp.messages import Message

STDIO, SSE, HTTP, WEBSOCKET = "stdio", "sse", "streamable-http", "websocket"
BUNDLE = "mcpb"  # no transport, but a file that a client installs
PLACEHOLDER = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


@dataclass(frozen=True, slots=True)
class Input:
    """A value that the user must supply. It stands as `${name}` in the strings of its `Launch`."""

    name: str
    secret: bool = True
    description: str | Message = ""  # its publisher's words, or ours


@dataclass(frozen=True, slots=True)
class Launch:
    """One way to start or reach a server: a `command` for stdio, otherwise a `url`.

    With both, the user runs the command and it serves the URL.
    """

    transport: str  # stdio, sse, streamable-http, or whatever else the publisher wrote
    label: str = ""  # tells it from the other launches of its server
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    inputs: tuple[Input, ...] = ()
    optional: tuple[Input, ...] = ()  # variables and headers that it also reads, and starts without
    # A main launch is given by default, and the others only by label. A conflicting one contradicts the
    # address field of its listing.
    standing: Literal["main", "other", "conflicting"] = "main"
    from_description: bool = False
    lacks_scheme: bool = False  # the publisher wrote `url` without one, so that is our guess
    has_own_label: bool = False  # the publisher's key for it, as opposed to one that we made up

    def having(self, **fields: Any) -> Self:
        """As `dataclasses.replace`, but with no copy if nothing changes, as in most steps of reading a launch."""
        for name, value in fields.items():
            if getattr(self, name) != value:
                return replace(self, **fields)
        return self

    @property
    def command_line(self) -> str:
        return shlex.join((self.command, *self.args)) if self.command else ""

    @property
    def strings(self) -> tuple[str, ...]:
        """Every string in which a placeholder may stand."""
        return (self.url, self.command, *self.args, self.cwd, *self.env.values(), *self.headers.values())

    @property
    def size(self) -> int:
        """Roughly how many characters it takes to write."""
        return sum(len(string) + 1 for string in (*self.strings, *self.env, *self.headers))
