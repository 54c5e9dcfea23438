"""Declaring a tool, and grouping tools into a toolset."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from mcp_hub_mcp.toolkit.arguments import Arguments
from mcp_hub_mcp.toolkit.results import Result
from mcp_hub_mcp.toolkit.schema import input_schema, output_schema

Service = TypeVar("Service")


async def _unheard(done: float, total: float | None, message: str) -> None:
    """Progress for a caller that is not listening."""


@dataclass(frozen=True, slots=True)
class Caller:
    owner: str = "local"  # or token:NAME, or oidc:ISSUER:SUBJECT
    client: str = ""  # the name in the client's info or, failing that, its User-Agent
    progress: Callable[[float, float | None, str], Awaitable[None]] = _unheard


Handler = Callable[[Service, Any, Caller], Awaitable[Result]]


@dataclass(frozen=True)
class Tool(Generic[Service]):
    name: str
    title: str
    description: str
    arguments: type[Arguments]
    results: tuple[type[Result], ...]
    handler: Handler[Service]
    read_only: bool = True
    destructive: bool = False
    open_world: bool = False
    alias: bool = False  # another name for a neighbour, so the agent's model is not offered it

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The tool as `tools/list` shows it."""
        hints = {"title": self.title, "readOnlyHint": self.read_only, "openWorldHint": self.open_world}
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": input_schema(self.arguments),
            "outputSchema": output_schema(*self.results),
            "annotations": hints
            | {"destructiveHint": self.destructive, "idempotentHint": not self.open_world},
        }


def tool(
    title: str, description: str, *, name: str = "", **hints: bool
) -> Callable[[Handler[Service]], Tool[Service]]:
    """Declare `async def NAME(service, arguments: A, caller) -> R1 | R2` as a tool. Its types give the schemas."""

    def declare(handler: Handler[Service]) -> Tool[Service]:
        # The service's type is left unresolved: listing a tool must not need the import of its service.
        annotations = {key: handler.__annotations__[key] for key in ("arguments", "return")}
        types = get_type_hints(SimpleNamespace(__annotations__=annotations), handler.__globals__)
        results = get_args(types["return"]) or (types["return"],)
        return Tool(
            name or handler.__name__, title, description, types["arguments"], results, handler, **hints
        )

    return declare


@dataclass(frozen=True, slots=True)
class Readiness:
    ready: bool = True
    indexing: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for `/ready`, which needs no credentials: states and counts only."""


@dataclass(frozen=True)
class Toolset(Generic[Service]):
    service: Service
    tools: Sequence[Tool[Service]]
    instructions: str = ""
    readiness: Callable[[], Readiness] = Readiness
