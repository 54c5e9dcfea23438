"""Finds the servers whose name or package imitates that of a more favoured server of another owner.

Equal names are normal in a Hub, and so is a package that several people list. An imitation looks the same and is
not: it has look-alike letters, one slip of the hand, or another scope.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from rapidfuzz.distance import OSA

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.launch.runners import LAUNCHERS, invocation_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.unicode import normalized

_GENERIC_WORDS = re.compile(r"(?<![a-z])(?:mcp|server)(?![a-z])")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_LOOKS_LIKE = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"))
_MIN_CHARS_FOR_ANY_SLIP = 6  # shorter words, such as mysql and mssql, are one letter apart by chance
_MIN_CHARS = 4
_MAX_CHARS = 80


class _Label(NamedTuple):
    """A name or a package of one server."""

    server: Listing
    text: str  # as it is shown
    plain: str  # two labels with the same plain form are the same label
    looks: str  # the plain form, with each letter replaced by the one that it looks like
    registry: str = ""  # of a package. Nobody takes an image for an npm package


def find_lookalikes(servers: Sequence[Listing]) -> dict[int | None, Message]:
    """For each imitator's id, the warning that names what it resembles."""
    # Only where people can favour a server is there a way to tell the original from the copy.
    rated = [server for server in servers if server.approved and server.favorites_count is not None]
    if not any(server.favorites_count for server in rated):
        return {}
    names = [_name_label(server) for server in rated]
    packages = [label for server in rated for label in _package_labels(server)]
    found: dict[int | None, Message] = {}
    for noun, pairs in (
        ("package", _imitations(packages, _slips, _is_near)),
        ("package", _imitations(packages, _unscoped, _has_other_scope)),
        ("name", _imitations(names, _slips, _is_near)),
    ):
        for copy, original in pairs:
            subject = (
                Message("warning.its_package", name=copy.text)
                if noun == "package"
                else Message("warning.its_name")
            )
            found.setdefault(
                copy.server.id,
                Message("warning.lookalike", subject=subject, original=original.text, id=original.server.id),
            )
    return found


def _imitations(
    labels: Sequence[_Label],
    keys_of: Callable[[_Label], set[str]],
    imitates: Callable[[_Label, _Label], bool],
) -> Iterator[tuple[_Label, _Label]]:
    """Each imitating label with its original. Only labels that share a key are compared."""
    all_keys = list(map(keys_of, labels))
    shared = {key for key, count in Counter(chain.from_iterable(all_keys)).items() if count > 1}
    keyed = [(label, sorted(keys & shared)) for label, keys in zip(labels, all_keys, strict=True)]
    # Of equal labels the most favoured stands for all: whoever has that very label imitates nobody below it.
    leaders: dict[tuple[str, str], _Label] = {}
    originals: defaultdict[str, list[_Label]] = defaultdict(list)
    for label, keys in sorted(keyed, key=lambda pair: _favorites(pair[0]), reverse=True):
        if leaders.setdefault((label.registry, label.plain), label) is label and _favorites(label):
            for key in keys:
                originals[key].append(label)

    for label, keys in keyed:
        standing = _favorites(leaders[label.registry, label.plain])
        rivals = (
            other
            for key in keys
            for other in originals.get(key, ())
            if other.registry == label.registry
            and _is_favored_enough(other, standing, looks_the_same=other.looks == label.looks)
            and not _have_one_owner(label, other)
            and imitates(label, other)
        )
        if original := next(rivals, None):
            yield label, original


def _have_one_owner(one: _Label, other: _Label) -> bool:
    """Whoever listed them, the packages of one scope have one publisher."""
    scope, other_scope = (it.plain.rpartition("/")[0] for it in (one, other))
    return one.server.author_username == other.server.author_username or (
        bool(scope) and scope == other_scope
    )


def _is_favored_enough(original: _Label, rival_favorites: int, *, looks_the_same: bool) -> bool:
    """Honest rivals often have similar names and a similar following, so mere similarity needs a clear lead."""
    return _favorites(original) > (rival_favorites if looks_the_same else 2 * rival_favorites)


def _favorites(label: _Label) -> int:
    return label.server.favorites_count or 0


def _slips(label: _Label) -> set[str]:
    """The label, and it less each one letter. Two labels that are one slip apart share one of these."""
    text = label.looks
    if not _MIN_CHARS <= len(text) <= _MAX_CHARS:
        return {text} - {""}
    return {text[:index] + text[index + 1 :] for index in range(len(text) + 1)}


def _is_near(copy: _Label, original: _Label) -> bool:
    one, other = copy.looks, original.looks
    if one == other:
        return True
    # In Korean or Chinese one other character makes another word, and another number is another version.
    if not (one + other).isascii() or _without_digits(copy.plain) == _without_digits(original.plain):
        return False
    if OSA.distance(one, other, score_cutoff=1) > 1:
        return False
    if not copy.registry and one.removesuffix("s") == other.removesuffix("s"):  # a name in the plural
        return False
    length = len(_distinctive(original.plain))
    if set(one) == set(other):  # a swap or a doubling
        return length >= _MIN_CHARS
    return length >= _MIN_CHARS_FOR_ANY_SLIP and not _differ_in_an_abbreviation(copy.text, original.text)


def _differ_in_an_abbreviation(one: str, other: str) -> bool:
    """As Amazon SQS and Amazon SNS do, or Team A and Team B."""
    words, other_words = (set(_NOT_A_LETTER.split(text.casefold())) for text in (one, other))
    differing = words ^ other_words
    return any(0 < len(_distinctive(word)) < _MIN_CHARS for word in other_words & differing) and all(
        len(word) <= _MIN_CHARS for word in differing
    )


def _distinctive(text: str) -> str:
    """The letters and digits of a label, less the words that every server has."""
    return _NOT_A_LETTER.sub("", _GENERIC_WORDS.sub("", text.casefold()))


def _without_digits(text: str) -> str:
    return re.sub(r"\d+", "", text)


def _unscoped(label: _Label) -> set[str]:
    """The package's name without its scope, unless it is one that anyone might choose, such as `mcp-server`."""
    name = label.plain.rpartition("/")[2]
    return {name} if _distinctive(name) else set()


def _has_other_scope(copy: _Label, original: _Label) -> bool:
    return "/" in original.plain


def _name_label(server: Listing) -> _Label:
    name = normalized("NFKC", server.name)
    # A capital I inside a word passes for an l. It must be replaced before the case is folded.
    looks = _as_it_looks(_distinctive(re.sub(r"(?<=[a-z])I|(?<=[A-Z])I(?=[a-z])", "l", _in_latin(name))))
    return _Label(server, server.name, _distinctive(name), looks)


def _package_labels(server: Listing) -> Iterator[_Label]:
    invocations = [invocation_of(launch) for launch in server.launches if launch.command]
    for registry, package in dict.fromkeys((it.runner.registry, it.package) for it in invocations):
        if package and package not in LAUNCHERS and "${" not in package:
            looks = _as_it_looks(_NOT_A_LETTER.sub("", _in_latin(package)))
            yield _Label(server, package[:_MAX_CHARS], package, looks, registry)


def _as_it_looks(text: str) -> str:
    for letters, look in _LOOKS_LIKE:
        text = text.replace(letters, look)
    return text


def _in_latin(text: str) -> str:
    return text if text.isascii() else "".join(map(_latin_twin, text))


@cache
def _latin_twin(character: str) -> str:
    """The plain Latin letter that an accented, a Cyrillic or a Greek one passes for."""
    if not unicodedata.name(character, "").startswith(("LATIN", "CYRILLIC", "GREEK")):
        return character
    if (base := unicodedata.normalize("NFD", character)[0]).isascii():
        return base
    from confusable_homoglyphs import confusables  # its tables take 10 MB, and most catalogs never need them

    for entry in confusables.is_confusable(character) or ():
        for twin in entry["homoglyphs"]:
            if twin["c"].isascii():
                return str(twin["c"])
    return character
