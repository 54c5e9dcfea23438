"""Takes the secrets out of an entry before it is sent to be checked, and puts them back into the correction.

A secret can be missed by its name and its shape. So the value of every variable and header is withheld, but for what
the checker's rules need and cannot be a password: a reference, `Bearer`, a path. Elsewhere, as in a URL or
an argument, what `redaction` takes for a secret or a possible one is withheld.
"""

import json
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from mcp_hub_mcp.launch import PLACEHOLDER, Launch
from mcp_hub_mcp.launch.addresses import without_punctuation
from mcp_hub_mcp.launch.entries import is_entry, is_variable_name, loose_field, missing_key, read_entry
from mcp_hub_mcp.launch.inputs import secrets_in
from mcp_hub_mcp.launch.values import LaunchValue, rewritten, values_of
from mcp_hub_mcp.redaction import MASK, Finding, Kind, classify, clean, names_a_secret
from mcp_hub_mcp.redaction.stand_ins import STAND_IN, new_stand_in

_PAIRS_KEY = re.compile(r"envs?|environment|(?:http_?)?headers?", re.IGNORECASE)
_COMMAND_KEY = re.compile(r"command|cmd|args|arguments", re.IGNORECASE)
_PATH = re.compile(r"(?:~|\.{1,2}|[A-Za-z]:)?[/\\][^=+]*")
_BLANKS = r"\s\u200b-\u200f\u2060\ufeff"
# What is left of a value without its scheme, and without the stray characters at its ends that the checker reports.
_CREDENTIAL = re.compile(rf"(?:(?i:bearer|basic|token)(?: +|$)|[{_BLANKS}])*+(.*[^{_BLANKS}])?", re.DOTALL)
_DEFAULT_VALUE = re.compile(r"(?<=:-)[^}]+")
_NAMED_LINE = re.compile(r"([\w.-]+\s*[=:]\s*)?(.*)", re.DOTALL)
_WITHHELD_KINDS = (Kind.SECRET, Kind.UNKNOWN, Kind.FILL_IN)  # a password in Korean looks like a fill-in
_PRINTED_CHARS = 600


class Withheld:
    """Replaces values with stand-ins, which the checker leaves alone, and remembers them."""

    def __init__(self, known: Collection[str] = ()) -> None:
        """`known` are the file's secrets, which are withheld wherever else they stand."""
        self._known = known
        self.originals: dict[str, Any] = {}  # by stand-in
        self.secrets: dict[str, str] = {}  # for the stand-in of each certain secret, the name that it has
        self._stand_ins: dict[tuple[str, Kind], str] = {}
        self._launch = Launch("")  # of the entry at hand

    def entry(self, table: Any) -> Any:
        if not isinstance(table, dict):
            key = missing_key(table)
            return self.entry({key: table})[key] if key else self._whole(table)
        self._launch = read_entry(table).launch
        sendable = self.setting(table)
        if self._has_a_secret(read_entry(sendable).launch):
            # It is written otherwise than it is read, as with a shell's escapes, so no part of it can be trusted.
            return {
                key: self._whole(it) if _COMMAND_KEY.fullmatch(key) else it for key, it in sendable.items()
            }
        return sendable

    def setting(self, value: Any, key: str = "") -> Any:
        """Any value, by the key that it has."""
        if _PAIRS_KEY.fullmatch(key.strip()):
            return self._pairs(value)
        if isinstance(value, dict):
            return {self.name(name): self.setting(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return self._list(value, key)
        if not isinstance(value, str):
            return self._number(value) if names_a_secret(key) else value
        if value in self._variable_names():  # as in Codex's `bearer_token_env_var`, or Goose's `env_keys`
            return value
        if _COMMAND_KEY.fullmatch(key):
            return self._command_line(value)
        if loose_field(key, value):
            return self._pair_value(key, value)
        bare = without_punctuation(value.strip())  # within <…>, an address would pass for a fill-in
        if bare and bare == self._launch.url:
            return value.replace(bare, self._value(LaunchValue(bare, "url")))
        return self._value(LaunchValue(value, "argument", key))

    def prompt(self, prompt: dict[str, Any]) -> Any:
        """One of VS Code's `inputs`, whose default is the value of a variable."""
        sendable = self.setting(prompt)
        if "default" in prompt:
            sendable["default"] = self._pair_value(str(prompt.get("id")), prompt["default"])
        return sendable

    def name(self, key: str) -> str:
        """A key may be a token too, as in `{"ghp_…": ""}`, or hold a value, as in `{"NAME=value": ""}`."""
        if classify("", key) is Kind.SECRET:
            return self._stand_in(key, Kind.SECRET)
        name, equals, value = key.partition("=")
        return name + equals + self._plain_part(value)

    def restored(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.restored(key): self.restored(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.restored(item) for item in value]
        if not isinstance(value, str):
            return self.originals.get(str(value), value)
        for stand_in, original in reversed(self.originals.items()):
            value = value.replace(stand_in, str(original))
        return value

    def restored_in_strings(self, config: str) -> str:
        """The text of a config, in which each stand-in is within double quotes."""
        for stand_in, original in reversed(self.originals.items()):
            config = config.replace(stand_in, json.dumps(str(original), ensure_ascii=False)[1:-1])
        return config

    def _variable_names(self) -> set[str]:
        """Those of the variables that the entry at hand refers to."""
        in_headers = PLACEHOLDER.findall(" ".join(self._launch.headers.values()))
        return {item.name for item in self._launch.inputs} | set(filter(is_variable_name, in_headers))

    def _pairs(self, pairs: Any) -> Any:
        """Variables or headers: a map, or by mistake lines such as `NAME=value`."""
        if isinstance(pairs, dict):
            return {self.name(name): self._pair_value(name, value) for name, value in pairs.items()}
        if isinstance(pairs, list):
            return [self._pairs(line) for line in pairs]
        if isinstance(pairs, str) and (line := _NAMED_LINE.fullmatch(pairs)):
            label = line[1] or ""
            return label + self._pair_value(label.rstrip("=: "), line[2])
        return self._number(pairs)

    def _pair_value(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            return self._value(LaunchValue(value, "variable", name))
        return self._pairs(value)

    def _list(self, items: list[Any], key: str) -> list[Any]:
        """An argument is known by the one before it, as in `--token VALUE`."""
        if not _COMMAND_KEY.fullmatch(key) or not items or any(isinstance(it, dict | list) for it in items):
            return [self.setting(item, key) for item in items]
        words = tuple(map(str, items))
        has_program = words[0] == self._launch.command
        launch = Launch("", command=self._launch.command or "program", args=words[has_program:])
        sendable = (*words[:has_program], *rewritten(launch, self._value).args)
        # A float would arrive without its own digits, as version 1.1 for 1.10.
        return [
            item
            if isinstance(item, int) and new == word
            else new
            if isinstance(item, str)
            else self._number(item)
            for item, word, new in zip(items, words, sendable, strict=True)
        ]

    def _command_line(self, line: str) -> str:
        """A program, or by mistake a whole line."""
        for value in values_of(replace(self._launch, url="", headers={})):
            if value.text in line and (sendable := self._value(value)) != value.text:
                line = sendable.join(re.split(rf"(?<![\w/@.]){re.escape(value.text)}(?![\w/@.])", line))
        return line

    def _value(self, value: LaunchValue) -> str:
        text, findings = value.text, value.findings(secrets=self._known)
        is_private = value.place in ("variable", "header") and not _PATH.fullmatch(text)
        pieces, position = [], 0
        for finding in (*findings, Finding(len(text), len(text), Kind.PLAIN, "")):
            between, found = text[position : finding.start], text[finding.start : finding.end]
            pieces.append(self._plain_part(between) if is_private else between)
            if finding.kind in _WITHHELD_KINDS or (is_private and finding.kind is Kind.PERSONAL):
                found = self._plain_part(found, finding.kind, value.name)
            elif finding.kind is Kind.REFERENCE and is_private:
                found = _DEFAULT_VALUE.sub(lambda default: self._stand_in(default[0]), found)
            pieces.append(found)
            position = finding.end
        return "".join(pieces)

    def _plain_part(self, text: str, kind: Kind = Kind.PLAIN, name: str = "") -> str:
        found = _CREDENTIAL.match(text)
        if not found or not found[1] or (kind is Kind.PLAIN and not re.search(r"\w", found[1])):
            return text
        return text[: found.start(1)] + self._stand_in(found[1], kind, name) + text[found.end(1) :]

    def _whole(self, value: Any) -> Any:
        return [self._whole(it) for it in value] if isinstance(value, list) else self._stand_in(str(value))

    def _number(self, value: Any) -> Any:
        """A number stays one, since that is a fault where a client wants a string."""
        if value is None or isinstance(value, bool):
            return value
        number = 10**14 + secrets.randbelow(10**14)
        self.originals[str(number)] = value
        return number

    def _stand_in(self, text: str, kind: Kind = Kind.PLAIN, name: str = "") -> str:
        new = new_stand_in("fill_in" if kind is Kind.FILL_IN else "plain")
        stand_in = self._stand_ins.setdefault((text, kind), new)
        self.originals[stand_in] = text
        if kind is Kind.SECRET:
            self.secrets.setdefault(stand_in, name)
        return stand_in

    def _has_a_secret(self, launch: Launch) -> bool:
        found = (
            it.text[start:end]
            for it in values_of(launch)
            for start, end, kind, _ in it.findings()
            if kind is Kind.SECRET
        )
        return any(not STAND_IN.search(text) and text not in self.originals for text in found)


def secrets_of(tables: Iterable[Any]) -> frozenset[str]:
    return secrets_in([read_entry(table).launch for table in tables if isinstance(table, dict)], ()).certain


def printable(text: str) -> str:
    """A name or a message that comes of a withheld entry, with the usual mask for each stand-in."""
    return clean(STAND_IN.sub(MASK, text), _PRINTED_CHARS)


def private_values(document: dict[str, Any]) -> set[str]:
    """All that would be withheld of a whole file, line by line, and as it may be spelled there."""
    withheld = Withheld()
    for key, value in _entries_and_settings(document):
        if is_entry(value):
            withheld.entry(value)
        else:
            withheld.setting(value, key)
    lines = {line.strip() for value in withheld.originals.values() for line in str(value).splitlines()}
    return {spelled for line in lines for spelled in _spellings(line)}


def _entries_and_settings(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if is_entry(value) or _PAIRS_KEY.fullmatch(key) or not isinstance(value, dict | list):
        yield key, value
        return
    for name, item in value.items() if isinstance(value, dict) else ((key, it) for it in value):
        yield from _entries_and_settings(item, name)


def _spellings(text: str) -> tuple[str, ...]:
    in_json = (json.dumps(text, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
    return text, *in_json, text.replace("'", "''"), text.replace("/", "\\/")
