"""The one shape a server has above the sources: free of secrets, e-mail addresses and invisible characters."""

from dataclasses import dataclass
from datetime import datetime

from mcp_hub_mcp.launch import Launch


@dataclass(frozen=True, slots=True)
class Parameter:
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
    uri: str
    name: str = ""
    description: str = ""
    mime_type: str = ""


@dataclass(frozen=True, slots=True)
class Server:
    source: str  # "hub" or "registry"
    name: str
    id: int | None = None  # Hub servers only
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
    instructions: str = ""  # what its publisher wrote where a launch belongs, if that is none

    @property
    def approved(self) -> bool:
        """Whether it may be shown. A registry has no review: what it does not delete is listed."""
        return self.status == "approved" or self.source == "registry"

    @property
    def deprecated(self) -> bool:
        return self.status == "deprecated"


@dataclass(frozen=True, slots=True)
class Rating:
    average: float
    count: int
