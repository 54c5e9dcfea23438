"""Text cut into passages, clauses and the terms that keyword search compares."""

import re
from functools import lru_cache
from itertools import pairwise

import Stemmer

from mcp_hub_mcp.runtime.unicode import normalized

_HANGUL = "가-힣"
_HAN = "㐀-䶿一-鿿々\U00020000-\U0002fa1f"
# Scripts that put no space between words: Han, kana, Thai and Lao.
_UNSPACED = f"{_HAN}ぁ-ゖァ-ヺー\u0e01-\u0eff"
# Indic vowel signs are parts of words, though `\w` leaves them out.
_LETTER = rf"(?:[^\W_{_HANGUL}{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"[{_HANGUL}]+|[{_UNSPACED}]+|{_LETTER}+(?:(?:\+\+|#)(?!\w))?")
_HANGUL_START = re.compile(f"[{_HANGUL}]")
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_HIRAGANA = re.compile("[ぁ-ゖ]+")
_CAMEL_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_KOREAN_ENDING = re.compile(
    "(?:(?:에서|에게|으로|부터|까지|처럼|보다|이나|이랑|에|로|와|과)[는도의]?|[은는이가을를의도만랑]"
    "|하[기는고여게면]|해(?:서|줘|주는|주세요)?|합니다|입니다|[할한된]|되는)$"
)
_NEED_JOINT = re.compile(
    r"[.?!;,]\s+|[\n。？！；，、]|\s(?:and|then|also|plus|&|\+|그리고|및)\s"
    rf"|(?:(?:[하보읽받찾내들열쓰]고|해서)|(?<=[{_HANGUL}A-Za-z]{{2}})(?:[와과]|이?랑))\s(?!싶|있)"
    r"|そして|して(?![いおくほ])|然后|并且?|以及",
    re.IGNORECASE,
)
_LONGEST_LIST = 6  # keywords
_PASSAGE_BREAKS = ("\n\n", "\n", "。", ". ", "? ", "! ", " ")

_STOP_WORDS = """
    a about after all also am an and any are as at be because been before being both but by can could d did
    do does doing don each for from had has have having he her here him his how i if in into is it its just
    let ll m me might more most much must my need no not of on only or our out please re s shall she should
    so some such t than that the their them then there these they this those to too up us ve very want was
    we were what when where whether which while who whom whose why will with would you your
    그 그리고 및 또는 좀 수 것 거 내 나 제 저 이 위한 위해 대한 관련 어떤 있는 있나요 있어
    싶어 싶어요 싶다 주세요 줘 알려줘 찾아줘 필요해
"""
_STOP = frozenset(_STOP_WORDS.split())
_stemmer = Stemmer.Stemmer("english", 0)


def fold(text: str) -> str:
    """The text without differences of case, width, accents or Unicode composition."""
    if text.isascii():
        return text.lower()
    return normalized("NFC", _ACCENT.sub("", normalized("NFKD", text))).casefold()


def words_of(text: str) -> list[str]:
    """Runs of letters and digits as they were written, cut wherever the script changes."""
    return _WORD.findall(normalized("NFKC", text))


def split_identifier(name: str) -> str:
    """`listPods` and `list_pods` as prose, which is what a model was trained on."""
    return " ".join(words_of(_CAMEL_JOINT.sub(" ", name)))


def keywords_of(query: str) -> list[str]:
    """The query's meaningful words as they were written, without stop words or particles."""
    found: dict[str, str] = {}
    for word in words_of(query):
        if _is_noise(word):
            continue
        if _UNSPACED_START.match(word):
            # Japanese writes its grammar in hiragana, so what lies between is the content.
            pieces = [piece for piece in _HIRAGANA.split(word) if piece]
        else:
            pieces = [_without_ending(word)]
        for piece in pieces:
            found.setdefault(fold(piece), piece)
    return list(found.values())


def needs_of(query: str, most: int = 4) -> list[str]:
    """The clauses of a request that may ask for several things, or none if it has only one."""
    clauses = [clause.strip() for clause in _NEED_JOINT.split(query)]
    sizes = {clause: size for clause in clauses if (size := len(keywords_of(clause)))}
    # One word is a need in a list such as "Slack and Jira", and an aside in a longer request.
    least = 1 if sum(sizes.values()) <= _LONGEST_LIST else 2
    fullest = sorted((clause for clause in sizes if sizes[clause] >= least), key=lambda c: -sizes[c])[:most]
    return fullest if len(fullest) > 1 else []


def passages_of(text: str, size: int = 500) -> list[str]:
    """The text in pieces of at most `size` characters, each cut at the best break in its later half."""
    passages, start = [], 0
    while len(text) - start > size:
        limit = start + size
        breaks = ((text.rfind(mark, start + size // 2, limit), mark) for mark in _PASSAGE_BREAKS)
        end = next((place + len(mark) for place, mark in breaks if place >= 0), limit)
        passages.append(text[start:end])
        start = end
    return [piece.strip() for piece in (*passages, text[start:]) if piece.strip()] or [""]


def terms_of(text: str) -> list[str]:
    """The terms under which a text is indexed."""
    return [term for word in words_of(text) for term in _indexed_terms(word)]


def query_terms(word: str) -> tuple[str, ...]:
    """The terms that one word of a query looks for."""
    if _is_noise(word):
        return ()
    if _HANGUL_START.match(word):
        # Nothing tells 책을 (a noun and a particle) from 평가 (one noun), so keep both readings.
        short = (word[0],) if len(word) == 2 and _KOREAN_ENDING.fullmatch(word[1]) else ()
        return _pairs(_without_ending(word)) + short
    if _UNSPACED_START.match(word):
        return _pairs(word)
    return (_stemmer.stemWord(fold(word)),)


@lru_cache(maxsize=20_000)
def _indexed_terms(word: str) -> tuple[str, ...]:
    terms = query_terms(word)
    if _UNSPACED_START.match(word) and len(word) > 1:
        return (*terms, *_HAN_CHARACTER.findall(word))  # one character can be a whole word
    parts = _CAMEL_JOINT.split(word)
    if len(parts) > 1:
        return (*terms, *(term for part in parts for term in query_terms(part)))
    return terms


def _is_noise(word: str) -> bool:
    # A Korean ending stands alone where it followed another script, as in Docker로.
    return word.lower() in _STOP or _KOREAN_ENDING.fullmatch(word) is not None


def _without_ending(word: str) -> str:
    ending = _KOREAN_ENDING.search(word, 2)
    return word[: ending.start()] if ending else word


def _pairs(run: str) -> tuple[str, ...]:
    return tuple(first + second for first, second in pairwise(run)) or (run,)
