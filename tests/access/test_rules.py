"""Reading the file of rules, and deciding by them."""

from pathlib import Path

import pytest

from mcp_hub_mcp.access.rules_file import parse_rules, read_text
from mcp_hub_mcp.errors import OperatorError

FILE = Path("access.toml")
RULES = """
default = "allow"

[groups]
people = ["token:hr-bot", "group:hr-seoul"]
outsiders = ["group:contractors"]

[[rule]]
servers = [12]
allow = ["group:people"]
contact = "#people-tools"

[[rule]]
servers = [12]
tools = ["get_holidays"]
allow = ["everyone"]

[[rule]]
servers = ["*"]
tools = ["delete_*"]
deny = ["group:outsiders", "user:mallory"]

[[rule]]
servers = ["com.example/VAULT", "registry:vault"]
allow = []
"""


def decided(subject, groups, server, tool, text=RULES):
    rules = parse_rules(text, FILE)
    caller = rules.subjects(subject, None if groups is None else frozenset(groups))
    verdict = rules.decide(caller, server, tool) if tool else rules.decide_server(caller, server)
    return verdict.reason, verdict.rule and verdict.rule.line


@pytest.mark.parametrize(
    ("subject", "groups", "server", "tool", "expected"),
    [
        ("user:ada", [], "12", "get_salary", ("not_allowed", 8)),
        ("user:ada", ["people"], "12", "get_salary", ("allowed", 8)),
        ("user:ada", ["hr-seoul"], "12", "get_salary", ("allowed", 8)),
        ("token:hr-bot", [], "12", "get_salary", ("allowed", 8)),
        ("user:hr-bot", [], "12", "get_salary", ("not_allowed", 8)),
        ("user:ada", [], "12", "get_holidays", ("allowed", 13)),
        ("user:ada", [], "12", None, ("allowed", 13)),
        ("user:ada", [], "120", "get_salary", ("default_allow", None)),
        ("user:ada", ["people", "contractors"], "12", "delete_person", ("denied", 18)),
        ("user:mallory", [], "7", "delete_page", ("denied", 18)),
        ("user:mallory", [], "7", None, ("default_allow", None)),
        ("token:hr-bot", [], "com.example/vault", None, ("not_allowed", 23)),
        ("token:hr-bot", [], "com.Example/Vault", "open", ("not_allowed", 23)),
        ("token:hr-bot", [], "vault", "open", ("not_allowed", 23)),
        # Unknown groups give no right, escape no deny, and take nothing else away.
        ("user:ada", None, "12", "get_salary", ("groups_unknown", 8)),
        ("user:ada", None, "7", "delete_page", ("groups_unknown", 18)),
        ("user:ada", None, "12", "get_holidays", ("allowed", 13)),
        ("user:ada", None, "7", "read_page", ("default_allow", None)),
    ],
)
def test_a_deny_wins_and_then_an_allow_must_name_the_caller(subject, groups, server, tool, expected):
    assert decided(subject, groups, server, tool) == expected


def test_the_default_decides_where_no_allow_covers_the_tool():
    assert decided("user:ada", [], "7", "read", RULES.replace('"allow"', '"deny"')) == ("default_deny", None)


@pytest.mark.parametrize(
    ("text", "line", "code"),
    [
        ("", 1, "needs_default"),
        ('\ndefault = "Allow"', 2, "needs_default"),
        ('default = "allow"\n\n[[rule]]\nservers = [1\nallow = []', 5, "not_toml"),
        ('default = "allow"\n[[rules]]\nservers = [1]', 2, "unknown_key"),
        ('default = "allow"\n[rule]\nservers = [1]', 2, "not_rules"),
        ('default = "allow"\n[[rule]]\nservers = [1]\n[[rule]]\nservers = [2]\ndenny = []', 6, "unknown_key"),
        ('default = "allow"\n[[rule]]\nservers = ["Payroll"]', 3, "bad_item"),
        ('default = "allow"\n[[rule]]\nservers = [true]', 3, "bad_item"),
        ('default = "allow"\n[[rule]]\nservers = [1]\ndeny = ["contractors"]', 4, "bad_item"),
        ('default = "allow"\n[[rule]]\nservers = [1]\nallow = "everyone"', 4, "not_a_list"),
        ('default = "allow"\n[[rule]]\nservers = [1]\ntools = []', 4, "covers_nothing"),
        ('default = "allow"\n[[rule]]\ndeny = ["everyone"]', 2, "covers_nothing"),
        ('default = "allow"\n[groups]\na = []\nb = ["ada"]', 4, "bad_item"),
    ],
)
def test_a_mistake_names_its_line(text, line, code):
    with pytest.raises(OperatorError) as raised:
        parse_rules(text, FILE)
    params = raised.value.message.params
    assert (params["line"], params["problem"].code) == (line, f"access.{code}")


@pytest.mark.parametrize(
    "line",
    [
        'deny = ["user:*@contractor.example"]',
        'deny = ["token:ada, token:bob"]',
        'deny = ["group:temps\u200b"]',
        'tools = ["delete_*, drop_*"]',
        'tools = ["delete_*|drop_*"]',
        'tools = ["^delete_"]',
        'tools = ["get_?"]',
        'servers = ["https://payroll.example.com/mcp"]',
        'servers = ["com.example/a,com.example/b"]',
        '[groups]\n"group:temps" = ["token:bob"]',
    ],
)
def test_what_would_bind_nobody_in_silence_is_a_mistake(line):
    servers = "" if line.startswith("servers") else "servers = [1]\n"
    text = f'default = "allow"\n[[rule]]\n{servers}{line}'
    with pytest.raises(OperatorError) as raised:
        parse_rules(text, FILE)
    assert raised.value.message.params["line"] == len(text.split("\n"))


def test_a_group_may_be_named_as_a_directory_names_it():
    name = "CN=People Team,OU=Groups,DC=corp"
    text = RULES.replace("group:hr-seoul", f"group:{name}")
    assert decided("user:ada", [name], "12", "get_salary", text) == ("allowed", 8)


def test_a_file_from_notepad_is_read_and_one_from_powershell_is_named(tmp_path):
    file = tmp_path / "access.toml"
    file.write_text(RULES.replace("#people-tools", "인사팀"), encoding="utf-8-sig", newline="\r\n")
    rules = parse_rules(read_text(file), file)
    assert rules.decide(rules.subjects("user:ada", frozenset()), "12", "get_salary").contact == "인사팀"
    file.write_text(RULES, encoding="utf-16")
    with pytest.raises(OperatorError) as raised:
        read_text(file)
    assert raised.value.message.code == "access.not_utf8"
