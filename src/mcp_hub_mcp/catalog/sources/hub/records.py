"""Translates the Hub's JSON into the catalog's model. Any field may be null, missing or of the wrong type."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from mcp_hub_mcp.catalog.model import Listing, Operation, Parameter, Resource
from mcp_hub_mcp.catalog.sources.fields import clean_line, digest_of, object_at, objects_at, read_time
from mcp_hub_mcp.catalog.sources.hub.launches import read_launches
from mcp_hub_mcp.redaction import clean, has_hidden_characters
from mcp_hub_mcp.runtime.memo import memoizing
from mcp_hub_mcp.runtime.unicode import folded

Record = dict[str, Any]

_MAX_DESCRIPTION_CHARS = 100_000  # all of it is searched; results show far less
_MAX_TAGS = 50
_MAX_ITEMS = 5000  # of tools, prompts or resources
_MAX_PARAMETERS = 1000
_LAUNCH_FIELDS = ("name", "protocol", "server_url", "config", "description", "github_link")


class _Cleaner:
    """Makes the fields of one record safe to show. `secrets` were found in its launches, and are hidden everywhere."""

    def __init__(self, secrets: frozenset[str]) -> None:
        self._secrets = secrets
        self.has_hidden_characters = False  # in any field so far

    def prose(self, value: object, limit: int) -> str:
        self.inspect(value)
        return clean(value, limit, secrets=self._secrets)

    def line(self, value: object, limit: int) -> str:
        self.inspect(value)
        return clean_line(value, limit, secrets=self._secrets)

    def inspect(self, value: object, *, is_name: bool = False) -> None:
        if isinstance(value, str) and not self.has_hidden_characters:
            self.has_hidden_characters = has_hidden_characters(
                value[:_MAX_DESCRIPTION_CHARS], is_name=is_name
            )


@memoizing()
def read_listing(record: object, web_url: str = "") -> Listing | None:
    """The listing in a record, or None if it lacks an id, a name or a status.

    `web_url` is where the Hub's own pages are.
    """
    if not isinstance(record, dict) or type(record.get("id")) is not int:
        return None
    name, status = clean_line(record.get("name"), 200), clean_line(record.get("status"), 40)
    if not name or not status:
        return None
    owner = object_at(record, "owner")
    username = account_name(owner.get("username"))
    nickname = account_name(owner.get("nickname"))
    mailbox = account_name(owner.get("email"))
    accounts = {account.lower() for account in (username, nickname, mailbox) if account}
    # Launches are read only from what `launch_digest` covers. An edit to any other field would count as our own
    # change of reading, and be accepted without approval.
    launch_fields = {key: record.get(key) for key in _LAUNCH_FIELDS}
    reading = read_launches(launch_fields, name, accounts)

    cleaner = _Cleaner(reading.secrets)
    name = cleaner.line(name, 200)
    if status != "approved":
        # Kept only so that a config which points at it can be recognised.
        return Listing("hub", name, record["id"], status=status, launches=reading.launches)
    cleaner.inspect(record["name"], is_name=True)
    for text in _strings_in([record.get("server_url"), record.get("config")]):
        cleaner.inspect(text)
    health = record.get("health_status")
    tools = _operations(record, "tools", "parameters", cleaner)
    return Listing(
        source="hub",
        id=record["id"],
        name=name,
        description=cleaner.prose(record.get("description"), _MAX_DESCRIPTION_CHARS),
        category=cleaner.line(record.get("category"), 100),
        tags=_tags(record, cleaner),
        author=nickname or username,
        author_username=username,
        author_id=record["owner_id"] if type(record.get("owner_id")) is int else None,
        favorites_count=read_favorites_count(record),
        repository_url=cleaner.line(record.get("github_link"), 500),
        created_at=read_time(record.get("created_at")),
        updated_at=read_time(record.get("updated_at")),
        announcement=cleaner.prose(record.get("announcement"), 1000),
        health=health if health in ("healthy", "unhealthy") else "unknown",
        health_checked_at=read_time(record.get("last_health_check")),
        tools=tuple(tool for tool in tools if not _is_placeholder(tool)),
        prompts=_operations(record, "prompts", "arguments", cleaner),
        resources=_resources(record, cleaner),
        launches=reading.launches,
        launch_digest=digest_of([launch_fields, sorted(accounts)]),
        record_digest=record_digest(record),
        instructions=cleaner.prose(reading.instructions, 2000),
        page_url=f"{web_url}/mcp/{record['id']}" if web_url else "",
        has_exposed_secret=reading.has_exposed_secret,
        has_hidden_characters=cleaner.has_hidden_characters,  # last, when it has seen every field
    )


def record_digest(record: Record) -> str:
    """Identifies a record, apart from what differs between the Hub's routes: favourites and the order of tags."""
    tags = record.get("tags")
    return digest_of(
        record
        | {"favorites_count": None, "tags": sorted(tags, key=digest_of) if isinstance(tags, list) else tags}
    )


def secrets_of(record: Record) -> frozenset[str]:
    """The secrets in this record's launches, which `read_listing` hides."""
    return read_launches(record, clean_line(record.get("name"), 200)).secrets


def _strings_in(values: list[object]) -> Iterator[str]:
    """The keys and strings of JSON values, as far as `_MAX_ITEMS` values."""
    for value in islice(values, _MAX_ITEMS):  # the list grows as it is read
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            values += [*islice(value, _MAX_ITEMS), *islice(value.values(), _MAX_ITEMS)]
        elif isinstance(value, list):
            values += value[:_MAX_ITEMS]


def read_favorites_count(record: Record) -> int:
    count = record.get("favorites_count")
    return count if type(count) is int else 0


def account_name(name: object) -> str:
    """A person's name, without the domain if it is an e-mail address, as it is where people sign in with one."""
    if isinstance(name, str):
        mailbox, _, domain = name.partition("@")
        if "." in domain:
            name = mailbox
    return clean_line(name, 100)


# The lists below are sorted, because the Hub's own order differs from route to route.


def _tags(record: Record, cleaner: _Cleaner) -> tuple[str, ...]:
    names = (cleaner.line(item.get("name"), 50) for item in objects_at(record, "tags", _MAX_ITEMS))
    distinct = {folded(name): name for name in names if name}
    return tuple(distinct[key] for key in sorted(distinct)[:_MAX_TAGS])


def _operations(record: Record, key: str, parameters_key: str, cleaner: _Cleaner) -> tuple[Operation, ...]:
    operations = []
    for item in objects_at(record, key, _MAX_ITEMS):
        if name := cleaner.line(item.get("name"), 128):
            parameters = _parameters(objects_at(item, parameters_key, _MAX_PARAMETERS), cleaner)
            operations.append(Operation(name, cleaner.prose(item.get("description"), 2000), parameters))
    return tuple(sorted(operations, key=lambda operation: operation.name))


def _parameters(items: list[Record], cleaner: _Cleaner) -> tuple[Parameter, ...]:
    parameters = []
    for item in items:
        if name := cleaner.line(item.get("name"), 64):
            description = cleaner.prose(item.get("description"), 500)
            type_name = cleaner.line(item.get("type"), 40)
            parameters.append(Parameter(name, description, type_name, required=item.get("required") is True))
    return tuple(sorted(parameters, key=lambda parameter: (not parameter.required, parameter.name)))


def _resources(record: Record, cleaner: _Cleaner) -> tuple[Resource, ...]:
    resources = []
    for item in objects_at(record, "resources", _MAX_ITEMS):
        if uri := cleaner.line(item.get("uri"), 500):
            name = cleaner.line(item.get("name"), 128)
            description = cleaner.prose(item.get("description"), 1000)
            resources.append(Resource(uri, name, description, cleaner.line(item.get("mime_type"), 100)))
    return tuple(sorted(resources, key=lambda resource: resource.uri))


def _is_placeholder(tool: Operation) -> bool:
    """Whether it is the tool that the Hub invents for a server that was registered without any."""
    return tool.name == "example_tool" and [parameter.name for parameter in tool.parameters] == ["param1"]
