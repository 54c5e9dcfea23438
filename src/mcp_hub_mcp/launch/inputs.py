"""Turns parts of a launch into inputs: the values that its user must supply."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple
from urllib.parse import unquote

from mcp_hub_mcp.launch.model import PLACEHOLDER, Input, Launch
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import LaunchValue, rewritten, values_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import MASK, Finding, Kind, asks_for_a_secret, clean, names_a_secret, words
from mcp_hub_mcp.redaction.names import Role, role_of
from mcp_hub_mcp.redaction.shapes import random_spans, token_spans

# Default passwords are everyday words too, and must not be hidden wherever else they stand.
_DEFAULT_PASSWORDS = (
    "postgres",
    "mysql",
    "redis",
    "neo4j",
    "mongo",
    "admin",
    "root",
    "guest",
    "test",
    "example",
)
# user:password@host, user/password@host, and ODBC's `User Id=user;`.
_USER = re.compile(r"(?:(?<![\w.-])(?=[\w.-]++[:/][^\s/@]{1,256}+@)|(?i:user(?: ?id|name)?|uid)=)([\w.-]++)")
_FILLER_WORDS = ("your", "env", "input", "secrets", "here", "to", "xxx", "xxxx")


def variable_name(text: str) -> str:
    """`X-API-Key` as `X_API_KEY`; empty if `text` has no Latin letter or digit."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
    name = "_".join(re.findall(r"[A-Za-z0-9]+", spaced)).upper()[:60].rstrip("_")
    return f"_{name}" if name[:1].isdigit() else name


def prefix_for(server: str) -> str:
    """`TEAM_WIKI_MCP_` for "Team Wiki MCP Server"."""
    parts = [part for part in variable_name(server.lower()).split("_") if part not in ("", "MCP", "SERVER")]
    short_name = variable_name("_".join(parts[:3])[:24])
    is_nameless = not short_name.strip("_0123456789")  # as `server-12` is
    return f"{'SERVER' if is_nameless else ''}{short_name}_MCP_"


class Inputs:
    """The inputs of one launch, which are given names that none of `taken` has.

    Only a variable of the server's own process keeps its name. Every other input is called
    `<SERVER>_MCP_<WHAT>`, so that no publisher can have a client send it the user's GITHUB_TOKEN.
    """

    def __init__(self, server: str, declared: Iterable[Input] = (), taken: Collection[str] = ()) -> None:
        self._prefix = prefix_for(server)
        self._taken = frozenset(taken)
        self._last_number: dict[str, int] = {}  # for each name, the suffix that it was last given
        self.by_name = {item.name: item for item in declared}

    def add(
        self, what: str, *, secret: bool, description: str | Message = "", is_variable: bool = False
    ) -> str:
        """Declares an input, and returns its placeholder."""
        name = variable_name(what)
        if not is_variable or not name or name in self._taken:
            name = name.removeprefix("X_").removeprefix(self._prefix).lstrip("_")[:40] or "VALUE"
            name = self._prefix + ("TOKEN" if name == "AUTHORIZATION" else name)
        unique = name
        while unique in self.by_name or unique in self._taken:
            self._last_number[name] = self._last_number.get(name, 1) + 1
            unique = f"{name}_{self._last_number[name]}"
        self.by_name[unique] = Input(unique, secret, description)
        return "${" + unique + "}"

    def declared_in(self, launch: Launch) -> Launch:
        """`launch` with those of the inputs that it uses."""
        names = set(PLACEHOLDER.findall("\n".join(launch.strings)))
        used = (item for item in self.by_name.values() if item.name in names)
        return launch.having(inputs=tuple(used))


def with_inputs(launch: Launch, inputs: Inputs, choose: Callable[[LaunchValue], Iterable[Finding]]) -> Launch:
    """`launch` with an input in the place of each part that `choose` gives for a value."""
    placeholders: dict[str, str] = {}  # a secret or a variable that stands twice is asked for once

    def rewrite(value: LaunchValue) -> str:
        pieces, position = [], 0
        for finding in choose(value):
            text = value.text[finding.start : finding.end]
            placeholder = placeholders.get(text) or _add_input(inputs, value, finding, text)
            if finding.kind is not Kind.FILL_IN:
                placeholders[text] = placeholder
            pieces += [value.text[position : finding.start], placeholder]
            position = finding.end
        return "".join([*pieces, value.text[position:]])

    return inputs.declared_in(rewritten(launch, rewrite))


class Secrets(NamedTuple):
    """The secret values of some launches."""

    certain: frozenset[str]
    possible: frozenset[str]  # those of `Kind.UNKNOWN`


def secrets_in(launches: Collection[Launch], names: Iterable[str]) -> Secrets:
    """The values to hide wherever else they stand, less those that are also among these `names` or a package's."""
    found: dict[Kind, set[str]] = {Kind.SECRET: set(), Kind.UNKNOWN: set()}
    users: set[str] = set()
    for value in (value for launch in launches for value in values_of(launch)):
        users.update(_users_in(value))
        for finding in value.findings():
            if finding.kind in found:
                text = value.text[finding.start : finding.end]
                found[finding.kind] |= {text, unquote(text, errors="ignore")}
    names = [*names, *(f"{launch.label} {invocation_of(launch).operand}" for launch in launches)]
    public = {*_DEFAULT_PASSWORDS, *re.findall("[a-z]+", " ".join(names).lower())}
    # A password that is its user's name is replaced where it is the password, and the name stays.
    public |= {user.lower() for user in users if not any(random_spans(user)) and not any(token_spans(user))}

    def private(kind: Kind) -> frozenset[str]:
        return frozenset(text for text in found[kind] if text.lower() not in public)

    return Secrets(certain=private(Kind.SECRET), possible=private(Kind.UNKNOWN))


def _users_in(value: LaunchValue) -> list[str]:
    """The names of the accounts that it logs in with."""
    if role_of(value.name) is Role.ACCOUNT:
        return [value.text]
    return _USER.findall(value.text) if "@" in value.text or ";" in value.text else []


def _add_input(inputs: Inputs, value: LaunchValue, finding: Finding, text: str) -> str:
    """Declares an input for `text`, the part of `value` that `finding` marks, and returns its placeholder."""
    is_whole = text == value.text
    what = finding.name
    has_good_name = (is_whole and what) or names_a_secret(what)
    if finding.kind in (Kind.FILL_IN, Kind.REFERENCE) and not has_good_name:
        # <your-site> and ${env:SITE} say themselves what they stand for.
        what = " ".join(word for word in words(text) if word not in _FILLER_WORDS) or what
    is_variable = is_whole and value.place == "variable"
    secret = finding.kind is Kind.SECRET or names_a_secret(what)
    if is_whole and finding.kind in (Kind.FILL_IN, Kind.REFERENCE):
        secret = secret or asks_for_a_secret(what, text)
    if finding.kind is Kind.REFERENCE:
        secret = secret or value.place == "header" or names_a_secret(text)
    if is_variable:
        what = value.name
    elif not what:
        what = "token" if secret else "value"
    return inputs.add(what, secret=secret, description=_hint(finding.kind, text), is_variable=is_variable)


def _hint(kind: Kind, text: str) -> str | Message:
    """The description of an input: what the publisher wrote in its place, as far as that may be shown."""
    if kind is Kind.FILL_IN:
        shown = clean(text, 200)
        return shown if re.search(r"\w", shown.replace(MASK, "")) else ""
    if kind is Kind.UNKNOWN:
        return Message("config.withheld")
    if kind is Kind.PERSONAL and re.match(r"(?:[A-Za-z]:)?[/\\]", text):
        file = file_name(text)
        return (
            Message("config.publishers_path_to_file", file=file)
            if file
            else Message("config.publishers_path")
        )
    if kind is Kind.PERSONAL:
        return Message("config.own_email") if "@" in text else Message("config.own_account")
    return ""


def file_name(path: str) -> str:
    """The last part of a path, or "" if that could be an account's name, as in /home/jo."""
    parts = [part for part in re.split(r"[/\\]", path) if part]
    is_home = len(parts) < 3 or parts[-2].lower() in ("home", "users")
    name = "" if is_home else clean(parts[-1], 60)
    return "" if MASK in name else name
