"""The ways to add a server without editing a file: a client's add command, and its install link."""

import base64
import json
import re
import shlex
from urllib.parse import quote

from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.install.writer import Written
from mcp_hub_mcp.launch import HTTP, SSE, STDIO

_MAX_LINK_CHARS = 4000


def add_command(written: Written, client: Client, system: System) -> str:
    """For a POSIX shell, or PowerShell on Windows. Empty if the command cannot say all that the entry does."""
    form, launch = client.add_command, written.launch
    template = {STDIO: form.local, HTTP: form.remote, SSE: form.remote}.get(launch.transport, "")
    if launch.transport == STDIO:
        parts = {"command": [launch.command], "args": [form.arg.format(value=arg) for arg in launch.args]}
        parts["env"] = _options(form.env, launch.env)
    else:
        parts = {"url": [launch.url], "headers": _options(form.header, launch.headers)}
    # Codex spells the one such key that its command knows as a flag of the same name.
    parts |= {key: ["--" + key.replace("_", "-"), str(value)] for key, value in written.named.items()}
    unsaid = [key for key, words in parts.items() if words and f"{{{key}}}" not in template]
    pairs, pair_form = (launch.env, form.env) if launch.transport == STDIO else (launch.headers, form.header)
    if "{named}" not in template and (unsaid or launch.cwd or (pairs and not pair_form)):
        return ""
    parts |= {"name": [written.name], "transport": ["sse" if launch.transport == SSE else "http"]}
    parts["named"] = [_named_json(written)]
    words = [word for it in template.split() for word in (parts.get(it[1:-1], []) if it[0] == "{" else [it])]
    words = words[:-1] if words[-1:] == ["--"] and not launch.args else words
    if any(re.fullmatch(form.mangles, word) for word in words):
        return ""
    if system != "windows":
        return shlex.join(words)
    # These programs are .cmd files there, and cmd reads such characters whatever PowerShell's quotes say.
    if re.search(r'["&|<>^%\u2018-\u201e]', re.sub(r"<YOUR_\w+>", "", "".join(words))):
        return ""
    return " ".join(
        it if re.fullmatch(r"[\w/][\w./:-]*|--?\w[\w-]*", it) else "'" + it.replace("'", "''") + "'"
        for it in words
    )


def install_link(written: Written, client: Client) -> str:
    entry = json.dumps(written.entry, separators=(",", ":"))
    values = {
        "name": written.name,
        "entry": entry,
        "base64": base64.b64encode(entry.encode()).decode(),
        "named": _named_json(written),
    }
    link = client.install_link.format(**{key: quote(value, safe="") for key, value in values.items()})
    link = link or client.dialect.link(written.name, written.entry)
    return link if len(link) <= _MAX_LINK_CHARS else ""


def _options(template: str, pairs: dict[str, str]) -> list[str]:
    flag, _, form = template.partition(" ")
    return [word for name, value in pairs.items() for word in (flag, form.format(name=name, value=value))]


def _named_json(written: Written) -> str:
    prompts = {"inputs": written.prompts} if written.prompts else {}
    return json.dumps({"name": written.name} | written.entry | prompts, separators=(",", ":"))
