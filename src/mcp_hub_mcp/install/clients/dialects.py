"""What some clients do that a row of data cannot say."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

from mcp_hub_mcp.launch import PLACEHOLDER, Input, Launch
from mcp_hub_mcp.launch.entries import ConfigEntry
from mcp_hub_mcp.launch.faults import Fault
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.urls import parse_url

Table = dict[str, Any]


class Dialect:
    """The behaviour that most clients share. A subclass overrides what its client does otherwise."""

    asks_for_inputs = False  # it prompts for each value that its file lists under `inputs`
    lists_entries = False  # under its top key is a list of entries with a `name`, instead of a map
    refuses_misplaced_keys = False
    reads_disabled = True
    keeps_remote_env = False  # a remote entry has variables, for its headers to refer to
    list_settings: tuple[str, ...] = ("alwaysAllow", "autoApprove", "disabledTools", "tools")

    def how_to_supply(self, name: str, client: str) -> Message:
        """Where the user keeps the value of a variable that the file refers to."""
        return Message("config.set_variable", name=name, client=client)

    def by_name(self, launch: Launch) -> tuple[Launch, Table]:
        """Keys that name a secret's variable, and `launch` less the inputs that those keys take care of."""
        return launch, {}

    def entry(self, name: str, entry: Table) -> Table:
        return entry

    def document(self, top_key: str, entries: Table, prompts: Sequence[Table]) -> Table:
        return {top_key: entries}

    def entry_key(self, name: str) -> str:
        """`name`, or the nearest one that the client allows."""
        return name

    def is_built_in(self, entry: ConfigEntry) -> bool:
        """Whether an entry with no command and no address is in order."""
        return False

    def faults(self, entry: ConfigEntry) -> Iterator[Fault]:
        yield from ()

    def refused_keys(self, table: Mapping[str, Any]) -> Iterator[str]:
        """The keys of an entry, as it is written, for which the client loads none of the file."""
        yield from ()

    def mended(self, settings: Table) -> Table:
        """An entry's other keys, with those that `refused_keys` names put right or left out."""
        return settings

    def link(self, name: str, entry: Table) -> str:
        """An install link that no template can make."""
        return ""


class Roo(Dialect):
    """It holds the whole file against a schema, before it expands any variable."""

    list_settings = (*Dialect.list_settings, "watchPaths")

    _LISTS = ("alwaysAllow", "disabledTools", "watchPaths")

    def refused_keys(self, table: Mapping[str, Any]) -> Iterator[str]:
        checks: dict[str, Callable[[Any], bool]] = {
            "disabled": lambda it: isinstance(it, bool),
            "timeout": lambda it: type(it) in (int, float) and 1 <= it <= 3600,
            **dict.fromkeys(self._LISTS, _is_list_of_strings),
        }
        is_local = bool(table.get("command")) or "url" not in table
        if is_local:
            checks |= {
                "type": lambda it: it == "stdio",
                "command": lambda it: isinstance(it, str) and it != "",
                "args": _is_list_of_strings,
                "cwd": lambda it: isinstance(it, str),
                "env": _is_map_of_strings,
            }
        else:
            checks |= {
                "type": lambda it: it in ("sse", "streamable-http"),
                "url": _is_url,
                "headers": _is_map_of_strings,
            }
        if "command" not in table and "url" not in table:
            yield next((key for key in table if key not in checks and "://" in str(table[key])), "command")
            return
        forbidden = ("url", "headers") if is_local else ("command", "args", "env")
        yield from (
            key for key, it in table.items() if key in forbidden or (key in checks and not checks[key](it))
        )

    def mended(self, settings: Table) -> Table:
        mended: Table = {}
        for key, value in settings.items():
            if key == "disabled":
                mended[key] = str(value).lower() not in ("false", "0", "no", "off", "")
            elif key in self._LISTS and isinstance(value, list):
                mended[key] = [item for item in value if isinstance(item, str)]
            elif key not in self._LISTS and (key != "timeout" or type(value) in (int, float)):
                mended[key] = value
        return mended


class VSCode(Dialect):
    asks_for_inputs = True

    def how_to_supply(self, name: str, client: str) -> Message:
        return Message("config.client_asks", client=client)

    def document(self, top_key: str, entries: Table, prompts: Sequence[Table]) -> Table:
        return {top_key: entries, "inputs": list(prompts)} if prompts else {top_key: entries}


class Zed(Dialect):
    def is_built_in(self, entry: ConfigEntry) -> bool:
        return "settings" in entry.settings  # an extension brings its own command

    def faults(self, entry: ConfigEntry) -> Iterator[Fault]:
        if entry.keys.get("command") == "command.path":
            yield Fault("warning", Message("check.zed_command_object"))
        elif entry.launch.command and "args" not in entry.keys:
            yield Fault("error", Message("check.zed_needs_args"))


class OpenCode(Dialect):
    list_settings = ()

    def is_built_in(self, entry: ConfigEntry) -> bool:
        return set(entry.settings) in (
            {"enabled"},
            {"disabled"},
        )  # it switches a server of another file on or off

    def faults(self, entry: ConfigEntry) -> Iterator[Fault]:
        if entry.launch.command and "type" not in entry.keys:
            yield Fault("error", Message("check.opencode_needs_type"))


class Codex(Dialect):
    """It expands nothing, but some of its keys name a variable."""

    refuses_misplaced_keys = True
    reads_disabled = False
    list_settings = ("enabled_tools", "disabled_tools", "scopes")

    def is_built_in(self, entry: ConfigEntry) -> bool:
        """Codex merges its files key by key, so a project's may only adjust a server that the user's defines."""
        adjustments = {
            "enabled",
            "required",
            "startup_timeout_sec",
            "tool_timeout_sec",
            "tools",
            *self.list_settings,
        }
        return bool(entry.settings) and not entry.keys and entry.settings.keys() <= adjustments

    def by_name(self, launch: Launch) -> tuple[Launch, Table]:
        keys: Table = {}
        env, headers = dict(launch.env), dict(launch.headers)
        if names := _own_secret_variables(launch):
            keys["env_vars"] = names
            env = {key: value for key, value in env.items() if key not in names}
        for header, value in launch.headers.items():
            is_bearer = header.lower() == "authorization" and value.startswith("Bearer ")
            if item := _secret_input(launch, value.removeprefix("Bearer ") if is_bearer else value):
                if is_bearer:
                    keys["bearer_token_env_var"] = item.name
                else:
                    keys.setdefault("env_http_headers", {})[header] = item.name
                del headers[header]
        return replace(launch, env=env, headers=headers), keys

    def entry_key(self, name: str) -> str:
        is_allowed = re.fullmatch(r"[\w:@/.-]+", name, re.ASCII)
        return name if is_allowed else "-".join(re.findall(r"\w+", name, re.ASCII)) or "server"

    def faults(self, entry: ConfigEntry) -> Iterator[Fault]:
        if entry.settings.get("disabled") is True:
            yield Fault("warning", Message("check.codex_ignores_disabled"))


class Goose(Dialect):
    """It looks up the variables that `env_keys` lists, and expands those in headers."""

    keeps_remote_env = True

    def by_name(self, launch: Launch) -> tuple[Launch, Table]:
        names = _own_secret_variables(launch)
        env = {key: value for key, value in launch.env.items() if key not in names}
        in_headers = {name for value in launch.headers.values() for name in PLACEHOLDER.findall(value)}
        named = [item for item in launch.inputs if item.secret and item.name in in_headers]
        inputs = tuple(item for item in launch.inputs if item not in named)
        names += [item.name for item in named]
        return replace(launch, env=env, inputs=inputs), {"env_keys": names} if names else {}

    def entry(self, name: str, entry: Table) -> Table:
        return {"name": name, "enabled": True} | entry

    def is_built_in(self, entry: ConfigEntry) -> bool:
        return entry.type in ("builtin", "platform", "frontend", "inline_python")

    def faults(self, entry: ConfigEntry) -> Iterator[Fault]:
        if entry.launch.command and "type" not in entry.keys:
            yield Fault("error", Message("check.goose_needs_type"))
        known = [name for it in entry.misplaced.values() if isinstance(it, list | Mapping) for name in it]
        names = {name for value in entry.launch.headers.values() for name in PLACEHOLDER.findall(value)}
        if unlisted := tuple(Input(name) for name in sorted(names) if name not in known):
            message = Message("check.goose_env_keys")
            yield Fault("error", message, lambda launch: replace(launch, inputs=launch.inputs + unlisted))

    def link(self, name: str, entry: Table) -> str:
        if entry.keys() & {"envs", "env_keys", "headers"}:
            return ""
        if "uri" in entry:
            query = [("url", entry["uri"]), ("type", entry["type"])]
        elif entry["cmd"] in ("npx", "uvx", "docker", "jbang"):  # the only ones that it accepts from a link
            query = [("cmd", entry["cmd"]), *(("arg", arg) for arg in entry["args"])]
        else:
            return ""
        query += [("id", name), ("name", name), ("description", name)]
        return "goose://extension?" + urlencode(query, quote_via=quote)


class Continue(Dialect):
    lists_entries = True

    def how_to_supply(self, name: str, client: str) -> Message:
        return Message("config.continue_env_file", name=name)

    def is_built_in(self, entry: ConfigEntry) -> bool:
        return "uses" in entry.settings  # a block from Continue's own hub

    def document(self, top_key: str, entries: Table, prompts: Sequence[Table]) -> Table:
        servers = [{"name": name} | entry for name, entry in entries.items()]
        return {"name": "MCP servers", "version": "0.0.1", "schema": "v1", top_key: servers}


def _is_list_of_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_map_of_strings(value: object) -> bool:
    return isinstance(value, dict) and _is_list_of_strings(list(value.values()))


def _is_url(value: object) -> bool:
    """Whether JavaScript's `new URL` takes it. To that, `localhost:8000` is a scheme and a path."""
    if not isinstance(value, str) or not re.match(r"\s*+[A-Za-z][A-Za-z0-9+.-]*+:", value):
        return False
    url = parse_url(value.strip())
    has_host = re.fullmatch(r"\[[\da-fA-F:.]+\]|[^\s:<>\[\]^|%]+", url.host) is not None
    has_port = re.fullmatch(r"\d{0,5}", url.port, re.ASCII) is not None and int(url.port or 0) <= 65535
    return not url.scheme or (has_host and has_port)


def _secret_input(launch: Launch, text: str) -> Input | None:
    """The secret input NAME, if `text` is exactly `${NAME}`."""
    return next((item for item in launch.inputs if item.secret and text == "${" + item.name + "}"), None)


def _own_secret_variables(launch: Launch) -> list[str]:
    """The secret variables that are only passed through, as in `TOKEN: ${TOKEN}`."""
    return [
        key
        for key, value in launch.env.items()
        if (item := _secret_input(launch, value)) and item.name == key
    ]
