"""Rules on how an entry is spelled: whether this client reads it as it was meant. Rewriting it mends them all."""

import re
from collections.abc import Iterator
from typing import Any

from rapidfuzz.distance import OSA

from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.clients import Client
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, WEBSOCKET
from mcp_hub_mcp.launch.addresses import transport_named
from mcp_hub_mcp.launch.entries import Entry
from mcp_hub_mcp.launch.faults import Fault, Severity

TITLES = {SSE: "SSE", HTTP: "Streamable HTTP", WEBSOCKET: "WebSocket", STDIO: "stdio"}

_UNQUOTED_SETTINGS = ("timeout", "disabled", "enabled", "required", "startup_timeout_sec", "tool_timeout_sec")


def spelling_faults(entry: Entry, client: Client) -> Iterator[Fault]:
    launch = entry.launch
    for slip in entry.slips:
        yield Fault("warning" if slip in client.tolerated_slips else "error", slip)
    for field, key in entry.keys.items():
        wanted = client.key_for(field, launch.transport)
        if field == "type" or client.reads(field, key) or (field == "cwd" and client.cwd_key is None):
            continue
        if wanted:
            yield Fault("error", f"{client.title} ignores {quoted(key)}; it reads `{wanted}`.")
        else:
            yield Fault(
                "warning" if field == "cwd" else "error", f"{client.title} does not read {quoted(key)}."
            )
    if launch.command and entry.command_is_list != client.command_is_list:
        if client.command_is_list:
            yield Fault("error", "`command` must be a list: the program, then its arguments.")
        else:
            yield Fault("error", "`command` takes only the program; its arguments belong in `args`.")
    for key in () if launch.url and client.dialect.keeps_remote_env else entry.misplaced:
        severity: Severity = "error" if client.dialect.refuses_misplaced_keys else "warning"
        if launch.url:
            yield Fault(
                severity, f"{quoted(key)} never reaches a remote server; it is left out. Use headers."
            )
        else:
            yield Fault(
                severity, f"{quoted(key)} never reaches a server that a command starts; it is left out."
            )
    for key in entry.settings:
        for known in ("command", "args", "env", "headers"):
            if known not in entry.keys and OSA.distance(key.lower(), known, score_cutoff=1) == 1:
                yield Fault("error", f"{client.title} ignores {quoted(key)}; did you mean `{known}`?")
    if not launch.url and not launch.command and not client.dialect.is_built_in(entry):
        yield Fault("error", f"It has neither `{client.key_for('command')}` nor `{client.key_for('url')}`.")
    yield from client.dialect.faults(entry)


def type_faults(entry: Entry, client: Client, actual: str, why: str) -> Iterator[Fault]:
    """`actual` is the transport that the server speaks, or "" if that is unknown, and `why` our reason for it."""
    key, used = entry.keys.get("type"), client.transport_for(entry)
    is_wrong = used not in ("", actual or used) or (used == STDIO and not entry.launch.command)
    wanted = client.types.get(actual or HTTP)
    advice = f'write "type": "{wanted}".' if wanted else "leave it out."
    if client.url_keys and is_wrong:
        mistake = f"{client.title} takes `{entry.keys['url']}` for {TITLES[used]}, whatever `type` says"
        yield Fault("error", f"{mistake}; write `{client.key_for('url', actual)}`.")
    elif key and not client.reads("type", key):
        yield Fault(
            "error" if is_wrong else "warning", f"{client.title} does not read {quoted(key)}; {advice}"
        )
    elif not key:
        # Roo Code loads an untyped SSE entry, but refuses it when it next edits the file.
        if is_wrong or (used == SSE and client.types):
            mistake = f"{client.title} takes an entry with no `type` for {TITLES[used]}"
            yield Fault("error" if is_wrong else "warning", f"{mistake}; {advice}")
    elif (said := transport_named(entry.type)) in TITLES and actual and said != actual:
        mistake = f"`type` says {TITLES[said]}, but the server speaks {TITLES[actual]}, as {why}"
        is_fatal = is_wrong or (client.types and (STDIO in (said, actual) or not client.knows_type(entry)))
        yield Fault("error" if is_fatal else "warning", f"{mistake}; {advice}")
    elif not client.knows_type(entry) and (
        client.types or said not in ("", *TITLES) or not isinstance(entry.type, str)
    ):
        message = f"{client.title} does not know the type {quoted(entry.type)}; {advice}"
        yield Fault("error" if client.types else "warning", message)


def mended_settings(entry: Entry, client: Client) -> tuple[Table, list[Fault]]:
    """The entry's other keys as this client needs them, and what was wrong with them."""
    settings: dict[str, Any] = dict(entry.settings)
    if entry.launch.url and client.dialect.keeps_remote_env:
        settings |= entry.misplaced
    faults = []
    for key, value in settings.items():
        if (
            key in _UNQUOTED_SETTINGS
            and isinstance(value, str)
            and re.fullmatch(r"true|false|[1-9]\d{0,8}", value)
        ):
            faults.append(Fault("error", f"The value of `{key}` takes no quotes."))
            settings[key] = int(value) if value.isdigit() else value == "true"
        elif key in client.dialect.list_settings and isinstance(value, str):
            faults.append(Fault("error", f"`{key}` must be a list."))
            settings[key] = re.split(r"[\s,]+", value.strip())
    timeout = settings.get("timeout")
    if isinstance(timeout, int | float):
        unit = f"{client.title} counts `timeout` in {client.timeout_unit}"
        if client.max_timeout and not 1 <= timeout <= client.max_timeout:
            faults.append(Fault("error", f"{unit}, from 1 to {client.max_timeout}."))
            meant = timeout // 1000 if timeout >= 5000 else timeout  # taken to be in milliseconds
            settings["timeout"] = max(1, min(meant, client.max_timeout))
        elif client.timeout_unit == "seconds" and timeout >= 10_000:
            faults.append(Fault("warning", f"{unit}, so this one is hours long."))
        elif client.timeout_unit == "milliseconds" and timeout < 1000:
            faults.append(Fault("warning", f"{unit}, so the server gets less than a second."))
    if is_switched_off(entry):
        faults.append(Fault("warning", "It is switched off."))
    return settings, faults


def is_switched_off(entry: Entry) -> bool:
    return entry.settings.get("disabled") is True or entry.settings.get("enabled") is False
