"""Turns a memory into the texts that the search engine compares."""

import re
from collections.abc import Iterator
from typing import Any

from mcp_hub_mcp.search import passages_of, split_identifier

_KEY_PART = re.compile(r"[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.?!]\s)|(?<=[。？！\n])")
_WHOLE_CHARS = 500  # a memory up to this long is one passage
_MIN_PASSAGE_CHARS = 40
_MAX_PASSAGE_CHARS = 300
_MAX_SENTENCE_GROUPS = 800
_MAX_METADATA_CHARS = 200  # that count as keywords; more would drown the words of a short note


def embedding_texts(key: str, content: str) -> list[str]:
    """The text to embed for each passage.

    The key's words go before the first: `editor_settings` says what a note is about, though `a41f-07` does not.
    """
    words = split_identifier(" ".join(part for part in _KEY_PART.findall(key) if part.isalpha()))
    first, *rest = _split(content)
    return [f"{words}: {first}" if words else first, *rest]


def keyword_texts(key: str, content: str, metadata: dict[str, Any]) -> list[str]:
    """The text that keyword search reads for each passage. The first also has the key and the metadata."""
    first, *rest = _split(content)
    labels = " ".join(_strings_in(metadata))[:_MAX_METADATA_CHARS]
    return [f"{key} {first} {labels}", *rest]


def span_of(content: str, number: int) -> tuple[int, int]:
    """Where a passage starts and ends in the content."""
    start = end = 0
    for passage in _split(content)[: number + 1]:
        start = content.index(passage, end)
        end = start + len(passage)
    return start, end


def _split(content: str) -> list[str]:
    """A memory's passages. A long text is cut into sentences: in a paragraph, one fact hardly moves the vector."""
    if len(content) <= _WHOLE_CHARS:
        return [content.strip()]
    shortest = max(_MIN_PASSAGE_CHARS, len(content) // _MAX_SENTENCE_GROUPS)
    groups = [""]
    for sentence in _SENTENCE_END.split(content):
        if len(groups[-1]) < shortest:
            groups[-1] += sentence
        else:
            groups.append(sentence)
    return [passage for group in groups for passage in passages_of(group, _MAX_PASSAGE_CHARS) if passage]


def _strings_in(value: Any) -> Iterator[str]:
    """Every string value in some JSON, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
