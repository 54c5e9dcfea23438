"""Clients' files as people write them, made at random: any indentation, line ends, comments and spelling."""

import json
from itertools import count

STRINGS = [
    "npx",
    "https://wiki.example.com/mcp?a=1#top",
    "// no comment",
    "/* nor this */",
    "# nor this",
    'a "quoted" word',
    "it's",
    "C:\\Users\\jo\\",
    "위키 검색",
    "😀",
    "},]",
    "- item: yes",
    "1.10",
    "no",
    "[mcp_servers.decoy]",
    "two\nlines",
    "\u2028\x85",
    "",
]
KEYS = ["theme", "model", "a.b", "with space", "키", "mcp-servers", "x#y", "env", "args", "url"]


def odd_value(random, depth=0):
    kind = random.randrange(6 if depth < 2 else 4)
    if kind == 4:
        return [random.choice(STRINGS) for _ in range(random.randrange(4))]
    if kind == 5:
        return odd_table(random, depth + 1)
    return random.choice([True, 8080, 1.5] if kind == 3 else STRINGS)


def odd_table(random, depth=0):
    return {key: odd_value(random, depth) for key in random.sample(KEYS, random.randrange(4))}


def odd_entry(random):
    local = {"command": "npx", "args": random.sample(STRINGS, 3), "env": {"MODE": random.choice(STRINGS)}}
    return random.choice([local, {"url": STRINGS[1], "headers": {"X-Team": random.choice(STRINGS)}}])


def odd_file(random, client):
    """A file's text. Each of its comments has the word `remark` and a number of its own."""
    items = list(odd_table(random).items())
    if random.random() < 0.8:
        servers = {
            name: odd_entry(random) for name in random.sample(["a", "b-2", "위키"], random.randrange(4))
        }
        listed = (
            [{"name": name} | it for name, it in servers.items()] if client.dialect.lists_entries else servers
        )
        items.insert(random.randint(0, len(items)), (client.top_key, listed))
    text = {"json": _Json, "toml": _Toml, "yaml": _Yaml}[client.format](random).file(dict(items))
    text = text.rstrip("\n") + random.choice(["\n", "\n", "", "\n\n"])
    return random.choice(["", "", "\ufeff"]) + text.replace("\n", random.choice(["\n", "\r\n"]))


class _Writer:
    def __init__(self, random):
        self.random, self._numbers = random, count()
        self.step = random.choice(["  ", "    ", " "])

    def sometimes(self, text, chance=0.25):
        return text if self.random.random() < chance else ""

    def remark(self):
        return f"remark{next(self._numbers)}. " + self.random.choice(
            ['"', "{", "it's [", "- a: b,", "\u3000설정"]
        )

    def hash_comment(self, before=" ", after=""):
        return self.sometimes(f"{before}# {self.remark()}{after}")

    def string(self, text):
        can_be_single = text.isprintable() and "'" not in text
        if can_be_single and self.random.random() < 0.3:
            return f"'{text}'"
        return json.dumps(text, ensure_ascii="\u2028" in text)


class _Json(_Writer):
    def file(self, document):
        self.step = self.random.choice([self.step, "\t"])
        if not document and self.random.random() < 0.5:
            return self.sometimes(f"// {self.remark()}", 0.5)
        return self.sometimes(f"// {self.remark()}\n") + self.value(document, "") + self.line_end()

    def line_end(self):
        return self.sometimes(f" // {self.remark()}") + "\n" + self.sometimes("\n", 0.1)

    def gap(self):
        return self.sometimes(" ") + self.sometimes(f"/* {self.remark()} */", 0.1)

    def value(self, value, indent):
        if not isinstance(value, dict | list):
            return json.dumps(value, ensure_ascii=self.random.random() < 0.3)
        inner = indent + self.step
        if isinstance(value, dict):
            members = [
                f"{self.value(key, '')}{self.gap()}:{self.gap()}{self.value(it, inner)}"
                for key, it in value.items()
            ]
        else:
            members = [self.value(it, inner) for it in value]
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        commas = [self.gap() + "," for _ in members[1:]] + [self.sometimes(",")]
        members = [member + comma for member, comma in zip(members, commas, strict=False)]
        if self.random.random() < 0.3:
            return opening + "".join(self.gap() + member for member in members) + self.gap() + closing
        lines = [
            self.sometimes(f"{inner}// {self.remark()}\n") + inner + it + self.line_end() for it in members
        ]
        return opening + self.line_end() + "".join(lines) + indent + closing


class _Toml(_Writer):
    def file(self, document):
        return self.section((), document)

    def key(self, *parts):
        spelled = (
            it if it.isascii() and it.replace("-", "_").isidentifier() else self.string(it) for it in parts
        )
        return self.random.choice([".", " . "]).join(spelled)

    def section(self, path, table):
        below = {key: it for key, it in table.items() if isinstance(it, dict) and self.random.random() < 0.7}
        text = "".join(self.pairs((key,), it) for key, it in table.items() if key not in below)
        if path and (text or not below or self.random.random() < 0.5):
            header = f"[{self.key(*path)}]{self.hash_comment()}\n"
            text = self.sometimes("\n", 0.7) + self.hash_comment("", "\n") + header + text
        return text + "".join(self.section((*path, key), it) for key, it in below.items())

    def pairs(self, keys, value):
        if isinstance(value, dict) and value and self.random.random() < 0.4:
            return "".join(self.pairs((*keys, key), it) for key, it in value.items())
        line = f"{self.sometimes('  ')}{self.key(*keys)} = {self.value(value)}{self.hash_comment()}\n"
        return self.hash_comment("", "\n") + line

    def value(self, value):
        if isinstance(value, str) and "\n" in value:
            return self.random.choice(['"""\n%s"""', "'''%s'''"]) % value
        if not isinstance(value, dict | list):
            return self.string(value) if isinstance(value, str) else json.dumps(value)
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        members = [
            f"{self.key(key)} = {self.value(value[key])}" if opening == "{" else self.value(key)
            for key in value
        ]
        if self.random.random() < 0.6:
            return opening + self.sometimes(" ") + ", ".join(members) + self.sometimes(" ") + closing
        return opening + "\n" + "".join(f"  {it},{self.hash_comment()}\n" for it in members) + closing


class _Yaml(_Writer):
    def file(self, document):
        shared = self.sometimes("base: &base\n  size: 1\ncopy: *base\nmerged:\n  <<: *base\n")
        return (
            self.hash_comment("", "\n")
            + self.sometimes("---\n")
            + shared
            + self.block(document, "")
            + self.hash_comment("")
        )

    def block(self, collection, indent):
        if isinstance(collection, dict):
            members = [
                self.scalar(key) + ":" + self.after_colon(it, indent) for key, it in collection.items()
            ]
        else:
            members = [self.item(it, indent) for it in collection]
        return "".join(
            self.sometimes("\n", 0.1) + self.hash_comment(indent, "\n") + indent + it for it in members
        )

    def item(self, value, indent):
        if isinstance(value, dict) and value:
            first, *rest = value.items()
            inner = indent + "  "
            return f"- {self.scalar(first[0])}:{self.after_colon(first[1], inner)}{self.block(dict(rest), inner)}"
        return f"- {self.flow(value)}{self.hash_comment()}\n"

    def after_colon(self, value, indent):
        if value in ({}, []) and self.random.random() < 0.5:
            return f"{self.hash_comment()}\n"
        if isinstance(value, str) and "\n" in value:
            return " |-\n" + "".join(f"{indent}  {line}\n" for line in value.splitlines())
        if isinstance(value, dict | list) and value and self.random.random() < 0.8:
            step = self.step if isinstance(value, dict) else self.sometimes(self.step, 0.5)
            return f"{self.hash_comment()}\n{self.block(value, indent + step)}"
        return f" {self.flow(value)}{self.hash_comment()}\n"

    def flow(self, value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.scalar(key)}: {self.flow(it)}" for key, it in value.items()) + "}"
        return "[" + ", ".join(map(self.flow, value)) + "]" if isinstance(value, list) else self.scalar(value)

    def scalar(self, value):
        if not isinstance(value, str):
            return json.dumps(value)
        return value if value.isalpha() and value != "no" else self.string(value)
