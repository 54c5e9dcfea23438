"""Addresses and transports, as people write them."""

import re
from itertools import pairwise

from mcp_hub_mcp.launch.model import HTTP, SSE, STDIO, WEBSOCKET, Launch
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.launch.values import HEADER_FLAGS
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.urls import parse_url

_TRANSPORTS = {
    **dict.fromkeys(("streamablehttp", "http", "https", "httpstream", "streamable", "httpstreaming"), HTTP),
    **dict.fromkeys(("sse", "httpsse"), SSE),
    **dict.fromkeys(("stdio", "local", "command"), STDIO),
    **dict.fromkeys(("websocket", "ws", "wss"), WEBSOCKET),
    **dict.fromkeys(("remote", "url"), ""),  # these leave the transport open
}
# A fill-in such as <your host> may hold spaces.
_URL = re.compile(r"[a-z][a-z0-9+.-]*+://(?!/)(?:<[^<>]{0,80}>|\S)++", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(
    r"(?:[\w.-]++:[^\s/@]++@)?"  # user:password@
    r"(?:localhost|\[[\da-f:]+\]|[\w-]+(?:\.[\w-]+)+"  # a host
    r"|[\w-]+(?=:\d|/(?:mcp|sse)/?$))"  # one word is a host only before a port or a usual path
    r"(?::\d+)?(?:[/?]\S*)?",
    re.IGNORECASE,
)
_WRAPPED = re.compile(
    r"(?:\[[^\]]*+\](?=\())?"  # the text of a Markdown link
    r"""(?:\*\*|[<(\["'`‹«“‘「])([a-z]++://(?!.*://)[^<>"'`\s]+)(?:\*\*|[>)\]"'`›»”’」])"""
)


def transport_named(value: object) -> str:
    """Our name for a transport, however it is spelled. An unknown one keeps its own."""
    text = clean(value, 40).lower()
    letters = re.sub(r"[^a-z]", "", text)
    if letters in _TRANSPORTS:
        return _TRANSPORTS[letters]
    return text if re.fullmatch(r"[a-z][a-z0-9+-]*", text) else ""


def transport_suggested_by(url: str) -> str:
    """The transport that by convention lives at such an address, or "" if there is none."""
    parts = parse_url(endpoint(url))
    if parts.scheme in ("ws", "wss"):
        return WEBSOCKET
    last_segment = parts.path.rpartition("/")[2] if "://" in url else ""
    return {"sse": SSE, "mcp": HTTP}.get(last_segment, "")


def without_punctuation(address: str) -> str:
    """Without what comes along when it is pasted: brackets or quotes around it, a closing comma, a second scheme."""
    if wrapped := _WRAPPED.fullmatch(address):
        address = wrapped[1]
    address = re.sub(r"^https?://(?=https?://)", "", address)
    return address[:-1] if address.endswith(("/sse.", "/mcp.", "/sse,", "/mcp,")) else address


def with_scheme(address: str) -> str:
    """`address` as a URL, or "" if it cannot be one."""
    if _URL.fullmatch(address):
        return address
    if _WITHOUT_SCHEME.fullmatch(address):
        return ("http://" if parse_url(address).is_local else "https://") + address
    return ""


def bridged_url(launch: Launch) -> str:
    """The address that a bridge such as mcp-remote relays to; empty for any other launch."""
    invocation = invocation_of(launch)
    if not invocation.is_bridge:
        return ""
    args = launch.args[invocation.operand_at + 1 :]
    for previous, arg in pairwise(("", *args)):
        if previous not in HEADER_FLAGS and re.match(r"https?://", arg):
            return arg
    return ""


def needs_allow_http(url: str) -> bool:
    """Whether mcp-remote refuses this address without `--allow-http`. It knows only two names for this machine."""
    parts = parse_url(url)
    return parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1")


def endpoint(url: str) -> str:
    """The form in which addresses are compared: lower case, with no login, query or closing slash."""
    return str(parse_url(url).without_secrets()).rstrip("/").lower()
