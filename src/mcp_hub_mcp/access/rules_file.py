"""Reads the file of access rules. Whatever it does not understand is an error that names the line."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import tomli

from mcp_hub_mcp.access.identity import EVERYONE, LOCAL
from mcp_hub_mcp.access.rules import ANY, Rule, Rules
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message

MAX_BYTES = 2**20

_RULE_KEYS = ("servers", "tools", "allow", "deny", "read_only", "contact")
_RULE_HEADER = re.compile(r"""\s*\[\[\s*["']?rule["']?\s*\]\]""")
_GROUPS_HEADER = re.compile(r"""\s*\[\s*["']?groups["']?\s*\]""")
# An item that matches nothing would void a deny in silence. So these refuse what people write when they expect a
# wildcard or a regular expression to work, or put a whole list in one pair of quotes.
_KIND = "(?:group|token|user):"
_SUBJECT = re.compile(rf"{EVERYONE}|{LOCAL}|{_KIND}(?!.*(?:\*|\b{_KIND}))\S(?:.*\S)?")
_TOOL = re.compile(r"(?!\s)[^,|?^$\[{(]+(?<!\s)")
# A registry's name that has no namespace needs the prefix, or it could be a Hub's name, which its owner can change.
_REGISTRY = "registry:"
_SERVER = re.compile(rf"\*|[1-9]\d*|(?:[\w.-]+/|{_REGISTRY}(?:[\w.-]+/|(?!\d+$)))[\w.-]+", re.ASCII)


def read_text(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise OperatorError("access.unreadable", file=file, reason=error.strerror) from None
    except UnicodeDecodeError:
        raise OperatorError("access.not_utf8", file=file) from None
    if len(text) > MAX_BYTES:
        raise OperatorError("access.too_long", file=file, limit=MAX_BYTES)
    return text


def parse_rules(text: str, file: Path) -> Rules:
    try:
        document = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        problem = Message("access.not_toml", reason=error.msg)
        raise OperatorError("access.bad_line", file=file, line=error.lineno, problem=problem) from None
    lines = text.split("\n")
    top = _Table(document, file, lines, 1)
    top.refuse_other_keys(("default", "groups", "rule"))
    if document.get("default") not in ("allow", "deny"):
        top.fail("default", Message("access.needs_default"))
    tables, groups = document.get("rule", []), document.get("groups", {})
    if not isinstance(tables, list) or not all(isinstance(it, dict) for it in tables):
        top.fail("rule", Message("access.not_rules"))
    if not isinstance(groups, dict):
        top.fail("groups", Message("access.not_groups"))

    members = _Table(groups, file, lines, next(iter(_lines_of(_GROUPS_HEADER, lines)), top.line_of("groups")))
    for name in groups:
        if not _SUBJECT.fullmatch(f"group:{name}") or not name.isprintable():
            members.fail(name, Message("access.bad_group", name=repr(name)[:80]))
    starts = _lines_of(_RULE_HEADER, lines)
    if len(starts) != len(tables):  # they are written as one list of inline tables
        starts = [top.line_of("rule")] * len(tables)
    return Rules(
        allows_by_default=document["default"] == "allow",
        groups={name: members.subjects(name) for name in groups},
        rules=[_rule(_Table(table, file, lines, start)) for table, start in zip(tables, starts, strict=True)],
    )


class _Table:
    """A table of the file that begins at the line `start`. The parser keeps no positions, so keys are searched for."""

    def __init__(self, values: Mapping[str, Any], file: Path, lines: list[str], start: int) -> None:
        self.values = values
        self.start = start
        self._file = file
        self._lines = lines

    def line_of(self, key: str) -> int:
        pattern = re.compile(rf"""\s*\[*\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        found = _lines_of(pattern, self._lines) if key in self.values else []
        return next((line for line in found if line >= self.start), self.start)

    def fail(self, key: str, problem: Message) -> NoReturn:
        raise OperatorError("access.bad_line", file=self._file, line=self.line_of(key), problem=problem)

    def refuse_other_keys(self, known: tuple[str, ...]) -> None:
        for key in self.values:
            if key not in known:
                self.fail(key, Message("access.unknown_key", key=key, known=", ".join(known)))

    def texts(self, key: str, is_valid: Callable[[str], object], expected: Message) -> tuple[str, ...]:
        """The items of a list, of which a whole number counts as its digits."""
        items = self.values.get(key, [])
        if not isinstance(items, list):
            self.fail(key, Message("access.not_a_list", key=key))
        for item in items:
            if type(item) not in (str, int) or not str(item).isprintable() or not is_valid(str(item)):
                self.fail(key, Message("access.bad_item", key=key, item=repr(item)[:80], expected=expected))
        return tuple(map(str, items))

    def subjects(self, key: str) -> frozenset[str]:
        return frozenset(self.texts(key, _SUBJECT.fullmatch, Message("access.expected_subject")))

    def patterns(self, key: str) -> tuple[str, ...]:
        return self.texts(key, _TOOL.fullmatch, Message("access.expected_tool"))


def _rule(table: _Table) -> Rule:
    table.refuse_other_keys(_RULE_KEYS)
    values = table.values
    servers = table.texts("servers", _SERVER.fullmatch, Message("access.expected_server"))
    tools = table.patterns("tools") if "tools" in values else (ANY,)
    for key, items in (("servers", servers), ("tools", tools)):
        if not items:
            table.fail(key, Message("access.covers_nothing", key=key))
    if not isinstance(contact := values.get("contact", ""), str):
        table.fail("contact", Message("access.not_text", key="contact"))
    allow = table.subjects("allow") if "allow" in values else None
    return Rule(
        table.start,
        frozenset(server.removeprefix(_REGISTRY) for server in servers),
        tools,
        allow,
        table.subjects("deny"),
        table.patterns("read_only"),
        contact,
    )


def _lines_of(pattern: re.Pattern[str], lines: list[str]) -> list[int]:
    return [number for number, line in enumerate(lines, 1) if pattern.match(line)]
