"""The one shape a server has above the sources: free of secrets, e-mail addresses and invisible characters."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from mcp_hub_mcp.launch import Launch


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
class Server:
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
    instructions: str = ""  # what its publisher wrote in the place of a launch, if that is not one

    # How its source works. The defaults are those of a company's own catalog.
    in_house: bool = True  # not one of a public index: it wins ties, is featured, and is known by short names
    needs_approval: bool = True  # if not, it may be shown whatever its status
    has_registry_name: bool = False  # `name` is an MCP Registry's identifier, such as io.github.user/weather

    @property
    def key(self) -> tuple[str, int | None, str]:
        """Tells it from every other server of the catalog."""
        return self.source, self.id, self.name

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


@dataclass(frozen=True, slots=True)
class Rating:
    """The average of the stars that `count` people gave, out of five."""

    average: float
    count: int


@dataclass(frozen=True, slots=True, eq=False)  # hashed by identity, so that what is rendered can be cached
class ServerDetails:
    """A server that was looked up, with its rating, and notices of what is old or missing."""

    server: Server
    rating: Rating | None = None
    notices: tuple[str, ...] = ()


ServerFilter = Callable[[Server], bool]
