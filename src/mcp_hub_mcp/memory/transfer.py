"""Memories as JSON Lines: a line for each, with its earlier values. Later releases must read these files too."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.memory import keys, reads, writes
from mcp_hub_mcp.memory.model import Content, Key, Metadata, Owner, Value, timestamp
from mcp_hub_mcp.storage import Transaction

Contents = dict[str, dict[str, list[Value]]]  # by owner, then key; oldest value first


def _in_range(moment: Any) -> Any:
    if not 1 < moment.year < 9999:  # beyond, a change of time zone may overflow
        raise ValueError("its year is out of range")
    return moment


_Time = Annotated[AwareDatetime, AfterValidator(_in_range)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a field that we dropped would be data lost

    content: Content
    metadata: Metadata = Field(default_factory=dict)


class _Earlier(_Fields):
    updated_at: _Time


class Line(_Fields):
    owner: Owner = "local"
    key: Key
    updated_at: _Time | None = None
    history: list[_Earlier] = Field(default_factory=list)


@dataclass(slots=True)
class Tally:
    added: int = 0
    merged: int = 0
    unchanged: int = 0


def contents(store: Transaction, owner: str | None) -> Contents:
    return {each: reads.everything(store, each) for each in ([owner] if owner else reads.owners(store))}


def lines_of(found: Contents) -> Iterator[bytes]:
    def fields(value: Value) -> dict[str, Any]:
        return {"content": value.content, "metadata": value.metadata, "updated_at": value.updated_at}

    for owner, memories in found.items():
        for key, (*earlier, value) in memories.items():
            line = {"owner": owner, "key": key, **fields(value), "history": list(map(fields, earlier))}
            text = json.dumps(line, ensure_ascii=False)
            for mark in "\x85\u2028\u2029":  # some readers take these for the end of a line
                text = text.replace(mark, f"\\u{ord(mark):04x}")
            yield f"{text}\n".encode()


def read_lines(data: bytes, owner: str | None) -> dict[str, list[Line]]:
    """By owner. With `owner`, all are theirs."""
    found = defaultdict(list)
    for number, raw in enumerate(data.splitlines(), 1):
        try:
            if text := raw.decode("utf-8-sig").strip():
                line = Line.model_validate(json.loads(text))
                found[owner or line.owner].append(line)
        except (ValueError, RecursionError) as error:
            raise CallerError(f"Line {number}: {_wording(error)}. Nothing was imported.") from None
    return dict(found)


def merge(store: Transaction, given: Mapping[str, list[Line]]) -> Tally:
    """Adds to what is there and takes nothing away, so doing it twice is doing it once."""
    tally = Tally()
    for owner in sorted(given):  # one order, so that two imports cannot wait for each other
        writes.lock(store, owner)
        before = reads.everything(store, owner)
        histories: dict[str, _History] = {}
        for key, line in zip(_keys_for(given[owner], before), given[owner], strict=True):
            if key not in histories:
                histories[key] = _History(before.get(key, []))
            histories[key].add(line)
        after = {key: history.values() for key, history in histories.items()}
        changed = {key: values for key, values in after.items() if len(values) > len(before.get(key, ()))}
        writes.replace_histories(store, owner, changed)
        tally.added += len(changed.keys() - before.keys())
        tally.merged += len(changed.keys() & before.keys())
        tally.unchanged += len(after) - len(changed)
    return tally


def _keys_for(lines: list[Line], stored: Iterable[str]) -> Iterator[str]:
    """The key under which each line is stored.

    A line with a time comes from an export. It keeps its spelling unless another is stored already, and always
    where the export has two spellings of one key: those were two memories, and both stay.
    """
    known = set(stored)
    exported = Counter(map(keys.composed, {line.key for line in lines if line.updated_at}))
    for line in lines:
        key = keys.resolved(line.key, known.__contains__)
        if line.updated_at and (key not in known or exported[keys.composed(key)] > 1):
            key = line.key
        known.add(key)
        yield key


class _History:
    """One key's stored values, and those that an import adds. Adding a line costs only that line's size."""

    def __init__(self, stored: list[Value]) -> None:
        self._values = list(stored)
        self._latest = stored[-1] if stored else None
        self._stored = {value.substance for value in stored}
        self._known = {(value.updated_at, value.substance) for value in stored}

    def add(self, line: Line) -> None:
        """A line with no time is written now, unless the key had that value before the import, or has it."""
        given = [Value(each.content, each.metadata, timestamp(each.updated_at)) for each in line.history]
        latest = [self._latest] if self._latest else []
        now = max([timestamp(), *(each.updated_at for each in latest + given)])
        value = Value(line.content, line.metadata, timestamp(line.updated_at) if line.updated_at else now)
        is_repeat = value.substance in self._stored or any(
            each.substance == value.substance for each in latest
        )
        if line.updated_at or not is_repeat:
            given.append(value)
        new = [each for each in given if (each.updated_at, each.substance) not in self._known]
        for each in new:
            self._values.append(each)
            self._known.add((each.updated_at, each.substance))
            if self._latest is None or each.updated_at >= self._latest.updated_at:
                self._latest = each

    def values(self) -> list[Value]:
        """In the order of time."""
        return sorted(self._values, key=lambda value: value.updated_at)


def _wording(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        if isinstance(error, UnicodeError):
            return "it is not UTF-8. Save the file as UTF-8"
        return "it is not JSON. Each line should be one whole object, in UTF-8"
    problem = error.errors()[0]
    if not problem["loc"]:
        return "it should be a JSON object"
    reason = problem["msg"].removeprefix("Value error, ")
    return f"bad field {'.'.join(map(str, problem['loc']))[:80]!r}: {reason[0].lower()}{reason[1:]}"
