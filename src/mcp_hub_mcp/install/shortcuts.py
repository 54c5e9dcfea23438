"""The ways to add a server without editing a file: our own add command, the client's, and its install link."""

import base64
import json
import re
import shlex
from collections.abc import Sequence
from urllib.parse import quote

from mcp_hub_mcp import NAME
from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.clients.model import AddCommand
from mcp_hub_mcp.install.writer import WrittenEntry
from mcp_hub_mcp.launch import HTTP, SSE, STDIO

_MAX_LINK_CHARS = 4000


def own_add_command(arguments: Sequence[str], client: Client, system: System, site_url: str | None) -> str:
    """The line that has `mcp-hub-mcp add` ask the deployment at `site_url`, or whatever the user has set."""
    words = [NAME, "add", *arguments, *(() if client.is_generic else ("--client", client.id))]
    if system != "windows":
        return (f"MCP_HUB_SERVER_URL={shlex.quote(site_url)} " if site_url else "") + shlex.join(words)
    setting = "$env:MCP_HUB_SERVER_URL = '{}'; ".format(site_url.replace("'", "''")) if site_url else ""
    return (command := _for_powershell(words)) and setting + command


def add_command(written: WrittenEntry, client: Client, system: System) -> str:
    """For a POSIX shell, or PowerShell on Windows. Empty if the command cannot say all that the entry does."""
    form, transport = client.add_command, written.launch.transport
    template = {STDIO: form.local, HTTP: form.remote, SSE: form.remote}.get(transport, "")
    parts = _parts_of(written, form)
    takes_whole_entry = "{named}" in template
    if not takes_whole_entry and any(words and slot not in template for slot, words in parts.items()):
        return ""
    parts["{name}"] = [written.name]
    parts["{transport}"] = ["sse" if transport == SSE else "http"]
    parts["{named}"] = [_named_json(written)]

    words: list[str] = []
    for token in template.split():
        words += parts.get(token, []) if token.startswith("{") else [token]
    if words[-1:] == ["--"] and not written.launch.args:
        words.pop()
    if any(re.fullmatch(form.mangles, word) for word in words):
        return ""
    return _for_powershell(words) if system == "windows" else shlex.join(words)


def install_link(written: WrittenEntry, client: Client) -> str:
    """A link that has the client offer to add the entry, or "" if it has no such link."""
    entry = json.dumps(written.table, separators=(",", ":"))
    values = {
        "name": written.name,
        "entry": entry,
        "base64": base64.b64encode(entry.encode()).decode(),
        "named": _named_json(written),
    }
    link = client.install_link.format(**{key: quote(value, safe="") for key, value in values.items()})
    link = link or client.dialect.link(written.name, written.table)
    return link if len(link) <= _MAX_LINK_CHARS else ""


def _parts_of(written: WrittenEntry, form: AddCommand) -> dict[str, list[str]]:
    """The words for each part of the entry, by the slot that a template needs to have for it."""
    launch = written.launch
    # Codex's command spells `bearer_token_env_var` as a flag of the same name.
    parts = {
        f"{{{key}}}": ["--" + key.replace("_", "-"), str(value)]
        for key, value in written.variable_keys.items()
    }
    if launch.transport != STDIO:
        return parts | {"{url}": [launch.url], "{headers}": _options(form.header, launch.headers)}
    return parts | {
        "{command}": [launch.command],
        "{args}": [form.arg.format(value=arg) for arg in launch.args],
        "{env}": _options(form.env, launch.env),
        "{cwd}": [launch.cwd] if launch.cwd else [],
    }


def _options(template: str, pairs: dict[str, str]) -> list[str]:
    flag, _, value_template = template.partition(" ")
    return [
        word
        for name, value in pairs.items()
        for word in (flag, value_template.format(name=name, value=value))
    ]


def _named_json(written: WrittenEntry) -> str:
    prompts = {"inputs": written.prompts} if written.prompts else {}
    return json.dumps({"name": written.name} | written.table | prompts, separators=(",", ":"))


def _for_powershell(words: list[str]) -> str:
    # Most of these programs are .cmd files there, and cmd reads such characters whatever the quotes say.
    if re.search(r'["&|<>^%\u2018-\u201e]', re.sub(r"<YOUR_\w+>", "", "".join(words))):
        return ""

    def quoted(word: str) -> str:
        is_plain = re.fullmatch(r"[\w/][\w./:-]*|--?\w[\w-]*", word)
        return word if is_plain else "'" + word.replace("'", "''") + "'"

    return " ".join(map(quoted, words))
