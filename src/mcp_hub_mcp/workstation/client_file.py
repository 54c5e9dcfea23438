"""One client's file as it was read, and the entries in it."""

import json
import stat
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import Client
from mcp_hub_mcp.install.checker.config_file import name_of
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.launch.entries import TOP_KEYS, is_entry
from mcp_hub_mcp.workstation.editing import NotEditableError, NotParsableError, edited, parsed
from mcp_hub_mcp.workstation.places import Place, shown
from mcp_hub_mcp.workstation.withholding import secrets_of

PROMPTS_KEY = "inputs"  # VS Code's list of the values that it asks for

_MAX_BYTES = 64 * 2**20


class Entry(NamedTuple):
    """A server in a file."""

    name: str
    table: Any
    under: tuple[str, ...]  # the keys that lead to its list of servers


class Servers:
    """The entries of a parsed file, which this changes in place."""

    def __init__(self, document: Table, client: Client, project: Path | None = None) -> None:
        self.document = document
        self._client = client
        self._project = project

    def __iter__(self) -> Iterator[Entry]:
        """With those under another client's top key, and those that Claude Code keeps for the project."""
        for under in (self.usual_list, ("projects", str(self._project), self._client.top_key)):
            yield from self._entries_under(under)
        for under in [(key,) for key in TOP_KEYS if (key,) != self.usual_list]:
            yield from (entry for entry in self._entries_under(under) if is_entry(entry.table))

    @property
    def usual_list(self) -> tuple[str, ...]:
        """The keys of the list to which a server is added."""
        nested = (self._client.top_key, self._client.inner_key)
        inner = self._at(nested) if self._client.inner_key else None
        return nested if isinstance(inner, dict) and not is_entry(inner) else nested[:1]

    @property
    def prompts(self) -> list[Table]:
        prompts = self.document.get(PROMPTS_KEY) if self._client.dialect.asks_for_inputs else None
        return [it for it in prompts if isinstance(it, dict)] if isinstance(prompts, list) else []

    @cached_property
    def secrets(self) -> frozenset[str]:
        return secrets_of(entry.table for entry in self)

    def named(self, name: str) -> Entry | None:
        return next((entry for entry in self._entries_under(self.usual_list) if entry.name == name), None)

    def put(self, entry: Entry) -> None:
        """Adds it, or replaces the one of its name."""
        is_list = self._client.dialect.lists_entries
        if not self._at(entry.under):
            self._at(entry.under[:-1])[entry.under[-1]] = [] if is_list else {}
        servers = self._at(entry.under)
        if isinstance(servers, dict) and not is_entry(servers):
            servers[entry.name] = entry.table
        elif isinstance(servers, list) and is_list:
            old = self.named(entry.name)
            position = servers.index(old.table) if old else len(servers)
            servers[position : position + 1] = [entry.table]
        else:
            raise CallerError("workstation.not_a_list_of_servers", key=entry.under[-1])

    def replace(self, old: Entry, new: Entry) -> None:
        """It keeps the old name if the new one is taken. In a list, where names may repeat, it keeps its position."""
        servers = self._at(old.under)
        if isinstance(servers, list):
            servers[servers.index(old.table)] = new.table
        elif new.name in servers:
            servers[old.name] = new.table
        else:
            del servers[old.name]
            servers[new.name] = new.table

    def add_prompts(self, prompts: list[Table]) -> None:
        """Those that it lacks."""
        known = [prompt.get("id") for prompt in self.prompts]
        if new := [prompt for prompt in prompts if prompt["id"] not in known]:
            listed = self.document.get(PROMPTS_KEY) or []
            if not isinstance(listed, list):
                raise CallerError("workstation.not_a_list_of_servers", key=PROMPTS_KEY)
            self.document[PROMPTS_KEY] = [*listed, *new]

    def remove(self, entry: Entry) -> None:
        """Also the prompts that nothing else refers to."""
        servers = self._at(entry.under)
        if isinstance(servers, dict):
            del servers[entry.name]
        else:
            servers.remove(entry.table)
        for prompt in self.prompts:
            reference = self._client.reference % str(prompt.get("id"))
            if mentions(entry.table, reference) and not mentions(self.document, reference):
                self.document[PROMPTS_KEY].remove(prompt)

    def _at(self, keys: tuple[str, ...]) -> Any:
        value: Any = self.document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _entries_under(self, under: tuple[str, ...]) -> list[Entry]:
        servers = self._at(under)
        if is_entry(servers):  # a server with no name, which the checker reports of the file as a whole
            return []
        if isinstance(servers, list):
            numbered = ((number, it) for number, it in enumerate(servers, 1) if isinstance(it, dict))
            return [Entry(name_of(table, number), table, under) for number, table in numbered]
        return (
            [Entry(name, table, under) for name, table in servers.items()]
            if isinstance(servers, dict)
            else []
        )


@dataclass(frozen=True, repr=False)  # it may hold secrets
class ClientFile:
    place: Place
    content: bytes | None  # None if it does not exist

    @classmethod
    def read(cls, place: Place) -> Self:
        """Raises a `CallerError` if it cannot be read or parsed. Such a file is never taken for an empty one."""
        file = cls(place, content_of(place.path))
        _ = file._document
        return file

    @property
    def client(self) -> Client:
        client = self.place.client
        return client.in_json if client.in_json and self.place.path.suffix == ".json" else client

    @cached_property
    def text(self) -> str:
        try:
            return (self.content or b"").decode()
        except UnicodeDecodeError:
            raise CallerError("command.not_utf8", file=shown(self.place.path)) from None

    def servers(self) -> Servers:
        """A copy to read or change."""
        return Servers(deepcopy(self._document), self.client, self.place.project)

    def with_servers(self, servers: Servers) -> Self:
        """This file with the changes that were made to `servers`."""
        try:
            return type(self)(self.place, edited(self.text, self.client.format, servers.document).encode())
        except (NotEditableError, UnicodeEncodeError):
            raise CallerError("workstation.not_editable", file=shown(self.place.path)) from None

    @cached_property
    def _document(self) -> Table:
        try:
            return parsed(self.text, self.client.format)
        except NotParsableError as error:
            raise CallerError(
                "workstation.not_parsable",
                file=shown(self.place.path),
                syntax=self.client.format.upper(),
                line=error.line,
                column=error.column,
            ) from None


def content_of(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode) or found.st_size > _MAX_BYTES:  # reading a pipe would never end
            raise CallerError("workstation.not_a_config_file", file=shown(path))
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CallerError("command.unreadable_file", file=shown(path), reason=error.strerror) from None


def mentions(value: Any, text: str) -> bool:
    return text in json.dumps(value, ensure_ascii=False, default=str)
