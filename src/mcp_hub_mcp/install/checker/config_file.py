"""Finds the entries in a client's file, wherever they were put, and the faults of the file as a whole."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from rapidfuzz.distance import OSA

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.clients import CLIENTS, Client
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.launch import HTTP, SSE, STDIO
from mcp_hub_mcp.launch.addresses import transport_suggested_by
from mcp_hub_mcp.launch.entries import TOP_KEYS, ConfigEntry, is_entry, read_entry
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.syntax import Leniency, Parsed, WrittenNumber, parse
from mcp_hub_mcp.messages import Message

MAX_CHARS = 500_000  # a whole settings file
MAX_SERVERS_CHARS = 20_000  # the part of it that lists servers
MAX_SERVERS = 100

_ABOUT_THE_FILE = ("$schema", "name", "version", "schema")  # top-level keys that are no settings
_MAX_NAMED = 8
# The keys under which an entry has objects of its own that may hold a command or a URL. A variable may too.
_OWN_OBJECT = re.compile(
    r"transport\w*|command|settings|config|o?auth\w*|env\w*|\w*headers|_?meta\w*|[A-Z0-9_]+"
)


@dataclass(frozen=True, slots=True)
class FileEntry:
    """An entry as it stands in the file."""

    name: str
    table: Any
    project: str = ""  # the folder under which Claude Code's ~/.claude.json keeps it
    is_nested: bool = False  # it stands under the client's `inner_key`

    def read(self, client: Client) -> ConfigEntry:
        """Read with this client's own keys before any other spelling of the same field."""
        own_keys = [client.key_for(field) for field in ("type", "url", "headers", "command", "env", "cwd")]
        return read_entry(self.table if isinstance(self.table, dict) else {}, own_keys)


@dataclass
class ConfigFile:
    """A client's config file: its entries, and what is wrong with it apart from them."""

    client: Client
    entries: list[FileEntry] = field(default_factory=list)
    prompts: list[Table] = field(default_factory=list)  # VS Code's `inputs`
    about: Table = field(default_factory=dict)  # its own name, version and schema
    faults: list[Fault] = field(default_factory=list)


def read_config_file(text: str, client: Client | None, *, as_meant: bool = False) -> ConfigFile:
    """Without a `client`, the config's shape must tell which one it is for. May raise `ConfigSyntaxError`.

    Of a key that is repeated, a client reads the last value. `as_meant` keeps what the earlier ones hold too.
    """
    if len(text) > MAX_CHARS:
        raise CallerError("check.too_long", count=MAX_CHARS)
    if not text.strip("\ufeff \t\r\n"):
        raise CallerError("check.empty")
    parsed = parse(text, _joined if as_meant else None)
    client = client or _client_of(parsed)
    client = client.in_json if parsed.format == "json" and client.in_json else client
    file = ConfigFile(client, faults=list(_text_faults(parsed, client)))
    root = parsed.value if isinstance(parsed.value, dict) else {client.top_key: parsed.value}
    if client.dialect.asks_for_inputs:
        _take_prompts(file, root)
    _add_entries(file, root)
    size = len(str([file.prompts, file.about])) + sum(
        len(it.name) + len(str(it.table)) for it in file.entries
    )
    if len(file.entries) > MAX_SERVERS or size > MAX_SERVERS_CHARS:
        raise _too_many()
    return file


def _joined(pairs: Iterable[tuple[Any, Any]]) -> Table:
    """Under a repeated key, two entries are both kept and two other objects are merged. Otherwise the last counts."""
    table: Table = {}
    for key, value in pairs:
        earlier = table.get(key)
        if _lists_objects(earlier) and _lists_objects(value):  # Continue's servers, or VS Code's inputs
            table[key] = [*(item for item in table[key] if item not in value), *value]
        elif not isinstance(earlier, dict) or not isinstance(value, dict) or earlier == value:
            table[key] = value
        elif is_entry(earlier) and is_entry(value):
            table[key] = value  # it is the one that the client knows by this name
            table[_free_name(str(key), table)] = earlier
        else:
            table[key] = _joined([*earlier.items(), *value.items()])
    return table


def _lists_objects(value: Any) -> bool:
    return isinstance(value, list) and len(value) <= MAX_SERVERS and all(isinstance(it, dict) for it in value)


def _free_name(name: str, taken: Collection[str]) -> str:
    if len(taken) > 10 * MAX_SERVERS:
        raise _too_many()
    return next(free for number in count(2) if (free := f"{name}-{number}") not in taken)


def _together(some: Table, others: Table) -> Table:
    """The entries of both. Where two differ under one name, that of `others` keeps the name."""
    entries = some | others
    for name, table in some.items():
        if entries[name] != table:
            entries[_free_name(name, entries)] = table
    return entries


def _text_faults(parsed: Parsed, client: Client) -> Iterator[Fault]:
    refused = [it for it in parsed.leniencies if it not in (client.accepts or ())]
    is_json_for_yaml = parsed.format == "json" and client.format == "yaml"  # JSON is YAML too
    if parsed.format != client.format and not is_json_for_yaml:
        yield Fault(
            "error",
            Message(
                "check.wrong_format",
                client=client.title,
                wanted=client.format.upper(),
                given=parsed.format.upper(),
            ),
        )
    elif refused and client.accepts is None:
        yield Fault("warning", Message("check.may_not_accept", client=client.title, refused=_either(refused)))
    elif refused:
        yield Fault("error", Message("check.does_not_accept", client=client.title, refused=_either(refused)))
    if "comments" in parsed.leniencies:
        yield Fault("note", Message("check.comments_left_out"))
    if parsed.has_bom and "byte_order_mark" not in (client.accepts or ()):
        yield Fault("warning", Message("check.byte_order_mark"))
    if parsed.has_odd_spaces:
        yield Fault("error", Message("check.invisible_spaces"))
    for key in list(dict.fromkeys(parsed.repeated_keys))[:MAX_SERVERS]:
        yield Fault("warning", Message("check.duplicate_key", key=quoted(key)))


def _either(leniencies: list[Leniency]) -> Message:
    if len(leniencies) > 1:
        return Message("check.comments_or_commas")
    return Message("check.comments") if leniencies == ["comments"] else Message("check.trailing_commas")


def _take_prompts(file: ConfigFile, root: Table) -> None:
    """Takes VS Code's `inputs` out of `root`, also where they stand among the servers or under `mcp`."""
    holders = [it for key, it in root.items() if key in TOP_KEYS and isinstance(it, dict)]
    for holder in (root, *holders):
        if "inputs" not in holder or is_entry(holder["inputs"]):
            continue
        given = holder.pop("inputs")
        prompts = [it for it in (given if isinstance(given, list) else [given]) if isinstance(it, dict)]
        file.prompts += prompts
        if given and (holder is not root or prompts != given):
            file.faults.append(Fault("error", Message("check.misplaced_inputs")))


def _with_inner_entries_beside(entries: Table, file: ConfigFile) -> Table:
    """A server that was pasted before the closing brace of another becomes that one's neighbour."""
    found: Table = {}

    def without_inner_entries(table: Any, name: str, *, is_env: bool = False) -> Any:
        if not isinstance(table, dict):
            return table
        rest = dict(table)
        for key, value in table.items():
            is_list = key in TOP_KEYS and _holds_entries(value)
            if key == "env":  # the end of its last line is as likely a place
                rest[key] = without_inner_entries(value, name, is_env=True)
            is_server = not _OWN_OBJECT.fullmatch(key) and is_entry(value) and _is_surely_a_server(value)
            if not is_list and not (is_server and (is_env or _is_no_setting_of(table, value))):
                continue
            del rest[key]
            file.faults.append(
                Fault("error", Message("check.entry_inside", key=quoted(key), name=quoted(name)))
            )
            for inner_name, entry in (value if is_list else {key: value}).items():
                taken = {*entries, *found}
                found[_free_name(inner_name, taken) if inner_name in taken else inner_name] = entry
        return rest

    outer = {name: without_inner_entries(table, name) for name, table in entries.items()}
    return {name: table for name, table in outer.items() if table != {} or not entries[name]} | found


def _is_no_setting_of(outer: Table, inner: Table) -> bool:
    """Whether `inner` names a server of its own. The client would run an `install` or a `healthCheck` that we moved."""
    ours, theirs = read_entry(inner).launch, read_entry(outer).launch
    package = invocation_of(ours).package
    is_other_package = package not in ("", invocation_of(theirs).package)
    return not is_entry(outer) or is_other_package or bool(ours.url and transport_suggested_by(ours.url))


def _add_entries(file: ConfigFile, root: Table) -> None:
    client = file.client
    tops = [key for key, value in root.items() if _is_top_key(key, value, client)]
    if len(tops) > MAX_SERVERS:
        raise _too_many()
    entries: Table = {}
    settings: list[str] = []  # the keys of all that is not about servers
    for key in sorted(tops, key=lambda key: key == client.top_key):
        if key != client.top_key:
            where = Message("check.from_under", key=quoted(key)) if key == "mcp" else quoted(key)
            file.faults.append(
                Fault(
                    "error",
                    Message("check.wrong_top_key", client=client.title, top_key=client.top_key, where=where),
                )
            )
        listed = root[key]
        if key == client.top_key and client.inner_key and _has_inner_list(listed, client.inner_key):
            file.entries += [
                FileEntry(name, table, is_nested=True) for name, table in listed[client.inner_key].items()
            ]
            beside = {name: table for name, table in listed.items() if name != client.inner_key}
            listed = {name: table for name, table in beside.items() if is_entry(table)}
            settings += [f"{key}.{name}" for name in beside if name not in listed]
        entries = _together(entries, _entries_under(key, listed, file))

    projects = root["projects"] if isinstance(root.get("projects"), dict) else {}
    for folder, project in projects.items():
        if isinstance(project, dict) and isinstance(project.get(client.top_key), dict):
            file.entries += [
                FileEntry(name, table, folder) for name, table in project[client.top_key].items()
            ]

    if not tops and is_entry(root):
        stray = {name_of(root): root}
    else:
        rest = {key: value for key, value in root.items() if key not in tops}
        file.about = {
            key: rest.pop(key) for key in _ABOUT_THE_FILE if isinstance(rest.get(key), str | int | float)
        }
        file.about |= {key: it.digits for key, it in file.about.items() if isinstance(it, WrittenNumber)}
        stray = {key: value for key, value in rest.items() if is_entry(value)}
        # Beside servers or settings, something else with a `command` or a `url` is likely a setting.
        if entries or file.entries or stray != rest:
            stray = {key: value for key, value in stray.items() if _is_surely_a_server(value)}
        settings += [key for key in rest if key not in stray]
    if settings:
        file.faults.append(Fault("note", Message("check.other_settings_left_out", names=_named(settings))))
    if stray:
        message = Message("check.entries_outside", top_key=client.top_key, names=_named(list(stray)))
        file.faults.append(Fault("error", message))
    entries = _with_inner_entries_beside(_together(stray, entries), file)
    file.entries[:0] = [FileEntry(name, table) for name, table in entries.items()]
    if not file.entries:
        file.faults.append(Fault("error", Message("check.no_servers", top_key=client.top_key)))


def _named(keys: list[str]) -> str:
    return ", ".join([*map(quoted, keys[:_MAX_NAMED]), *(["…"] if len(keys) > _MAX_NAMED else [])])


def _is_surely_a_server(table: Table) -> bool:
    launch = read_entry(table).launch
    if launch.command:
        return (
            bool(launch.args or launch.env) or table.get("type") == STDIO or "mcp" in launch.command.lower()
        )
    return bool(launch.headers or transport_suggested_by(launch.url)) or launch.transport in (HTTP, SSE)


def _is_top_key(key: str, value: Any, client: Client) -> bool:
    """Whether servers were put under this key, rightly or not."""
    spelling = re.sub(r"[\W_]", "", key).lower().removesuffix("s")
    if spelling in ("mcp", "extension") and key != client.top_key:  # other clients keep settings under these
        return _holds_entries(value) or (isinstance(value, dict) and _holds_entries(value.get("servers")))
    if OSA.distance(spelling, "mcpserver", score_cutoff=2) <= 2 and _holds_entries(value):
        return True
    return spelling in {known.replace("_", "").lower().removesuffix("s") for known in TOP_KEYS}


def _entries_under(key: str, listed: Any, file: ConfigFile) -> Table:
    client = file.client
    while isinstance(listed, dict) and (
        inner := next((it for it in TOP_KEYS if _holds_entries(listed.get(it))), "")
    ):
        if key == client.top_key:
            file.faults.append(Fault("error", Message("check.nested_config", key=key)))
        listed = _together({name: table for name, table in listed.items() if name != inner}, listed[inner])
    if isinstance(listed, list):
        if not client.dialect.lists_entries:
            file.faults.append(Fault("error", Message("check.list_for_map", top_key=client.top_key)))
        if len(listed) > MAX_SERVERS:
            raise _too_many()
        entries: Table = {}
        for number, table in enumerate(listed, 1):
            name = name_of(table, number)
            if name in entries:
                file.faults.append(Fault("warning", Message("check.duplicate_name", name=quoted(name))))
                name = _free_name(name, entries)
                table = table | {"name": name} if isinstance(table, dict) else table
            entries[name] = table
        return entries
    if is_entry(listed):
        file.faults.append(Fault("error", Message("check.unnamed_entry", top_key=client.top_key)))
        return {name_of(listed): listed}
    if client.dialect.lists_entries and listed:
        file.faults.append(Fault("error", Message("check.map_for_list", top_key=client.top_key)))
    if listed and not isinstance(listed, dict):
        file.faults.append(Fault("error", Message("check.holds_no_entries", key=quoted(key))))
    return listed if isinstance(listed, dict) else {}


def _has_inner_list(listed: Any, inner_key: str) -> bool:
    return (
        isinstance(listed, dict)
        and isinstance(listed.get(inner_key), dict)
        and not is_entry(listed[inner_key])
    )


def _holds_entries(value: Any) -> bool:
    return isinstance(value, dict) and not is_entry(value) and any(map(is_entry, value.values()))


def name_of(table: Any, number: int = 0) -> str:
    name = table.get("name") if isinstance(table, dict) else None
    return name if isinstance(name, str) else f"server-{number}" if number else "server"


def _client_of(parsed: Parsed) -> Client:
    """The client that the format and top key point to. VS Code stands for Visual Studio too, which copies it."""
    root = parsed.value if isinstance(parsed.value, dict) else {}
    in_format = [row for row in CLIENTS.values() if row.format == parsed.format]
    fitting = [row for row in in_format if row.top_key in root] or in_format
    if len({type(row.dialect) for row in fitting}) > 1 or len(fitting) > 2:
        ids = ", ".join(row.id for row in fitting)
        raise CallerError("check.which_client", ids=ids)
    return fitting[0]


def _too_many() -> CallerError:
    return CallerError("check.too_many_servers", servers=MAX_SERVERS, characters=MAX_SERVERS_CHARS)
