"""Finds the config entries that a publisher wrote: in JSON of any shape, and in a description."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from mcp_hub_mcp.launch import HTTP, SSE, STDIO
from mcp_hub_mcp.launch.addresses import transport_suggested_by
from mcp_hub_mcp.launch.command_lines import entry_in_line
from mcp_hub_mcp.launch.entries import TOP_KEYS, is_entry, loose_field, read_entry
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError, parse
from mcp_hub_mcp.runtime.thread_pools import check_deadline

MAX_ENTRY_CHARS = 10_000  # more than a launch may keep, since a long key becomes a short placeholder

_MAX_DEPTH = 5
_MAX_CHILDREN = 100
_SLICE_CHARS = 100_000
_MAX_BLOCKS = 100  # tried in one description

# In a description, a config is a client's add command, or starts at its top key, or is an entry in a fence.
_ADD_COMMAND = re.compile(r"\b[a-z-]{1,20} (?:mcp add|--add-mcp)(?:[^\n`\\]|\\\n?){1,2000}+")
_CONFIG_START = re.compile(
    r"""(?:\{[\s>]{0,80})?["“](?:mcpServers|servers|context_servers|mcp)["”]\s{0,9}:|\[mcp_servers\.|^mcpServers:"""
    r"""|(?<=\n) {0,8}+\{\s{0,80}(?:"[\w.-]{1,80}"\s{0,9}:\s{0,9}\{\s{0,80})?"""
    r'(?:"name": ?"[^"\n]{0,80}",\s{0,80})?"(?:command|type|url|args|env)"\s{0,9}:'
    r"""|(?<=\n)(?:"[\w.-]{1,80}"\s{0,9}:\s{0,9}\{\s{0,80})?"(?:command|type)"\s{0,9}:""",
    re.MULTILINE,
)
# What makes a README's JSON invalid without making it unclear, and what to put in its place.
_JSON_SLIPS = (
    (re.compile(r"(?m)^ *+>"), ""),  # it is in a block quotation
    (re.compile("[“”]"), '"'),
    (
        re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|#[^\n]*+|(?:\.{3}|…)(?: *+,)?'),
        r"\1",
    ),  # a comment, or "and so on"
    (re.compile(r'(?<=["\]}])(?= *+\r?\n\s*+")'), ","),  # a line lacks its comma
)
_FOR_TESTING = re.compile(
    r"(?<![a-z])(?:dev(?:elopment)?|test(?:ing)?|stag(?:e|ing)|stg|qa|sandbox|old|legacy|deprecated)(?![a-z])"
    r"|개발|테스트|검증|스테이징|이전|구버전|開発|テスト|検証|ステージング|旧|开发|测试"
)


class FoundEntry(NamedTuple):
    label: str  # its key, if it has one
    table: Mapping[str, Any]
    caption: str = ""  # in a description, the line before it


def is_for_testing(text: str) -> bool:
    """Whether a label or a caption marks an entry as a test set-up, or as an old one."""
    return _FOR_TESTING.search(text.lower()) is not None


def entries_in_json(node: object, label: str = "", depth: int = 0) -> Iterator[FoundEntry]:
    """Each entry, however it is wrapped. One may hold only headers or variables, to go with the address field."""
    if depth >= _MAX_DEPTH:
        return
    if isinstance(node, list):
        for item in node[:_MAX_CHILDREN]:
            name = item.get("name") if isinstance(item, Mapping) else None
            yield from entries_in_json(item, name if isinstance(name, str) else label, depth + 1)
    elif isinstance(node, Mapping):
        is_one = is_entry(node) or any(isinstance(node.get(key), Mapping) for key in ("env", "headers"))
        is_one = is_one or (
            not depth and any(loose_field(str(key), it) for key, it in islice(node.items(), _MAX_CHILDREN))
        )
        if is_one:
            yield FoundEntry(label, node)
        for key, value in islice(node.items(), _MAX_CHILDREN):
            if key in TOP_KEYS:
                yield from entries_in_json(value, label, depth + 1)
            elif not is_one:
                yield from entries_in_json(value, str(key), depth + 1)


def entries_in_prose(text: str) -> Iterator[FoundEntry]:
    """The entries of the configs in `text`, then bare entries, and then those that its add commands would write.

    A bare one comes later since it may be something else, such as the example of a tool's call.
    """
    read_to, bare = 0, []
    for start in islice(_matches(_CONFIG_START, text), _MAX_BLOCKS):
        if start.start() < read_to:
            continue
        block = _block_at(text[start.start() : start.start() + MAX_ENTRY_CHARS])
        has_top_key = any(key in start[0] for key in TOP_KEYS)
        for found in entries_in_json(_value_of(block)):
            if is_entry(found.table) and (has_top_key or _is_surely_a_config(found)):
                found = found._replace(caption=_line_before(text, start.start()))
                if has_top_key:
                    yield found
                else:
                    bare.append(found)
        read_to = start.start() + len(block)
    yield from bare
    for line in islice(_matches(_ADD_COMMAND, text), _MAX_BLOCKS):
        if table := entry_in_line(line[0]):
            yield FoundEntry("", table, _line_before(text, line.start()))


def _value_of(block: str) -> object:
    """None if it does not parse, even with the usual slips put right."""
    with suppress(ConfigSyntaxError):
        return parse(block).value
    for slip, replacement in _JSON_SLIPS:
        block = slip.sub(replacement, block)
    block = re.sub(
        r'"[A-Za-z]:\\(?!\\)[^"\n]*+', lambda path: path[0].replace("\\", "\\\\"), block
    )  # C:\tools
    with suppress(ConfigSyntaxError):
        return parse(block).value
    return None


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """As `finditer`, but in slices of the text, since one long search would hold the GIL until it ends."""
    for start in range(0, len(text), _SLICE_CHARS):
        check_deadline()
        end = start + _SLICE_CHARS
        yield from (
            match for match in pattern.finditer(text, start, end + MAX_ENTRY_CHARS) if match.start() < end
        )


def _line_before(text: str, position: int) -> str:
    lines = text[max(0, position - 200) : position].splitlines()
    return next((line for line in reversed(lines) if line.strip() and "```" not in line), "")


def _is_surely_a_config(found: FoundEntry) -> bool:
    """It takes more than a lone `url` or `command`, which may be from an example of a tool's call."""
    table, launch = found.table, read_entry(found.table).launch
    if launch.command:
        return "args" in table or bool(launch.env) or table.get("type") == STDIO
    is_an_endpoint = bool(transport_suggested_by(launch.url))
    return launch.transport in (HTTP, SSE) or (is_an_endpoint and bool(launch.headers or found.label))


def _block_at(text: str) -> str:
    """The config that `text` starts with: to its closing brace, or to the end of its fence."""
    text = text.partition("```")[0]
    if not text.lstrip(" ").startswith(("{", '"', "“")):
        return re.sub(
            r"(?m)^ *(?:\.{3}|…),? *$", lambda gap: " " * len(gap[0]), text
        )  # blanks a line of "..."
    depth = 0
    for token in re.finditer(r'"(?:[^"\\\n]|\\.)*+"?|[{}]', text):  # a brace in a string does not count
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] == "}" and depth <= 0:
            return text[: token.end() if depth == 0 else token.start()]
    return text
