"""Where a value stands in a text, in the same terms for every format."""

from dataclasses import dataclass, field
from typing import NamedTuple

KeyPath = tuple[str | int, ...]


class NotParsableError(Exception):
    """The text is no table of settings. The parser's own words are left out, since they may quote a secret."""

    def __init__(self, line: int, column: int) -> None:
        super().__init__(line, column)
        self.line, self.column = line, column


class NotEditableError(Exception):
    """The change cannot be made without another one."""


@dataclass
class Node:
    """A value, which is `text[start:end]`."""

    start: int
    end: int
    members: list["Member"] = field(default_factory=list)
    is_collection: bool = False
    is_bracketed: bool = False  # as opposed to YAML's indented blocks and TOML's sections


class Member(NamedTuple):
    """A key with its value, or an item of a list."""

    keys: KeyPath  # its key or position. Only TOML has several, as in `env.TOKEN = "…"`
    start: int
    key_end: int
    value: Node


def descend(node: Node, path: KeyPath) -> tuple[Node, KeyPath]:
    """The deepest node on the way to `path`, and what is left of the path from there."""
    for member in reversed(node.members):  # of a repeated key, the last counts
        if path[: len(member.keys)] == member.keys:
            return descend(member.value, path[len(member.keys) :])
    return node, path


def holder_of(root: Node, path: KeyPath) -> tuple[Node, KeyPath]:
    """The collection that has or would get the value at `path`, and the value's keys there."""
    node, rest = descend(root, path[:-1])
    if not node.is_collection:  # a YAML alias, whose value stands elsewhere
        raise NotEditableError
    return node, (*rest, path[-1])


def members_at(node: Node, keys: KeyPath) -> list[Member]:
    """Several, if a key is repeated or they are TOML's dotted keys."""
    return [member for member in node.members if member.keys[: len(keys)] == keys]
