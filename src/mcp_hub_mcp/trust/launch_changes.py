"""Whether a server's launches have changed, and how to show the change."""

import shlex
from collections.abc import Sequence
from itertools import takewhile

from mcp_hub_mcp.launch import PLACEHOLDER, Launch
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.text import shortened

_CONTEXT_CHARS = 30  # that are kept before the first difference between two long texts


def same_launches(some: Sequence[Launch], others: Sequence[Launch]) -> bool:
    """Whether they run and contact the same things. The order counts, since the first is the default."""
    return list(map(_comparable, some)) == list(map(_comparable, others))


def _comparable(launch: Launch) -> str:
    """With its inputs numbered: ${WIKI_TOKEN} becomes ${0}. They are named after the server, which may be renamed."""
    numbers = {item.name: number for number, item in enumerate(launch.inputs)}
    return PLACEHOLDER.sub(lambda found: f"${{{numbers.get(found[1], found[1])}}}", described(launch))


def described(launch: Launch) -> str:
    """All that a launch runs, contacts and sends, on one line. Labels and hints are left out."""
    parts = [f"{name}={shlex.quote(value)}" for name, value in sorted(launch.env.items())]
    parts.append(launch.command_line)
    if launch.cwd:
        parts.append(f"(in {launch.cwd})")
    if launch.url:
        parts.append(f"{launch.url} ({launch.transport})")
    parts += [f"[{name}: {value}]" for name, value in sorted(launch.headers.items())]
    return with_escapes(" ".join(filter(None, parts))) or launch.transport


def with_escapes(line: str) -> str:
    """A line for someone who must see all of it: a line break or an invisible character is written as in Python."""
    if line.isascii() and line.isprintable():
        return line
    return "".join(it if it.isprintable() and visible(it) == it else ascii(it).strip("'") for it in line)


def launch_difference(old: Sequence[Launch], new: Sequence[Launch], limit: int) -> tuple[str, str]:
    """The launches before and after a change, in at most `limit` characters each, with the difference in sight."""
    before, after = list(map(described, old)), list(map(described, new))
    only_before = [line for line in before if line not in after]
    only_after = [line for line in after if line not in before]
    if only_before and only_after:
        before, after = only_before, only_after
    texts = ("; ".join(before) or "none", "; ".join(after) or "none")
    # A long shared start must not push the difference past the limit.
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)))
    start = shared - _CONTEXT_CHARS if max(map(len, texts)) > limit else 0
    return _excerpt(texts[0], start, limit), _excerpt(texts[1], start, limit)


def _excerpt(text: str, start: int, limit: int) -> str:
    return shortened("…" + text[start:] if start > 0 else text, limit)
