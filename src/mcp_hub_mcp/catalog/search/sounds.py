"""Finds the English word that a word in Hangul or katakana spells by ear: 깃허브 and ギットハブ are both "github".

The word is romanised ("githeobeu", "gitohabu"), and each of its sounds stands for a few English spellings. A search
follows all of them at once through a sorted vocabulary, and drops each as soon as no word starts that way. The tables
know sounds and no products, so a company's own names are found as well as famous ones.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator

WRITTEN_BY_EAR = re.compile("[가-힣]+|[ァ-ヴー]+")

# From a romanised sound to its usual English spellings, and after a bar the rare ones. "-" stands for no letter,
# and in a sound "^" is the start of the word and ":" lengthens a vowel.
_SPELLINGS_IN_BOTH = {
    "^": "-",
    "b": "b v",
    "d": "d | th",
    "g": "g | gh gu",
    "h": "h | wh",
    "k": "k c ck q | ch qu",
    "m": "m",
    "n": "n | kn",
    "s": "s c | sh th sc",
    "t": "t | th",
    "e": "e | a ea ai",
    "i": "i y | e ee ea ie ey ui",
    "o": "o | a au aw oa ow",
    "u": "u oo | o ou ew ue",
    "w": "w u | wh",
    "y": "y i | -",
    "au": "ou ow",
    "ai": "i y | igh ie",
    "ei": "a ay | ai",
    "ia": "ia | ear eer",
    "yu": "u you | ew ue eu",
    "syon": "tion sion",
}
_SPELLINGS_IN_KOREAN = _SPELLINGS_IN_BOTH | {
    "c": "ch | tch ts",  # ㅊ
    "j": "j z | g s",
    "l": "l",  # ㄹ at the end of a syllable
    "r": "r | l",  # and at the start of one
    "p": "p f ph",
    "^r": "l | wr",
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
    "si": "sh | c",
    "bi": "| b v",  # the names of letters, as in 몽고디비
    "di": "| d",
    "pi": "| p",
    "ti": "| t",
    "sy": "sh",
    "syeon": "tion sion",
    "weo": "wa wor | war ua",
    "ia": "ia | ear eer",
    "eeo": "air are",
    "ieo": "ear eer ier",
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
    "u": "- u oo | o ou ew ue",  # it often only carries a consonant
    "e:": "a | ai ay",
    "ea": "air are",
    "ru": "le",
    "to": "t",
    "do": "d",
    "hu": "f ph",
    "sy": "sh",
    "ti": "ch chi | tch",
    "ty": "ch",
    "tu": "ts | t",
    "zi": "ge | dge",
}
_VOWEL = re.compile("[aeiouy]")
_LONGEST_SOUND = 5
_HANGUL_FINALS = {"g": "G", "b": "B", "s": "t"}  # these sound otherwise at the end of a syllable
_MIN_LETTERS = 3
_LETTERS_PER_RARE_SPELLING = 3  # a short word with rare spellings would sound like many native ones
_MAX_CHARACTERS = 20  # of a word that is looked up


class SoundIndex:
    """A vocabulary of words in lower case, to be searched by ear."""

    def __init__(self, words: Iterable[str]) -> None:
        # An x is two sounds, which may lie in two syllables.
        self._words = {
            word.replace("x", "ks"): word for word in words if word.isascii() and len(word) >= _MIN_LETTERS
        }
        self._sorted = sorted(self._words)

    def find(self, word: str) -> str:
        """The word that this one sounds most like, or "" if there is none."""
        if len(word) > _MAX_CHARACTERS or not WRITTEN_BY_EAR.fullmatch(word):
            return ""
        if word[0] >= "가":
            spelt = self._spell("^" + _romanised_hangul(word), _SPELLINGS_IN_KOREAN)
        else:
            spelt = self._spell("^" + _romanised_katakana(word), _SPELLINGS_IN_JAPANESE)
        likely = [
            (rare_count, len(letters), self._words[letters])
            for letters, rare_count in spelt.items()
            if letters in self._words and rare_count <= (len(letters) - 1) // _LETTERS_PER_RARE_SPELLING
        ]
        return min(likely)[-1] if likely else ""

    def _spell(self, sounds: str, table: dict[str, str]) -> dict[str, int]:
        """The spellings of `sounds` with which some word starts, each with its count of rare choices."""
        spelt_up_to: list[dict[str, int]] = [{"": 0}, *({} for _ in sounds)]
        for start in range(len(sounds)):
            for end in range(start + 1, min(start + _LONGEST_SOUND, len(sounds)) + 1):
                for prefix, rare_count in spelt_up_to[start].items():
                    for longer, is_rare in _continued(prefix, table.get(sounds[start:end], "")):
                        if self._has_word_starting(longer):
                            count = rare_count + 1 if is_rare else rare_count
                            spelt_up_to[end][longer] = min(count, spelt_up_to[end].get(longer, count))
        return spelt_up_to[-1]

    def _has_word_starting(self, prefix: str) -> bool:
        place = bisect_left(self._sorted, prefix)
        return place < len(self._sorted) and self._sorted[place].startswith(prefix)


def _continued(prefix: str, row: str) -> Iterator[tuple[str, bool]]:
    """The prefix with each spelling in a row of a table, and whether that spelling is rare."""
    usual, _, rare = row.partition("|")
    for spellings, is_rare in ((usual, False), (rare, True)):
        for spelling in spellings.split():
            longer = prefix + spelling.strip("-")
            yield longer, is_rare
            if spelling[-1] not in "aeiouy-":  # a consonant may be doubled, or have a silent e after it
                yield longer + spelling[-1], is_rare
                if _VOWEL.search(longer):
                    yield longer + "e", is_rare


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
