"""One spelling for JSON Schemas that say the same.

Servers often build `required` or `enum` from a hash set, whose order changes with each start.
"""

import json
from typing import Any

# A keyword counts only where a schema stands. Under `properties` "enum" is a name, and under `default` it is data.
_SETS_OF_VALUES = {"required", "enum", "type"}
_UNORDERED_SCHEMAS = {"allOf", "anyOf", "oneOf"}
_SCHEMAS_BY_NAME = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
_NAMES_OR_SCHEMA_BY_NAME = {"dependentRequired", "dependencies"}
_SCHEMA_OR_SCHEMAS_IN_ORDER = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("not", "if", "then", "else", "contentSchema"),
}


def normal_form(definition: str) -> dict[str, Any]:
    """A definition's JSON, read, with whatever its schemas treat as a set in sorted order."""
    parts: dict[str, Any] = json.loads(definition, parse_float=_number)
    return parts | {key: _schema(parts[key]) for key in ("input_schema", "output_schema") if key in parts}


def _number(text: str) -> float | int:
    """To JSON Schema, 1.0 is 1."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        keyword: _value_of(keyword, value)
        for keyword, value in schema.items()
        if (keyword, value) != ("required", [])
    }


def _value_of(keyword: str, value: Any) -> Any:
    if isinstance(value, list):
        if keyword in _SETS_OF_VALUES:
            members = _as_set(value)
            return members[0] if keyword == "type" and len(members) == 1 else members
        if keyword in _UNORDERED_SCHEMAS:  # a repeated member is kept, since it changes what `oneOf` means
            return sorted(map(_schema, value), key=_as_text)
        if keyword in _SCHEMA_OR_SCHEMAS_IN_ORDER:
            return list(map(_schema, value))
    elif isinstance(value, dict):
        if keyword in _SCHEMAS_BY_NAME:
            return {name: _schema(it) for name, it in value.items()}
        if keyword in _NAMES_OR_SCHEMA_BY_NAME:
            return {name: _as_set(it) if isinstance(it, list) else _schema(it) for name, it in value.items()}
        if keyword in _SCHEMA_OR_SCHEMAS_IN_ORDER:
            return _schema(value)
    return value


def _as_set(values: list[Any]) -> list[Any]:
    by_text = {_as_text(value): value for value in values}
    return [by_text[text] for text in sorted(by_text)]


def _as_text(value: Any) -> str:
    """What values are compared by. Python itself takes 1 and True for equal."""
    return json.dumps(value, sort_keys=True)


def say_the_same(one: str, other: str) -> bool:
    """Whether two definitions, each as JSON, differ at most in spelling."""
    return _as_text(normal_form(one)) == _as_text(normal_form(other))
