"""The tool list is a public contract. After changing it on purpose, run `make docs` and review the diff."""

import json
import re

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from tests.support.product import ROOT
from tests.toolsets.reference import SNAPSHOTS, definitions, page, snapshot

TOOLS = {tool["name"]: tool for tools in definitions().values() for tool in tools}


def nodes(schema):
    yield schema
    for child in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from nodes(child)


def test_each_tool_matches_its_snapshot():
    kept = {path.stem: path.read_text(encoding="utf-8") for path in SNAPSHOTS.glob("*.json")}
    assert kept == {name: snapshot(tool) for name, tool in TOOLS.items()}


def test_the_reference_page_is_current():
    assert (ROOT / "docs/tools.md").read_text(encoding="utf-8") == page()


def test_clients_see_the_catalog_definitions_within_the_budget(client):
    seen = [tool.model_dump(by_alias=True, exclude_none=True) for tool in client.tools()]
    assert seen == definitions()["catalog"]
    assert len(json.dumps({"tools": seen})) < 12_000


@pytest.mark.parametrize("name", TOOLS)
def test_schemas_are_flat_enough_for_every_client(name):
    tool = TOOLS[name]
    assert re.fullmatch(r"[A-Za-z_]{1,64}", name)
    assert {"title", "readOnlyHint", "openWorldHint"} <= tool["annotations"].keys()
    for schema in filter(None, [tool["inputSchema"], tool.get("outputSchema")]):
        Draft7Validator.check_schema(schema)
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object"
        for node in nodes(schema):
            assert not node.keys() & {"$ref", "$defs", "$schema", "anyOf", "oneOf", "allOf", "format"}
            assert "object" not in node["type"] or "properties" in node
            assert "array" not in node["type"] or "type" in node["items"]
    assert all(isinstance(node["type"], str) for node in nodes(tool["inputSchema"]))
