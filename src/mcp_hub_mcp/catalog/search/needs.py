"""Reads a request for what it needs, without the words that say nothing about which server that is."""

import re

from mcp_hub_mcp.search import keywords_of, needs_of

# Every entry is an MCP server with tools, so these words only draw a query to entries that repeat them.
# They stay where they may be the subject: "restart a server that hangs", "build an MCP server".
_ASKING = re.compile(
    r"""
      ^(?:(?:i|is|are|there|do|we|you|have|need|want|find|show|me|looking|for|an?|any|some|which)\ )*
       (?:mcp\ )?(?:server|tool)s?\ (?:that|which|to|for|can)\b
    | (?<![\w-])(?<!\ban\ )(?<!\bmy\ )mcp(?:\ server)?(?=[?.]?$)
    | (?:(?<=[는한할용])\ |mcp\ ?)(?:서버|도구|툴)(?=[가이을를]?(?:\W*$|\ (?:있|찾|추천|필요|알려)))
    | (?:(?<=[るの的])|mcp\ ?)(?:サーバー?|ツール|服务器|工具)(?=\W*$)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LOCAL_PATH = re.compile(
    r"(?<![^\s'\"`(])(?:~|\.{1,2}|[A-Za-z]:|/(?:home|Users|root|tmp|var|etc|opt|mnt))(?:[/\\][\w.-]+)+/?"
)
_EXTENSION = re.compile(r"\w\.(\w+)\.*$")


def read_request(text: str) -> tuple[str, list[str]]:
    """The request as it is searched, and its separate needs if it has several."""
    plain, paths = _LOCAL_PATH.subn(_kind_of_path, text)
    plain = _ASKING.sub("", plain).strip()
    if not keywords_of(plain):
        return text, []
    # Whoever names a local path needs a way to reach it, and seldom says so.
    return plain, [*needs_of(plain, most=3), "filesystem"] if paths else needs_of(plain)


def _kind_of_path(path: re.Match[str]) -> str:
    """What a file is called says nothing about the server for it. Its type does."""
    extension = _EXTENSION.search(path[0])
    return f"{extension[1]} file" if extension else "folder"
