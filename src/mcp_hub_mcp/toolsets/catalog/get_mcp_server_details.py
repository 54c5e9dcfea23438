from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mcp_hub_mcp.catalog import model
from mcp_hub_mcp.catalog.warnings import status_warning, warnings_about
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.toolkit import Caller, Part, Result, fit, tool
from mcp_hub_mcp.toolkit.text import counted, inline, quoted
from mcp_hub_mcp.toolsets.catalog.lookup import Ambiguous, ServerArguments, Unapproved, look_up
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, next_offset

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.details import Entry
    from mcp_hub_mcp.catalog.service import Catalog

_PAGE_ITEMS = 200
_LONG_DESCRIPTION = 16_000
# Characters of description, parameters of a tool, characters about each, connections. The last always fits.
_ROOMS = ((4000, 200, 500, 8), (4000, 200, 60, 8), (2000, 200, 0, 2), (500, 25, 0, 1), (100, 5, 0, 0))


class DetailsArguments(ServerArguments):
    tools_offset: int = Field(0, ge=0, description="next_tools_offset from the last call")
    description_offset: int = Field(0, ge=0)


class Parameter(Part):
    name: str
    type: str = ""
    required: bool
    description: str = ""

    def line(self) -> str:
        traits = ", ".join(filter(None, (inline(self.type), "required" if self.required else "optional")))
        return _item(self.name, f" ({traits})", self.description, indent="  ")


class Operation(Part):
    name: str
    description: str = ""
    parameters: tuple[Parameter, ...]

    def line(self) -> str:
        return "\n".join((_item(self.name, "", self.description), *(it.line() for it in self.parameters)))


class Resource(Part):
    uri: str
    name: str = ""
    description: str = ""
    mime_type: str = ""

    def line(self) -> str:
        traits = inline(", ".join(filter(None, (self.name, self.mime_type))))
        return _item(self.uri, traits and f" ({traits})", self.description)


class Connection(Part):
    transport: str
    url: str = ""
    command: str = ""
    needs: tuple[str, ...] = ()

    def line(self) -> str:
        needs = f" (needs {', '.join(self.needs)})" if self.needs else ""
        return inline(f"{self.transport} {self.url or self.command}{needs}")


class Rating(Part):
    average: float
    count: int


class Details(Result):
    outcome: Literal["found"]
    id: int | None = None
    name: str
    title: str = ""
    source: str
    status: str
    warning: str = ""
    warnings: tuple[str, ...] = ()
    description: str
    next_description_offset: int | None = None
    announcement: str = ""
    author: str
    author_username: str
    favorites_count: int | None = None
    rating: Rating | None = None
    repository_url: str | None
    created_at: datetime | None
    updated_at: datetime | None = None
    health: str
    health_checked_at: datetime | None = None
    category: str = ""
    tags: tuple[str, ...]
    connections: tuple[Connection, ...]
    tools: tuple[Operation, ...]
    prompts: tuple[Operation, ...]
    resources: tuple[Resource, ...]
    tools_total: int
    next_tools_offset: int | None
    about: str

    def render(self) -> str:
        heading = f"# {inline(self.name)}" + ("" if self.id is None else f" (id {self.id})")
        facts = "\n".join(f"- {label}: {inline(value)}" for label, value in self._facts() if value)
        shown = f"{len(self.tools)} of " if len(self.tools) < self.tools_total else ""
        sections = {
            "Description": self.description and quoted(self.description),
            f"Tools ({shown}{self.tools_total})": "\n".join(it.line() for it in self.tools)
            or ("None on this page." if self.tools_total else "No tools listed."),
            "Prompts": "\n".join(it.line() for it in self.prompts),
            "Resources": "\n".join(it.line() for it in self.resources),
        }
        return "\n\n".join(
            (heading, facts, *(f"## {name}\n{body}" for name, body in sections.items() if body), self.about)
        )

    def _facts(self) -> Iterator[tuple[str, str | None]]:
        username = self.author_username if self.author_username != self.author else ""
        yield "Title", self.title
        yield "Status", f"{self.status} (source: {self.source})"
        yield from (("Warning", warning) for warning in self.warnings)
        yield "Author", self.author + (username and f" ({username})")
        yield "Favourites", None if self.favorites_count is None else str(self.favorites_count)
        if self.rating:
            yield "Rating", f"{self.rating.average:g} of 5, from {counted(self.rating.count, 'rating')}"
        yield "Repository", self.repository_url
        yield "Created", _when(self.created_at)
        yield "Updated", _when(self.updated_at)
        yield (
            "Health",
            self.health + (f", checked {_when(self.health_checked_at)}" if self.health_checked_at else ""),
        )
        yield "Category", self.category
        yield "Tags", ", ".join(self.tags)
        yield from (("Connection", connection.line()) for connection in self.connections)


@tool(
    "Server details",
    "Everything known about one MCP server: author, favourites, rating, health, repository, how it connects, "
    "and its tools, prompts and resources. Give server_id or name.",
)
async def get_mcp_server_details(
    catalog: Catalog, arguments: DetailsArguments, caller: Caller
) -> Details | Unapproved | Ambiguous:
    found = await look_up(catalog, arguments)
    if isinstance(found, Unapproved | Ambiguous):
        return found
    return _page(found, arguments.tools_offset, arguments.description_offset)


@lru_cache(maxsize=256)  # the catalog hands out the same Entry for as long as it is fresh
def _page(entry: Entry, offset: int, description_offset: int) -> Details:
    server = entry.server
    left = len(server.tools) + len(server.prompts) + len(server.resources) - offset
    # A caller who pages through the description has had the tools, so the description gets their room.
    reads_on = description_offset > 0
    count = 0 if reads_on and not offset else max(0, min(left, _PAGE_ITEMS))
    for room in ((_LONG_DESCRIPTION, 200, 500, 8), *_ROOMS) if reads_on else _ROOMS:
        page = fit(partial(_details, entry, offset, description_offset, room), count)
        if page.fits:
            break
    return page


def _details(
    entry: Entry, offset: int, description_offset: int, room: tuple[int, int, int, int], count: int
) -> Details:
    """Tools, prompts and resources are paged as one list, so that one offset reaches them all."""
    server, notices = entry.server, list(entry.notices)
    description_chars, most_parameters, parameter_chars, most_connections = room
    first_prompt, first_resource = len(server.tools), len(server.tools) + len(server.prompts)

    def window(start: int) -> slice:
        return slice(max(0, offset - start), max(0, offset + count - start))

    def operation(it: model.Operation) -> Operation:
        if len(it.parameters) > most_parameters or any(
            len(p.description) > parameter_chars for p in it.parameters
        ):
            notices.append("Long lists of parameters were cut; the server itself reports them in full.")
        parameters = tuple(
            Parameter(
                name=p.name, type=p.type, required=p.required, description=p.description[:parameter_chars]
            )
            for p in it.parameters[:most_parameters]
        )
        return Operation(name=it.name, description=it.description, parameters=parameters)

    tools = tuple(map(operation, server.tools[window(0)]))
    prompts = tuple(map(operation, server.prompts[window(first_prompt)]))
    following = next_offset(offset, count, first_resource + len(server.resources))
    if following is not None:
        notices.append(
            f"It has {counted(len(server.tools), 'tool')}, {counted(len(server.prompts), 'prompt')} and "
            f"{counted(len(server.resources), 'resource')}. For more, call again with tools_offset={following}."
        )
    description = server.description[description_offset : description_offset + description_chars]
    rest_at = next_offset(description_offset, description_chars, len(server.description))
    if rest_at is not None:
        notices.append(
            f"The description was cut at {rest_at:,} of {len(server.description):,} characters. "
            f"For more, call again with description_offset={rest_at}."
        )
    elif description_offset and not description:
        notices.append(f"The description has only {len(server.description):,} characters.")
    if len(server.launches) > most_connections:
        notices.append("Further connections were cut; get_install_config picks the best for a client.")
    return Details(
        outcome="found",
        **{name: getattr(server, name) for name in _AS_THEY_ARE},
        warning=status_warning(server),
        warnings=warnings_about(server),
        description=description,
        next_description_offset=rest_at,
        rating=entry.rating and Rating(average=entry.rating.average, count=entry.rating.count),
        repository_url=server.repository_url or None,
        connections=tuple(map(_connection, server.launches[:most_connections])),
        tools=tools,
        prompts=prompts,
        resources=tuple(
            Resource.model_validate(it, from_attributes=True)
            for it in server.resources[window(first_resource)]
        ),
        tools_total=len(server.tools),
        next_tools_offset=following,
        about=UNTRUSTED,
        notices=tuple(dict.fromkeys(notices)),
    )


_AS_THEY_ARE = (
    *("id", "name", "title", "source", "status", "announcement", "author", "author_username"),
    *("favorites_count", "created_at", "updated_at", "health", "health_checked_at", "category", "tags"),
)


def _connection(launch: Launch) -> Connection:
    needs = tuple(item.name for item in launch.inputs)
    return Connection(transport=launch.transport, url=launch.url, command=launch.command_line, needs=needs)


def _item(name: str, traits: str, description: str, indent: str = "") -> str:
    return f"{indent}- **{inline(name)}**{traits}" + (f": {inline(description)}" if description else "")


def _when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else ""
