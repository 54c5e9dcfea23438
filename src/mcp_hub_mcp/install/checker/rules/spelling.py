"""Rules on how an entry is spelled: whether this client reads it as it was meant. Rewriting it mends them all."""

import re
from collections.abc import Iterator
from typing import Any

from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.clients import Client
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, WEBSOCKET
from mcp_hub_mcp.launch.addresses import transport_named
from mcp_hub_mcp.launch.entries import ConfigEntry, misspelt_field
from mcp_hub_mcp.launch.faults import Fault, Severity
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.urls import parse_url

TITLES = {SSE: "SSE", HTTP: "Streamable HTTP", WEBSOCKET: "WebSocket", STDIO: "stdio"}

_UNQUOTED_SETTINGS = ("timeout", "disabled", "enabled", "required", "startup_timeout_sec", "tool_timeout_sec")


def spelling_faults(entry: ConfigEntry, client: Client) -> Iterator[Fault]:
    """All that is wrong with an entry's keys and shape, but for its `type`."""
    launch = entry.launch
    for slip in entry.slips:
        is_harmless = (
            slip in client.tolerated_slips or slip.code == "launch.loose_pair"
        )  # the entry still starts
        yield Fault("warning" if is_harmless else "error", slip)
    yield from _unread_keys(entry, client)
    if launch.command and entry.command_is_list != client.command_is_list:
        if client.command_is_list:
            yield Fault("error", Message("check.command_not_a_list"))
        else:
            yield Fault("error", Message("check.command_is_a_list"))
    if not (launch.url and client.dialect.keeps_remote_env):
        severity: Severity = "error" if client.dialect.refuses_misplaced_keys else "warning"
        server = Message("check.local_server")
        if launch.url:
            server = Message("check.remote_server")
        for key in entry.misplaced:
            yield Fault(severity, Message("check.key_never_arrives", key=quoted(key), server=server))
    if not launch.url and not launch.command and not client.dialect.is_built_in(entry):
        yield Fault(
            "error",
            Message("check.no_command_or_url", command=client.key_for("command"), url=client.key_for("url")),
        )
    yield from client.dialect.faults(entry)


def _unread_keys(entry: ConfigEntry, client: Client) -> Iterator[Fault]:
    for field, key in entry.keys.items():
        is_unknown_to_us = field == "cwd" and client.cwd_key is None
        if field == "type" or client.reads(field, key) or is_unknown_to_us:
            continue
        if wanted := client.key_for(field, entry.launch.transport):
            yield Fault(
                "error", Message("check.wrong_key", client=client.title, key=quoted(key), wanted=wanted)
            )
        else:
            severity: Severity = "warning" if field == "cwd" else "error"
            yield Fault(severity, Message("check.unknown_key", client=client.title, key=quoted(key)))
    for key, value in entry.settings.items():
        if isinstance(value, dict) and "command" in value:
            yield Fault("warning", Message("check.entry_in_entry", key=quoted(key)))
        if field := misspelt_field(
            key, value
        ):  # the reader has taken it, unless the entry has that field too
            known = client.key_for(field) or client.key_for("command")
            yield Fault(
                "error", Message("check.misspelt_key", client=client.title, key=quoted(key), known=known)
            )


def whole_file_faults(entry: ConfigEntry, client: Client) -> Iterator[Fault]:
    """What makes the client refuse the file, with its other servers. A blank that awaits the user is only noted."""
    for key in client.refused_keys(entry):
        is_blank = key == "url" and "<" in parse_url(entry.launch.url).host_and_port
        message = Message("check.refuses_file", client=client.title, key=quoted(key))
        yield Fault("note" if is_blank else "error", message)


def type_faults(entry: ConfigEntry, client: Client, actual: str, reason: Message | None) -> Iterator[Fault]:
    """Whether the client would use the transport that the server speaks: `actual`, or "" if that is unknown."""
    key, stated = entry.keys.get("type"), transport_named(entry.type)
    used = client.transport_for(entry)
    is_skipped = used == STDIO and not entry.launch.command
    would_fail = is_skipped or bool(used and actual and used != actual)
    severity: Severity = "error" if would_fail else "warning"
    wanted = client.types.get(actual or HTTP)
    advice = Message("check.write_type", wanted=wanted) if wanted else Message("check.leave_type_out")

    if client.url_keys and would_fail:
        given, needed = entry.keys["url"], client.key_for("url", actual)
        yield Fault(
            "error",
            Message(
                "check.key_overrides_type", client=client.title, given=given, used=TITLES[used], needed=needed
            ),
        )
    elif key and not client.reads("type", key):
        yield Fault(
            severity, Message("check.type_key_unread", client=client.title, key=quoted(key), advice=advice)
        )
    elif not key:
        # Roo Code loads an untyped SSE entry, but refuses it when it next edits the file.
        if would_fail or (used == SSE and client.types):
            yield Fault(
                severity, Message("check.type_missing", client=client.title, used=TITLES[used], advice=advice)
            )
    elif stated in TITLES and actual and stated != actual:
        if client.types and (STDIO in (stated, actual) or not client.knows_type(entry)):
            severity = "error"
        yield Fault(
            severity,
            Message(
                "check.type_wrong", stated=TITLES[stated], actual=TITLES[actual], reason=reason, advice=advice
            ),
        )
    elif not client.knows_type(entry):
        message = Message("check.type_unknown", client=client.title, type=quoted(entry.type), advice=advice)
        if client.types:
            yield Fault("error", message)
        elif stated not in ("", *TITLES) or not isinstance(entry.type, str):
            yield Fault(
                "warning", message
            )  # the client needs no type, but this one names no transport at all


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
            faults.append(Fault("error", Message("check.quoted_value", key=key)))
            settings[key] = int(value) if value.isdigit() else value == "true"
        elif key in client.dialect.list_settings and isinstance(value, str):
            faults.append(Fault("error", Message("check.not_a_list", key=key)))
            settings[key] = re.split(r"[\s,]+", value.strip())
    settings = client.dialect.mended(settings)
    timeout = settings.get("timeout")
    if isinstance(timeout, int | float):
        if client.max_timeout and not 1 <= timeout <= client.max_timeout:
            faults.append(
                Fault(
                    "error",
                    Message(
                        "check.timeout_out_of_range", client=client.title, max_timeout=client.max_timeout
                    ),
                )
            )
            meant = timeout // 1000 if timeout >= 5000 else timeout  # taken to be in milliseconds
            settings["timeout"] = max(1, min(meant, client.max_timeout))
        elif client.timeout_unit == "seconds" and timeout >= 10_000:
            faults.append(Fault("warning", Message("check.timeout_hours_long", client=client.title)))
        elif client.timeout_unit == "milliseconds" and timeout < 1000:
            faults.append(Fault("warning", Message("check.timeout_under_a_second", client=client.title)))
    if is_switched_off(entry, client):
        faults.append(Fault("warning", Message("check.switched_off")))
    return settings, faults


def is_switched_off(entry: ConfigEntry, client: Client) -> bool:
    is_disabled = entry.settings.get("disabled") is True and client.dialect.reads_disabled
    return is_disabled or entry.settings.get("enabled") is False
