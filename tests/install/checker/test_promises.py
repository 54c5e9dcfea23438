"""The checker's three promises, over configs that are generated for each client and then spoilt as people spoil them.

Every value that a test follows is a marker such as `m7x`, which nothing else in a config looks like.
"""

import json
import random
import re
from itertools import count

import pytest

from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.install.writer import write_entry, write_file
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, Launch
from mcp_hub_mcp.toolsets.catalog.check_mcp_config import Checked, ReportedProblem
from tests.install.checking import checked

CONFIGS_FOR_EACH_CLIENT = 12
MARKER = re.compile(r"m\d+x")
SECRET = "Sekr3t"


class Draft:
    """A config in the making. Each `spoil_…` method makes one kind of mistake in an entry."""

    def __init__(self, client, seed):
        self.client, self.random, self._numbers = client, random.Random(seed), count()
        self.entries = {self.marker(): self._entry() for _ in range(self.random.randint(1, 3))}

    def marker(self):
        return f"m{next(self._numbers)}x"

    def secret(self):
        return f"{SECRET}{next(self._numbers)}7Zq"

    def _entry(self):
        mark, pick = self.marker, self.random.choice
        if self.random.random() < 0.4:
            transport = pick([HTTP, SSE])
            url = f"https://{mark()}.example.com/{'sse' if transport == SSE else 'mcp'}"
            key = pick([{}, {"Authorization": f"Bearer {self.secret()}"}, {"X-Api-Key": "${env:API_KEY}"}])
            launch = Launch(
                transport, url=url + pick(["", f"?key={self.secret()}"]), headers={"X-Team": mark()} | key
            )
        else:
            command, *args = pick(["npx -y", "uvx", "docker run -it", "node", "~/bin/server"]).split()
            more = pick([[], ["--password", self.secret()], [f"postgres://app:{self.secret()}@{mark()}/db"]])
            key = pick(
                [{}, {"API_KEY": self.secret()}, {"API_KEY": "${env:API_KEY}"}, {"API_KEY": "<your key>"}]
            )
            launch = Launch(
                STDIO,
                command=command,
                args=(*args, mark(), "--team", mark(), *more),
                env={"MODE": mark()} | key,
            )
        table = write_entry("", launch, self.client).table
        return {key: value for key, value in table.items() if key != "name"}

    def spoil_a_key(self, entry):
        key = self.random.choice(list(entry))
        entry[self.random.choice([key[1] + key[0] + key[2:], key[:-1], key.upper(), key + "s"])] = entry.pop(
            key
        )

    def spoil_a_type(self, entry):
        key = self.random.choice(list(entry))
        value = entry[key]
        if isinstance(value, dict) and all(isinstance(it, str) for it in value.values()):
            entry[key] = self.random.choice(
                [
                    [f"{k}={v}" for k, v in value.items()],
                    [value],
                    [{"name": k, "value": v} for k, v in value.items()],
                ]
            )
        elif isinstance(value, list) and all(isinstance(it, str) for it in value):
            entry[key] = self.random.choice(
                [" ".join(value), [value], [" ".join(value)], [*value, 8080, True]]
            )
        elif isinstance(value, str):
            entry[key] = [value]

    def spoil_with_a_nested_value(self, entry):
        for pairs in (it for it in entry.values() if isinstance(it, dict)):
            pairs["EXTRA"] = self.random.choice(
                [[self.marker(), self.marker()], {"a": self.marker()}, 80, None]
            )

    def spoil_with_another_clients_keys(self, entry):
        mark = self.marker
        key, value = self.random.choice(
            [
                ("env", {"SITE": mark()}),
                ("headers", {"X-Site": mark()}),
                ("serverUrl", f"https://{mark()}.example.com/mcp"),
                ("command", mark()),
                ("transport", {"type": "sse", "url": f"https://{mark()}.example.com/sse"}),
                ("cwd", f"/srv/{mark()}"),
                ("type", self.random.choice(["http", "sse", "stdio", "streamableHttp"])),
                ("alwaysAllow", self.random.choice([mark(), True, [mark()]])),
                ("timeout", self.random.choice(["60", 60_000, 5])),
                ("disabled", True),
                ("oauth", {"clientId": mark(), "clientSecret": self.secret()}),
            ]
        )
        entry.setdefault(key, value)

    def spoil_with_a_shell(self, entry):
        if isinstance(entry.get("command"), str):
            entry["command"] = f"cd {self.marker()} && {entry['command']}"

    def text(self):
        spoilers = [getattr(self, name) for name in dir(self) if name.startswith("spoil_")]
        for entry in self.entries.values():
            for spoil in self.random.sample(spoilers, self.random.randint(0, 2)):
                spoil(entry)
        if self.random.random() < 0.5:
            return write_file(self.client, self.entries, [])
        # As JSON, whatever the client reads, and with one more entry in a wrong place.
        top, entries, name = (
            self.client.top_key,
            json.dumps(self.entries),
            self.random.choice([*self.entries, self.marker()]),
        )
        extra = json.dumps({name: {"command": "uvx", "args": [self.marker()]}})
        return self.random.choice(
            [
                f'{{"{top}": {entries}, "{top}": {extra}}}',
                f'{{"{top}": {entries[:-1]}, {extra[1:]}}}',
                f'{{"{top}": {entries}, "theme": "dark", {extra[1:]}',
                f'{{"{top}": {entries}, "mcpSevers": {extra}}}',
                f'{{"servers": {entries}, // mine\n "mcp_servers": {extra},}}',
                f'{{"{top}": {{"mcpServers": {entries}, {extra[1:]}}}',
            ]
        )


def keys_above(value, marker):
    """The keys on the way to a marker."""
    if isinstance(value, dict):
        return [
            key
            for name, it in value.items()
            if marker in json.dumps([name, it])
            for key in (name, *keys_above(it, marker))
        ]
    return []


def found(problems):
    return {(problem.severity, problem.server, str(problem.message)) for problem in problems}


@pytest.mark.parametrize("client", CLIENTS)
def test_nothing_is_lost_nothing_is_called_corrected_that_is_not_and_no_secret_is_shown(client):
    for seed in range(CONFIGS_FOR_EACH_CLIENT):
        draft = Draft(CLIENTS[client], f"{client} {seed}")
        text = draft.text()
        report = checked(text, client)
        said = " ".join(str(problem.message) for problem in report.problems)

        for marker in set(MARKER.findall(text)) - set(MARKER.findall(report.fixed)):
            keys = keys_above(draft.entries, marker)
            assert any(re.search(rf"[`.]{re.escape(key)}[`.]", said) for key in keys), (marker, text, said)

        again = checked(report.fixed, client)
        assert found(again.problems) == found(it for it in report.problems if not it.corrected), text
        assert (again.fixed, again.corrected_count) == (report.fixed, 0), text

        assert SECRET not in repr(report), text


@pytest.mark.parametrize("start", "*!@%`")
def test_a_password_that_yaml_takes_for_syntax_is_not_quoted(start):
    report = checked(f"extensions:\n  db:\n    envs:\n      DB_PASSWORD: {start}Summer2024x\n", "goose")
    assert report.problems
    assert "ummer" not in repr(report)


@pytest.mark.parametrize(
    ("corrected", "is_shown_as_one"), [([], False), ([False], False), ([True, False], True)]
)
def test_a_config_is_called_corrected_only_if_something_was(corrected, is_shown_as_one):
    problems = tuple(ReportedProblem(severity="error", message="A fault.", corrected=it) for it in corrected)
    assert ("corrected config" in Checked(problems=problems, fixed="{}").text.lower()) == is_shown_as_one
