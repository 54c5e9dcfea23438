"""Reads a request for what it needs, without the words that say nothing about which server that is."""

import re

from mcp_hub_mcp.search import keywords_of, needs_of

# Every entry is an MCP server with tools, so these words only draw a query to entries that repeat them.
# They stay where they may be the subject: "restart a server that hangs", "build an MCP server".
_ASKING_FOR_A_SERVER = re.compile(
    r"""
      # "I need a server that", "is there a tool for"
      ^(?:(?:i|is|are|there|do|we|you|have|need|want|find|show|me|looking|for|an?|any|some|which)\ )*
       (?:mcp\ )?(?:server|tool)s?\ (?:that|which|to|for|can)\b
      # "… MCP server" at the end
    | (?<![\w-])(?<!\ban\ )(?<!\bmy\ )mcp(?:\ server)?(?=[?.]?$)
      # The same in Korean, and then in Japanese and Chinese
    | (?:(?<=[는한할용])\ |mcp\ ?)(?:서버|도구|툴)(?=[가이을를]?(?:\W*$|\ (?:있|찾|추천|필요|알려)))
    | (?:(?<=[るの的])|mcp\ ?)(?:サーバー?|ツール|服务器|工具)(?=\W*$)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A path that starts at a home folder, the current one, a drive or a well-known root.
_LOCAL_PATH = re.compile(
    r"(?<![^\s'\"`(])(?:~|\.{1,2}|[A-Za-z]:|/(?:home|Users|root|tmp|var|etc|opt|mnt))(?:[/\\][\w.-]+)+/?"
)
_EXTENSION = re.compile(r"\w\.(\w+)\.*$")


def read_request(text: str) -> tuple[str, list[str]]:
    """The request as it is searched, and its separate needs if it has several."""
    request, path_count = _LOCAL_PATH.subn(_kind_of_path, text)
    request = _ASKING_FOR_A_SERVER.sub("", request).strip()
    if not keywords_of(request):
        return text, []
    if path_count:  # whoever names a local path needs a way to reach it, and seldom says so
        return request, [*needs_of(request, most=3), "filesystem"]
    return request, needs_of(request)


def _kind_of_path(path: re.Match[str]) -> str:
    """Words to search in the place of a path, such as "pdf file". Only its type says which server is needed."""
    extension = _EXTENSION.search(path[0])
    return f"{extension[1]} file" if extension else "folder"
