"""A server as everything above this package sees it: its listing, and what we know of it besides."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, Self

from mcp_hub_mcp.catalog.model import Feedback, Listing, Operation
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message

VerificationState = Literal["working", "needs_sign_in", "unreachable", "not_mcp", "not_checked"]

_DOWN_AFTER = timedelta(minutes=15)  # longer than a restart or a deployment takes


@dataclass(frozen=True, slots=True)
class Verification:
    """What we found when we last connected to a server."""

    state: VerificationState = "not_checked"
    checked_at: datetime | None = None
    since: datetime | None = None  # the first of the checks in a row that gave this state
    url: str = ""  # as it is listed
    transport: str = ""  # the one that worked, whatever the listing says
    reason: Message | None = None  # why it is not `working`
    tools: tuple[Operation, ...] = ()  # as the server last listed them
    tools_complete: bool = True  # false if it has more than we keep
    has_hidden_characters: bool = False  # those tools had some, which we removed
    differences: tuple[Message, ...] = ()  # between the server and its listing

    @property
    def has_failed(self) -> bool:
        return self.state in ("unreachable", "not_mcp")

    @property
    def is_down(self) -> bool:
        """Whether it has been unreachable for some time."""
        if self.state != "unreachable" or not self.checked_at or not self.since:
            return False
        return self.checked_at - self.since >= _DOWN_AFTER


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether the listed launches are the accepted ones. decision.py says what follows from that.

    accepted   they are the first that we saw, or those that the operator last approved
    pending    the owner has changed them since, at `changed_at`
    unknown    the history cannot be read, or has not been able to record this server
    """

    state: Literal["accepted", "pending", "unknown"] = "unknown"
    accepted_launches: tuple[Launch, ...] = ()
    changed_at: datetime | None = None


class Block(NamedTuple):
    """The operator's word that a server, or with `tool` one of its tools, is not to be used, whatever is listed."""

    tool: str
    reason: str  # empty once the block is lifted
    by: str
    at: float

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.at, UTC)


class ServerKey(NamedTuple):
    """Tells a server from every other. Unlike `Server.ref`, it changes with the server's name."""

    source: str
    id: int | None
    name: str
    incarnation: str = ""


@dataclass(frozen=True, slots=True)
class Server(Listing):
    """A listing that has been assessed. Only these are offered, exported or called."""

    decision: Decision = Decision()
    blocks: tuple[Block, ...] = ()  # those in force
    verification: Verification = Verification()
    # Those that were accepted until an approval replaced them, the latest first. One that an owner only listed for a
    # while is not among them: it may be anybody's address, and the configs that have it are not this server's.
    earlier_launches: tuple[Launch, ...] = ()
    has_earlier_namesake: bool = False  # another server had its `slug_of` first
    imitates: Message | None = None  # how it resembles a more favoured server of another owner
    # Set if another server had its id before, as after a restore of the Hub: "@1767225600".
    incarnation: str = ""

    @classmethod
    def of(cls, listing: Listing, **changes: Any) -> Self:
        return cls(**{name: getattr(listing, name) for name in _LISTING_FIELDS} | changes)

    @property
    def ref(self) -> str:
        """What its history, pins and credentials are stored under: `hub:12`. It outlives a change of name."""
        return f"{self.source}:{self.handle}{self.incarnation}"

    @property
    def key(self) -> ServerKey:
        return ServerKey(self.source, self.id, self.name, self.incarnation)

    @property
    def known_tools(self) -> tuple[Operation, ...]:
        """The listed tools, and then those that only the running server names."""
        listed = {tool.name for tool in self.tools}
        return self.tools + tuple(tool for tool in self.verification.tools if tool.name not in listed)


_LISTING_FIELDS = [it.name for it in fields(Listing)]

ServerFilter = Callable[[Server], bool]

ChangeKind = Literal[
    "added", "withdrawn", "announced", "address_changed", "command_changed", "tools_added", "tools_removed"
]


@dataclass(frozen=True, slots=True)
class Change:
    """One entry of the catalog's history. `before` and `after` are text for people, and either may be empty."""

    kind: ChangeKind
    noticed_at: datetime
    source: str
    server_id: int | None
    server_name: str
    before: str = ""
    after: str = ""


@dataclass(frozen=True, slots=True, eq=False)  # hashed by identity, so that what is rendered can be cached
class ServerDetails:
    """A server that was looked up, with what people and its history say, and notices of what is old or missing."""

    server: Server
    feedback: Feedback = field(default_factory=Feedback)
    notices: tuple[Message, ...] = ()
    changes: tuple[Change, ...] = ()  # the latest, newest first


def handle_of(ref: str) -> str:
    """The `Server.handle` in a `Server.ref`."""
    return ref.partition(":")[2].partition("@")[0]
