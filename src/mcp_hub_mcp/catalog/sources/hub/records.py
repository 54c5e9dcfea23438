"""Translates the Hub's JSON into the catalog's model. Any field may be null, missing or of the wrong type."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from mcp_hub_mcp.catalog.model import Operation, Parameter, Rating, Resource, Server
from mcp_hub_mcp.catalog.sources.hub.launches import read_launches
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.runtime.workers import check_deadline

Record = dict[str, Any]
Text = Callable[[object, int], str]

_LONGEST_DESCRIPTION = 100_000  # all of it is searched; results show far less
_MOST_TAGS = 50
_MOST_ITEMS = 5000  # of tools, prompts or resources
_MOST_PARAMETERS = 1000


def read_server(record: object) -> Server | None:
    """None for a record without the id, name and status that make it one."""
    if not isinstance(record, dict) or type(record.get("id")) is not int:
        return None
    name, status = clean(record.get("name"), 200), clean(record.get("status"), 40)
    if not name or not status:
        return None
    owner = record["owner"] if isinstance(record.get("owner"), dict) else {}
    username, nickname = _person(owner.get("username")), _person(owner.get("nickname"))
    accounts = {it.lower() for it in (username, nickname, _person(owner.get("email"))) if it}
    reading = read_launches(record, name, accounts)
    launches = reading.launches

    def text(value: object, limit: int) -> str:
        return clean(value, limit, secrets=reading.secrets)

    name = text(name, 200)
    if status != "approved":
        # Kept only so that a config which points at it can be recognised.
        return Server("hub", name, record["id"], status=status, launches=launches)
    health = record.get("health_status")
    tags = {tag.casefold(): tag for item in _records(record, "tags") if (tag := text(item.get("name"), 50))}
    favorites = record.get("favorites_count")
    return Server(
        source="hub",
        id=record["id"],
        name=name,
        description=text(record.get("description"), _LONGEST_DESCRIPTION),
        category=text(record.get("category"), 100),
        tags=tuple(tags[key] for key in sorted(tags)[:_MOST_TAGS]),
        author=nickname or username,
        author_username=username,
        favorites_count=favorites if type(favorites) is int else 0,
        repository_url=text(record.get("github_link"), 500),
        created_at=read_time(record.get("created_at")),
        updated_at=read_time(record.get("updated_at")),
        announcement=text(record.get("announcement"), 1000),
        health=health if health in ("healthy", "unhealthy") else "unknown",
        health_checked_at=read_time(record.get("last_health_check")),
        tools=tuple(
            tool for tool in _operations(record, "tools", "parameters", text) if not _is_filler(tool)
        ),
        prompts=tuple(_operations(record, "prompts", "arguments", text)),
        resources=tuple(sorted(_resources(record, text), key=lambda resource: resource.uri)),
        launches=launches,
        instructions=text(reading.instructions, 2000),
    )


def read_rating(comments: list[Any]) -> Rating | None:
    """Each person's latest rating counts. Deleted comments keep theirs, and 0 means no star was chosen."""
    latest: dict[str, float] = {}
    for comment in comments:  # newest first
        stars = comment.get("rating") if isinstance(comment, dict) else None
        if isinstance(stars, int | float) and 0 < stars <= 5 and not comment.get("is_deleted"):
            latest.setdefault(str(comment.get("user_id")), stars)
    return Rating(round(fmean(latest.values()), 2), len(latest)) if latest else None


def read_time(value: object) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None


def _person(name: object) -> str:
    # Where people sign in with their e-mail address, that is their username.
    return clean(
        name.partition("@")[0] if isinstance(name, str) and "." in name.partition("@")[2] else name, 100
    )


def _records(record: Record, key: str, limit: int = _MOST_ITEMS) -> list[Record]:
    check_deadline()
    items = record.get(key)
    return [item for item in items[:limit] if isinstance(item, dict)] if isinstance(items, list) else []


def _operations(record: Record, key: str, parameters_key: str, text: Text) -> list[Operation]:
    """Sorted by name, because the Hub's own order differs from route to route."""
    operations = [
        Operation(
            name,
            text(item.get("description"), 2000),
            _parameters(_records(item, parameters_key, _MOST_PARAMETERS), text),
        )
        for item in _records(record, key)
        if (name := text(item.get("name"), 128))
    ]
    return sorted(operations, key=lambda operation: operation.name)


def _parameters(items: list[Record], text: Text) -> tuple[Parameter, ...]:
    parameters = [
        Parameter(
            name, text(item.get("description"), 500), text(item.get("type"), 40), item.get("required") is True
        )
        for item in items
        if (name := text(item.get("name"), 64))
    ]
    return tuple(sorted(parameters, key=lambda parameter: (not parameter.required, parameter.name)))


def _resources(record: Record, text: Text) -> Iterator[Resource]:
    for item in _records(record, "resources"):
        if uri := text(item.get("uri"), 500):
            name, description = text(item.get("name"), 128), text(item.get("description"), 1000)
            yield Resource(uri, name, description, text(item.get("mime_type"), 100))


def _is_filler(tool: Operation) -> bool:
    """The Hub invents this tool for a server that was registered without any."""
    return tool.name == "example_tool" and [parameter.name for parameter in tool.parameters] == ["param1"]
