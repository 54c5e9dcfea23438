"""Writes launches as one client's entries, and entries as its file."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w
import yaml

from mcp_hub_mcp.install.clients import Client
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, STDIO, Input, Launch
from mcp_hub_mcp.launch.values import self_expanded
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.urls import parse_url


@dataclass(frozen=True, slots=True)
class Blank:
    """A value that the user supplies, and how."""

    name: str
    secret: bool
    how: Message
    description: str | Message = ""
    is_literal: bool = True  # the user writes it into the file, rather than keeps it elsewhere


@dataclass(frozen=True, slots=True)
class WrittenEntry:
    """One launch in a client's words."""

    name: str
    table: Table
    launch: Launch  # with the client's own references in its strings
    variable_keys: Table  # the part of `table` that names variables, such as Codex's `env_vars`
    blanks: tuple[Blank, ...]
    prompts: tuple[Table, ...]  # for the `inputs` list of a client that asks


def write_entry(name: str, launch: Launch, client: Client) -> WrittenEntry:
    rest, variable_keys = client.dialect.by_name(launch)
    spellings = {item.name: _spelling(item, client) for item in rest.inputs}
    if not client.expands_in_host:
        in_host = PLACEHOLDER.findall(parse_url(rest.url).host_and_port)
        spellings |= {name: literal(name) for name in in_host if name in spellings}
    # A shell or a bridge expands some placeholders in its arguments itself, from its own variables.
    left_to_command = self_expanded(launch)
    in_arguments = {key: text for key, text in spellings.items() if key not in left_to_command}

    def spell(text: str, spellings: Mapping[str, str] = spellings) -> str:
        return PLACEHOLDER.sub(lambda match: spellings.get(match[1], match[0]), text)

    spelled = rest.having(
        url=spell(rest.url),
        headers={key: spell(value) for key, value in rest.headers.items()},
        command=spell(rest.command),
        args=tuple(spell(arg, in_arguments) for arg in rest.args),
        env={key: spell(value) for key, value in rest.env.items()},
        cwd=spell(rest.cwd),
    )
    text = "\n".join(spelled.strings)
    return WrittenEntry(
        name=name,
        table=client.dialect.entry(name, _table(spelled, variable_keys, client)),
        launch=spelled,
        variable_keys=variable_keys,
        blanks=tuple(_blank(item, client, is_literal=literal(item.name) in text) for item in launch.inputs),
        prompts=tuple(map(_prompt, launch.inputs)) if client.dialect.asks_for_inputs else (),
    )


def write_file(
    client: Client, entries: Table, prompts: Sequence[Table], more: Mapping[str, Any] | None = None
) -> str:
    """The text of a config file with these entries. `more` holds further top-level keys."""
    by_id = {str(prompt.get("id")): prompt for prompt in prompts}
    whole = client.dialect.document(client.top_key, entries, list(by_id.values())) if entries else {}
    whole |= more or {}
    if "$schema" in whole:  # it stands first by custom
        whole = {"$schema": whole["$schema"]} | whole
    if client.format == "toml":
        text = tomli_w.dumps(_without_nulls(whole), indent=2)
    elif client.format == "yaml":
        plain = json.loads(json.dumps(whole, default=str))  # no shared lists, which would become aliases
        text = yaml.dump(plain, Dumper=_YamlDumper, sort_keys=False, allow_unicode=True, width=10**6)
    else:
        text = json.dumps(whole, indent=2, ensure_ascii=False, default=str)
    return text.rstrip().encode(errors="replace").decode()  # JSON can spell half a character; UTF-8 cannot


def literal(name: str) -> str:
    """What stands for a value that the user writes into the file."""
    return f"<YOUR_{name}>"


def _table(launch: Launch, variable_keys: Table, client: Client) -> Table:
    # A launch with no transport is written with no type, if the client then finds out for itself.
    transport = launch.transport or (client.untyped and HTTP)
    entry: Table = {"type": client.types[transport]} if transport in client.types else {}
    if transport != STDIO:
        entry[client.key_for("url", transport)] = launch.url
    elif client.command_is_list:
        entry["command"] = [launch.command, *launch.args]
    else:
        entry |= {client.key_for("command"): launch.command, "args": list(launch.args)}
    entry |= variable_keys
    if pairs := (launch.env if transport == STDIO else launch.headers):
        key, _, inner = client.key_for("env" if transport == STDIO else "headers").partition(".")
        entry[key] = {inner: pairs} if inner else pairs
    if launch.cwd and transport == STDIO:
        entry[client.cwd_key or "cwd"] = launch.cwd
    return entry


def _without_nulls(value: Any) -> Any:
    """TOML has no null, which a config that was written as JSON may hold."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value


def _spelling(item: Input, client: Client) -> str:
    is_referred_to = client.reference and (item.secret or client.dialect.asks_for_inputs)
    return client.reference % item.name if is_referred_to else literal(item.name)


def _prompt(item: Input) -> Table:
    prompt: Table = {"type": "promptString", "id": item.name, "description": item.name}
    return prompt | {"password": True} if item.secret else prompt


def _blank(item: Input, client: Client, *, is_literal: bool) -> Blank:
    if not is_literal:
        how = client.dialect.how_to_supply(item.name, client.title_in_sentence)
    elif item.secret:
        how = Message("config.replace_secret", blank=literal(item.name))
    else:
        how = Message("config.replace", blank=literal(item.name))
    return Blank(item.name, item.secret, how, item.description, is_literal)


class _YamlDumper(yaml.SafeDumper):
    """Quotes every string but a plain word, since YAML's versions disagree on what else is a number."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if re.fullmatch(r"[A-Za-z][\w.-]*", data) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_YamlDumper.add_representer(str, _YamlDumper.represent_str)
