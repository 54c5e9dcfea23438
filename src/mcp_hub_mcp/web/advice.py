"""A tool's message for a person: without the sentences that tell a model what to call next."""

import re
from collections.abc import Iterable

_ADVICE = ("tools_offset", "This tool takes", "nearest names")
# A message quotes what the reader or a publisher wrote. Those words neither end a sentence nor make it advice.
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_SENTENCE = re.compile(r"\S.*?(?:\.(?= )|$)", re.DOTALL)


def without_advice(message: str, tool_names: Iterable[str]) -> str:
    marks = (*tool_names, *_ADVICE)
    our_words = _QUOTED.sub(lambda quoted: "?" * len(quoted[0]), message)
    return " ".join(
        message[sentence.start() : sentence.end()]
        for sentence in _SENTENCE.finditer(our_words)
        if not any(mark in sentence[0] for mark in marks)
    )
