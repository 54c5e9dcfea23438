"""Cuts text into passages, needs, words and terms.

A word is a run of letters as it was written. A term is what keyword search compares: the stem of a word, or in
Korean and in scripts without spaces, a pair of neighbouring characters.
"""

import re
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

from mcp_hub_mcp.runtime.unicode import normalized

_HANGUL = "가-힣"
_HAN = "㐀-䶿一-鿿々\U00020000-\U0002fa1f"
# Scripts that put no space between words: Han, kana, Thai and Lao.
_UNSPACED = f"{_HAN}ぁ-ゖァ-ヺー\u0e01-\u0eff"
# Indic vowel signs are parts of words, though `\w` leaves them out.
_LETTERS = rf"(?:[^\W_{_HANGUL}{_UNSPACED}]++|[\u0900-\u0963\u0966-\u0dff]++)++"
_SIGN_AT_THE_END = r"(?:(?:\+\+|#)(?!\w))?"  # as C++ and C# have
_WORD = re.compile(rf"[{_HANGUL}]+|[{_UNSPACED}]+|{_LETTERS}{_SIGN_AT_THE_END}")
_ASCII_WORD = re.compile(rf"[A-Za-z0-9]++{_SIGN_AT_THE_END}")  # the same in half the time, for an ASCII text
_HANGUL_START = re.compile(f"[{_HANGUL}]")
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_HIRAGANA = re.compile("[ぁ-ゖ]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?=[A-Z])(?:(?<=[a-z0-9])|(?<=[A-Z])(?=.[a-z]{2}))")
_ACCENT = re.compile("[\u0300-\u036f]")
# The particles that follow a noun, and the common forms of the verbs 하다 and 되다.
_KOREAN_ENDING = re.compile(
    "(?:(?:에서|에게|으로|부터|까지|처럼|보다|이나|이랑|에|로|와|과)[는도의]?|[은는이가을를의도만랑]"
    "|하[기는고여게면]|해(?:서|줘|주는|주세요)?|합니다|입니다|[할한된]|되는)$"
)
_CLAUSE_BOUNDARY = re.compile(
    # Punctuation, and conjunctions that stand alone.
    r"[.?!;,]\s+|[\n。？！；，、]|\s(?:and|then|also|plus|&|\+|그리고|및)\s"
    # Korean endings that mean "and", except before 싶다 (want to) or 있다 (is doing).
    rf"|(?:(?:[하보읽받찾내들열쓰]고|해서)|(?<=[{_HANGUL}A-Za-z]{{2}})(?:[와과]|이?랑))\s(?!싶|있)"
    # Japanese and Chinese for "and then", except where して begins a longer verb form.
    r"|そして|して(?![いおくほ])|然后|并且?|以及",
    re.IGNORECASE,
)
_MAX_LIST_KEYWORDS = 6  # a request with no more keywords than this may be a plain list
_PASSAGE_BREAKS = ("\n\n", "\n", "。", ". ", "? ", "! ", " ")  # best first

_STOP_WORD_LIST = """
    a about after all also am an and any are as at be because been before being both but by can could d did
    do does doing don each for from had has have having he her here him his how i if in into is it its just
    let ll m me might more most much must my need no not of on only or our out please re s shall she should
    so some such t than that the their them then there these they this those to too up us ve very want was
    we were what when where whether which while who whom whose why will with would you your
    그 그리고 및 또는 좀 수 것 거 내 나 제 저 이 위한 위해 대한 관련 어떤 있는 있나요 있어
    싶어 싶어요 싶다 주세요 줘 알려줘 찾아줘 필요해
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_stemmer = Stemmer.Stemmer("english", 0)  # 0 turns its cache off


def fold(text: str) -> str:
    """The text without differences of case, width, accents or Unicode composition."""
    if text.isascii():
        return text.lower()
    return normalized("NFC", _ACCENT.sub("", normalized("NFKD", text))).casefold()


def words_of(text: str) -> list[str]:
    """Runs of letters and digits as they were written, cut wherever the script changes."""
    return _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(normalized("NFKC", text))


def split_identifier(name: str) -> str:
    """`listPods` and `list_pods` as prose, which is what a model was trained on."""
    return " ".join(words_of(_CAMEL_CASE_BOUNDARY.sub(" ", name)))


def keywords_of(query: str) -> list[str]:
    """The query's meaningful words as they were written, without stop words or particles."""
    found: dict[str, str] = {}
    for word in words_of(query):
        if _is_stop_word(word):
            continue
        if _UNSPACED_START.match(word):
            # Japanese writes its grammar in hiragana, so what lies between is the content.
            pieces = [piece for piece in _HIRAGANA.split(word) if piece]
        else:
            pieces = [_without_korean_ending(word)]
        for piece in pieces:
            found.setdefault(fold(piece), piece)
    return list(found.values())


def wordings_of(query: str) -> tuple[str, str]:
    """Two texts to embed for a query. Its keywords are free of its phrasing, and the whole has what they leave out."""
    return query, " ".join(keywords_of(query)) or query


def needs_of(query: str, most: int = 4) -> list[str]:
    """The clauses of a request that may ask for several things, or none if it has only one."""
    clauses = [clause.strip() for clause in _CLAUSE_BOUNDARY.split(query)]
    keyword_counts = {clause: len(keywords_of(clause)) for clause in clauses}
    # One word is a need in a list such as "Slack and Jira", and an aside in a longer request.
    min_keywords = 1 if sum(keyword_counts.values()) <= _MAX_LIST_KEYWORDS else 2
    needs = [clause for clause, count in keyword_counts.items() if count >= min_keywords]
    longest = sorted(needs, key=lambda clause: -keyword_counts[clause])[:most]
    return longest if len(longest) > 1 else []


def passages_of(text: str, size: int = 500) -> list[str]:
    """The text in pieces of at most `size` characters. There is always one, even if it is empty."""
    pieces = []
    start = 0
    while len(text) - start > size:
        end = _best_break(text, start + size // 2, start + size)
        pieces.append(text[start:end])
        start = end
    pieces.append(text[start:])
    return [piece.strip() for piece in pieces if piece.strip()] or [""]


def _best_break(text: str, earliest: int, latest: int) -> int:
    """Where to end a passage: after the last break of the best kind in this range, or else at its end."""
    for mark in _PASSAGE_BREAKS:
        position = text.rfind(mark, earliest, latest)
        if position >= 0:
            return position + len(mark)
    return latest


def terms_of(text: str) -> list[str]:
    """The terms under which a text is indexed."""
    return list(chain.from_iterable(map(_indexed_terms, words_of(text))))


def neighbours_in(text: str) -> set[frozenset[tuple[str, ...]]]:
    """The terms of each two words that stand side by side, in either order. A stop word keeps them apart."""
    pairs = pairwise(map(query_terms, words_of(text)))
    return {frozenset(pair) for pair in pairs if all(pair) and pair[0] != pair[1]}


def query_terms(word: str) -> tuple[str, ...]:
    """The terms that one word of a query looks for."""
    if _is_stop_word(word):
        return ()
    if _HANGUL_START.match(word):
        # Nothing tells 책을 (a noun and a particle) from 평가 (one noun), so keep both readings.
        if len(word) == 2 and _KOREAN_ENDING.fullmatch(word[1]):
            return (word, word[0])
        return _bigrams(_without_korean_ending(word))
    if _UNSPACED_START.match(word):
        return _bigrams(word)
    return (_stemmer.stemWord(fold(word)),)


@lru_cache(maxsize=20_000)
def _indexed_terms(word: str) -> tuple[str, ...]:
    """The word's own terms, and those of the smaller words in it that a query may ask for."""
    terms = query_terms(word)
    if _UNSPACED_START.match(word) and len(word) > 1:
        return (*terms, *_HAN_CHARACTER.findall(word))  # one character can be a whole word
    parts = _CAMEL_CASE_BOUNDARY.split(word)
    if len(parts) > 1:
        return (*terms, *(term for part in parts for term in query_terms(part)))
    return terms


def _is_stop_word(word: str) -> bool:
    # A Korean ending stands alone where it followed another script, as in Docker로.
    return word.lower() in _STOP_WORDS or _KOREAN_ENDING.fullmatch(word) is not None


def _without_korean_ending(word: str) -> str:
    ending = _KOREAN_ENDING.search(word, 2)  # at least two syllables stay
    return word[: ending.start()] if ending else word


def _bigrams(run: str) -> tuple[str, ...]:
    """Each pair of neighbouring characters, or the one character that there is."""
    return tuple(first + second for first, second in pairwise(run)) or (run,)
