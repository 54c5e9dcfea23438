"""Export and import, as JSON Lines: a line for each memory, with its earlier values.

Every later release must read the files that this one writes.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from mcp_hub_mcp.errors import CallerError, validation_reason
from mcp_hub_mcp.memory import reads, writes
from mcp_hub_mcp.memory.model import (
    Content,
    Key,
    Metadata,
    Owner,
    Value,
    canonical_key,
    resolve_key,
    timestamp,
)
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.storage import Transaction

Contents = dict[str, dict[str, list[Value]]]  # by owner, then key; oldest value first


def _validate_year(moment: Any) -> Any:
    if not 1 < moment.year < 9999:  # beyond, a change of time zone may overflow
        raise ValueError("its year is out of range")
    return moment


_Time = Annotated[AwareDatetime, AfterValidator(_validate_year)]


class _ValueFields(BaseModel):
    """The fields that a current and an earlier value share."""

    model_config = ConfigDict(extra="forbid")  # a field that we dropped would be data lost

    content: Content
    metadata: Metadata = Field(default_factory=dict)


class _EarlierValue(_ValueFields):
    """An item of a line's `history`."""

    updated_at: _Time


class ExportLine(_ValueFields):
    """One line of an export. A line written by hand needs only `key` and `content`."""

    owner: Owner = "local"
    key: Key
    updated_at: _Time | None = None
    history: list[_EarlierValue] = Field(default_factory=list)


@dataclass(slots=True)
class ImportCounts:
    """How many keys an import added, gave further values, or left as they were."""

    added: int = 0
    merged: int = 0
    unchanged: int = 0


def contents(transaction: Transaction, owner: str | None) -> Contents:
    """Everything that one owner has stored, or that all have."""
    owners = [owner] if owner else list(reads.owners(transaction))
    return {name: reads.everything(transaction, name) for name in owners}


def lines_of(found: Contents) -> Iterator[bytes]:
    """The lines of an export, in UTF-8."""

    def fields(value: Value) -> dict[str, Any]:
        return {"content": value.content, "metadata": value.metadata, "updated_at": value.updated_at}

    for owner, memories in found.items():
        for key, (*earlier, value) in memories.items():
            line = {"owner": owner, "key": key, **fields(value), "history": list(map(fields, earlier))}
            text = json.dumps(line, ensure_ascii=False)
            for mark in "\x85\u2028\u2029":  # some readers take these for the end of a line
                text = text.replace(mark, f"\\u{ord(mark):04x}")
            yield f"{text}\n".encode()


def read_lines(data: bytes, owner: str | None) -> dict[str, list[ExportLine]]:
    """Parses an export into each owner's lines. If `owner` is given, all of them become that owner's."""
    found = defaultdict(list)
    for number, raw in enumerate(data.splitlines(), 1):
        try:
            if text := raw.decode("utf-8-sig").strip():
                line = ExportLine.model_validate(json.loads(text))
                found[owner or line.owner].append(line)
        except (ValueError, RecursionError) as error:
            raise CallerError(_describe_problem(error, number)) from None
    return dict(found)


def merge(transaction: Transaction, given: Mapping[str, list[ExportLine]]) -> ImportCounts:
    """Imports lines. It only ever adds values, so importing the same lines again changes nothing."""
    counts = ImportCounts()
    for owner in sorted(given):  # one order, so that two imports cannot wait for each other
        writes.lock(transaction, owner)
        before = reads.everything(transaction, owner)
        histories: dict[str, _MergedHistory] = {}
        for key, line in zip(_keys_for(given[owner], before), given[owner], strict=True):
            if key not in histories:
                histories[key] = _MergedHistory(before.get(key, []))
            histories[key].add(line)
        after = {key: history.values() for key, history in histories.items()}
        changed = {key: values for key, values in after.items() if len(values) > len(before.get(key, ()))}
        writes.replace_histories(transaction, owner, changed)
        counts.added += len(changed.keys() - before.keys())
        counts.merged += len(changed.keys() & before.keys())
        counts.unchanged += len(after) - len(changed)
    return counts


def _keys_for(lines: list[ExportLine], stored: Iterable[str]) -> Iterator[str]:
    """The key under which each line is stored.

    A line with a time comes from an export. It keeps its spelling unless another is stored already, and always
    where the export has two spellings of one key: those were two memories, and both stay.
    """
    known = set(stored)
    exported_keys = {line.key for line in lines if line.updated_at}
    spelling_counts = Counter(map(canonical_key, exported_keys))
    for line in lines:
        key = resolve_key(line.key, known.__contains__)
        if line.updated_at and (key not in known or spelling_counts[canonical_key(key)] > 1):
            key = line.key
        known.add(key)
        yield key


class _MergedHistory:
    """One key's stored values, and those that an import adds. Adding a line costs only that line's size."""

    def __init__(self, stored: list[Value]) -> None:
        self._values = list(stored)
        self._latest = stored[-1] if stored else None
        self._before_import = {value.comparable for value in stored}
        self._known = {(value.updated_at, value.comparable) for value in stored}

    def add(self, line: ExportLine) -> None:
        """Adds those of a line's values that are new.

        A line with no time is written now, unless its value is the current one or was stored before the import.
        """
        given = [Value(each.content, each.metadata, timestamp(each.updated_at)) for each in line.history]
        latest = [self._latest] if self._latest else []
        now = max([timestamp(), *(each.updated_at for each in latest + given)])
        value = Value(line.content, line.metadata, timestamp(line.updated_at) if line.updated_at else now)
        is_current = self._latest is not None and self._latest.comparable == value.comparable
        if line.updated_at or not (is_current or value.comparable in self._before_import):
            given.append(value)
        new = [each for each in given if (each.updated_at, each.comparable) not in self._known]
        for each in new:
            self._values.append(each)
            self._known.add((each.updated_at, each.comparable))
            if self._latest is None or each.updated_at >= self._latest.updated_at:
                self._latest = each

    def values(self) -> list[Value]:
        """All the values, oldest first."""
        return sorted(self._values, key=lambda value: value.updated_at)


def _describe_problem(error: Exception, line: int) -> Message:
    """What is wrong with a line, without quoting it."""
    if isinstance(error, UnicodeError):
        return Message("memory.line_not_utf8", line=line)
    if not isinstance(error, ValidationError):
        return Message("memory.line_not_json", line=line)
    problem = error.errors()[0]
    if not problem["loc"]:
        return Message("memory.line_not_an_object", line=line)
    field = ".".join(map(str, problem["loc"]))[:80]
    return Message("memory.line_has_bad_field", line=line, field=field, problem=validation_reason(problem))
