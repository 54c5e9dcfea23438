"""Tells secrets, personal values and fill-ins from plain ones, in a config value and in prose.

There are two ways in. `find` and `classify` (values.py) judge one value of a config, where a wrong guess breaks a
working entry. `clean` (prose.py) masks free text, where it costs a word. Both draw on what a value is called
(names.py), what it looks like (shapes.py), and whether it only says what belongs in its place (fill_ins.py).

Strangers write the input, and `re` holds the interpreter while it matches, so every pattern must take linear time:
it enters a run of characters only at its start, takes it possessively (`++`, `*+`), or bounds its length.
"""

from mcp_hub_mcp.redaction.invisible import has_hidden_characters, visible, without_strays
from mcp_hub_mcp.redaction.names import asks_for_a_secret, names_a_secret, words
from mcp_hub_mcp.redaction.prose import MASK, clean, masked
from mcp_hub_mcp.redaction.values import Context, Finding, Kind, classify, find

__all__ = [
    "MASK",
    "Context",
    "Finding",
    "Kind",
    "asks_for_a_secret",
    "classify",
    "clean",
    "find",
    "has_hidden_characters",
    "masked",
    "names_a_secret",
    "visible",
    "without_strays",
    "words",
]
