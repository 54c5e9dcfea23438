"""Finds the English word that a word in Hangul or katakana transliterates: 깃허브 and ギットハブ are both "github".

The word is romanised ("githeobeu", "gitohabu"), and each of its sounds stands for a few English spellings. A search
follows all of them at once through a sorted vocabulary, and drops each as soon as no word starts that way. The tables
know sounds and no products, so a company's own names are found as well as famous ones.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from string import ascii_lowercase

# A run of Hangul, of katakana, or of Latin letters and digits.
SCRIPT_RUN = re.compile("[가-힣]+|[ァ-ヴー]+|[a-z0-9]+")
# Part of a name may be left in Latin letters, as in 몽고db.
_PARTLY_TRANSLITERATED = re.compile("([a-z0-9]*)([가-힣]+|[ァ-ヴー]+)([a-z0-9]*)")

# From a romanised sound to its usual English spellings, and after a bar the rare ones. "-" stands for no letter,
# and "ç" for a c before e, i or y. In a sound, "^" is the start of the word and ":" lengthens a vowel.
_SPELLINGS_IN_BOTH = {
    "^": "-",
    "b": "b v",
    "d": "d | th",
    "g": "g | gh gu",
    "h": "h | wh",
    "k": "k c ck q | ch qu",
    "m": "m",
    "n": "n | kn",
    "s": "s ç | sh th sç",
    "t": "t | th",
    "e": "e | a ea ai",
    "i": "i y | e ee ea ie ey ui",
    "o": "o | a au aw oa ow",
    "u": "u oo | o ou ew ue",
    "w": "w u | wh",
    "y": "y i | -",
    "au": "ou ow",
    "ai": "i y | igh ie",
    "ei": "a ay ai",
    "ia": "ia | ear eer",
    "yu": "u you | ew ue eu",
    "syon": "tion sion",
}
_SPELLINGS_IN_KOREAN = _SPELLINGS_IN_BOTH | {
    "c": "ch | tch ts",  # ㅊ
    "j": "j z | g s",
    "l": "l",  # ㄹ at the end of a syllable
    "r": "r | l wr",  # and at the start of one
    "p": "p f ph",
    "^r": "l",
    "lr": "l",
    "G": "k c ck g",  # ㄱ at the end of a syllable
    "B": "p b",  # likewise ㅂ
    "ngk": "nk nc",
    "ngg": "ng",
    "a": "a ar | o",
    "ae": "a",
    "eo": "u er or ur ir | o e a i ou ar re ure",
    "eu": "-",  # it only carries a consonant
    "eul": "le",
    "o": "o or | a au aw oa ow",
    "ou": "o ow",
    "ci": "ch | tch",
    "ji": "ge | dge g",
    "si": "sh | ç",
    "sy": "sh",
    "syeon": "tion sion",
    "weo": "wa wor | war ua",
    "eeo": "air are",
    "ieo": "ear eer ier ea",
}
_SPELLINGS_IN_JAPANESE = _SPELLINGS_IN_BOTH | {
    "f": "f ph",
    "p": "p",
    "r": "r l | wr",
    "v": "v",
    "z": "z j s | g th",
    "n": "n m | kn",
    ":": "-",
    "a": "a u | o e er re",
    "a:": "er ar or ur ir | ure",
    "i:": "ee ea",
    "o:": "or oa ow | au aw al",
    "u": "- u oo | o ou ew ue w",  # it often only carries a consonant
    "e:": "a | ai ay",
    "ea": "air are",
    "ru": "le",
    "to": "t",
    "do": "d",
    "ki": "| k",
    "hu": "f ph",
    "sy": "sh",
    "ti": "ch chi | tch",
    "ty": "ch",
    "tu": "ts | t",
    "zi": "ge | dge",
    "zy": "j g",
}
# The names of the letters from a to z, in which an abbreviation is spelt out: 디비 is "db".
_LETTERS_IN_KOREAN = (
    "에이 비 씨 디 이 에프 지 에이치 아이 제이 케이 엘 엠 "
    "엔 오 피 큐 알 에스 티 유 브이 더블유 엑스 와이 제트"
)
_LETTERS_IN_JAPANESE = (
    "エー ビー シー ディー イー エフ ジー エイチ アイ ジェー ケー エル エム "
    "エヌ オー ピー キュー アール エス ティー ユー ブイ ダブリュー エックス ワイ ゼット"
)
_VOWEL = re.compile("[aeiouy]")
_SOFT_C = re.compile("c(?=[eiy])")
_HANGUL_FINALS = {"g": "G", "b": "B", "s": "t"}  # these sound otherwise at the end of a syllable
_MIN_LETTERS = 3
_MAX_CHARACTERS = 20  # of a word that is looked up

# A match has a cost, to which a usual spelling adds nothing. The cost allowed grows with the word's length, or a
# short English word would match many Korean or Japanese words that only sound like it.
_RARE_SPELLING_COST = 2
_LETTER_NAME_COST = 1
_COST_ALLOWED_PER_LETTER = 2 / 3  # after the first


class SoundIndex:
    """A vocabulary of words in lower case, to be searched by their transliterations."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = {
            _as_sounded(word): word for word in words if word.isascii() and len(word) >= _MIN_LETTERS
        }
        self._sorted = sorted(self._words)

    def find(self, word: str) -> str:
        """The word that this one sounds most like, or "" if there is none."""
        if len(word) > _MAX_CHARACTERS or not (parts := _PARTLY_TRANSLITERATED.fullmatch(word)):
            return ""
        before, native, after = parts.groups()
        script = _KOREAN if native[0] >= "가" else _JAPANESE
        beginnings = self._spell(_as_sounded(before), "^" + script.romanised(native), script)
        likely = []
        for beginning, cost in beginnings.items():
            letters = beginning + _as_sounded(after)
            allowed_cost = (max(len(letters), len(word)) - 1) * _COST_ALLOWED_PER_LETTER
            if letters in self._words and cost <= allowed_cost:
                likely.append((cost, len(letters), self._words[letters]))
        return min(likely)[-1] if likely else ""

    def _spell(self, before: str, sounds: str, script: "_Script") -> dict[str, int]:
        """The beginnings of words that are `before` and then a spelling of `sounds`, each with its cost."""
        spelt_up_to: list[dict[str, int]] = [{before: 0}, *({} for _ in sounds)]
        for start, prefixes in enumerate(spelt_up_to):
            if not prefixes:
                continue
            for end, spelling, cost in script.spellings_at(sounds, start):
                reached = spelt_up_to[end]
                for prefix, cost_so_far in prefixes.items():
                    for longer in self._continued(prefix, spelling):
                        reached[longer] = min(cost_so_far + cost, reached.get(longer, cost_so_far + cost))
        return spelt_up_to[-1]

    def _continued(self, prefix: str, spelling: str) -> list[str]:
        """The beginnings of words that this spelling can make of the prefix."""
        longer = prefix + spelling
        if not self._has_word_starting(longer):
            return []
        if not spelling or _VOWEL.match(spelling[-1]):
            return [longer]
        # A consonant may be doubled, or have a silent e after it.
        variants = [longer + spelling[-1], longer + "e"] if _VOWEL.search(longer) else [longer + spelling[-1]]
        return [longer, *filter(self._has_word_starting, variants)]

    def _has_word_starting(self, prefix: str) -> bool:
        place = bisect_left(self._sorted, prefix)
        return place < len(self._sorted) and self._sorted[place].startswith(prefix)


class _Script:
    """How one script writes English: its romanisation, and the spellings of each sound with their costs."""

    def __init__(self, romanised: Callable[[str], str], table: dict[str, str], letter_names: str) -> None:
        self.romanised = romanised
        self._spellings: dict[str, list[tuple[str, int]]] = {}
        for sound, row in table.items():
            usual, _, rare = row.partition("|")
            self._spellings[sound] = [(spelling.strip("-"), 0) for spelling in usual.split()]
            self._spellings[sound] += [
                (spelling.strip("-"), _RARE_SPELLING_COST) for spelling in rare.split()
            ]
        for letter, name in zip(ascii_lowercase, letter_names.split(), strict=True):
            spellings = "cç" if letter == "c" else [_as_sounded(letter)]
            self._spellings.setdefault(romanised(name), []).extend(
                (it, _LETTER_NAME_COST) for it in spellings
            )
        self._longest_sound = max(map(len, self._spellings))

    def spellings_at(self, sounds: str, start: int) -> Iterator[tuple[int, str, int]]:
        """Each way to spell a sound that begins at `start`: where the sound ends, its spelling, and the cost."""
        for end in range(start + 1, min(start + self._longest_sound, len(sounds)) + 1):
            for spelling, cost in self._spellings.get(sounds[start:end], ()):
                yield end, spelling, cost


def _as_sounded(word: str) -> str:
    """The word as the tables spell it: `excel` is `eksçel`. The two sounds of an x may lie in two syllables."""
    return _SOFT_C.sub("ç", word).replace("x", "ks")


def _romanised_hangul(word: str) -> str:
    """By Unicode's names, such as HANGUL SYLLABLE GIS for 깃."""
    syllables = (unicodedata.name(syllable).split()[-1].lower() for syllable in word)
    marked = (re.sub(r"(?<=[aeiou])[gbs]$", lambda final: _HANGUL_FINALS[final[0]], it) for it in syllables)
    return re.sub(r"([gdbsj])\1", r"\1", "".join(marked))  # a tense consonant stands for the same letter


def _romanised_katakana(word: str) -> str:
    """By Unicode's names, such as KATAKANA LETTER SMALL YA for ャ."""
    sounds = ""
    for letter in word.replace("ッ", ""):  # which only doubles a consonant
        *kind, syllable = unicodedata.name(letter).lower().split()
        if letter == "ー":
            sounds += ":"
        elif "small" not in kind:
            sounds += syllable
        elif sounds.endswith("hu"):  # ファ is "fa"
            sounds = f"{sounds[:-2]}f{syllable}"
        elif sounds.endswith("u") and not sounds.endswith("vu"):  # ウェ is "we", and クォ is "kwo"
            sounds = f"{sounds[:-1]}w{syllable}"
        elif sounds.endswith("i") and not syllable.startswith("y"):  # シェ is "sye"
            sounds = f"{sounds[:-1]}y{syllable}"
        else:  # ティ is "ti", and キャ is "kya"
            sounds = sounds[:-1] + syllable
    return sounds


_KOREAN = _Script(_romanised_hangul, _SPELLINGS_IN_KOREAN, _LETTERS_IN_KOREAN)
_JAPANESE = _Script(_romanised_katakana, _SPELLINGS_IN_JAPANESE, _LETTERS_IN_JAPANESE)
