"""Checks a call's arguments against the tool's schema, in bounded time and without fetching anything.

A stranger wrote the schema. Python's own patterns can take exponential time, so they are matched by pydantic's
engine, which takes linear time. What cannot be checked that way is left to the server, and never refused on a guess.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.protocols import Validator
from pydantic_core import SchemaError, SchemaValidator, core_schema
from referencing import Registry

from mcp_hub_mcp.text import inline, shortened
from mcp_hub_mcp.trust.pins.definitions import Definition

Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError] | None]

_SECONDS = 0.1  # the check runs on the event loop
_LATE_STEPS = 30
_MAX_PROBLEMS = 5
_MAX_UNIQUE_ITEMS = 200  # comparing objects takes quadratic time
# Under these, a part that is taken to pass can make the whole fail.
_CONDITIONAL_KEYWORDS = {"not", "oneOf", "then", "maxContains"}
# Slashes around it, as PHP has; and what our engine reads as a word's edge, or as an operation on sets.
_READ_OTHERWISE = re.compile(r"\A/.*/[a-z]*\Z|\\[<>]|&&|~~|--")
_SHORTHAND_CLASS = re.compile(r"\\[wdsb]", re.IGNORECASE)  # beyond ASCII, engines differ on what it matches


@dataclass
class _Check:
    """The state of one check, which jsonschema has no way to hand to a keyword."""

    deadline: float
    has_pattern_properties: bool
    skipped_a_part: bool = False
    late_steps: int = 0

    def is_exhausted(self) -> bool:
        """Past the deadline a few more steps are allowed, since a busy machine may have paused a simple check."""
        self.late_steps += 1
        return self.late_steps > _LATE_STEPS


_check: ContextVar[_Check] = ContextVar("check")
_validators: WeakKeyDictionary[Definition, Validator] = WeakKeyDictionary()


def find_problems(tool: Definition, arguments: dict[str, Any]) -> list[str]:
    """What is certainly wrong with `arguments`, a sentence each."""
    check = _Check(time.monotonic() + _SECONDS, '"patternProperties"' in tool.canonical)
    _check.set(check)
    problems: list[str] = []
    # Besides our own timeout, a faulty schema or a remote `$ref` can make the library raise nearly anything.
    with suppress(Exception):
        for error in _validator(tool).iter_errors(arguments):
            if check.skipped_a_part and _CONDITIONAL_KEYWORDS.intersection(error.absolute_schema_path):
                continue
            problems.append(_describe(error))
            if len(problems) == _MAX_PROBLEMS:
                break
    return problems


def _describe(error: ValidationError) -> str:
    # The message starts with the value, which may be long.
    message = error.message.replace(repr(error.instance), shortened(repr(error.instance), 60), 1)
    place = ".".join(map(str, error.absolute_path))
    return inline(shortened(f"{place}: {message}" if place else message, 300)) + "."


def _validator(tool: Definition) -> Validator:
    if tool not in _validators:
        schema = tool.input_schema
        is_old = "/draft-0" in str(schema.get("$schema"))
        dialect = _bounded_dialect(Draft7Validator if is_old else Draft202012Validator)
        _validators[tool] = dialect(_without_dialects(schema), registry=Registry())
    return _validators[tool]


def _without_dialects(schema: Any) -> Any:
    """`schema` without `$schema`, at which the library would change to a validator that has no bounds."""
    if isinstance(schema, list):
        return [_without_dialects(item) for item in schema]
    if isinstance(schema, dict):
        return {
            key: _without_dialects(value)
            for key, value in schema.items()
            if not (key == "$schema" and isinstance(value, str))
        }
    return schema


@cache
def _bounded_dialect(dialect: Any) -> Any:
    keywords = dialect.VALIDATORS | {"pattern": _pattern, "multipleOf": _multiple_of}
    bounded = {name: _bounded(name, keyword) for name, keyword in keywords.items()}
    return validators.extend(dialect, bounded)  # type: ignore[no-untyped-call]


def _bounded(name: str, keyword: Keyword) -> Keyword:
    def check_keyword(validator: Any, value: Any, instance: Any, schema: Any) -> Any:
        check = _check.get()
        if time.monotonic() > check.deadline and check.is_exhausted():
            raise TimeoutError
        if _may_take_long(name, instance, schema, check) or _is_of_another_dialect(name, instance, schema):
            check.skipped_a_part = True
            return None
        return keyword(validator, value, instance, schema)

    return check_keyword


def _may_take_long(keyword: str, instance: Any, schema: dict[str, Any], check: _Check) -> bool:
    match keyword:
        case "patternProperties" | "additionalProperties":  # the library matches names with `re`
            return "patternProperties" in schema
        case "unevaluatedProperties":
            return check.has_pattern_properties
        case "uniqueItems":
            return isinstance(instance, list) and len(instance) > _MAX_UNIQUE_ITEMS
    return False


def _is_of_another_dialect(keyword: str, instance: Any, schema: dict[str, Any]) -> bool:
    """Whether JSON Schema would read the keyword as something that its author did not mean.

    Schemas that are made from OpenAPI 3.0 keep its ways, and many libraries write an unused keyword as null or [].
    """
    value = schema[keyword]
    match keyword:
        case "exclusiveMinimum" | "exclusiveMaximum":
            return isinstance(value, bool)
        case "required":
            return not isinstance(value, list)
        case "enum" | "anyOf" | "oneOf" if not (isinstance(value, list) and value):
            return True
        case "type" if not value:
            return True
        case "additionalProperties" if not isinstance(value, bool | dict):
            return True
    return instance is None and schema.get("nullable") is True


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """In decimal, as the numbers were written. The library's floats make 19.99 no multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield ValidationError(f"{instance!r} is not a multiple of {step}")


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if not isinstance(instance, str):
        return
    matcher = _compiled(pattern)
    if matcher is None or (not instance.isascii() and _SHORTHAND_CLASS.search(pattern)):
        _check.get().skipped_a_part = True
    elif not matcher.isinstance_python(instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


@lru_cache(256)
def _compiled(pattern: str) -> SchemaValidator | None:
    """None for a pattern that needs backtracking, such as one that looks ahead, or that we could misread."""
    if _READ_OTHERWISE.search(pattern):
        return None
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError:
        return None
