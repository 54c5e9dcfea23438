"""Text for results. A stranger's words go into our Markdown so that they cannot open a heading or close a fence."""

import re
from datetime import UTC, datetime, timedelta

_FENCE = re.compile(r"`{3,}|~{3,}")
_HTML_HEADING = re.compile(r"<(?=/?h[1-6]\b)", re.IGNORECASE)
# What comes before the character that makes a line a heading.
_BEFORE_HEADING_MARK = re.compile(
    r"""
      ^(?:[\s>*+-]|\d+[.)])*+ (?=\#)    # a hash, also inside a list or a quote
    | ^[\s>]*+ (?=[=-]+\s*$)            # an underline for the line above
    """,
    re.VERBOSE,
)
# Korean and Japanese texts have Han characters too, and any may have names in Latin letters, so the order matters.
_SCRIPTS = {
    "Korean": re.compile("[가-힣\u1100-\u11ff]"),  # composed or not
    "Japanese": re.compile("[ぁ-ゖァ-ヺｦ-ﾝ]"),
    "Chinese": re.compile("[一-鿿]"),
    "English": re.compile("[A-Za-z]"),
}
_AGE = re.compile(r"(\d{1,4}) ?(h|hours?|d|days?|w|weeks?)(?: ago)?")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


def language_of(text: str) -> str:
    """A guess from the script alone, so that any text in Latin letters is "English". It is "" for other scripts."""
    return next((language for language, script in _SCRIPTS.items() if script.search(text)), "")


def inline(text: str) -> str:
    """A stranger's text for the middle of a line."""
    return _without_fences_or_html_headings(" ".join(text.split()))


def quoted(text: str) -> str:
    """A stranger's text as a block quote, with its line breaks."""
    lines = _without_fences_or_html_headings(text).splitlines()
    return "\n".join(f"> {_escape_heading(line)}".rstrip() for line in lines)


def fenced(code: str, language: str = "") -> str:
    """Code as a block, exactly as it is. The fence is longer than any run of backticks inside."""
    longest_run = max((len(run) for run in re.findall("`{3,}", code)), default=2)
    fence = "`" * (longest_run + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def shortened(text: str, limit: int) -> str:
    """`text` in at most `limit` characters, ending in an ellipsis if it was cut."""
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def counted(count: int, noun: str) -> str:
    """A number with its noun: "1 server", "1,200 servers"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def with_id(name: str, server_id: int | None) -> str:
    """A server's name, followed by its id if it has one: "Wiki (id 12)"."""
    return name if server_id is None else f"{name} (id {server_id})"


def _without_fences_or_html_headings(text: str) -> str:
    if "`" in text or "~" in text:
        text = _FENCE.sub("'''", text)
    return _HTML_HEADING.sub("&lt;", text) if "<" in text else text


def _escape_heading(line: str) -> str:
    if before := _BEFORE_HEADING_MARK.match(line):
        return f"{before[0]}\\{line[before.end() :]}"
    return line


def read_moment(since: str) -> datetime | None:
    """The moment that a date, a time or an age such as 7d names. Without a zone it is in UTC. Or raises ValueError."""
    if not (since := since.strip()):
        return None
    if age := _AGE.fullmatch(since.lower()):
        return datetime.now(UTC) - int(age[1]) * _UNITS[age[2][0]]
    moment = datetime.fromisoformat(since)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
