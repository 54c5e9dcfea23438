"""Recognises the names of servers in a query, whatever their case, spacing or spelling.

Names are compared in a "joined" form: their distinctive words in lower case, with nothing between them.
"Google Drive MCP" and "google-drive" are both `googledrive`.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.search import fold, words_of

_GENERIC_WORDS = frozenset(("mcp", "server", "서버"))
_MAX_PHRASE_WORDS = 3  # of a part of a name
_MAX_QUERY_WORDS = 40  # that are checked against names
_SEPARATORS = re.compile(r"[\s_.-]+")
_IDENTIFIER = re.compile(r"\w[_.-]\w|[a-z][A-Z]")  # snake_case, kebab-case, dotted or camelCase

# Lengths of words, in letters, for correcting typos.
_MIN_CORRECTED_LENGTH = 4
_SHORT_WORD_LENGTH = 6  # a shorter one is corrected only if it is the whole query, and keeps its first letter
_TWO_TYPOS_LENGTH = 9

# What a match adds to the ranking's own score, on a scale where 1 is strong.
_SUBSTRING_BOOST = 1.0
_PART_OF_NAME_BOOST = 2.0
_WHOLE_NAME_BOOST = 3.0


@dataclass(frozen=True, slots=True)
class NameMatches:
    """What the names in a query say about the ranking. Servers are given by their keys."""

    exact: Sequence[Hashable]  # the query is their name, so they come first
    boosts: Mapping[Hashable, float]
    is_name: bool  # the whole query is the name of a server, however it is spelt
    spellings: Sequence[str]  # names as the catalog writes them, where the query writes them otherwise


class NameIndex:
    """The names of the catalog's servers, tools and tags, in each form in which a query may give them."""

    def __init__(self, servers: Mapping[Hashable, Server]) -> None:
        self._by_name: dict[str, list[Hashable]] = defaultdict(list)
        self._by_name_without_separators: dict[str, list[Hashable]] = defaultdict(list)
        self._by_joined_name: dict[str, list[Hashable]] = defaultdict(list)
        self._by_joined_phrase: dict[str, list[Hashable]] = defaultdict(list)
        self._by_tool_name: dict[str, list[Hashable]] = defaultdict(list)
        self._spellings: dict[str, str] = {}  # from the joined form to the words with spaces between them
        for key, server in servers.items():
            self._add(key, server)
        self._joined_by_length: dict[int, list[str]] = defaultdict(list)
        for joined in self._spellings:
            self._joined_by_length[len(joined)].append(joined)
        self._substrings = _SubstringIndex(servers)

    def _add(self, key: Hashable, server: Server) -> None:
        for name in {server.name, server.title} - {""}:
            self._by_name[fold(name)].append(key)
            self._by_name_without_separators[_SEPARATORS.sub("", fold(name))].append(key)
        for name in dict.fromkeys((server.short_name, server.title)):
            words = _distinctive_words(name)
            self._by_joined_name["".join(words)].append(key)
            for phrase in _phrases(words):
                self._by_joined_phrase["".join(phrase)].append(key)
                self._spellings.setdefault("".join(phrase), " ".join(phrase))
        for tool in server.known_tools:
            if _IDENTIFIER.search(tool.name):  # a tool called "search" is not what that word asks for
                self._by_tool_name[fold(tool.name)].append(key)
        for tag in server.tags:
            words = _distinctive_words(tag)
            self._spellings.setdefault("".join(words), " ".join(words))

    def match(self, query: str, is_known_word: Callable[[str], bool]) -> NameMatches:
        """Finds the names in a query. A word that the catalog uses (`is_known_word`) is never taken for a typo."""
        text = fold(query).strip()
        words = _distinctive_words(query)[:_MAX_QUERY_WORDS]
        joined = self._as_one_name(words, is_known_word)

        # From the weakest to the strongest, so that each server keeps its best.
        boosts = dict.fromkeys(self._substrings.containing(text), _SUBSTRING_BOOST)
        boosts |= dict.fromkeys(self._by_tool_name.get(text, ()), _PART_OF_NAME_BOOST)
        if joined:
            boosts |= dict.fromkeys(self._by_joined_phrase.get(joined, ()), _PART_OF_NAME_BOOST)
            boosts |= dict.fromkeys(self._by_joined_name.get(joined, ()), _WHOLE_NAME_BOOST)

        without_separators = _SEPARATORS.sub("", text)
        exact = self._by_name.get(text) or self._by_name_without_separators.get(without_separators, [])
        is_name = bool(exact) or (bool(joined) and joined in self._by_joined_name)
        return NameMatches(exact, boosts, is_name, self._other_spellings(words, joined, is_known_word))

    def _as_one_name(self, words: Sequence[str], is_known_word: Callable[[str], bool]) -> str:
        """The whole query in the joined form, corrected if it looks like a mistyped name."""
        joined = "".join(words)
        if joined in self._spellings or len(words) > _MAX_PHRASE_WORDS or all(map(is_known_word, words)):
            return joined
        return self._nearest(joined, min_length=_MIN_CORRECTED_LENGTH) or joined

    def _other_spellings(
        self, words: Sequence[str], joined_query: str, is_known_word: Callable[[str], bool]
    ) -> list[str]:
        """The catalog's spelling of each name that the query mistypes, or spaces differently."""
        candidates = [joined_query]
        candidates += ["".join(phrase) for phrase in _phrases(words)]
        # Among other words, a short unknown one is more likely a rare word than a typo.
        candidates += [
            self._nearest(word, min_length=_SHORT_WORD_LENGTH) for word in words if not is_known_word(word)
        ]
        spellings = [self._spellings.get(joined, "") for joined in dict.fromkeys(candidates)]
        as_written = f" {' '.join(words)} "
        return [spelling for spelling in spellings if spelling and f" {spelling} " not in as_written]

    def _nearest(self, typed: str, min_length: int) -> str:
        """The joined name that `typed` is a typo of, or "" if there is none."""
        if len(typed) < min_length:
            return ""
        max_typos = 2 if len(typed) >= _TWO_TYPOS_LENGTH else 1
        lengths = range(len(typed) - max_typos, len(typed) + max_typos + 1)
        candidates = [joined for length in lengths for joined in self._joined_by_length.get(length, ())]
        if len(typed) < _SHORT_WORD_LENGTH:  # "code" is no typo for "node"
            candidates = [joined for joined in candidates if joined[0] == typed[0]]
        best = process.extractOne(typed, candidates, scorer=OSA.distance, score_cutoff=max_typos)
        return best[0] if best else ""


class _SubstringIndex:
    """Finds literal text in names, descriptions and tags, so that we find all that the Hub's own search would.

    All the text is one string, since one search of it is many times faster than one for each server.
    """

    _BOUNDARY = b"\xff"  # it is in no UTF-8 text, so no match spans two servers

    def __init__(self, servers: Mapping[Hashable, Server]) -> None:
        self._keys = list(servers)
        self._text = bytearray()
        self._starts = [0]  # where each server's text begins, and lastly where the whole ends
        for server in servers.values():
            fields = (searchable_name(server), server.title, server.description, *server.tags)
            self._text += fold("\n".join(fields)).encode(errors="surrogatepass") + self._BOUNDARY
            self._starts.append(len(self._text))

    def containing(self, folded_text: str) -> Iterator[Hashable]:
        if not folded_text:
            return
        wanted = folded_text.encode(errors="surrogatepass")
        next_server = 0
        while (position := self._text.find(wanted, self._starts[next_server])) >= 0:
            next_server = bisect_right(self._starts, position)
            yield self._keys[next_server - 1]


def searchable_name(server: Server) -> str:
    """The name without the prefix that most registry names share: a search for GitHub does not mean them all."""
    return server.name.removeprefix("io.github.") if server.has_registry_name else server.name


def _distinctive_words(text: str) -> list[str]:
    return [word for word in words_of(fold(text)) if word not in _GENERIC_WORDS]


def _phrases(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Every run of up to `_MAX_PHRASE_WORDS` consecutive words."""
    for start in range(len(words)):
        for end in range(start + 1, min(start + _MAX_PHRASE_WORDS, len(words)) + 1):
            yield words[start:end]
