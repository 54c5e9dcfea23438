"""The right answers to inputs that once gave a wrong one, or a slow one. benchmarks/growth.py holds the speed."""

import json
import unicodedata

import pytest

from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.documents.formats import delimited
from mcp_hub_mcp.launch import STDIO, Launch
from mcp_hub_mcp.launch.command_lines import split_words
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError, parse
from mcp_hub_mcp.redaction import clean
from tests.install.checking import MCP, TOKEN, checked, one


def listed(entry, **fields):
    return read_listing({"id": 1, "name": "Wiki", "status": "approved", "config": entry} | fields)


@pytest.mark.parametrize("blank", [" ", "\n", " \u200b"])
def test_leading_blanks_do_not_push_a_token_across_the_end_of_what_is_read(blank):
    assert {clean(blank * count + TOKEN, 100) for count in range(4170, 4200)} == {"[hidden]"}


def test_decomposed_letters_count_as_composed_towards_the_limit():
    text = "한" * 4000 + " end"
    assert clean(unicodedata.normalize("NFD", text), 5000) == text


def test_a_word_that_starts_within_reach_of_a_label_is_masked_to_its_end():
    assert clean("token" + " " * 198 + "Open!Sesame", 500).split() == ["token", "[hidden]"]


def test_a_token_in_a_type_that_the_client_ignores_is_taken_out():
    report, fixed = one({"type": f"a {TOKEN}", "url": MCP}, "cursor")
    assert fixed == {"url": MCP}
    assert "check.secret_in_setting" in [problem.message.code for problem in report.problems]


@pytest.mark.parametrize("option", [["-v", f"/data:/{TOKEN}"], ["-e", f"{TOKEN}=1"], ["-H", f"{TOKEN}: 1"]])
def test_a_token_beside_an_arguments_value_is_taken_out(option):
    server = listed({"command": "docker", "args": ["run", "-i", *option, "wiki"]})
    assert server.launches[0].args[-1] == "wiki"
    assert TOKEN not in repr(server)


def test_a_bridges_variable_is_not_written_out_a_thousand_times():
    args = ["mcp-remote", MCP, "--header", "X-Team:" + "${TEAM}" * 1000]
    server = listed({"command": "npx", "args": args, "env": {"TEAM": "a " * 1000}}, server_url=MCP)
    assert all(launch.size < 10_000 for launch in server.launches)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a = 0x" + "f" * 5000, "syntax.number_too_long"),
        ("a: &a " + "a" * 25_000 + "\nb: [" + "*a," * 100 + "]", "syntax.yaml_too_many_values"),
        ("a: " + "[" * 5000, "syntax.too_deep"),
    ],
    ids=["long integer", "long alias", "deep brackets"],
)
def test_what_would_swell_is_refused_with_its_cause(text, code):
    with pytest.raises(ConfigSyntaxError) as raised:
        parse(text)
    assert raised.value.message.code == code


def test_a_number_too_large_for_a_float_does_not_come_back_as_infinity():
    fixed = checked('{"mcpServers": {"wiki": {"command": "wiki", "size": 1e999}}}', "cursor").fixed
    assert json.loads(fixed)["mcpServers"]["wiki"]["size"] == "1e999"


def test_angle_brackets_in_two_quoted_words_are_no_fill_in():
    assert split_words("wiki '<in' 'out>' <your key>") == ["wiki", "<in", "out>", "<your key>"]


@pytest.mark.parametrize(
    ("operand", "package"),
    [("@acme/wiki@1.2", "@acme/wiki"), ("@wiki", "@wiki"), ("host:5000/wiki:1", "host:5000/wiki")],
)
def test_a_version_is_looked_for_only_after_the_last_slash(operand, package):
    assert invocation_of(Launch(STDIO, command="npx", args=(operand,))).package == package


def test_every_unexpanded_reference_of_an_entry_is_mended():
    _, fixed = one({"command": "wiki", "args": ["$KEY", "$KEY_FILE", "${KEY}"]}, "cursor")
    assert fixed["args"] == ["${env:KEY}", "${env:KEY_FILE}", "${env:KEY}"]


def test_rows_that_each_reopen_a_quote_stay_apart():
    (section,) = delimited.sections(b'sep=,\nPart,Note\nbolt","open\nnut","open\npin,fine\n')
    assert section.text.splitlines() == [
        'Part: bolt"; Note: open',
        'Part: nut"; Note: open',
        "Part: pin; Note: fine",
    ]
