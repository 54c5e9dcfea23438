"""Recognises the names of servers and authors in a query, whatever their case, spacing, spelling or script.

Names are compared in a "joined" form: their distinctive words in lower case, with nothing between them.
"Google Drive MCP" and "google-drive" are both `googledrive`.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse, pairwise
from operator import attrgetter

from rapidfuzz import process
from rapidfuzz.distance import OSA

from mcp_hub_mcp.discovery.search.sounds import SCRIPT_RUN, SoundIndex
from mcp_hub_mcp.search import LISTINGS, fold, keywords_of, split_identifier, words_of
from mcp_hub_mcp.trust.model import Server

_GENERIC_WORDS = frozenset(("mcp", "server", "servers", "서버", "サーバー"))
_MAX_PHRASE_WORDS = 3  # of a part of a name
_MAX_QUERY_WORDS = 40  # that are checked against names
_SEPARATORS = re.compile(r"[\s_.-]+")
_BRACKETED = re.compile(r"\([^()]*\)")
_UNSPACED_NAME = re.compile("[가-힣一-鿿]{3,4}")
_HONORIFIC = re.compile("(?<=..)[님씨様氏]$")
_IDENTIFIER = re.compile(r"\w[_.-]\w|[a-z][A-Z]")  # snake_case, kebab-case, dotted or camelCase

# Lengths of words, in letters, for correcting typos.
_MIN_CORRECTED_LENGTH = 4
_SHORT_WORD_LENGTH = 6  # a shorter word is corrected only as the whole query, and keeps its first letter
_TWO_TYPOS_LENGTH = 9

# What a match adds to the ranking's own score, on a scale where 1.2 is enough to fit.
_SUBSTRING_BOOST = 1.25
_AUTHOR_MENTION_BOOST = 1.25
_AUTHOR_BOOST = 2.0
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
    """The names of the catalog's servers, tools, tags and authors, in each form in which a query may give them."""

    def __init__(self, servers: Mapping[Hashable, Server]) -> None:
        self._by_name: dict[str, list[Hashable]] = defaultdict(list)
        self._by_name_without_separators: dict[str, list[Hashable]] = defaultdict(list)
        self._by_joined_name: dict[str, list[Hashable]] = defaultdict(list)
        self._by_joined_phrase: dict[str, list[Hashable]] = defaultdict(list)
        self._spellings: dict[str, str] = {}  # from the joined form to the words with spaces between them
        by_tool_name = defaultdict(list)
        for key, server in servers.items():
            self._add(key, server)
            for name in _tool_names(server):
                by_tool_name[name].append(key)
        self._by_tool_name = {name: tuple(keys) for name, keys in by_tool_name.items()}
        self._joined_by_length: dict[int, list[str]] = defaultdict(list)
        for joined in self._spellings:
            self._joined_by_length[len(joined)].append(joined)
        self._substrings = _SubstringIndex(servers)
        self._authors = _AuthorIndex(servers)
        tool_names = {tool.name for server in servers.values() for tool in server.tools}
        tool_words = {word for name in tool_names for word in split_identifier(name).lower().split()}
        self._sounds = SoundIndex([*self._spellings, *tool_words])

    @staticmethod
    def reads_alike(old: Server, new: Server) -> bool:
        """Whether the index can be kept when `old` becomes `new`, with at most a call of `replace_tools`."""
        fields = attrgetter("name", "title", "description", "tags", "author", "author_username", "tools")
        return bool(fields(old) == fields(new))

    def replace_tools(self, old: Server, new: Server) -> None:
        """Takes in a change to the tools that a running server names. Other threads may go on matching."""
        before, after = _tool_names(old), _tool_names(new)
        for name in before - after:
            self._by_tool_name[name] = tuple(key for key in self._by_tool_name[name] if key != new.key)
        for name in after - before:
            self._by_tool_name[name] = (*self._by_tool_name.get(name, ()), new.key)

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
        for tag in server.tags:
            words = _distinctive_words(tag)
            self._spellings.setdefault("".join(words), " ".join(words))

    def match(self, query: str, is_known_word: Callable[[str], bool]) -> NameMatches:
        """Finds the names in a query. A word that the catalog uses (`is_known_word`) is never taken for a typo."""
        text = fold(query).strip()
        words = _distinctive_words(query)[:_MAX_QUERY_WORDS]
        joined = self._as_one_name(words, is_known_word)
        spellings = [*self._other_spellings(words, joined, is_known_word), *self._transliterations_in(words)]

        # From the weakest to the strongest, so that each server keeps its best.
        boosts = dict.fromkeys(self._substrings.containing(text), _SUBSTRING_BOOST)
        boosts |= self._authors.boosts(words, is_known_word)
        boosts |= dict.fromkeys(self._by_tool_name.get(text, ()), _PART_OF_NAME_BOOST)
        if joined:
            boosts |= dict.fromkeys(self._by_joined_phrase.get(joined, ()), _PART_OF_NAME_BOOST)
            boosts |= dict.fromkeys(self._by_joined_name.get(joined, ()), _WHOLE_NAME_BOOST)

        without_separators = _SEPARATORS.sub("", text)
        exact = self._by_name.get(text) or self._by_name_without_separators.get(without_separators, [])
        is_name = bool(exact) or (bool(joined) and joined in self._by_joined_name)
        return NameMatches(exact, boosts, is_name, list(dict.fromkeys(spellings)))

    def _as_one_name(self, words: Sequence[str], is_known_word: Callable[[str], bool]) -> str:
        """The whole query in the joined form, corrected if it looks like a name that is mistyped or transliterated."""
        joined = "".join(words)
        if joined in self._spellings or len(words) > _MAX_PHRASE_WORDS:
            return joined
        if (english := self._sounds.find(joined)) in self._spellings and english:
            return english
        if all(map(is_known_word, words)):
            return joined
        return self._nearest(joined, min_length=_MIN_CORRECTED_LENGTH) or joined

    def _transliterations_in(self, words: Sequence[str]) -> list[str]:
        """The English for each word, or pair of words, that is English in Hangul or katakana: 깃허브 is github."""
        english = []
        runs = [run for run in SCRIPT_RUN.findall(" ".join(words)) if run not in LISTINGS.implied_words]
        for run in filterfalse(str.isascii, (*runs, *map("".join, pairwise(runs)))):
            # A last syllable may be a particle (슬랙에) or part of the word, so both readings are tried.
            # A reading of one syllable is not, since it sounds like too many words.
            bare = "".join(keywords_of(run))
            readings = [reading for reading in dict.fromkeys((run, bare)) if len(reading) > 1]
            if bare and (word := next(filter(None, map(self._sounds.find, readings)), "")):
                english.append(self._spellings.get(word, word))
        return english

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


class _AuthorIndex:
    """Finds the servers of an author whom a query names, by display name or username."""

    def __init__(self, servers: Mapping[Hashable, Server]) -> None:
        keys_by_name = defaultdict(list)
        for key, server in servers.items():
            # What stands in brackets after a name, such as a team, is seldom typed.
            for name in {server.author, _BRACKETED.sub("", server.author), server.author_username}:
                keys_by_name[name].append(key)
        self._by_joined_name: dict[str, list[Hashable]] = defaultdict(list)
        self._by_part: dict[str, list[Hashable]] = defaultdict(list)
        for name, keys in keys_by_name.items():
            if words := _distinctive_words(name):
                # The surname may come first or last.
                for joined in {"".join(words), "".join(reversed(words))}:
                    self._by_joined_name[joined] += keys
            for part in {part for word in words for part in _parts_of_a_name(word)}:
                self._by_part[part] += keys

    def boosts(self, words: Sequence[str], is_known_word: Callable[[str], bool]) -> dict[Hashable, float]:
        """The boost for each server whose author the query names.

        A word that listings use, such as "page", is not taken for an author (Mark Page), unless it is both the
        whole query and the author's whole name.
        """
        keywords = [_HONORIFIC.sub("", keyword) for keyword in keywords_of(" ".join(words))]
        boosts: dict[Hashable, float] = {}
        for phrase in (*_phrases(words), *_phrases(keywords)):
            keys = self._by_joined_name.get("".join(phrase))
            if keys and (len(phrase) > 1 or not is_known_word(phrase[0])):
                boosts |= dict.fromkeys(keys, _AUTHOR_MENTION_BOOST)
        if len(keywords) == 1 and not is_known_word(keywords[0]):  # a given name or a surname
            boosts |= dict.fromkeys(self._by_part.get(keywords[0], ()), _AUTHOR_BOOST)
        for whole_query in (words, keywords):
            boosts |= dict.fromkeys(self._by_joined_name.get("".join(whole_query), ()), _AUTHOR_BOOST)
        return boosts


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
    """The name without `io.github.`, or a search for "github" would find most of a registry."""
    return server.name.removeprefix("io.github.") if server.has_registry_name else server.name


def _tool_names(server: Server) -> set[str]:
    """Only names like `list_pods`. Whoever types "search" does not mean each tool of that name."""
    return {fold(tool.name) for tool in server.known_tools if _IDENTIFIER.search(tool.name)}


def _parts_of_a_name(word: str) -> list[str]:
    """The word and, where names are written without a space (김민수, 田中太郎), its first and last two characters."""
    return [word, word[:2], word[-2:]] if _UNSPACED_NAME.fullmatch(word) else [word]


def _distinctive_words(text: str) -> list[str]:
    return [word for word in words_of(fold(text)) if word not in _GENERIC_WORDS]


def _phrases(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Every run of up to `_MAX_PHRASE_WORDS` consecutive words."""
    for start in range(len(words)):
        for end in range(start + 1, min(start + _MAX_PHRASE_WORDS, len(words)) + 1):
            yield words[start:end]
