"""The one reader of config entries, in every client's spelling and with the slips that people make.

It knows no client. It gives the launch that was meant, and says how it was written, which the checker then
holds against what a client reads.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, time
from functools import lru_cache
from typing import Any

from rapidfuzz.distance import OSA

from mcp_hub_mcp.launch.addresses import transport_named, with_scheme, without_punctuation
from mcp_hub_mcp.launch.command_lines import is_command_line, leading_variables, split_words
from mcp_hub_mcp.launch.model import HTTP, SSE, STDIO, Input, Launch
from mcp_hub_mcp.launch.runners import Invocation, invocation_of, is_runner
from mcp_hub_mcp.launch.syntax import WrittenNumber
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import clean, visible
from mcp_hub_mcp.redaction.shapes import looks_like_a_password, random_spans
from mcp_hub_mcp.runtime.unicode import normalized
from mcp_hub_mcp.urls import parse_url

TOP_KEYS = ("mcpServers", "servers", "context_servers", "mcp_servers", "mcp", "extensions")

# Our name for each field, and the keys that clients and people write for it.
_SPELLINGS = {
    "type": ("type", "transport", "transportType", "protocol"),
    "url": ("url", "serverUrl", "httpUrl", "server_url", "baseUrl", "uri", "endpoint"),
    "headers": ("headers", "http_headers", "httpHeaders", "header"),
    "command": ("command", "cmd", "command.path"),
    "args": ("args", "arguments"),
    "env": ("env", "environment", "envs"),
    "cwd": ("cwd", "working_directory", "workingDirectory"),
    # With these, Codex and Goose name a variable instead of giving its value.
    "env_names": ("env_vars", "env_keys"),
    "header_names": ("env_http_headers",),
    "token_name": ("bearer_token_env_var",),
    "token": ("bearer_token",),
}
_FIELDS = {key.lower(): field for field, keys in _SPELLINGS.items() for key in keys}
_OFTEN_MISSPELT = {
    "command": ("command",),
    "args": ("args", "arguments"),
    "env": ("env", "environment"),
    "headers": ("headers",),
    "url": ("url",),
    "type": ("type",),
}
_NESTING_KEYS = ("transport", "command", "requestOptions")
_LOCAL_FIELDS = ("command", "args", "env", "cwd", "env_names")
_REMOTE_FIELDS = ("url", "headers", "header_names", "token_name", "token")
_ESCAPES = str.maketrans({"\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


@dataclass(frozen=True, slots=True)
class ConfigEntry:
    """One server of a config: the launch that was meant, and how it was written."""

    table: Mapping[str, Any]  # as written
    launch: Launch  # its transport is empty if it has no command and states none
    keys: Mapping[str, str]  # for each field that it has, the key as written: "serverUrl", "transport.url"
    type: object  # as written
    slips: tuple[Message, ...]  # mistakes in how it is written, already repaired in `launch`
    misplaced: Mapping[str, Any]  # what was left out, as it belongs to the other kind of entry
    command_is_list: bool
    lacks_scheme: bool
    settings: Mapping[str, Any]  # every other key, such as `timeout`


def is_entry(value: object) -> bool:
    """Whether this describes one server, rather than holds some."""
    if not isinstance(value, Mapping):
        return False
    fields = ((_field_of(key) or misspelt_field(key, item), item) for key, item in _flattened(value).items())
    return any(field in ("command", "url") and isinstance(item, str | list) for field, item in fields)


def missing_key(value: object) -> str:
    """For a bare address or a runner's line in the place of an entry, the key that it lacks.

    Empty for any other text, which may be a remark or a password.
    """
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "url" if parse_url(text).scheme else "command" if is_runner(text.partition(" ")[0]) else ""


def read_entry(table: Mapping[str, Any], preferred: Collection[str] = ()) -> ConfigEntry:
    """Reads one entry, whatever it holds.

    Where a field is spelled in two ways, a `preferred` key counts, and the other is left among the settings.
    """
    return _Reader(table, preferred).read()


class _Reader:
    """Sorts an entry's keys into fields and settings, then reads each field and notes the slips in it."""

    def __init__(self, table: Mapping[str, Any], preferred: Collection[str]) -> None:
        self._table = table
        self._keys: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self._slips: list[Message] = []
        flat = _flattened(table)
        for key in sorted(flat, key=lambda key: key not in preferred):
            if (field := _field_of(key)) and field not in self._keys:
                self._keys[field], self._values[field] = key, flat.pop(key)
        for key in list(flat):
            if (field := misspelt_field(key, flat[key])) and not self._values.get(field):
                self._keys[field], self._values[field] = key, flat.pop(key)
        self._take_from_env()
        self._loose = self._take_loose_pairs(flat)
        self._settings: dict[str, Any] = {}
        for key, value in flat.items():
            if key.startswith("requestOptions."):
                self._settings.setdefault("requestOptions", {})[key.partition(".")[2]] = value
            elif value != "" or not _field_of(key):
                inner = key.removeprefix("transport.").removeprefix("command.")
                self._settings[key if inner != key and inner in table else inner] = value

    def read(self) -> ConfigEntry:
        values = self._values
        stated = transport_named(values.get("type")) or (HTTP if self._keys.get("url") == "httpUrl" else "")
        misplaced = self._take_misplaced(stated)
        cleaned_url, url = self._url()
        variables, words = self._command()
        command, *args = words or [""]
        launch = Launch(
            STDIO if command else stated,
            url=url,
            headers=self._loose["headers"] | self._pairs("headers"),
            command=command,
            args=tuple(args),
            env=self._loose["env"] | variables | self._pairs("env"),
            cwd=self._string(values.get("cwd", ""), "cwd"),
        )
        return ConfigEntry(
            table=self._table,
            launch=self._with_named_variables(self._with_runner_words_apart(launch)),
            keys=self._keys,
            type=values.get("type"),
            slips=tuple(dict.fromkeys(self._slips)),
            misplaced=misplaced,
            command_is_list=isinstance(values.get("command"), list),
            lacks_scheme=url != cleaned_url,
            settings=self._settings,
        )

    def _take_from_env(self) -> None:
        """Finds `args` among the variables, where TOML puts a line below `[….env]`, and an `env` pasted into `env`."""
        env = self._values.get("env")
        if not isinstance(env, Mapping):
            return
        env = self._values["env"] = dict(env)
        if isinstance(env.get("args"), list) and "args" not in self._keys:
            self._keys["args"], self._values["args"] = "args", env.pop("args")
            self._slips.append(Message("launch.among_variables", key="args"))
        if isinstance(env.get("env"), Mapping):
            self._values["env"] = dict(env.pop("env")) | env
            self._slips.append(Message("launch.among_variables", key="env"))

    def _take_loose_pairs(self, flat: dict[str, Any]) -> dict[str, dict[str, str]]:
        """Removes the variables and headers that stand beside `env` or `headers`, and returns them by field."""
        loose: dict[str, dict[str, str]] = {"env": {}, "headers": {}}
        for key in list(flat):
            field = loose_field(key, flat[key])
            is_of_other_kind = self._values.get("url" if field == "env" else "command")
            given = self._values.get(field)
            if field and not is_of_other_kind and not (isinstance(given, Mapping) and key in given):
                loose[field][key] = flat.pop(key)
                self._slips.append(Message("launch.loose_pair", key=clean(key, 60), field=field))
        return loose

    def _take_misplaced(self, transport: str) -> dict[str, Any]:
        """Removes the fields of the other kind of entry, such as `env` beside a URL, and returns them by key."""
        has_url, has_command = bool(self._values.get("url")), bool(self._values.get("command"))
        if not has_url and not has_command:
            return {}
        is_local = has_command
        if has_url and has_command:
            is_local = transport in ("", STDIO)
            left_out = self._keys["url" if is_local else "command"].strip()
            self._slips.append(Message("launch.command_and_url", left_out=left_out))
        misplaced = {}
        for field in _REMOTE_FIELDS if is_local else _LOCAL_FIELDS:
            key, value = self._keys.pop(field, ""), self._values.pop(field, None)
            if value and field not in ("url", "command"):
                misplaced[key] = value
        return misplaced

    def _url(self) -> tuple[str, str]:
        """The URL without stray characters, before and after a missing scheme is added."""
        written = self._string(self._values.get("url", ""), "url")
        text = visible(written).strip()
        if text != normalized("NFC", written):
            self._slips.append(Message("launch.space_in_url"))
        if (bare := without_punctuation(text)) != text:
            self._slips.append(Message("launch.punctuation_in_url"))
            text = bare
        return text, with_scheme(text) or text

    def _command(self) -> tuple[dict[str, str], list[str]]:
        """Any variables set before the program, and the program with its arguments. Nothing if there is none."""
        variables: dict[str, str] = {}
        command, args = self._values.get("command"), self._values.get("args", [])
        if not isinstance(args, list):
            self._slips.append(Message("launch.args_not_strings"))
            args = _words_in(args) if isinstance(args, str) else [args]
        if any(isinstance(arg, list | Mapping) for arg in args):
            self._slips.append(Message("launch.args_not_strings"))
            args = list(_leaves(args))
        if not command:
            return {}, []
        written = command if isinstance(command, list) else [command]
        words = [self._string(word, "command") for word in written]
        if len(words) == 1 and is_command_line(words[0].strip()) and (line := split_words(words[0])):
            self._slips.append(Message("launch.arguments_in_command"))
            variables, words = leading_variables(line)
            words = words or line
        elif words[0] != words[0].strip():
            self._slips.append(Message("launch.padded_command"))
            words[0] = words[0].strip()
        words += [self._string(word, "args") for word in args]
        return (variables, words) if words[0] else ({}, [])

    def _with_runner_words_apart(self, launch: Launch) -> Launch:
        """Splits `["-y server"]` and `["server --port 80"]`. A server's own arguments may hold spaces, and stay."""
        invocation = invocation_of(launch)
        if not invocation.is_known:
            return launch
        option_positions = {option.position for option in invocation.options}
        args: list[str] = []
        for position, arg in enumerate(launch.args):
            is_joined_option = position in option_positions and re.match(r"-[\w-]+ ", arg)
            is_joined_subcommand = position == 0 and arg.startswith("run ")
            is_joined_operand = position == invocation.operand_at and _has_arguments(invocation)
            if is_joined_option or is_joined_subcommand or is_joined_operand:
                args += split_words(arg) or [arg]
            else:
                args.append(arg)
        if len(args) <= len(launch.args):
            return launch
        self._slips.append(Message("launch.words_in_one_argument"))
        return replace(launch, args=tuple(args))

    def _pairs(self, field: str) -> dict[str, str]:
        """A field that maps names to values. Lines such as `NAME=value` are understood too."""
        table = self._values.get(field, {})
        if not isinstance(table, Mapping):
            self._slips.append(Message("launch.not_a_map", field=field))
            variables, rest = leading_variables(split_words(table) if isinstance(table, str) else [])
            items = [variables] if variables and not rest else _as_list(table)  # "A=1 B=2"
            table = dict(pair for item in items for pair in _pairs_in(item))
            if any(item and not any(_pairs_in(item)) for item in items):
                self._slips.append(Message("launch.item_left_out", field=field))
        return {str(name): self._string(value, field) for name, value in table.items()}

    def _with_named_variables(self, launch: Launch) -> Launch:
        """Reads each key that names a variable as an ordinary reference to it."""
        values, inputs = self._values, {}

        def reference(name: object) -> str:
            if isinstance(name, str) and is_variable_name(name):
                inputs[name] = Input(name)
                return "${" + name + "}"
            self._slips.append(Message("launch.not_a_variable_name"))
            return str(name)

        names = values.get("env_names", [])
        if not isinstance(names, list):
            self._slips.append(Message("launch.not_a_list_of_names", key=self._keys["env_names"].strip()))
            names = re.split(r"[\s,]+", names.strip()) if isinstance(names, str) else _as_list(names)
        names = [name.get("name") if isinstance(name, Mapping) else name for name in names]
        references = {str(name): reference(name) for name in names}
        env = {name: text for name, text in references.items() if name in inputs}  # only the valid names
        headers = {header: reference(name) for header, name in self._pairs("header_names").items()}
        if "token_name" in values or "token" in values:
            token = values["token"] if "token" in values else reference(values["token_name"])
            headers["Authorization"] = f"Bearer {token}"
        return launch.having(
            env=env | launch.env, headers=headers | launch.headers, inputs=tuple(inputs.values())
        )

    def _string(self, value: object, field: str) -> str:
        """`value` as the text that was meant: a number as its digits, and a Windows path with its backslashes."""
        if not isinstance(value, str):
            self._slips.append(Message("launch.not_a_string", field=field))
            return _as_text(value)
        if re.match(r"[A-Za-z]:[\\\b\f\n\r\t]", value) and value != value.translate(_ESCAPES):
            self._slips.append(Message("launch.single_backslash"))
            return value.translate(_ESCAPES)
        return value


def _flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` without nulls, and with dotted keys for nested fields.

    Cline nests some under `transport`, Zed under `command`, and Continue under `requestOptions`.
    """
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if key in _NESTING_KEYS and isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            flat[str(key)] = value
    return {key: value for key, value in flat.items() if value is not None}


def _field_of(key: str) -> str:
    """Our name for the field that `key` spells, or "" if it is some other setting."""
    if field := _FIELDS.get(key.strip().lower()):
        return field
    parent, _, inner = key.partition(".")
    return _FIELDS.get(inner.lower(), "") if parent in _NESTING_KEYS else ""


def loose_field(key: str, value: object) -> str:
    """`env` for a key such as API_KEY, and `headers` for one such as X-Api-Key. No client has a setting so spelled."""
    if not isinstance(value, str) or _field_of(key):
        return ""
    if re.fullmatch(r"[A-Z][A-Z0-9]*+(?:_[A-Z0-9]++)++", key):
        return "env"
    return "headers" if re.fullmatch(r"Authorization|X(?:-[A-Za-z0-9]++)++", key) else ""


def misspelt_field(key: str, value: object) -> str:
    """The field that `key` is a slip for, as `agrs` is for `args`. Its value must be of that field's kind too."""
    field = _nearest_field(key) if len(key) < 20 else ""
    if field in ("env", "headers"):
        fits = isinstance(value, Mapping) and not is_entry(value)
    elif field == "url":
        fits = isinstance(value, str) and "://" in value
    elif field == "type":
        fits = transport_named(value) in (STDIO, HTTP, SSE)
    else:
        fits = isinstance(value, list) or (field == "command" and isinstance(value, str))
    return field if field and fits and value else ""


@lru_cache(maxsize=1024)
def _nearest_field(key: str) -> str:
    if _field_of(key):
        return ""
    for field, spellings in _OFTEN_MISSPELT.items():
        for spelling in spellings:
            is_reordered = sorted(key.lower()) == sorted(spelling)
            # One letter turns a short key into another word, such as `curl`, so there only their order may differ.
            if OSA.distance(key.lower(), spelling) == 1 and (is_reordered or field not in ("url", "type")):
                return field
    return ""


def _has_arguments(invocation: Invocation) -> bool:
    """Whether its operand is a package or a script and more. `pkg >= 1`, `My Files/a.py` and code are not."""
    is_code = invocation.runner.is_shell or invocation.values("-c", "-e", "--eval", "-p", "--print")
    if is_code and not invocation.runner.registry:
        return False
    next_word = r"(?:--?)?[A-Za-z]" if invocation.runner.registry else r"--?[A-Za-z]"
    is_path = invocation.runner.registry and re.match(r"[A-Za-z]:[/\\]|[./~]", invocation.operand)
    return not is_path and re.match(rf"[\w@./~][^\s<]*+ ++{next_word}", invocation.operand) is not None


def _words_in(args: str) -> list[Any]:
    """Arguments that were written as one string: the text of a JSON list, or a line."""
    if args.startswith("["):
        with suppress(ValueError, RecursionError):
            return list(json.loads(args, parse_float=WrittenNumber))
    return split_words(args) or ([args] if args.strip() else [])


def _leaves(value: object) -> Iterator[object]:
    """What nested lists and objects hold, in order: `[{"--port": 80}]` as `--port` and 80."""
    if isinstance(value, Mapping):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _pairs_in(item: object) -> Iterator[tuple[str, object]]:
    """The variables or headers in one item of a list: `NAME=value`, `{NAME: value}`, or a `name` and a `value`."""
    if isinstance(item, Mapping):
        name = item.get("name", item.get("key"))
        yield from [(str(name), item["value"])] if name and "value" in item else item.items()
    elif line := re.match(r"([\w.-]++)\s*[=:]\s*(.*)", _as_text(item), re.DOTALL):
        yield line[1], line[2]
    elif isinstance(item, str) and item.startswith("Bearer "):
        yield "Authorization", item
    elif isinstance(item, str) and item.isupper() and is_variable_name(item):
        yield item, ""


def _as_text(value: object) -> str:
    """A list of words with commas, as programs mostly read one, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, WrittenNumber | date | time):
        return str(value)
    if isinstance(value, list) and not any(isinstance(it, list | Mapping) for it in value):
        return ",".join(map(_as_text, value))
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (ValueError, RecursionError):  # Python refuses to print an integer with thousands of digits
        return ""


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | Mapping) else [value]


def is_variable_name(text: str) -> bool:
    """Whether it is the name of a variable, and not the token that people put in its place."""
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) or any(random_spans(text)):
        return False
    return text.isupper() or not looks_like_a_password(text)
