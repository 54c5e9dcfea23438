"""Hides the secrets in configuration and source code, since every caller can read every document.

The patterns here only find a value and the name that it is given. Whether that is a secret is for `redaction` to say.
"""

import re
from collections.abc import Iterator
from pathlib import PurePath

from mcp_hub_mcp.documents.formats import FORMATS
from mcp_hub_mcp.documents.snippets import snippets_in_formatted_text, snippets_in_plain_text
from mcp_hub_mcp.redaction import MASK, Kind, find, shapes
from mcp_hub_mcp.redaction.assignments import named_values
from mcp_hub_mcp.redaction.fill_ins import is_fill_in
from mcp_hub_mcp.redaction.names import Role, role_of
from mcp_hub_mcp.redaction.shapes import Span

_PROSE_SUFFIXES = {".txt", ".text", ".rst", ".adoc", ".asciidoc", ".org", ".tex", ".wiki", ".eml"}
_PROSE_NAMES = {"readme", "license", "notice", "changelog", "contributing", "authors", "notes", "todo", "faq"}
# In these languages a word without quotes is a variable: `password = password` gives nothing away. A code block
# may name its language in full.
_CODE_SUFFIX = re.compile(
    r"\.(?:pyi?|ipynb|[cm]?[jt]sx?|vue|java|kts?|scala|groovy|gradle|go|rs|rb|php|cs|swift|dart|[ch](?:pp)?|cc|lua|r"
    r"|pl|tf|sql|python3?|(?:java|type)script|kotlin|golang|rust|ruby|csharp|perl|hcl|terraform)"
)
_SHELL_SUFFIXES = {
    ".sh",
    ".bash",
    ".zsh",
    ".shell",
    ".console",
}  # where a value ends at a space, and a command may follow it
# Such as app.yaml.txt, which is how a file gets past a filter for attachments.
_SAVED_AS_TEXT = re.compile(
    rf"({_CODE_SUFFIX.pattern}|\.(?:ya?ml|json|toml|ini|conf|cfg|properties|xml|sh|log))\.txt$"
)

_NAME = r"(?<![\w.-])(?P<name>[\w.-]++)"
_QUOTED = r"""\\?(?P<quote>["'])(?P<value>(?:(?!\\?(?P=quote))(?:\\.|[^\\\n]))++)"""
_LINE_START = r"^(?P<indent>[ \t]*+(?:- ++)?)(?:[#;] *+)?(?:export |set |ENV |ARG )?[\"']?"
_IN_ANY_FILE = [
    re.compile(pattern)
    for pattern in (
        # password: str = "x", and var password string = "x"
        rf"{_NAME}(?:: ?[\w&|?\[\] ]{{1,30}}?| string) ?= ?{_QUOTED}",
        # getenv("PASSWORD", "x")
        rf"""(?<=\w)\(["']{_NAME}["'], ?{_QUOTED}(?P=quote)\)""",
        # setPassword("x"), and builder.password("x")
        rf"(?:\b(?:set|with)|\.(?=[a-z]++\())(?P<name>\w++)\({_QUOTED}",
        # env.PASSWORD || "x", and password = b"x"
        rf"""{_NAME}(?:["']?[)\]]? (?:\|\||\?\?|or) | ?= ?[bru@L])(?={_QUOTED})""",
        # A name and a value as two fields: Kubernetes' `env`, and <add key="Password" value="x"/>
        r"""(?i:name|key)["']? ?[:=] ?["']?(?P<name>[\w.:-]++)["']?,?\s++["']?(?i:value)["']? ?[:=] ?"""
        r"""(?P<quote>["'])?(?P<value>(?(quote)[^"'\n]++|[^\n]++))""",
        # <password>x</password>, and <property name="password">x</property>
        r"<(?!code\b)(?:[\w-]++:)?(?P<name>[\w.-]++)(?: [^<>]{0,200})?>\s*+"
        r"(?:<!\[CDATA\[)?(?P<value>(?:(?!\]\]>)[^<\n])++)(?=\]\]>|\s*+</)",
        r"""(?:name|key)="(?P<name>[\w.:-]++)">(?P<value>[^<\n]++)</""",
        r"<(?:name|key)>(?P<name>[\w.:-]++)</\w++>\s*+<(?:value|string)>(?P<value>[^<\n]++)</",
        # password = '''x'''
        rf"""{_NAME} ?= ?(?P<quote>"{{3}}|'{{3}})\s*+(?P<value>(?s:.){{1,4000}}?)\s*+(?P=quote)""",
        # A long value as formatters wrap it, in brackets on a line of its own
        rf"{_NAME} ?= ?\(\s++{_QUOTED}",
        # SQL's ways to set a password, and C's constants
        rf"(?P<name>(?i:identified by|(?<=with )password)|\bPASSWORD) {_QUOTED}",
        rf"#define {_NAME}[ \t]++{_QUOTED}",
    )
]
# Where a password is given without a name: mysql -px, curl -u user:x, auth=("user", "x"), and PowerShell's way
_UNNAMED_PASSWORDS = [
    re.compile(pattern)
    for pattern in (
        r"""\b(?:mysql|mariadb)\w*+(?= )[^\n|;&]{0,200}? -p["']?(?P<value>[^\s"']++)""",
        r"""\bcurl\b[^\n|;&]{0,200}? (?:-u|--user) ?["']?[^\s:"']++:(?P<value>[^\s"']++)""",
        rf"""\bauth=(?:\w*Auth)?\((?:["'][^"'\n]*+["']|\w++), ?{_QUOTED}""",
        rf"(?i:ConvertTo-SecureString )(?:-\w++ )*+{_QUOTED}",
    )
]
_IN_CONFIGURATION = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # password: all the rest of the line, up to a comment
        rf"{_LINE_START}{_NAME}[\"']?[ \t]*+[:=][ \t]*+(?:[&!]\S++ ++)?+"
        r"""(?P<value>(?![|>][-+]?$|[{\["'#]|\$\(|`)(?:[^\s]|[ \t]++(?![#;]|\\$|[\w.-]++=))++)""",
        # requirepass x
        rf"{_LINE_START}{_NAME}[ \t]++(?P<value>[^\s\"'=:{{]\S*+)$",
        rf"{_LINE_START}{_NAME}[ \t]++{_QUOTED}",
        # password: and its value alone on the next line
        rf"{_LINE_START}{_NAME}:\n(?P=indent)[ \t]++[\"']?(?P<value>[^\s\"'#:{{\[-][^\s\"':]*+)[\"']?$",
        # A YAML block: password: | and then the lines below it
        rf"{_LINE_START}{_NAME}: [|>][-+]?\n(?P=indent)[ \t]++(?P<value>.++(?:\n(?P=indent)[ \t].*+)*+)",
    )
]
# A list of plain values, in brackets or as YAML's lines: api_keys: [x, y]
_LIST = re.compile(
    rf"""{_NAME}["']? ?[:=][ \t]*+(?P<items>\[[^][{{}}()]{{1,4000}}+\]|(?:\n[ \t]*+- [^\s:]++$)++)""",
    re.MULTILINE,
)
_QUOTED_ITEM = re.compile(rf"{_QUOTED}(?P=quote)")
_ITEM = re.compile(r"""(?P<value>[^][\s,"'-][^][\s,"']*+)""")
# Names for a password that `redaction` does not know, since they do not occur in an MCP client's config.
_ALSO_A_PASSWORD = re.compile(
    r"identified by|requirepass|masterauth"
    r"|.*(?:passwords|storepass|bindpw|rootpw|psk|비밀번호|패스워드|암호|パスワード|密码)",
    re.IGNORECASE,
)
# A value of one word in a table's row: after its column's name, or alone after its label
_NAMED_CELL = re.compile(
    r"(?:(?P<password>[Pp](?:assw(?:or)?d|assphrase)|PASSWORD|비밀번호|패스워드|パスワード|密码)"
    r"|[Ss]ecret|SECRET|[Tt]oken|TOKEN|(?:API|[Aa]pi|[Aa]ccess|[Ss]ecret)[ _-]?(?:[Kk]ey|KEY))"
    r"(?:: |:?; (?=\S++$))(?P<value>\S+?)(?=; |$)",
    re.MULTILINE,
)
# What fetches a secret in code of an unknown language: getenv(…), self.token
_EXPRESSION = re.compile(
    r"[A-Za-z_][\w.]*+[(\[](?:[\"')]|[\w.]++[])])|(?:process\.env|self|this|args|config|settings)\."
)
_VARIABLE = re.compile(r"\$(?:[a-z_]+|\d)")  # `redaction` knows those in capitals
_NOT_A_VALUE = re.compile(
    r"[{\[|>]|\$\(|(?:null|~|true|false)\b"
)  # where a nested structure begins, or nothing


def without_secrets(path: PurePath, text: str) -> str:
    """A section of this file's text, with a mask in place of each secret. Sentences stay as they are written."""
    pieces, position = [], 0
    for start, end in sorted(_spans_in_file(path, text)):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _spans_in_file(path: PurePath, text: str) -> Iterator[Span]:
    name = path.name.lower()
    suffix = saved[1] if (saved := _SAVED_AS_TEXT.search(name)) else path.suffix.lower()
    if FORMATS.get(suffix) in ("delimited", "xlsx"):
        yield from _spans_in_records(text)
    elif suffix in FORMATS or suffix in _PROSE_SUFFIXES or name in _PROSE_NAMES:
        snippets = snippets_in_formatted_text if suffix in FORMATS else snippets_in_plain_text
        for first, last, language in snippets(text):
            for start, end in _secret_spans(text[first:last], f".{language}"):
                if language or not _EXPRESSION.match(text, first + start):
                    yield first + start, first + end
    else:
        yield from _secret_spans(text, suffix)


def _spans_in_records(text: str) -> Iterator[Span]:
    """The secrets in a table's rows. A column called Token or Key holds all sorts, so there the value must tell."""
    yield from shapes.token_spans(text)
    for start, end in shapes.password_spans(text):
        yield from _judged("password", text, start, end)
    for cell in _NAMED_CELL.finditer(text):
        if cell["password"]:
            yield from _judged("password", text, *cell.span("value"))
        elif any(shapes.random_spans(cell["value"])):
            yield cell.span("value")


def _secret_spans(text: str, suffix: str) -> Iterator[Span]:
    is_code = _CODE_SUFFIX.fullmatch(suffix) is not None
    is_configuration = not is_code and suffix not in _SHELL_SUFFIXES
    yield from shapes.token_spans(text)
    unnamed = (match.span("value") for pattern in _UNNAMED_PASSWORDS for match in pattern.finditer(text))
    for start, end in (*shapes.password_spans(text), *unnamed):
        yield from _judged("password", text, start, end)
    yield from _assigned_spans(text, 0, len(text), is_code)
    for pattern in _IN_ANY_FILE + _IN_CONFIGURATION if is_configuration else _IN_ANY_FILE:
        for match in pattern.finditer(text):
            yield from _judged(match["name"], text, *match.span("value"))
    for listed in _LIST.finditer(text):
        # Compose and Kubernetes list the names of secrets under that word, so an item must look like one.
        name = "keys" if listed["name"] == "secrets" else listed["name"]
        for item in (_QUOTED_ITEM if is_code else _ITEM).finditer(text, *listed.span("items")):
            yield from _judged(name, text, *item.span("value"))


def _assigned_spans(text: str, first: int, last: int, is_code: bool) -> Iterator[Span]:
    """The secrets in `name = "value"` and its like, between two positions."""
    for name, start, end, _ in named_values(text[first:last]):
        start, end = start + first, end + first
        if text[start - 1] in "\"'`":
            yield from _judged(name, text, start, end)
            if first == 0:  # a string may hold settings of its own, as a connection string does
                yield from _assigned_spans(text, start, end, is_code=False)
        elif not _NOT_A_VALUE.match(text, start):
            end = start + len(text[start:end].rstrip(",)]" if "${" in text[start:end] else ",)]}"))
            is_in_string = text.endswith(tuple(f"{mark}{name}=" for mark in ";?&\"'"), 0, start)
            if not is_code or is_in_string:
                yield from _judged(name, text, start, end)


def _judged(name: str, text: str, start: int, end: int) -> Iterator[Span]:
    """The secrets in the value `text[start:end]`, if its name suggests that there may be any."""
    if _ALSO_A_PASSWORD.fullmatch(name):
        name = "password"
    role, value = role_of(name), text[start:end]
    if role is Role.SECRET and not value.isascii() and not is_fill_in(value):
        yield start, end  # in a listing, which `find` is made for, such a value is a remark
    elif role in (Role.SECRET, Role.SENSITIVE) and not _VARIABLE.fullmatch(value):
        for finding in find(name, value):
            if finding.kind is Kind.SECRET:
                yield start + finding.start, start + finding.end
