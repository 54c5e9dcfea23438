"""Rewrites a tool's message for a person, by dropping the sentences that tell a model what to call next."""

import re
from collections.abc import Iterable

# Besides a tool's name, these mark a sentence as advice for a model.
_ADVICE_PHRASES = ("tools_offset", "This tool takes", "nearest names")
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_SENTENCE = re.compile(r"\S.*?(?:\.(?= )|$)", re.DOTALL)


def without_advice(message: str, tool_names: Iterable[str]) -> str:
    markers = (*tool_names, *_ADVICE_PHRASES)
    # A message quotes what the reader or a publisher wrote. Those words neither end a sentence nor make it
    # advice, so sentences are found in a copy of the same length that has them blanked out.
    blanked = _QUOTED.sub(lambda quotation: "?" * len(quotation[0]), message)
    kept = []
    for sentence in _SENTENCE.finditer(blanked):
        if not any(marker in sentence[0] for marker in markers):
            kept.append(message[sentence.start() : sentence.end()])
    return " ".join(kept)
