"""Edits YAML. PyYAML's events say where each value stands."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from mcp_hub_mcp.launch.syntax import ClientYamlLoader
from mcp_hub_mcp.workstation.editing import brackets, lines
from mcp_hub_mcp.workstation.editing.nodes import (
    KeyPath,
    Member,
    Node,
    NotEditableError,
    NotParsableError,
    descend,
    holder_of,
    members_at,
)

_GAP = re.compile(r"(?:[ \t\r\n]++|#[^\r\n]*+)*+")
_DASH = re.compile(r"(?:^|(?<=\s))-(?=\s|$)|#[^\n]*+")
_MAX_VALUES = 100_000  # with aliases, a few lines can stand for millions


def parse(text: str) -> Any:
    try:
        value = ClientYamlLoader(text).get_single_data()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        raise NotParsableError(*((mark.line + 1, mark.column + 1) if mark else (1, 1))) from None
    except (yaml.YAMLError, LookupError, AttributeError, OverflowError):  # from a value such as `!!bool x`
        raise NotParsableError(1, 1) from None
    return {} if value is None else _unshared(value, iter(range(_MAX_VALUES)))


def insert(text: str, path: KeyPath, value: Any) -> str:
    root = _root(text)
    if root is None:
        return lines.with_lines(text, len(text), _block(path[0], value, "  "))
    node, (key, *inherited) = holder_of(root, path)
    if inherited:  # the table is one that `<<` merges in
        raise NotEditableError
    if node.is_bracketed and not node.members and path[:-1] and not descend(root, path[:-2])[0].is_bracketed:
        return replace(text, path[:-1], [value] if isinstance(key, int) else {key: value})
    if node.is_bracketed:
        label = "" if isinstance(key, int) else f"{_flow(key)}: "
        return brackets.insert(text, node, key, _GAP, label + _flow(value))

    column = _column(text, node.members[0].start)
    if isinstance(key, int) and key < len(node.members):
        position = lines.line_start(text, node.members[key].start)
    else:
        position = _after_own_comments(text, lines.line_end(text, node.end - 1), column)
    return lines.with_lines(text, position, [" " * column + line for line in _block(key, value, _step(text))])


def replace(text: str, path: KeyPath, value: Any) -> str:
    node, members = _members(text, path)
    if not members:
        return insert(text, path, value)  # which overrides what `<<` merges in
    member = members[-1]
    old = member.value
    if old.is_collection and not old.is_bracketed:  # a block starts on a later line than its key
        text = lines.without(text, old.start, _before_line_break(text, old.end))
        start = end = text.index(":", member.key_end) + 1 if isinstance(path[-1], str) else member.start + 1
    else:
        start, end = len(text[: old.start].rstrip(" ")), _before_line_break(text, old.end)
    if node.is_bracketed or not isinstance(value, dict | list) or not value:
        return lines.spliced(
            text, start, end, (text[start : old.start] if end > start else " ") + _flow(value)
        )
    text, step = lines.spliced(text, start, end), _step(text)
    indent = " " * _column(text, member.start) + step
    return lines.with_lines(
        text, lines.line_end(text, start), [indent + line for line in _blocks(value, step)]
    )


def rename(text: str, path: KeyPath, key: str) -> str:
    for member in reversed(_members(text, path)[1]):
        text = lines.spliced(text, member.start, member.key_end, _flow(key))
    return text


def delete(text: str, path: KeyPath) -> str:
    node, members = _members(text, path)
    if not members:
        raise NotEditableError
    *repeats, member = members
    if node.is_bracketed:
        text = brackets.delete(text, node, member, _GAP)
    elif len(node.members) == 1 and path[:-1]:  # with nothing below it, the key would be null
        text = replace(text, path[:-1], [] if isinstance(path[-1], int) else {})
    elif lines.starts_line(text, member.start):
        text = lines.without(text, member.start, _before_line_break(text, member.value.end))
    else:  # it is the first key of `- name: …`. The second takes its place, unless a comment is between them
        end, second = _before_line_break(text, member.value.end), node.members[1].start
        text = lines.spliced(text, member.start, end if text[end:second].strip() else second)
    return delete(text, path) if repeats else text


def _unshared(value: Any, allowance: Iterator[int]) -> Any:
    """With each alias written out, so that changing one place changes no other."""
    if next(allowance, None) is None:
        raise NotParsableError(1, 1)
    if isinstance(value, dict):
        return {str(key): _unshared(item, allowance) for key, item in value.items()}
    return [_unshared(item, allowance) for item in value] if isinstance(value, list) else value


def _members(text: str, path: KeyPath) -> tuple[Node, list[Member]]:
    node, keys = holder_of(_root(text) or Node(0, 0), path)
    return node, members_at(node, keys)


def _root(text: str) -> Node | None:
    """None if there is no table yet."""
    events: Iterator[Any] = yaml.parse(text, yaml.SafeLoader)
    first = next((event for event in events if isinstance(event, yaml.MappingStartEvent)), None)
    return _node(text, first, events) if first else None


def _node(text: str, event: Any, events: Iterator[Any]) -> Node:
    """The value that begins with `event`."""
    start, position = event.start_mark.index, event.end_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        return Node(start, position)
    members: list[Member] = []
    for inner in events:
        if issubclass(type(inner), yaml.CollectionEndEvent):
            break
        first = _node(text, inner, events)
        if isinstance(event, yaml.MappingStartEvent):
            key = getattr(inner, "value", "")
            members.append(Member((key,), first.start, first.end, _node(text, next(events), events)))
        else:
            # The event of a list that is not indented ends after its first dash.
            dashes = _DASH.finditer(text, position if members else start, first.start + 1)
            dash = next((it.start() for it in dashes if it[0] == "-" and not event.flow_style), first.start)
            members.append(Member((len(members),), dash, dash, first))
        position = members[-1].value.end
    if event.flow_style:
        return Node(start, inner.end_mark.index, members, is_collection=True, is_bracketed=True)
    return Node(members[0].start, position, members, is_collection=True)


def _before_line_break(text: str, end: int) -> int:
    """A string that begins with | or > ends after its line breaks, and any other value before them."""
    return len(text[:end].rstrip("\r\n"))


def _after_own_comments(text: str, position: int, column: int) -> int:
    """A comment that is indented further than the next key would be belongs to the value above it."""
    comments = re.compile(rf"(?: {{{column + 1},}}#[^\n]*+\n?)*+")
    return brackets.end_of(comments, text, position)


def _column(text: str, position: int) -> int:
    return position - lines.line_start(text, position)


def _step(text: str) -> str:
    return lines.indent_step_of(text).replace("\t", " ")


def _blocks(collection: dict[str, Any] | list[Any], step: str) -> list[str]:
    members = collection.items() if isinstance(collection, dict) else enumerate(collection)
    return [line for key, value in members for line in _block(key, value, step)]


def _block(key: str | int, value: Any, step: str) -> list[str]:
    """The lines of one key or item."""
    label = "-" if isinstance(key, int) else f"{_flow(key)}:"
    if not isinstance(value, dict | list) or not value:
        return [f"{label} {_flow(value)}"]
    first, *rest = _blocks(value, step)
    if isinstance(key, int):
        return [f"- {first}", *(f"  {line}" for line in rest)]
    return [label, *(step + line for line in (first, *rest))]


def _flow(value: Any) -> str:
    """Quotes every string but a plain word, since YAML's versions disagree on what else is a number."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    is_word = re.fullmatch(r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z][\w.-]*", value)
    return value if is_word else lines.quoted(value)
