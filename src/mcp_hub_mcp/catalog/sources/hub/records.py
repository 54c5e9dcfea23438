"""Translates the Hub's JSON into the catalog's model. Any field may be null, missing or of the wrong type."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from mcp_hub_mcp.catalog.model import Listing, Operation, Parameter, Resource
from mcp_hub_mcp.catalog.sources.fields import digest_of, read_time
from mcp_hub_mcp.catalog.sources.hub.launches import read_launches
from mcp_hub_mcp.redaction import clean, has_hidden_characters
from mcp_hub_mcp.runtime.thread_pools import check_deadline

Record = dict[str, Any]
CleanText = Callable[[object, int], str]  # makes a field safe to show, and cuts it to a length

_MAX_DESCRIPTION_CHARS = 100_000  # all of it is searched; results show far less
_MAX_TAGS = 50
_MAX_ITEMS = 5000  # of tools, prompts or resources
_MAX_PARAMETERS = 1000
_LAUNCH_FIELDS = ("name", "protocol", "server_url", "config", "description", "github_link")


def read_listing(record: object, web_url: str = "") -> Listing | None:
    """The listing in a record, or None if it lacks an id, a name or a status.

    `web_url` is where the Hub's own pages are.
    """
    if not isinstance(record, dict) or type(record.get("id")) is not int:
        return None
    name, status = clean(record.get("name"), 200), clean(record.get("status"), 40)
    if not name or not status:
        return None
    owner = record["owner"] if isinstance(record.get("owner"), dict) else {}
    username = account_name(owner.get("username"))
    nickname = account_name(owner.get("nickname"))
    mailbox = account_name(owner.get("email"))
    accounts = {account.lower() for account in (username, nickname, mailbox) if account}
    # It is given nothing that the digest leaves out, or an edit there would be accepted unseen.
    launch_fields = {key: record.get(key) for key in _LAUNCH_FIELDS}
    reading = read_launches(launch_fields, name, accounts)

    originals = list(_strings_in([record.get("server_url"), record.get("config")]))

    def text(value: object, limit: int) -> str:
        """A secret that was found in the launches is hidden wherever else the record repeats it."""
        if isinstance(value, str):
            originals.append(value)
        return clean(value, limit, secrets=reading.secrets)

    name = text(name, 200)
    if status != "approved":
        # Kept only so that a config which points at it can be recognised.
        return Listing("hub", name, record["id"], status=status, launches=reading.launches)
    health = record.get("health_status")
    tools = _operations(record, "tools", "parameters", text)
    return Listing(
        source="hub",
        id=record["id"],
        name=name,
        description=text(record.get("description"), _MAX_DESCRIPTION_CHARS),
        category=text(record.get("category"), 100),
        tags=_tags(record, text),
        author=nickname or username,
        author_username=username,
        author_id=record["owner_id"] if type(record.get("owner_id")) is int else None,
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
        launch_digest=digest_of([launch_fields, sorted(accounts)]),
        instructions=text(reading.instructions, 2000),
        page_url=f"{web_url}/mcp/{record['id']}" if web_url else "",
        has_exposed_secret=reading.has_exposed_secret,
        # Last, when `text` has seen every field.
        has_hidden_characters=has_hidden_characters(
            str(record["name"])[:_MAX_DESCRIPTION_CHARS], is_name=True
        )
        or any(has_hidden_characters(it[:_MAX_DESCRIPTION_CHARS]) for it in originals),
    )


def secrets_of(record: Record) -> frozenset[str]:
    """What `read_listing` hides of this record."""
    return read_launches(record, clean(record.get("name"), 200)).secrets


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
