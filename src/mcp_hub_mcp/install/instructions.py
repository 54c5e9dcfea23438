"""Picks the publisher's own words to show beside a config. It finds where the steps are, and reads none of them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.text import shortened

MAX_CHARS = 3000

_SHORT_DESCRIPTION_CHARS = 1500
_MAX_PASSAGES = 2000
_SHORTEST_EXCERPT = 80
_GAP = "\n\n…\n\n"
# A fenced block, a heading, a short paragraph, or else a line or a sentence of a long one.
_PASSAGE = re.compile(
    r"```(?:[^`]++|`(?!``))*+(?:```)?"
    r"|^(?P<level>#{1,6}) [^\n]*+"
    r"|(?<![^\n]\n)^\S(?:[^\n]|\n(?![ \t]*+(?:\n|```|#{1,6} ))){0,500}+(?=\n[ \t]*+(?:\n|```|#)|\Z)"
    r"|\S[^\n]{0,500}?(?:[.。](?=\s)|(?=\n)|\Z)|\S[^\n]{0,500}+",
    re.MULTILINE,
)
_CONTENTS_OR_BADGES = re.compile(r"\[!\[|!\[|[-*\d. ]*+\[[^\]\n]*+\]\(#")
# The words of a heading, or of a passage, about what must be done first. They are the last to be cut.
_PREREQUISITES = re.compile(
    r"prerequisite|requirement|before (?:you|using)|git clone|(?:npm|pip|uv|yarn)[ _]config|(?:docker|npm) login"
    r"|--registry|index[-_]url|\.npmrc|\bvpn\b|사전|준비|먼저|요구 ?사항|前提|準備|准备",
    re.IGNORECASE,
)
_FIRST_STEPS = re.compile(
    r"install|set ?up|getting started|quick ?start|download|authenticat|credential|api key|access token"
    r"|설치|다운로드|발급|인증|신청|インストール|セットアップ|認証|安装|下载|认证",
    re.IGNORECASE,
)
_LATER_STEPS = re.compile(
    r"configur|usage|how to|running|\brun\b|\bbuild|\btoken\b|environment|\b(?:npx|uvx?|docker|npm|pip3?|export) "
    r"|설정|구성|실행|사용 ?방?법|시작|연결|접속|토큰|設定|使い方|起動|配置|运行|使用|启动",
    re.IGNORECASE,
)
_CLIENTS_CONFIG = re.compile(r'"(?:mcpServers|servers|context_servers|mcp)"\s*+:|\[mcp_servers\.')
# The ranks of passages, from the last to be cut.
_PREREQUISITE, _FIRST_STEP, _LATER_STEP, _MENTION, _UNRELATED = range(5)
_RANKS = ((_PREREQUISITES, _PREREQUISITE), (_FIRST_STEPS, _FIRST_STEP), (_LATER_STEPS, _LATER_STEP))


class _Passage(NamedTuple):
    rank: int
    start: int
    end: int


def publisher_instructions(listing: Listing, limit: int = MAX_CHARS) -> str:
    """Any prose in its address field, and its description: a short one whole, or else the parts about installing."""
    own, description = shortened(listing.instructions, limit // 2), listing.description.strip()
    room = limit - len(own) - 2
    if len(description) > min(room, _SHORT_DESCRIPTION_CHARS):
        description = _about_installing(description, room)
    return "\n\n".join(filter(None, (own, description)))


def _about_installing(description: str, room: int) -> str:
    """The passages that matter most and fit, in their own order, with a mark for each gap."""
    kept = []
    for rank, start, end in sorted(_passages(description)):
        if rank == _UNRELATED or room < _SHORTEST_EXCERPT:
            break
        text = shortened(description[start:end], room - len(_GAP))
        kept.append((start, end, text))
        room -= len(text) + len(_GAP)
    pieces, position = [], None
    for start, end, text in sorted(kept):
        if position is not None:
            between = description[position:start]
            pieces.append(_GAP if between.strip() else between[: len(_GAP)])
        pieces.append(text)
        position = end
    return "".join(pieces)


def _passages(description: str) -> Iterator[_Passage]:
    """A passage ranks as its own words do, or as a heading above it does if that is higher."""
    headings: dict[int, int] = {}  # the ranks of those in force, by level
    leading_in = (
        _UNRELATED  # the rank of the passage before, which counts for a block of code that it introduces
    )
    for found in islice(_PASSAGE.finditer(description), _MAX_PASSAGES):
        text = found[0]
        if _CONTENTS_OR_BADGES.match(text):
            continue
        rank = next((rank for words, rank in _RANKS if words.search(text)), _UNRELATED)
        # People also write a heading as a short line: **Setup**, [설치 방법].
        first_line = re.sub(r"</?\w++>", "", text.partition("\n")[0])
        is_caption = len(first_line) < 30 and rank < _UNRELATED and not text.startswith("```")
        if level := len(found["level"] or "") or (7 if is_caption else 0):
            headings = {above: it for above, it in headings.items() if above < level}
            is_title = level == 1 and found.start() == 0
            headings[level] = _UNRELATED if is_title else rank
        if text.startswith("```"):
            rank = min(rank, leading_in)
        elif rank == _LATER_STEP and not level:  # any tool's description may say "run" or "token"
            rank = _MENTION
        leading_in = rank
        rank = min([rank, *headings.values()])
        # A README repeats its config for each client, and the result has one already.
        yield _Passage(max(rank, _MENTION) if _CLIENTS_CONFIG.search(text) else rank, *found.span())
