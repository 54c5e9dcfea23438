"""Tells secrets, personal values and fill-ins from plain ones, in a config value and in prose."""

from mcp_hub_mcp.redaction.names import names_a_secret, words
from mcp_hub_mcp.redaction.prose import MASK, clean
from mcp_hub_mcp.redaction.text import visible
from mcp_hub_mcp.redaction.values import Context, Finding, Kind, classify, find

__all__ = [
    "MASK",
    "Context",
    "Finding",
    "Kind",
    "classify",
    "clean",
    "find",
    "names_a_secret",
    "visible",
    "words",
]
