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
from mcp_hub_mcp.launch.entries import ConfigEntry
from mcp_hub_mcp.launch.faults import Fault, Severity

TITLES = {SSE: "SSE", HTTP: "Streamable HTTP", WEBSOCKET: "WebSocket", STDIO: "stdio"}

_UNQUOTED_SETTINGS = ("timeout", "disabled", "enabled", "required", "startup_timeout_sec", "tool_timeout_sec")


def spelling_faults(entry: ConfigEntry, client: Client) -> Iterator[Fault]:
    """All that is wrong with an entry's keys and shape, but for its `type`."""
    launch = entry.launch
    for slip in entry.slips:
        yield Fault("warning" if slip in client.tolerated_slips else "error", slip)
    yield from _unread_keys(entry, client)
    if launch.command and entry.command_is_list != client.command_is_list:
        if client.command_is_list:
            yield Fault("error", "`command` must be a list: the program, then its arguments.")
        else:
            yield Fault("error", "`command` takes only the program; its arguments belong in `args`.")
    if not (launch.url and client.dialect.keeps_remote_env):
        severity: Severity = "error" if client.dialect.refuses_misplaced_keys else "warning"
        server = (
            "a remote server, which gets only headers" if launch.url else "a server that a command starts"
        )
        for key in entry.misplaced:
            yield Fault(severity, f"{quoted(key)} never reaches {server}; it is left out.")
    if not launch.url and not launch.command and not client.dialect.is_built_in(entry):
        yield Fault("error", f"It has neither `{client.key_for('command')}` nor `{client.key_for('url')}`.")
    yield from client.dialect.faults(entry)


def _unread_keys(entry: ConfigEntry, client: Client) -> Iterator[Fault]:
    for field, key in entry.keys.items():
        is_unknown_to_us = field == "cwd" and client.cwd_key is None
        if field == "type" or client.reads(field, key) or is_unknown_to_us:
            continue
        if wanted := client.key_for(field, entry.launch.transport):
            yield Fault("error", f"{client.title} ignores {quoted(key)}; it reads `{wanted}`.")
        else:
            severity: Severity = "warning" if field == "cwd" else "error"
            yield Fault(severity, f"{client.title} does not read {quoted(key)}.")
    for key, value in entry.settings.items():
        if isinstance(value, dict) and "command" in value:
            yield Fault(
                "warning", f"{quoted(key)} seems to be another entry inside this one: is a `}}` missing?"
            )
        for known in ("command", "args", "env", "headers"):
            if known not in entry.keys and OSA.distance(key.lower(), known, score_cutoff=1) == 1:
                yield Fault("error", f"{client.title} ignores {quoted(key)}; did you mean `{known}`?")


def type_faults(entry: ConfigEntry, client: Client, actual: str, reason: str) -> Iterator[Fault]:
    """Whether the client would use the transport that the server speaks: `actual`, or "" if that is unknown."""
    key, stated = entry.keys.get("type"), transport_named(entry.type)
    used = client.transport_for(entry)
    is_skipped = used == STDIO and not entry.launch.command
    would_fail = is_skipped or bool(used and actual and used != actual)
    severity: Severity = "error" if would_fail else "warning"
    wanted = client.types.get(actual or HTTP)
    advice = f'write "type": "{wanted}".' if wanted else "leave it out."

    if client.url_keys and would_fail:
        mistake = f"{client.title} takes `{entry.keys['url']}` for {TITLES[used]}, whatever `type` says"
        yield Fault("error", f"{mistake}; write `{client.key_for('url', actual)}`.")
    elif key and not client.reads("type", key):
        yield Fault(severity, f"{client.title} does not read {quoted(key)}; {advice}")
    elif not key:
        # Roo Code loads an untyped SSE entry, but refuses it when it next edits the file.
        if would_fail or (used == SSE and client.types):
            yield Fault(
                severity, f"{client.title} takes an entry with no `type` for {TITLES[used]}; {advice}"
            )
    elif stated in TITLES and actual and stated != actual:
        if client.types and (STDIO in (stated, actual) or not client.knows_type(entry)):
            severity = "error"
        mistake = f"`type` says {TITLES[stated]}, but the server speaks {TITLES[actual]}, as {reason}"
        yield Fault(severity, f"{mistake}; {advice}")
    elif not client.knows_type(entry):
        message = f"{client.title} does not know the type {quoted(entry.type)}; {advice}"
        if client.types:
            yield Fault("error", message)
        elif stated not in ("", *TITLES) or not isinstance(
            entry.type, str
        ):  # it needs none, but this is junk
            yield Fault("warning", message)


def mended_settings(entry: ConfigEntry, client: Client) -> tuple[Table, list[Fault]]:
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
    if is_switched_off(entry, client):
        faults.append(Fault("warning", "It is switched off."))
    return settings, faults


def is_switched_off(entry: ConfigEntry, client: Client) -> bool:
    is_disabled = entry.settings.get("disabled") is True and client.dialect.reads_disabled
    return is_disabled or entry.settings.get("enabled") is False
