"""Regular expressions that cost nothing at start-up."""

import re
from typing import TYPE_CHECKING


class LazyPattern:
    """A regular expression that is compiled at its first use. Those that find secrets would add 40 ms to a start."""

    if TYPE_CHECKING:  # it has a compiled pattern's methods, but the functions of `re` do not take it
        _like = re.compile("")
        search, match, fullmatch, finditer = _like.search, _like.match, _like.fullmatch, _like.finditer
        findall, split, sub, subn = _like.findall, _like.split, _like.sub, _like.subn

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self.pattern = pattern
        self._flags = flags

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            """Keeps the compiled pattern's method, so that a later use does not come here."""
            method = getattr(re.compile(self.pattern, self._flags), name)
            setattr(self, name, method)
            return method
