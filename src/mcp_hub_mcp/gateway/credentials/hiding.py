"""Hides a user's secrets in what a server says, wherever a match cannot be chance."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

HIDDEN = "[hidden]"

LONG_CHARS = 16  # no text holds a secret of this length by chance
_SHORT_CHARS = 5  # and any text may hold a shorter one than this
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[가-힣]+|[\d.-]{1,11}")
# Not within a word. An escape, such as \n in JSON or %20 in a URL, is not a part of the word that follows it.
_STARTS = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?<=%[0-9A-F]{2}))"
_ENDS = r"(?![A-Za-z0-9])"


class Secrets:
    """One user's secrets for one server, each in the forms in which a server may repeat it."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._unprepared = list(secrets)  # most are never looked for, as a session keeps its first copy
        self._known: set[str] = set()
        self._patterns: dict[str, re.Pattern[str]] = {}  # by form, the longest first

    def __bool__(self) -> bool:
        return bool(self._known or self._unprepared)

    def add(self, secret: str) -> None:
        if secret and secret not in self._known:
            self._unprepared.append(secret)

    def hide(self, text: str) -> str:
        for form, pattern in self._prepared().items():
            if form in text:
                text = pattern.sub(HIDDEN, text)
        return text

    def may_be_in(self, encoded: bytes) -> bool:
        """Whether there may be anything to hide in this JSON, in which only what must be is escaped."""
        forms = self._prepared()
        return any(json.dumps(form, ensure_ascii=False)[1:-1].encode() in encoded for form in forms)

    def hide_within(self, value: dict[str, Any]) -> None:
        """Hides them in the strings of a JSON object, in place. A key changes only for a long secret."""
        long_forms = [form for form in self._prepared() if len(form) >= LONG_CHARS]
        unvisited: list[Any] = [value]  # no recursion, since a server chooses the depth
        while unvisited:
            holder = unvisited.pop()
            if isinstance(holder, dict):
                for key in [key for form in long_forms for key in holder if form in key]:
                    self._rename(holder, key)
            for key, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
                if isinstance(item, dict | list):
                    unvisited.append(item)
                elif isinstance(item, str) and not _is_binary(holder, key):
                    holder[key] = self.hide(item)

    def _rename(self, holder: dict[str, Any], key: str) -> None:
        if key in holder:
            hidden = self.hide(key)
            while hidden in holder:
                hidden += "'"
            holder[hidden] = holder.pop(key)

    def _prepared(self) -> dict[str, re.Pattern[str]]:
        if self._unprepared:
            secrets, self._unprepared = self._unprepared, []
            self._known.update(secrets)
            added = {form: _pattern(secret, form) for secret in secrets for form in _forms(secret)}
            self._patterns = dict(sorted((self._patterns | added).items(), key=lambda it: -len(it[0])))
        return self._patterns


def _forms(secret: str) -> set[str]:
    """The secret as it is, in a URL, and in JSON as Python, JavaScript, PHP and Go write it."""
    in_json = json.dumps(secret, ensure_ascii=False)[1:-1]
    in_go = re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", in_json)
    in_urls = (quote(secret, ""), quote(secret), quote_plus(secret))
    return {secret, in_json, json.dumps(secret)[1:-1], in_json.replace("/", "\\/"), in_go, *in_urls}


def _pattern(secret: str, form: str) -> re.Pattern[str]:
    if len(secret) >= LONG_CHARS:
        return re.compile(re.escape(form))
    could_be_chance = len(secret) < _SHORT_CHARS or _WORD_OR_NUMBER.fullmatch(secret)
    return re.compile(("(?<=Bearer )" if could_be_chance else _STARTS) + re.escape(form) + _ENDS)


def _is_binary(holder: Any, key: str | int) -> bool:
    """Whether a field is a content block's base64, in which a short secret may stand by chance."""
    return (key == "data" and holder.get("type") in ("image", "audio")) or (key == "blob" and "uri" in holder)
