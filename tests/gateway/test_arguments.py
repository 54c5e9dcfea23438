"""Checking arguments against a schema that a stranger wrote."""

import json

import pytest

from mcp_hub_mcp.gateway.arguments import find_problems
from mcp_hub_mcp.trust.pins.definitions import read_definitions
from tests.gateway.support import answer, error
from tests.support.product import call_message
from tests.support.wire import modern

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
EXPLOSIVE, BAIT = "^(a+)+$", "a" * 60 + "!"


def problems(schema, arguments):
    return find_problems(read_definitions([{"name": "tool", "inputSchema": schema}])["tool"], arguments)


def with_value(schema, **more):
    return {"properties": {"value": schema}, **more}


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (with_value({"enum": ["a"]}), "b", "value: 'b' is not one of ['a']."),
        (with_value({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"minimum": 1}}}), 0, "less than the minimum"),
        (
            with_value({"items": [{"type": "string"}]}, **{"$schema": DRAFT_7}),
            [1],
            "value.0: 1 is not of type",
        ),
        (with_value({"pattern": r"\d{4}"}), "12", "does not match"),
        (with_value({"pattern": EXPLOSIVE}), BAIT, "does not match"),
        (with_value({"$ref": "#"}, pattern=EXPLOSIVE, **{"$schema": DRAFT_2020}), BAIT, "does not match"),
        (with_value({"pattern": "(?=x)"}, required=["other"]), "y", "'other' is a required property"),
        (with_value({"type": "integer"}), "x" * 5000, "x… is not of type 'integer'"),
        (with_value({"multipleOf": 0.01}), 19.995, "is not a multiple of 0.01"),
        (with_value({"type": "string", "nullable": True}), 1, "is not of type"),
        (with_value({"required": True, "minProperties": 1}), {}, "should be non-empty"),
        ({"additionalProperties": False}, 1, "'value' was unexpected"),
    ],
)
def test_a_certain_fault_is_named(schema, value, expected):
    [problem] = problems(schema, {"value": value})
    assert expected in problem


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)} | {"60": {}}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (with_value({"pattern": r"\d{4}"}), "in 2026 or so"),
        (with_value({"not": {"pattern": "(?=x)"}}), "y"),
        (with_value({"patternProperties": {EXPLOSIVE: {}}, "additionalProperties": False}), {BAIT: 1}),
        (with_value({"$ref": "#/$defs/0"}, **{"$defs": DOUBLING}), 1),
        (with_value({"$ref": "#/properties/value"}), 1),
        (with_value({"type": "no such type"}), 1),
    ],
)
def test_what_cannot_be_checked_is_left_to_the_server(schema, value):
    assert problems(schema, {"value": value}) == []


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"multipleOf": 0.01}, 19.99),
        ({"type": "string", "enum": ["a"], "nullable": True}, None),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5),
        ({"maximum": 10, "exclusiveMaximum": False}, 10),
        ({"required": "room"}, {"room": 1}),
        ({"type": [], "enum": [], "anyOf": [], "oneOf": [], "additionalProperties": None}, {"room": 1}),
        ({"pattern": "/^[a-z]+$/i"}, "Room"),
        ({"pattern": r"^\<\w+\>$"}, "<room>"),
        ({"pattern": "^[a-z&&]+$"}, "r&d"),
        ({"pattern": r"^\W+$"}, "회의실"),
    ],
)
def test_a_value_that_the_schemas_author_meant_to_allow_passes(schema, value):
    assert problems(with_value(schema), {"value": value}) == []


def test_a_remote_reference_is_not_fetched(hub):
    assert problems(with_value({"$ref": f"{hub.url}/schema.json"}), {"value": 1}) == []
    assert hub.requests == []


def send(user, upstream, arguments_json, revision="2025-11-25"):
    """Calls with this very text in the place of `arguments`."""
    message = call_message("call_read_only_tool", server_id=upstream.id, tool="look", arguments="HERE")
    headers = user.headers | {"content-type": "application/json", "mcp-protocol-version": revision}
    if revision == "2026-07-28":
        message = modern(message)
        headers |= {"mcp-method": "tools/call", "mcp-name": "call_read_only_tool"}
    body = json.dumps(message).replace('"HERE"', arguments_json)
    return user.product.post("/mcp", content=body, headers=headers).json()["result"]


def test_an_object_and_its_json_string_arrive_alike(ada, upstream):
    given = {"글": 'a "quote"\n👩', "big": 2**70, "tiny": 1e-300, "none": None, "": [{}, [], "", "{}", False]}
    for arguments in (given, json.dumps(given), " " + json.dumps(given, ensure_ascii=False, indent=2)):
        answer(send(ada, upstream.add("look"), json.dumps(arguments)))
    assert [run.arguments for run in upstream.runs] == [given] * 3


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_a_number_that_json_cannot_carry_on_is_refused(ada, upstream, revision):
    for number in ("1e999", "-1e999", "NaN", "Infinity"):
        written = f'{{"a": [{{"b": {number}}}]}}'
        for arguments in (written, json.dumps(written)):
            assert "finite" in error(send(ada, upstream.add("look"), arguments, revision))
    assert upstream.runs == []


def test_a_string_escapes_no_limit_and_its_fault_is_named(ada, upstream):
    cases = {
        '{"a":' * 65 + "1" + "}" * 65: "at most 64 deep",
        '{"a":' * 50_000: "at most 64 deep",
        json.dumps({"a": [0] * 100_001}): "at most 100,000 values",
        '{"a": 1' + "0" * 5000 + "}": "too many digits",
        r'{"a": "\ud800"}': "U+D800",
        '{"a": 1 2}': "character 9",
        json.dumps("{}"): "should be a JSON object",
    }
    for written, expected in cases.items():
        assert expected in error(send(ada, upstream.add("look"), json.dumps(written)))
    assert upstream.runs == []
