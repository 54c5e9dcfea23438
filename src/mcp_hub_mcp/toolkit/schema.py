"""A tool's JSON Schemas, made from its models, and flat enough for every client: no references, unions or formats.

Nor is any input a free-form object. Roo Code sets `additionalProperties: false` on every object, so its model would
be told that only `{}` is valid. Such an argument is offered as a string, and `read_object` accepts either form.
"""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

Schema = dict[str, Any]
_Direction = Literal["input", "output"]

# The keywords that are kept, since every character of a schema is paid for in the model's context.
_KEYWORDS: dict[_Direction, set[str]] = {
    "input": {"type", "enum", "required", "description", "default", "minimum", "maximum", "maxLength"},
    "output": {"type", "enum", "required"},
}
_NULL = {"type": "null"}


@cache
def input_schema(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema()
    flat = _flatten(schema, schema.get("$defs", {}), "input")
    flat.pop("description", None)  # the class's docstring, which is for us
    return flat


@cache
def output_schema(*models: type[BaseModel]) -> Schema:
    """One object that fits each of `models`: it has all their keys, and requires those that they all require."""
    schemas = [model.model_json_schema(mode="serialization") for model in models]
    variants = [_flatten(schema, schema.get("$defs", {}), "output") for schema in schemas]
    properties: dict[str, Schema] = {}
    for variant in variants:
        for name, field in variant["properties"].items():
            merged = properties.setdefault(name, _outline(field))
            if "enum" in merged:
                merged["enum"] = list(dict.fromkeys(merged["enum"] + field["enum"]))

    combined: Schema = {"type": "object", "properties": properties}
    required = [
        name for name in properties if all(name in variant.get("required", ()) for variant in variants)
    ]
    if required:
        combined["required"] = required
    return combined


def _outline(schema: Schema) -> Schema:
    """A top-level field's schema, shortened.

    An object keeps only its required keys that hold no further objects, and one in a list keeps none.
    """
    if "items" in schema:
        return schema | {"items": {"type": "object", "properties": {}}} if _holds_objects(schema) else schema
    if "properties" not in schema:
        return schema
    required = {name: schema["properties"][name] for name in schema.get("required", ())}
    kept = {name: field for name, field in required.items() if not _holds_objects(field)}
    return {"type": schema["type"], "properties": kept}


def _holds_objects(schema: Schema) -> bool:
    """Whether this is an object, or a list of them."""
    return "properties" in schema.get("items", schema)


def _flatten(schema: Schema, definitions: Schema, direction: _Direction) -> Schema:
    """`schema` with references written out, unions resolved, and only the keywords that are kept."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    if "anyOf" in schema:
        return _flatten_union(schema, definitions, direction)

    flat = {
        keyword: value
        for keyword, value in sorted(schema.items(), reverse=True)  # which puts `type` first
        if keyword in _KEYWORDS[direction] and value not in (None, "")
    }
    if "const" in schema:
        flat["enum"] = [schema["const"]]
    if flat.get("type") == "array":
        flat["items"] = _flatten(schema["items"], definitions, direction)
    if flat.get("type") == "object":
        if direction == "input" and "properties" not in schema:
            return flat | {"type": "string"}
        fields = schema.get("properties", {})
        flat["properties"] = {name: _flatten(field, definitions, direction) for name, field in fields.items()}
    return flat


def _flatten_union(schema: Schema, definitions: Schema, direction: _Direction) -> Schema:
    """A union as its first member that is not null. An output that can really be null says so in its type."""
    first = next(member for member in schema["anyOf"] if member != _NULL)
    shared = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    flat = _flatten(first | shared, definitions, direction)
    # A field that has its default is left out of a result, so one that defaults to null is never sent as null.
    defaults_to_null = "default" in schema and schema["default"] is None
    if direction == "output" and _NULL in schema["anyOf"] and not defaults_to_null:
        flat["type"] = [flat["type"], "null"]
    return flat
