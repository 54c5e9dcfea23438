"""How check boxes, exponents, list numbers and the characters of symbol fonts are written as plain text."""

import re

CHECKED, UNCHECKED = "☒", "☐"

_CHECK_MARKS = frozenset("☐☑☒□✓✔✗✘✅❌")
_EXPONENT = re.compile(r"[-−+(]?\d.*|[-−]?[a-z]")
_PRIVATE_SYMBOL = re.compile("[\uf021-\uf0ff]")
_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_LARGEST_NUMERAL = 3999


def _codes(first: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first))


# These fonts draw a symbol in place of a letter. Of the Wingdings, only what forms and lists use is here.
_SYMBOL_FONTS = {
    "symbol": _codes(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_")
    | _codes(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
    | _codes(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…")
    | _codes(0xC4, "⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑"),
    "wingdings": _codes(0x4A, "☺😐☹")
    | _codes(0x6C, "●❍■□□❑❒")
    | _codes(0xDF, "←→↑↓")
    | _codes(0xE7, "←→↑↓")
    | _codes(0xEF, "⇦⇨⇧⇩")
    | _codes(0xFB, "✗✓☒☑")
    | {0x28: "☎", 0x2A: "✉", 0x78: "☒", 0x9F: "•", 0xA1: "○", 0xA7: "▪", 0xA8: "☐", 0xAB: "★", 0xD8: "➢"},
    "wingdings 2": _codes(0x4F, "✗✓☒☑☒☒") | {0x2A: "☐", 0xA3: "☐"},
    "wingdings 3": {},
    "webdings": {0x61: "✓", 0x63: "☐", 0x72: "✗"},
}


def is_exponent(raised: str) -> bool:
    """Whether raised text is an exponent, and not a footnote's [1] or the "st" of 1st."""
    return _EXPONENT.fullmatch(raised.strip()) is not None


def struck(text: str) -> str:
    """Text with a line through it. Markdown wants the spaces at its ends outside the marks."""
    words = text.strip()
    return text.replace(words, f"~~{words}~~") if words else text


def check_mark(font: str, bullet: str) -> str:
    """A list's bullet if it says whether the item is checked, and otherwise nothing."""
    shown = from_symbol_font(font, bullet)
    return shown if shown in _CHECK_MARKS else ""


def numeral(number: int, style: str) -> str:
    """A list item's number in the style whose first number is `style`: "a", "A", "i", "I" or "1"."""
    if style.lower() not in ("a", "i") or not 0 < number <= _LARGEST_NUMERAL:
        return str(number)
    if style.lower() == "a":
        rounds, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (rounds + 1)  # as Office does: z, aa, bb
    else:
        text = ""
        for worth, letters in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if style.isupper() else text


def is_symbol_font(font: str) -> bool:
    return font.lower() in _SYMBOL_FONTS


def from_symbol_font(font: str, text: str) -> str:
    """What `text` shows when it is set in `font`. A symbol that is not known becomes U+FFFD."""
    symbols = _SYMBOL_FONTS.get(font.lower())
    if symbols is None:
        return _PRIVATE_SYMBOL.sub("\ufffd", text)

    def shown(character: str) -> str:
        code = ord(character)
        if character.isspace() or code >> 8 not in (0, 0xF0):  # Office may add 0xF000 to a symbol's code
            return character
        return symbols.get(code & 0xFF, " " if code == 0xF020 else "\ufffd")

    return "".join(map(shown, text))
