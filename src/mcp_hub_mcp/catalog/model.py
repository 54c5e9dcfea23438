"""The one shape a server has above the sources: free of secrets, e-mail addresses and invisible characters."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message


@dataclass(frozen=True, slots=True)
class Parameter:
    """An argument of a tool or a prompt."""

    name: str
    description: str = ""
    type: str = ""
    required: bool = False


@dataclass(frozen=True, slots=True)
class Operation:
    """A tool or a prompt."""

    name: str
    description: str = ""
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True, slots=True)
class Resource:
    """An MCP resource that a server offers."""

    uri: str
    name: str = ""
    description: str = ""
    mime_type: str = ""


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
    def is_down(self) -> bool:
        """Whether it has been unreachable for some time."""
        if self.state != "unreachable" or not self.checked_at or not self.since:
            return False
        return self.checked_at - self.since >= _DOWN_AFTER


@dataclass(frozen=True, slots=True)
class Evidence:
    """What we know of a server from watching it, as opposed to what its listing says."""

    # The launches that we first saw, or that the operator last approved. None where there is no history.
    accepted_launches: tuple[Launch, ...] | None = None
    launch_changed_at: datetime | None = None  # set for as long as the listed launches are other ones
    verification: Verification = Verification()
    imitates: Message | None = None  # how it resembles a more favoured server of another owner


@dataclass(frozen=True, slots=True)
class Listing:
    """An MCP server as a source lists it."""

    source: str  # the name of its `CatalogSource`. It is shown, but nothing is decided by it
    name: str
    id: int | None = None  # only from the source that has a `record_api`
    title: str = ""  # a readable name, where `name` is an identifier
    description: str = ""
    status: str = "approved"  # in a registry: active or deprecated
    deprecation: str = ""  # the publisher's reason, if it gave one
    category: str = ""
    tags: tuple[str, ...] = ()
    author: str = ""
    author_username: str = ""
    author_id: int | None = None
    favorites_count: int | None = None  # None where the source does not know
    repository_url: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    announcement: str = ""
    health: str = "unknown"
    health_checked_at: datetime | None = None
    tools: tuple[Operation, ...] = ()
    prompts: tuple[Operation, ...] = ()
    resources: tuple[Resource, ...] = ()
    launches: tuple[Launch, ...] = ()
    # Of all that `launches` were read from. It tells an owner's edit from a release that reads the text otherwise.
    launch_digest: str = ""
    instructions: str = ""  # what its publisher wrote in the place of a launch, if that is not one
    page_url: str = ""  # its page at the source, where people comment on it
    has_hidden_characters: bool = False  # the source's record had some, which we removed
    has_exposed_secret: bool = False  # its owner left one in the config, which we replaced with an input
    evidence: Evidence = Evidence()  # added above the sources, so a snapshot has none

    # How its source works. The defaults are those of a company's own catalog.
    in_house: bool = True  # not one of a public index: it wins ties, is featured, and is known by short names
    needs_approval: bool = True  # if not, it may be shown whatever its status
    has_registry_name: bool = False  # `name` is an MCP Registry's identifier, such as io.github.user/weather

    @property
    def key(self) -> tuple[str, int | None, str]:
        """Tells it from every other server of the catalog."""
        return self.source, self.id, self.name

    @property
    def ref(self) -> str:
        """Names it in the store. Unlike `key` it outlives a change of name: `hub:12`."""
        return f"{self.source}:{self.name if self.id is None else self.id}"

    @property
    def namespace(self) -> str:
        """The publisher's part of a registry name: `io.github.user`. Empty for any other name."""
        return self.name.rpartition("/")[0] if self.has_registry_name else ""

    @property
    def short_name(self) -> str:
        """The name without its namespace: `weather`."""
        return self.name.rpartition("/")[2] if self.has_registry_name else self.name

    @property
    def approved(self) -> bool:
        """Whether it may be shown."""
        return self.status == "approved" or not self.needs_approval

    @property
    def accepted_launches(self) -> tuple[Launch, ...]:
        """The only launches that may be exported or called. There are none while the history is unavailable."""
        return self.evidence.accepted_launches or ()

    @property
    def known_tools(self) -> tuple[Operation, ...]:
        """The listed tools, and then those that only the running server names."""
        listed = {tool.name for tool in self.tools}
        return self.tools + tuple(
            tool for tool in self.evidence.verification.tools if tool.name not in listed
        )

    @property
    def deprecated(self) -> bool:
        return self.status == "deprecated"


@dataclass(frozen=True, slots=True)
class Rating:
    """The average of the stars that `count` people gave, out of five."""

    average: float
    count: int


@dataclass(frozen=True, slots=True)
class Review:
    """A comment that someone left on a server's page."""

    author: str
    text: str
    stars: float | None  # None if they gave none
    written_at: datetime | None
    by_owner: bool = False


@dataclass(frozen=True, slots=True)
class Feedback:
    """What people say of a server: their rating, and the latest reviews, newest first."""

    rating: Rating | None = None
    reviews: tuple[Review, ...] = ()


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

    server: Listing
    rating: Rating | None = None
    notices: tuple[str, ...] = ()
    reviews: tuple[Review, ...] = ()  # the latest, newest first
    changes: tuple[Change, ...] = ()  # likewise


ServerFilter = Callable[[Listing], bool]

Server = Listing  # TRANSITION
