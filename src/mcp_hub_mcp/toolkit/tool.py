"""Declaring a tool, and grouping tools into a toolset."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.toolkit.arguments import Arguments
from mcp_hub_mcp.toolkit.deferred import Deferred
from mcp_hub_mcp.toolkit.relayed import Relayed
from mcp_hub_mcp.toolkit.results import Result
from mcp_hub_mcp.toolkit.schema import input_schema, output_schema

Service = TypeVar("Service")  # what a toolset's tools work on: the catalog, the memories, the documents


async def ignore_progress(done: float, total: float | None, message: str) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Caller(Identity):
    """Who is making a call, with which client, and how to tell them of its progress."""

    client: str = ""  # the name in the client's info or, failing that, its User-Agent
    progress: Callable[[float, float | None, str], Awaitable[None]] = ignore_progress
    request_key: str = ""  # stays the same if a proxy sends the request again. Empty if none has named it

    @property
    def wants_progress(self) -> bool:
        return self.progress is not ignore_progress


Handler = Callable[[Service, Any, Caller], Awaitable[Result]]


@dataclass(frozen=True)
class Tool(Generic[Service]):
    """A handler, and all that `tools/list` says about it. The `tool` decorator makes one."""

    name: str
    title: str
    description: str
    arguments: type[Arguments]
    results: tuple[type[Result], ...]
    handler: Handler[Service]
    read_only: bool = True
    destructive: bool = False
    open_world: bool = False  # it reaches beyond this server's own data, so a repeated call may differ
    alias: bool = False  # it repeats another tool under a second name, so the agent's model is not offered it

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The tool as `tools/list` shows it."""
        definition = {
            "name": self.name,
            "description": self.description,
            "inputSchema": input_schema(self.arguments),
            "outputSchema": output_schema(*self.results),
            "annotations": {
                "title": self.title,
                "readOnlyHint": self.read_only,
                "openWorldHint": self.open_world,
                "destructiveHint": self.destructive,
                "idempotentHint": not self.open_world,
            },
        }
        if Relayed in self.results:  # its shape is another server's to choose
            del definition["outputSchema"]
        return definition


def tool(
    title: str, description: str, *, name: str = "", **hints: bool
) -> Callable[[Handler[Service]], Tool[Service]]:
    """Declares `async def NAME(service, arguments: A, caller) -> R1 | R2` as a tool.

    The handler's types give the schemas. `hints` are the boolean fields of `Tool`.
    """

    def declare(handler: Handler[Service]) -> Tool[Service]:
        types = get_type_hints(handler)
        results = get_args(types["return"]) or (types["return"],)
        return Tool(
            name or handler.__name__, title, description, types["arguments"], results, handler, **hints
        )

    return declare


@dataclass(frozen=True, slots=True)
class Readiness:
    """One toolset's share of the report at `/ready`."""

    ready: bool = True
    indexing: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for `/ready`, which needs no credentials: states and counts only."""


@dataclass(frozen=True)
class Toolset(Generic[Service]):
    """Tools that the operator turns on together, and the service that each of their handlers is given."""

    service: Service | Deferred[Service]
    tools: Sequence[Tool[Service]]
    instructions: str = ""  # for the model, in the handshake
    readiness: Callable[[], Readiness] = Readiness
    identify_client: Callable[[str], str | None] | None = None
    """For tools whose answers depend on the client: the id of the one that gives this name in its handshake."""
