"""A tool as a live server defines it, reduced to the parts that a model is shown or that a decision rests on.

A server's instructions reach a model just as a description does, so they are one more definition.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from mcp_hub_mcp.redaction import without_strays
from mcp_hub_mcp.text import shortened

MAX_NAME_CHARS = 128  # the protocol's limit
MAX_DEFINITION_CHARS = 250_000
MAX_INSTRUCTIONS_CHARS = 4_000
INSTRUCTIONS = "(instructions)"  # the name that they are pinned under, which no tool may have

_HINTS = ("destructiveHint", "idempotentHint", "openWorldHint")
_PLAIN_NAME = re.compile(r"[\w./-]{1,64}", re.ASCII)


@dataclass(frozen=True, eq=False)
class Definition:
    """One version of one tool. `canonical` is all of it as JSON, and `digest` identifies it."""

    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    read_only: bool
    canonical: str
    digest: str
    hints: Mapping[str, bool]  # its other marks. They are not pinned, since no decision of ours rests on them


# Most users are offered the same definitions, and share one copy of each.
_in_use: WeakValueDictionary[tuple[object, ...], Definition] = WeakValueDictionary()


def is_plain_name(name: str) -> bool:
    """Whether a tool's name is a mere identifier, which can be repeated although nobody has reviewed it."""
    return _PLAIN_NAME.fullmatch(name) is not None


def read_definitions(listed: Iterable[Any]) -> dict[str, Definition]:
    """The tools of a `tools/list` result, by name. One that is too long or has no usable name is left out."""
    definitions: dict[str, Definition] = {}
    for entry in listed:
        name = entry.get("name") if isinstance(entry, dict) else None
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
            continue
        if name == INSTRUCTIONS:
            continue
        # Nobody can tell which of two tools with one name would run, so both must be read-only to count as such.
        if name not in definitions or definitions[name].read_only:
            definitions[name] = _read_definition(entry)
    return {name: it for name, it in definitions.items() if len(it.canonical) <= MAX_DEFINITION_CHARS}


def read_instructions(text: object) -> Definition | None:
    """The `instructions` of a handshake, capped. None if there are none."""
    if not isinstance(text, str) or not (text := text.strip()):
        return None
    return _read_definition({"name": INSTRUCTIONS, "description": shortened(text, MAX_INSTRUCTIONS_CHARS)})


def visible_json(value: Any) -> Any:
    """A schema without the characters that a person who reviews it would not see, but a model would.

    All else stays as it is, since a call must repeat a key or a choice exactly.
    """
    if isinstance(value, dict):
        return {without_strays(key): visible_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [visible_json(item) for item in value]
    return without_strays(value) if isinstance(value, str) else value


def _read_definition(entry: dict[str, Any]) -> Definition:
    description, annotations = entry.get("description"), _object(entry.get("annotations"))
    # Stored digests are made of exactly this. A change here would hold every tool after an upgrade.
    parts: dict[str, Any] = {
        "name": entry["name"],
        "description": description if isinstance(description, str) else "",
        "input_schema": _object(entry.get("inputSchema")),
        "output_schema": _object(entry.get("outputSchema")) or None,
        "read_only": annotations.get("readOnlyHint") is True,
    }
    canonical = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    hints = {key: annotations[key] for key in _HINTS if isinstance(annotations.get(key), bool)}
    definition = Definition(**parts, canonical=canonical, digest=digest, hints=hints)
    return _in_use.setdefault((digest, *hints.items()), definition)


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
