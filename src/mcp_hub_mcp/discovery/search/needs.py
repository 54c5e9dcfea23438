"""Prepares a search request: the text for keyword search, the wordings to embed, and its separate needs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mcp_hub_mcp.search import keywords_of, needs_of, wordings_of, words_of

# Every entry is an MCP server with tools, so these words bring a request near to all of them. They remain keywords,
# but are embedded only where they may be the subject: "restart a server that hangs", "build an MCP server".
_ASKING_FOR_A_SERVER = re.compile(
    r"""
      # "I need a server that", "is there a tool for"
      ^(?:(?:i|is|are|there|do|we|you|have|need|want|find|show|me|looking|for|an?|any|some|which)\ )*
       (?:mcp\ )?(?:server|tool)s?\ (?:(?:that|which)(?:\ can)?|to|for|can)\b
      # "… MCP server" at the end
    | (?<![\w-])(?<!\ban\ )(?<!\bmy\ )mcp(?:\ server)?(?=[?.]?$)
      # The same in Korean, and then in Japanese and Chinese
    | (?:(?<=[는한할용])\ |mcp\ ?)(?:서버|도구|툴)[가이을를]?(?:\W*$|\ (?:있|찾|추천|필요|알려)\w*)
    | (?:(?<=[るの的])|mcp\ ?)(?:サーバー?|ツール|服务器|工具)(?=\W*$)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A path that starts at a home folder, the current one, a drive or a well-known root.
_LOCAL_PATH = re.compile(
    r"(?<![^\s'\"`(])(?:~|\.{1,2}|[A-Za-z]:|/(?:home|Users|root|tmp|var|etc|opt|mnt))(?:[/\\][\w.-]+)+/?"
)
_EXTENSION = re.compile(r"\w\.\w+\.*$")
_MAX_NEEDS = 4


class SearchRequest(NamedTuple):
    """A request as it is searched."""

    text: str  # for keyword search, with every word that the user wrote
    wordings: Sequence[str]  # to embed
    needs: Sequence[str]  # the parts of a request for several things; empty for one thing


def read_request(text: str, spellings: Sequence[str] = (), *, has_phrases: bool = False) -> SearchRequest:
    """`spellings` are names as the catalog writes them, where the text differs: "weather" for "wether"."""
    request, path_count = _LOCAL_PATH.subn(_in_words, text)
    subject = _ASKING_FOR_A_SERVER.sub("", request).strip()
    if subject != request:
        subject = subject.rstrip("? ")
    if not keywords_of(subject):
        subject = request
    # Whoever names a local path needs a way to reach it, and seldom says so.
    needs = ["filesystem"] if path_count else []
    if not has_phrases:  # which tell the needs apart better than punctuation does
        needs = [*needs_of(subject, most=_MAX_NEEDS - len(needs)), *needs]
    whole = " ".join((request, *spellings))
    wording = " ".join((subject, *spellings))
    # Each need and phrase is embedded too, so further wordings are left out to save time.
    return SearchRequest(whole, [wording] if needs or has_phrases else wordings_of(wording), needs)


def _in_words(path: re.Match[str]) -> str:
    """A path as the prose that a model was trained on: "etc nginx conf file" for /etc/nginx/nginx.conf."""
    kind = "file" if _EXTENSION.search(path[0]) else "folder"
    return " ".join(dict.fromkeys((*words_of(path[0]), kind)))
