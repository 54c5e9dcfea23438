"""The site's languages: which one a visitor reads, and its words.

A template's own texts are written in English, as `_("…")`. Each folder's `ko.toml` maps them to Korean, and is read as
it is, with no step to compile it. What Python has to say is a `Message`, whose words are in `messages/`.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from gettext import NullTranslations
from pathlib import Path

from starlette.requests import Request

from mcp_hub_mcp.messages import ENGLISH

ROOT = Path(__file__).parent
# The folders that have templates and texts of their own.
SECTIONS = ("catalog", "connections", "admin", "sign_in")
LANGUAGES = {ENGLISH: "English", "ko": "한국어"}
LANGUAGE_COOKIE = "mcp_hub_language"

_ACCEPTED_LANGUAGE = re.compile(r"\s*([a-z]+)[\w-]*\s*(?:;\s*q=([01](?:\.\d*)?)\s*)?")


class Translations(NullTranslations):
    """The texts of one language, by their English. One that it lacks stays English."""

    def __init__(self, texts: dict[str, str]) -> None:
        super().__init__()
        self.texts = texts

    def gettext(self, message: str) -> str:
        return self.texts.get(message, message)

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        """Korean has one form for every number, which is listed under the English plural."""
        return self.texts.get(msgid2) or super().ngettext(msgid1, msgid2, n)


@cache
def translations(language: str) -> Translations:
    texts: dict[str, str] = {}
    for folder in (ROOT, *(ROOT / section for section in SECTIONS)):
        if (file := folder / f"{language}.toml").exists():
            texts |= tomllib.loads(file.read_text(encoding="utf-8"))
    return Translations(texts)


def language_of(request: Request) -> str:
    """The language that the visitor switches to, or switched to earlier, or else that their browser prefers."""
    candidates = (request.query_params.get("lang"), request.cookies.get(LANGUAGE_COOKIE), *_accepted(request))
    return next((it for it in candidates if it in LANGUAGES), ENGLISH)


def _accepted(request: Request) -> Iterator[str]:
    """The languages of `Accept-Language`, without their regions, best first."""
    items = request.headers.get("accept-language", "")[:500].lower().split(",")
    weighted = [
        (match[1], float(match[2] or 1)) for match in map(_ACCEPTED_LANGUAGE.fullmatch, items) if match
    ]
    for language, weight in sorted(weighted, key=lambda pair: -pair[1]):
        if weight > 0:
            yield language
