"""Our tools as Roo Code shows them to its model. It rewrites each input schema so that every object is closed."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from tests.support.product import ROOT
from tests.toolsets.test_definitions import TOOLS, nodes

README_CALLS = re.findall(r"^→ (\w+) (.*)$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)


def as_roo_code_shows(schema):
    rewritten = dict(schema)
    if "items" in schema:
        rewritten["items"] = as_roo_code_shows(schema["items"])
    if schema.get("type") == "object" or "properties" in schema:
        properties = {name: as_roo_code_shows(it) for name, it in schema.get("properties", {}).items()}
        rewritten |= {"properties": properties, "additionalProperties": False}
    return rewritten


def test_the_rule_leaves_a_free_form_object_no_value_but_the_empty_one():
    free = {"type": "object", "properties": {"arguments": {"type": "object", "additionalProperties": True}}}
    validator = Draft202012Validator(as_roo_code_shows(free))
    assert validator.is_valid({"arguments": {}})
    assert not validator.is_valid({"arguments": {"floor": 3}})


@pytest.mark.parametrize("name", TOOLS)
def test_no_argument_must_be_empty(name):
    _whole, *arguments = nodes(as_roo_code_shows(TOOLS[name]["inputSchema"]))
    assert [it for it in arguments if it["type"] == "object" and not it["properties"]] == []


def test_the_readmes_calls_stay_valid():
    assert "call_server_tool" in dict(README_CALLS)
    for name, arguments in README_CALLS:
        Draft202012Validator(as_roo_code_shows(TOOLS[name]["inputSchema"])).validate(json.loads(arguments))


@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("call_server_tool", "arguments"),
        ("call_read_only_tool", "arguments"),
        ("setContext", "metadata"),
        ("getContext", "metadata"),
    ],
)
def test_the_model_is_told_that_such_a_string_holds_json(name, argument):
    shown = as_roo_code_shows(TOOLS[name]["inputSchema"])["properties"][argument]
    assert shown["type"] == "string"
    assert "JSON" in shown["description"]
