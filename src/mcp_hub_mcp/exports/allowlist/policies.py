"""The clients that have an allow-list, and the format of each."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from mcp_hub_mcp.exports.allowlist.forms import Form, as_requested, spellings_of
from mcp_hub_mcp.urls import parse_url

Entries = Mapping[str, Sequence[Form]]  # what is allowed, by the name that a user's config gives it
Spellings = Callable[[str], Sequence[str]]


@dataclass(frozen=True, slots=True)
class Policy:
    """One client's allow-list."""

    title: str
    clients: tuple[str, ...]  # the ids of the clients that obey it
    write: Callable[[Entries], str]
    place: str  # where its administrator puts it
    # Matches the variables that the client expands, such as ${HOME}. In an entry, one would let users choose what runs.
    variable: str = "(?!)"
    has_gallery: bool = False  # its users can also install from our registry
    blocks_bare_hosts: bool = False  # in VS Code, which wants a spelling that the list cannot safely have
    goes_by_name: bool = False  # an entry counts only under its own name


def _matchers(entries: Entries, spellings: Spellings) -> list[dict[str, Any]]:
    """Never `serverName`: a user can give any server any name."""
    forms = [form for forms in entries.values() for form in forms]
    written = [form.url for form in forms if form.url]
    urls = dict.fromkeys(it for url in written for it in (as_requested(url), *spellings(url)))
    commands = dict.fromkeys(form.command for form in forms if form.command)
    return [*({"serverUrl": url} for url in urls), *({"serverCommand": command} for command in commands)]


def _json_file(
    list_key: str, spellings: Spellings = lambda url: (), /, **settings: object
) -> Callable[[Entries], str]:
    """A writer that gives each matcher a line, so that two lists are easy to compare.

    `spellings` gives further ones of an address, for a client that does not normalise it.
    """

    def write(entries: Entries) -> str:
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in settings.items()]
        matchers = ",\n".join(f"    {json.dumps(matcher)}" for matcher in _matchers(entries, spellings))
        return "\n".join(["{", *lines, f"  {json.dumps(list_key)}: [", matchers, "  ]", "}"])

    return write


def _spellings_with_a_path(url: str) -> list[str]:
    """To Copilot CLI, an address without a path stands for every path on its host."""
    return [spelling for spelling in spellings_of(url) if parse_url(spelling).path]


def fit_one_name(forms: Sequence[Form]) -> bool:
    """Whether one entry of Codex's can allow all of these and nothing else: they differ in one word at most.

    Codex matches each word by itself, so an entry for `a 1` and `b 2` would also allow `a 2`.
    """
    if len({(form.command[:1], len(form.command)) for form in forms}) > 1:
        return False
    return sum(len(set(choices)) > 1 for choices in zip(*(form.words for form in forms), strict=True)) <= 1


def _requirements_toml(entries: Entries) -> str:
    servers = {name: {"identity": _identity(forms)} for name, forms in entries.items()}
    return tomli_w.dumps({"mcp_servers": servers}, indent=2).rstrip()


def _identity(forms: Sequence[Form]) -> dict[str, Any]:
    words = [list(dict.fromkeys(choices)) for choices in zip(*(form.words for form in forms), strict=True)]
    if forms[0].url:
        return {"url": forms[0].url if len(words[0]) == 1 else _one_of(words[0])}
    # Never the short form, `command = "npx"`, which allows any arguments and so any package.
    return {"command": {"executable": forms[0].command[0], "args": [_one_of(it) for it in words[1:]]}}


def _one_of(choices: Sequence[str]) -> dict[str, str]:
    if len(choices) == 1:
        return {"match": "exact", "value": choices[0]}
    # Not `re.escape`: that also escapes spaces, which not every engine accepts.
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", choice) for choice in choices)
    return {"match": "regex", "expression": "|".join(escaped)}


POLICIES: Mapping[str, Policy] = {
    "claude-code": Policy(
        "Claude Code",
        ("claude-code",),
        # Without this key, a user's own settings could add to the list.
        _json_file("allowedMcpServers", allowManagedMcpServersOnly=True),
        "managed-settings.json (on Linux, in /etc/claude-code/)",
        variable=r"\$\{",
    ),
    "copilot": Policy(
        "Copilot",
        ("copilot-cli", "vscode"),
        _json_file("allowedMcpServers", _spellings_with_a_path),
        "managed-settings.json (your enterprise's, or on Linux the one in /etc/github-copilot/)",
        variable=r"\$[{A-Za-z_]",
        blocks_bare_hosts=True,
        has_gallery=True,
    ),
    "vscode": Policy(
        "VS Code",
        ("vscode",),
        _json_file("chat.mcp.allowedServers", spellings_of),
        "the settings that you manage for VS Code",
        variable=r"\$\{",
        has_gallery=True,
    ),
    "codex": Policy(
        "Codex",
        ("codex",),
        _requirements_toml,
        "requirements.toml (on Linux and macOS, in /etc/codex/)",
        goes_by_name=True,
    ),
}
