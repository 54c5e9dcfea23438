"""What a publisher could do to make a listing easier to find and to install. docs/search.md gives the reasons."""

import re

from mcp_hub_mcp.install import CLIENTS, choose
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import language_of
from mcp_hub_mcp.trust.model import Server

_MIN_WORDS = 5
_CHARACTERS_PER_WORD = 2  # in Japanese and Chinese, which have no spaces
_READ_CHARS = 1000  # of a description


def advice_for(server: Server) -> tuple[Message, ...]:
    """Only for the company's own listings: the publishers of a public registry will never read it."""
    if not server.in_house:
        return ()
    advice = []
    if _word_count(server.description[:_READ_CHARS]) < _MIN_WORDS:
        advice.append(Message("advice.few_words"))
    tools = server.known_tools
    if not (tools or server.prompts or server.resources):
        advice.append(Message("advice.no_tools"))
    elif undescribed := sum(not tool.description for tool in tools):
        advice.append(Message("advice.undescribed_tools", count=undescribed, total=len(tools)))
    if reason := why_no_config(server):
        advice.append(Message("advice.no_usable_config", reason=reason))
    return tuple(advice)


def why_no_config(server: Server) -> Message | None:
    """The reason, if no client at all can be given a config for it."""
    if any(choose(server, client).launch for client in CLIENTS.values()):
        return None
    return choose(server, CLIENTS["generic"]).reason


def _word_count(text: str) -> float:
    return sum(
        len(word) / _CHARACTERS_PER_WORD if language_of(word) in ("Japanese", "Chinese") else 1
        for word in re.findall(r"\w+", text)
    )
