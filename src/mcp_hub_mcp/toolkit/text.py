"""Putting a stranger's words into our Markdown so that they cannot open a heading or close a fence."""

import re

_FENCE = re.compile(r"`{3,}|~{3,}")
_HTML_HEADING = re.compile(r"<(?=/?h[1-6]\b)", re.IGNORECASE)
_HEADING = re.compile(r"^((?:[\s>*+-]|\d+[.)])*+)#|^([\s>]*+)(?=[=-]+\s*$)")


def inline(text: str) -> str:
    """For the middle of a line."""
    return _defused(" ".join(text.split()))


def quoted(text: str) -> str:
    """As a block quote, line breaks kept."""
    lines = (_HEADING.sub(_escaped, line) for line in _defused(text).splitlines())
    return "\n".join(f"> {line}".rstrip() for line in lines)


def fenced(code: str, language: str = "") -> str:
    """As a code block, exactly as it is. The fence is longer than any run of backticks inside."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _defused(text: str) -> str:
    return _HTML_HEADING.sub("&lt;", _FENCE.sub("'''", text))


def _escaped(match: re.Match[str]) -> str:
    return f"{match[2]}\\" if match[1] is None else f"{match[1]}\\#"
