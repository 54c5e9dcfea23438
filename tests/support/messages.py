"""Recognises a message by its code in text that has been worded, so that a test outlives a change of words."""

import re
from string import Formatter

from mcp_hub_mcp.messages import ENGLISH, patterns


def says(text, code, /, **params):
    """Whether `text`, or one item of a list, has the English of `code`. A parameter that is left out may be anything.

    An unknown code or parameter raises, so `assert not says(…)` cannot pass for want of a message to look for.
    """
    topic, _, name = code.partition(".")
    fields = list(Formatter().parse(patterns(ENGLISH, topic)[name]))
    assert params.keys() <= {field for _, field, _, _ in fields}, f"{code} lacks one of {list(params)}"
    assert params or any(words.strip() for words, *_ in fields), f"{code} has no words of its own"
    pattern = ""
    for words, field, spec, conversion in fields:
        pattern += _loosely(words)
        if field in params:
            pattern += _loosely(format(Formatter().convert_field(params[field], conversion), spec))
        elif field:
            pattern += ".*?"
    texts = text if isinstance(text, list | tuple) else [text]
    return any(re.search(pattern.removeprefix(".*?"), str(it), re.DOTALL) for it in texts)


def codes(messages):
    return [message.code for message in messages]


def _loosely(words):
    """A terminal may fold a line at any space."""
    return r"\s+".join(map(re.escape, re.split(r"\s+", words)))
