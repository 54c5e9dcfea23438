"""The one shape that a listing has above its source: free of secrets, e-mail addresses and invisible characters."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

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
    # Of the whole record, by which its source knows that it need not translate it again.
    record_digest: str = field(default="", compare=False)
    instructions: str = ""  # what its publisher wrote in the place of a launch, if that is not one
    page_url: str = ""  # its page at the source, where people comment on it
    has_hidden_characters: bool = False  # the source's record had some, which we removed
    has_exposed_secret: bool = False  # its owner left one in the config, which we replaced with an input

    # How its source works. The defaults are those of a company's own catalog.
    in_house: bool = True  # not one of a public index: it wins ties, is featured, and is known by short names
    needs_approval: bool = True  # if not, it may be shown whatever its status
    has_registry_name: bool = False  # `name` is an MCP Registry's identifier, such as io.github.user/weather

    @property
    def handle(self) -> str:
        """What people give to ask for it: its id, or its name if it has none."""
        return self.name if self.id is None else str(self.id)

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
    def deprecated(self) -> bool:
        return self.status == "deprecated"

    def with_favorites(self, count: int | None) -> Self:
        """The same object if it has this count, since what is built from a listing is kept by its identity."""
        return self if count == self.favorites_count else replace(self, favorites_count=count)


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


@dataclass(frozen=True, slots=True)
class ListingDetails:
    """One record as its source has it now, with what people say of it, and notices of what is old or missing."""

    listing: Listing
    feedback: Feedback = Feedback()
    notices: tuple[Message, ...] = ()
