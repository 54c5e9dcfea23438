"""Makes text from a config or a server fit to print: no secrets, no control characters, a bounded length."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import httpx2

from mcp_hub_mcp.probe.model import ListedTool
from mcp_hub_mcp.text import shortened

# How much of a long text is searched for secrets. The cut may split one, and `hide` would not know the half
# that is left, so a margin beside the cut is dropped afterwards.
WINDOW = 32_768
_MARGIN = 4_096

_LAST_LINES = 20
_LAST_CHARACTERS = 2_000
_DESCRIPTION_CHARACTERS = 16_000

_CONTROLS = re.compile(
    r"""
      \x1b\[ [0-?]* [ -/]* [@-~]                    # colours and cursor movements
    | \x1b\] [^\x07\x1b\n]* (?:\x07|\x1b\\)         # window titles and links
    | [\x00-\x08\x0b-\x1f\x7f-\x9f]                 # all other controls, but for tab and line feed
    | [\u202a-\u202e\u2066-\u2069]                  # overrides of the writing direction
    | [\ud800-\udfff]                               # lone surrogates, which cannot be printed
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Quoter:
    """The one way by which outside text enters a result."""

    hide: Callable[[str], str]
    raw_tools: bool = False  # the caller cleans the tools itself

    def tool(self, sent: ListedTool) -> ListedTool:
        if self.raw_tools:
            return sent
        return replace(
            sent,
            name=self.line(sent.name),
            description=self.text(sent.description),
            input_schema=self.json(sent.input_schema),
            output_schema=self.json(sent.output_schema),
        )

    def line(self, text: str, limit: int = 200) -> str:
        """The start of `text`, on one line."""
        return shortened(" ".join(self._clean_start(text).split()), limit)

    def text(self, text: str) -> str:
        """A description, with its lines kept."""
        return shortened(self._clean_start(text), _DESCRIPTION_CHARACTERS)

    def last_lines(self, output: bytes) -> str:
        """The end of what a process wrote."""
        text = self._clean(output[-WINDOW:].decode(errors="replace"))
        if len(output) > WINDOW:
            text = text[_MARGIN:]
        lines = [line.rstrip() for line in text.split("\n") if line.strip()]
        shown = "\n".join(lines[-_LAST_LINES:])
        if len(shown) > _LAST_CHARACTERS:
            return "…" + shown[-_LAST_CHARACTERS:]
        return shown

    def url(self, url: httpx2.URL) -> str:
        """A URL without its user, password and query, where secrets that `hide` does not know may be."""
        bare = str(url.copy_with(userinfo=b"", query=None, fragment=None))
        return self.line(unquote(self.hide(bare)))

    def json(self, value: Any) -> Any:
        """A JSON value with every string in it cleaned."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.json(item) for key, item in value.items()}
        return value

    def _clean_start(self, text: str) -> str:
        if len(text) > WINDOW:
            return self._clean(text[:WINDOW])[:-_MARGIN] + "…"
        return self._clean(text)

    def _clean(self, text: str) -> str:
        hidden = self.hide(text)
        plain = _CONTROLS.sub("", hidden)
        if plain == hidden:
            return plain
        return self.hide(plain)  # a colour code inside a secret kept it from being recognised
