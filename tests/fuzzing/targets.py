"""What must hold of each of our parsers, whatever it is given, and the sample inputs to start from.

benchmarks/fuzz.py explores these targets with atheris, and test_targets.py with a few seeded mutations. A target
takes text, and raises if a property does not hold. Each `MARKER` in the text becomes a token that must not come out.
"""

import json
import re
import shlex
import zlib
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import tomli
import yaml

from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.catalog.sources.registry.records import read_row
from mcp_hub_mcp.documents.formats import delimited
from mcp_hub_mcp.documents.model import UnreadableError
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import CLIENTS, entry_name, render
from mcp_hub_mcp.install.checker import ListingIndex, check
from mcp_hub_mcp.launch import STDIO, Launch
from mcp_hub_mcp.launch.command_lines import entry_in_line, split_words
from mcp_hub_mcp.launch.entries import read_entry
from mcp_hub_mcp.launch.faults import command_faults, repaired
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.syntax import ConfigSyntaxError, parse
from mcp_hub_mcp.launch.values import rewritten
from mcp_hub_mcp.redaction import Context, Kind, clean, find
from mcp_hub_mcp.toolsets.utility.calculator import evaluate
from mcp_hub_mcp.trust.model import Server
from tests.install.cases import FOLDER, rows_in

MARKER = "§"
TOKEN = "ghp_" + "a1B2c3D4" * 5
_PART_OF_TOKEN = "a1B2c3D4a1"
_SYSTEMS = ("linux", "macos", "windows")
_LOADERS = {"json": json.loads, "toml": tomli.loads, "yaml": yaml.safe_load}


def config_syntax(text):
    """Only a syntax error escapes, with a place in the text. What is valid JSON keeps its keys."""
    try:
        parsed = parse(text)
    except ConfigSyntaxError as error:
        place = (error.line, error.column)
    else:
        if isinstance(parsed.value, dict):
            assert all(isinstance(word, str) for word in read_entry(parsed.value).launch.strings)
        if isinstance(plain := _json_or_none(text), dict):
            assert list(parsed.value) == list(plain)
        return
    assert 1 <= place[0] <= len(text.splitlines()) + 1
    assert place[1] >= 1


def checker(text):
    """For any client, the corrected config parses, and neither it nor a message holds the token."""
    client, system = _pick([*CLIENTS.values(), None], text), _pick([*_SYSTEMS, None], text + "system")
    try:
        report = check(_planted(text), client, ListingIndex(()), system)
    except CallerError as error:
        _assert_no_token(str(error))
        return
    _assert_no_token(report.fixed, *report.notes, *(problem.message for problem in report.problems))
    if report.fixed:
        assert isinstance(_LOADERS[report.client.format](report.fixed), dict)


def hub_record(text):
    record = _json_or_none(_planted(text))
    if isinstance(record, dict):
        _assert_installable(read_listing({"name": "Sample"} | record | {"id": 1, "status": "approved"}), text)


def registry_record(text):
    record = _json_or_none(_planted(text))
    if isinstance(record, dict):
        _assert_installable(read_row({"server": record | {"name": "com.example/sample"}}).listing, text)


def prose(text):
    """A cut respects its limit, and leaves no part of the token."""
    for limit in (_pick(range(1, 200), text), 100_000):
        shown = clean(_planted(text), limit)
        assert len(shown.encode().decode()) <= limit
        _assert_no_token(shown)


def config_value(text):
    """The findings in `NAME=value` are in order, within the value, and cover the token."""
    name, _, value = _planted(text).partition("=")
    context = _pick([Context(), Context(is_header=True), Context(is_public=True), Context(("ann",))], text)
    findings = find(name, value, context)
    assert all(0 <= finding.start < finding.end <= len(value) for finding in findings)
    assert all(first.end <= second.start for first, second in pairwise(findings))
    secrets = [finding for finding in findings if finding.kind is Kind.SECRET]
    for token in re.finditer(TOKEN, value):
        assert any(secret.start <= token.start() and token.end() <= secret.end for secret in secrets)


def command_line(text):
    """A line is taken apart without loss, and a repair leaves what it runs and no error that has a fix."""
    if entry := entry_in_line(text):
        read_entry(entry)
    words = split_words(text)
    if not words:
        return
    assert split_words(shlex.join(words)) == words
    launch = Launch(STDIO, command=words[0], args=tuple(words[1:]))
    assert rewritten(launch, lambda value: value.text) == launch
    mended = repaired(launch)
    if operand := invocation_of(launch).operand:
        assert invocation_of(mended).operand == operand
        assert not [fault for fault in command_faults(mended) if fault.fix and fault.severity == "error"]


def table(text):
    """Every word of a CSV file's last row is in its text, and records are numbered in order."""
    with suppress(UnreadableError):
        sections = list(delimited.sections(f"\ufeff{text}\nLastword,1\n".encode()))
        # One word, which no delimiter of ours splits. A `sep=` line may name any other.
        assert "sep=" in text.lower() or "Lastword" in sections[-1].text
        numbers = [int(number) for section in sections for number in re.findall(r"\d+", section.heading)]
        assert numbers == sorted(set(numbers))


def calculator(text):
    """It refuses, or gives a number that it reads back as the same, and that brackets do not change."""
    try:
        answer = evaluate(text)
    except CallerError:
        return
    value = Fraction(answer)
    with suppress(CallerError):  # the longer expression may pass a limit
        assert Fraction(evaluate(answer)) == value
        assert Fraction(evaluate(f"-({text})")) == -value


def _assert_installable(server, text):
    """No field holds the token, and each launch is refused or gives a config that parses."""
    if server is None:
        return
    _assert_no_token(repr(server))
    client, system = _pick(list(CLIENTS.values()), text), _pick(_SYSTEMS, text + "system")
    for launch in server.launches:
        with suppress(CallerError):
            config = render({entry_name(Server.of(server), client): launch}, client, system)
            assert client.top_key in _LOADERS[client.format](config.snippet)


def _planted(text):
    return text.replace(MARKER, f" {TOKEN} ")


def _assert_no_token(*texts):
    for text in texts:
        assert _PART_OF_TOKEN not in str(text), text


def _pick(choices, text):
    """A choice that depends on the text alone, so that a saved input fails again."""
    return choices[zlib.crc32(text.encode()) % len(choices)]


def _json_or_none(text):
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class Target(NamedTuple):
    run: Callable[[str], None]
    seeds: list[str]


def _targets():
    rows = rows_in(FOLDER)
    entries = [row["entry"] for row in rows["plain"]]
    records = [row["record"] for kind in ("listings", "secrets", "plain") for row in rows[kind]]
    configs = [row["config"] for row in rows["configs"]]
    configs += [json.dumps({"mcpServers": {"wiki": entry}}) for entry in entries]
    configs += ["mcpServers:\n  - name: wiki\n    command: npx\n    args: [-y, wiki]\n    env: {KEY: §}\n"]
    configs += ['[mcp_servers.wiki]\nurl = "https://wiki.example.com/mcp"\nhttp_headers = {X-Key = "§"}\n']
    packages = [{"packages": [row["package"]]} for row in rows["packages"]]
    header = {"name": "X-Key", "value": "{key}", "variables": {"key": {"isSecret": True, "default": MARKER}}}
    packages += [{"remotes": [{"type": "sse", "url": "https://{site}.example.com/sse", "headers": [header]}]}]
    texts = [record["description"] for record in records if "description" in record]
    texts += [row["text"] for row in rows["prose"]]
    values = [f"{name}={value}" for entry in entries for name, value in entry.get("env", {}).items()]
    values += [f"={word}" for entry in entries for word in entry.get("args", ())]
    lines = [
        shlex.join([entry["command"], *entry.get("args", ())]) for entry in entries if "command" in entry
    ]
    lines += [
        "claude mcp add -t http wiki https://wiki.example.com/mcp -H 'X-Key: <your key>'",
        "KEY=1 codex mcp add wiki --env SITE=a -- cmd /c docker run -dt --rm wiki",
        """code --add-mcp '{"name": "wiki", "command": "npx"}'""",
    ]
    tables = [
        'Stock report\n\nPart,Price,Since\nbolt,15,2024-01-02\n"nut, small",3,1/2/24\n\nTeam,Lead\nOps,Ann',
        "sep=;\nAuthor:;Ann\nPart;Price\nbolt;1,5\nnut;n/a",
        'Name\tTags (a|b)\n"open\tx\n\n\n이름\t2024',
    ]
    sums = ["2 + 3 * 4", "-7 // 2 % (-3)", "8 ** (1/3) - 2 ^ -0.5", "1_000.5e-3 × ２²", "(0.1 + 0.2) / 3"]
    return {
        "syntax": Target(config_syntax, configs + list(map(json.dumps, entries))),
        "checker": Target(checker, configs),
        "hub": Target(hub_record, list(map(json.dumps, records))),
        "registry": Target(registry_record, list(map(json.dumps, packages))),
        "prose": Target(prose, texts),
        "values": Target(config_value, values + texts),
        "commands": Target(command_line, lines),
        "tables": Target(table, tables),
        "calculator": Target(calculator, sums),
    }


TARGETS = _targets()
