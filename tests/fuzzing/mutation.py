"""Random changes to a sample input that know a little of its grammar, and so get past the first check."""

import json

from tests.fuzzing.targets import MARKER

_PIECES = (
    *[MARKER] * 8,
    *"\"'`\\{}[]()<>=:;,@#?&%$/.-_*|~ \n\t\r\0\xa0\u200b\u0301\u0344\ufeff\x85²키",
    *("${", ":-", "{{", "}}", "://", "//", "/*", "```", "--", "**", "e999", "9" * 30, "<your key>", "\n\n"),
    *(
        "Bearer ",
        "password=",
        "token: ",
        "https://",
        "ann@example.com",
        "/home/ann/",
        "C:\\",
        "&a ",
        "*a",
        "!!",
    ),
)
_KEYS = (
    *("command", "args", "env", "url", "headers", "type", "cwd", "transport", "name", "env_vars", "inputs"),
    *("bearer_token", "env_http_headers", "mcpServers", "projects", "server_url", "description", "id"),
    *("default", "value", "variables", "isRequired", "isSecret", "runtimeArguments", "version", MARKER),
)
_ODD_VALUES = (None, True, 0, -1.5, 1e308, 10**30, "", [], {}, [[]], [None], {"": ""}, MARKER, [MARKER])


def mutated(text, random):
    """`text` with one change. JSON mostly stays JSON."""
    try:
        value = json.loads(text)
        if isinstance(value, dict) and random.random() < 0.9:
            changed = json.dumps(_mutated_value(value, random), ensure_ascii=False)
            return changed.encode(errors="replace").decode()
    except (ValueError, RecursionError):
        pass
    return _mutated_text(text, random)


def _mutated_text(text, random):
    start = random.randint(0, len(text))
    end = start + random.choice((0, 0, 0, 1, 3, 20))
    piece = random.choice(_PIECES) if random.random() < 0.8 else text[start:end] * random.choice((0, 2, 30))
    return text[:start] + piece + text[end:]


def _mutated_value(value, random):
    if random.random() < 0.05:
        return random.choice(_ODD_VALUES)
    if isinstance(value, dict):
        if value and random.random() < 0.8:
            key = random.choice(list(value))
            return value | {key: _mutated_value(value[key], random)}
        return value | {random.choice(_KEYS): random.choice([*value.values(), *_ODD_VALUES])}
    if isinstance(value, list) and value:
        position = random.randrange(len(value))
        rest = value[position + random.choice((0, 1, 1)) :]  # with 0, the item also stays as it was
        return [*value[:position], _mutated_value(value[position], random), *rest]
    return _mutated_text(value, random) if isinstance(value, str) else random.choice(_ODD_VALUES)
