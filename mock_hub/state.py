"""The Hub's tables, and how a state file or a plain catalog fills them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from mock_hub.files import Record, load, records

_HUB_OPENED_AT = datetime(2025, 9, 1, 9, tzinfo=UTC)

# What the Hub stores for a server that was registered without tools.
EXAMPLE_TOOL = {
    "name": "example_tool",
    "description": "Example tool extracted from GitHub",
    "parameters": [{"name": "param1", "description": "Example parameter"}],
}


@dataclass
class State:
    """The Hub's tables. Users and servers are keyed by id."""

    users: dict[int, Record] = field(default_factory=dict)
    servers: dict[int, Record] = field(default_factory=dict)
    tags: list[Record] = field(default_factory=list)
    favorites: list[Record] = field(default_factory=list)
    comments: list[Record] = field(default_factory=list)


def load_state(source: object) -> State:
    """The state in a JSON file or value: the Hub's tables, or a plain list of servers."""
    return load(source, _build, 'an object with "servers" and "users", or a list of servers')


def sample_user(user_id: int, username: str, nickname: str) -> Record:
    return {
        "id": user_id,
        "username": username,
        "email": f"{username}@example.com",
        "nickname": nickname,
        "is_admin": "user",
        "avatar_url": None,
        "created_at": _timestamp(_HUB_OPENED_AT),
    }


def register(catalog: list[Record]) -> State:
    """The state after each entry was registered with the Hub: ids for every row, and defaults for the rest."""
    ids: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    tags: dict[str, Record] = {}

    def row(table: str, given: Record, **defaults: object) -> Record:
        kept = {key: given.get(key, default) for key, default in defaults.items()}
        return {
            "id": next(ids[table]),
            "name": given["name"],
            "description": given.get("description"),
            **kept,
        }

    def tool(given: Record) -> Record:
        parameters = [
            row("parameter", each, type=None, required=False) for each in given.get("parameters") or []
        ]
        return row("tool", given) | {"parameters": parameters}

    def prompt(given: Record) -> Record:
        arguments = [row("argument", each, required=False) for each in given.get("arguments") or []]
        return row("prompt", given) | {"arguments": arguments}

    def server(position: int, given: Record) -> Record:
        if "name" not in given:
            raise ValueError(f"server {position} has no name")
        names = given.get("tags") or []
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError(f"the tags of server {position} are not a list of strings")
        defaults = {
            "id": position,
            "name": given["name"],
            "github_link": "",
            "description": "",
            "category": None,
            "status": "approved",
            "protocol": "stdio",
            "server_url": None,
            "config": None,
            "owner_id": 1,
            "created_at": _timestamp(_HUB_OPENED_AT + timedelta(minutes=position)),
            "updated_at": None,
            "announcement": None,
            "health_status": "unknown",
            "last_health_check": None,
        }
        return {key: given.get(key, default) for key, default in defaults.items()} | {
            "tools": [tool(each) for each in given.get("tools") or [EXAMPLE_TOOL]],
            "prompts": [prompt(each) for each in given.get("prompts") or []],
            "resources": [
                row("resource", each, uri="", mime_type=None) for each in given.get("resources") or []
            ],
            "tags": [dict(tags.setdefault(name, {"id": len(tags) + 1, "name": name})) for name in names],
        }

    servers = _by_id([server(position, given) for position, given in enumerate(catalog, 1)], "servers")
    return State({1: sample_user(1, "sample.owner", "Sample Owner")}, servers, list(tags.values()))


def _build(value: Any) -> State:
    if not isinstance(value, dict):
        return register(records(value, "the top level"))
    return State(
        servers=_by_id(value["servers"], "servers"),
        users=_by_id(value.get("users", []), "users"),
        **{table: records(value.get(table, []), table) for table in ("tags", "favorites", "comments")},
    )


def _by_id(rows: object, table: str) -> dict[int, Record]:
    indexed: dict[int, Record] = {}
    for record in records(rows, table):
        if not isinstance(record["id"], int) or record["id"] in indexed:
            raise ValueError(f"id {record['id']!r} in {table} is repeated or not an integer")
        indexed[record["id"]] = record
    return indexed


def _timestamp(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
