"""Translates the Hub's JSON into the catalog's model. Any field may be null, missing or of the wrong type."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

from mcp_hub_mcp.catalog.model import Operation, Parameter, Rating, Resource, Server
from mcp_hub_mcp.catalog.sources.hub.launches import read_launches
from mcp_hub_mcp.catalog.sources.timestamps import read_time
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.runtime.workers import check_deadline

Record = dict[str, Any]
CleanText = Callable[[object, int], str]  # makes a field safe to show, and cuts it to a length

_MAX_DESCRIPTION_CHARS = 100_000  # all of it is searched; results show far less
_MAX_TAGS = 50
_MAX_ITEMS = 5000  # of tools, prompts or resources
_MAX_PARAMETERS = 1000


def read_server(record: object) -> Server | None:
    """The server that a record describes, or None if it lacks an id, a name or a status."""
    if not isinstance(record, dict) or type(record.get("id")) is not int:
        return None
    name, status = clean(record.get("name"), 200), clean(record.get("status"), 40)
    if not name or not status:
        return None
    owner = record["owner"] if isinstance(record.get("owner"), dict) else {}
    username = _account_name(owner.get("username"))
    nickname = _account_name(owner.get("nickname"))
    mailbox = _account_name(owner.get("email"))
    accounts = {account.lower() for account in (username, nickname, mailbox) if account}
    reading = read_launches(record, name, accounts)

    def text(value: object, limit: int) -> str:
        """A secret that was found in the launches is hidden wherever else the record repeats it."""
        return clean(value, limit, secrets=reading.secrets)

    name = text(name, 200)
    if status != "approved":
        # Kept only so that a config which points at it can be recognised.
        return Server("hub", name, record["id"], status=status, launches=reading.launches)
    health = record.get("health_status")
    tools = _operations(record, "tools", "parameters", text)
    return Server(
        source="hub",
        id=record["id"],
        name=name,
        description=text(record.get("description"), _MAX_DESCRIPTION_CHARS),
        category=text(record.get("category"), 100),
        tags=_tags(record, text),
        author=nickname or username,
        author_username=username,
        favorites_count=read_favorites_count(record),
        repository_url=text(record.get("github_link"), 500),
        created_at=read_time(record.get("created_at")),
        updated_at=read_time(record.get("updated_at")),
        announcement=text(record.get("announcement"), 1000),
        health=health if health in ("healthy", "unhealthy") else "unknown",
        health_checked_at=read_time(record.get("last_health_check")),
        tools=tuple(tool for tool in tools if not _is_placeholder(tool)),
        prompts=_operations(record, "prompts", "arguments", text),
        resources=_resources(record, text),
        launches=reading.launches,
        instructions=text(reading.instructions, 2000),
    )


def read_favorites_count(record: Record) -> int:
    count = record.get("favorites_count")
    return count if type(count) is int else 0


def read_rating(comments: list[Any]) -> Rating | None:
    """The average of each person's latest rating, or None if nobody gave one.

    The Hub keeps the stars of deleted comments, and sends 0 where no star was chosen. Neither counts.
    """
    latest: dict[str, float] = {}
    for comment in comments:  # newest first
        stars = comment.get("rating") if isinstance(comment, dict) else None
        if isinstance(stars, int | float) and 0 < stars <= 5 and not comment.get("is_deleted"):
            latest.setdefault(str(comment.get("user_id")), stars)
    return Rating(round(fmean(latest.values()), 2), len(latest)) if latest else None


def _account_name(name: object) -> str:
    """A person's name, without the domain if it is an e-mail address, as it is where people sign in with one."""
    if isinstance(name, str):
        mailbox, _, domain = name.partition("@")
        if "." in domain:
            name = mailbox
    return clean(name, 100)


def _objects(record: Record, key: str, limit: int = _MAX_ITEMS) -> list[Record]:
    """The JSON objects among the first `limit` items of a list field."""
    check_deadline()
    items = record.get(key)
    if not isinstance(items, list):
        return []
    return [item for item in items[:limit] if isinstance(item, dict)]


# The lists below are sorted, because the Hub's own order differs from route to route.


def _tags(record: Record, text: CleanText) -> tuple[str, ...]:
    names = (text(item.get("name"), 50) for item in _objects(record, "tags"))
    distinct = {name.casefold(): name for name in names if name}
    return tuple(distinct[key] for key in sorted(distinct)[:_MAX_TAGS])


def _operations(record: Record, key: str, parameters_key: str, text: CleanText) -> tuple[Operation, ...]:
    operations = []
    for item in _objects(record, key):
        if name := text(item.get("name"), 128):
            parameters = _parameters(_objects(item, parameters_key, _MAX_PARAMETERS), text)
            operations.append(Operation(name, text(item.get("description"), 2000), parameters))
    return tuple(sorted(operations, key=lambda operation: operation.name))


def _parameters(items: list[Record], text: CleanText) -> tuple[Parameter, ...]:
    parameters = []
    for item in items:
        if name := text(item.get("name"), 64):
            description, type_name = text(item.get("description"), 500), text(item.get("type"), 40)
            parameters.append(Parameter(name, description, type_name, required=item.get("required") is True))
    return tuple(sorted(parameters, key=lambda parameter: (not parameter.required, parameter.name)))


def _resources(record: Record, text: CleanText) -> tuple[Resource, ...]:
    resources = []
    for item in _objects(record, "resources"):
        if uri := text(item.get("uri"), 500):
            name, description = text(item.get("name"), 128), text(item.get("description"), 1000)
            resources.append(Resource(uri, name, description, text(item.get("mime_type"), 100)))
    return tuple(sorted(resources, key=lambda resource: resource.uri))


def _is_placeholder(tool: Operation) -> bool:
    """Whether it is the tool that the Hub invents for a server that was registered without any."""
    return tool.name == "example_tool" and [parameter.name for parameter in tool.parameters] == ["param1"]
