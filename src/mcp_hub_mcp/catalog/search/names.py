"""Recognises the names of servers in a query, whatever their case, spacing or spelling."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.search import fold, words_of

_FILLER = frozenset(("mcp", "server", "서버"))
_LONGEST_RUN = 3  # words
_SHORT = 6  # letters
_MOST_WORDS = 40  # of a query, that are checked against names
_NEVER_IN_TEXT = b"\xff"
_SEPARATORS = re.compile(r"[\s_.-]+")
_IDENTIFIER = re.compile(r"\w[_.-]\w|[a-z][A-Z]")
# Each is evidence that adds to the ranking's own, on a scale where 1 is strong.
_SUBSTRING, _PART_OF_NAME, _WHOLE_NAME = 1.0, 2.0, 3.0


@dataclass(frozen=True, slots=True)
class Reading:
    exact: Sequence[Hashable]
    boosts: Mapping[Hashable, float]
    spellings: Sequence[str]  # names as the catalog writes them, where the query writes them otherwise


class Names:
    def __init__(self, servers: Mapping[Hashable, Server]) -> None:
        self._literal: dict[str, list[Hashable]] = defaultdict(list)
        self._exact: dict[str, list[Hashable]] = defaultdict(list)
        self._whole: dict[str, list[Hashable]] = defaultdict(list)
        self._parts: dict[str, list[Hashable]] = defaultdict(list)
        self._tools: dict[str, list[Hashable]] = defaultdict(list)
        self._spellings: dict[str, str] = {}
        # One string, since a search of it is many times faster than one of each server's text.
        self._text, self._ends, self._keys = bytearray(), [0], list(servers)
        for key, server in servers.items():
            for name in {server.name, server.title} - {""}:
                self._literal[fold(name)].append(key)
                self._exact[_SEPARATORS.sub("", fold(name))].append(key)
            for name in dict.fromkeys((short_name(server), server.title)):
                words = _telling_words(name)
                self._whole["".join(words)].append(key)
                for run in _runs(words):
                    self._parts["".join(run)].append(key)
                    self._spellings.setdefault("".join(run), " ".join(run))
            for tool in server.tools:
                if _IDENTIFIER.search(tool.name):  # a tool called "search" is not what that word asks for
                    self._tools[fold(tool.name)].append(key)
            for tag in server.tags:
                words = _telling_words(tag)
                self._spellings.setdefault("".join(words), " ".join(words))
            searched = (searched_name(server), server.title, server.description, *server.tags)
            self._text += fold("\n".join(searched)).encode(errors="surrogatepass") + _NEVER_IN_TEXT
            self._ends.append(len(self._text))
        self._by_length: dict[int, list[str]] = defaultdict(list)
        for joined in self._spellings:
            self._by_length[len(joined)].append(joined)

    def read(self, query: str, is_word: Callable[[str], bool]) -> Reading:
        """`is_word` tells the words that the catalog uses, which are never taken for typos."""
        needle = fold(query).strip()
        words = _telling_words(query)[:_MOST_WORDS]
        boosts = dict.fromkeys(self._containing(needle), _SUBSTRING)
        boosts.update(dict.fromkeys(self._tools.get(needle, ()), _PART_OF_NAME))

        meant = "".join(words)
        if meant not in self._spellings and len(words) <= _LONGEST_RUN and not all(map(is_word, words)):
            meant = self._corrected(meant, shortest=4) or meant
        if meant:
            boosts.update(dict.fromkeys(self._parts.get(meant, ()), _PART_OF_NAME))
            boosts.update(dict.fromkeys(self._whole.get(meant, ()), _WHOLE_NAME))

        # Among other words a short one is more likely a rare word than a typo.
        corrected = [self._corrected(word, shortest=_SHORT) for word in words if not is_word(word)]
        named = dict.fromkeys((meant, *map("".join, _runs(words)), *corrected))
        written = f" {' '.join(words)} "
        spellings = (self._spellings.get(joined, "") for joined in named)
        exact = self._literal.get(needle) or self._exact.get(_SEPARATORS.sub("", needle), [])
        return Reading(exact, boosts, [each for each in spellings if each and f" {each} " not in written])

    def _containing(self, needle: str) -> Iterator[Hashable]:
        """All that the Hub's own search would find."""
        wanted, passed = needle.encode(errors="surrogatepass"), 0
        while wanted and (place := self._text.find(wanted, self._ends[passed])) >= 0:
            passed = bisect_right(self._ends, place)
            yield self._keys[passed - 1]

    def _corrected(self, typed: str, shortest: int) -> str:
        if len(typed) < shortest:
            return ""
        slips = 1 if len(typed) < 9 else 2
        lengths = range(len(typed) - slips, len(typed) + slips + 1)
        candidates = [joined for length in lengths for joined in self._by_length.get(length, ())]
        if len(typed) < _SHORT:  # "code" is no typo for "node"
            candidates = [joined for joined in candidates if joined[0] == typed[0]]
        best = process.extractOne(typed, candidates, scorer=OSA.distance, score_cutoff=slips)
        return best[0] if best else ""


def short_name(server: Server) -> str:
    """A registry name without its publisher: `weather` for `io.github.user/weather`."""
    return server.name.rpartition("/")[2] if server.source == "registry" else server.name


def searched_name(server: Server) -> str:
    """Most registry names start alike, and a search for GitHub does not mean them all."""
    return server.name.removeprefix("io.github.") if server.source == "registry" else server.name


def _telling_words(text: str) -> list[str]:
    return [word for word in words_of(fold(text)) if word not in _FILLER]


def _runs(words: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(len(words)):
        for end in range(start + 1, min(start + _LONGEST_RUN, len(words)) + 1):
            yield words[start:end]
