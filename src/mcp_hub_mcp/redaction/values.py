"""The one classifier of config values: which parts are secret, personal, a fill-in, plain or unknown.

A value is judged whole where its name settles the matter. Otherwise it is taken apart, into the named values
inside it (a URL's parameters, JSON members, `Password=…;`) and the words that remain, and each is judged alike.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from mcp_hub_mcp.redaction import shapes
from mcp_hub_mcp.redaction.assignments import named_values
from mcp_hub_mcp.redaction.fill_ins import fill_in_spans, is_fill_in
from mcp_hub_mcp.redaction.names import Role, names_a_connection, role_of
from mcp_hub_mcp.redaction.stand_ins import STAND_IN
from mcp_hub_mcp.runtime.patterns import LazyPattern


class Kind(IntEnum):
    """What a part of a value is. Where findings overlap, the greatest kind decides."""

    PLAIN = 0
    REFERENCE = 1  # ${NAME}, which a client may expand
    UNKNOWN = 2  # it could be a password, and nothing says whether it is
    PERSONAL = 3  # an account, an e-mail address, a home folder
    FILL_IN = 4  # <your key>, /path/to/folder
    SECRET = 5


class Finding(NamedTuple):
    """A part of a value that is not plain."""

    start: int
    end: int
    kind: Kind
    name: str  # what the value is called, where it has a name


@dataclass(frozen=True, slots=True)
class Context:
    """What is known about a value besides its name."""

    accounts: Collection[str] = ()  # the names of the person who wrote it, in lower case
    secrets: Collection[str] = ()  # values that were found to be secrets elsewhere
    is_header: bool = False  # a custom header mostly says who is calling
    is_public: bool = False  # a package, an image or a runner's option, whose look means nothing
    is_in_container: bool = False  # so /home/node is nobody's home


# ${{ secrets.NAME }}, ${NAME}, {env:NAME} and $NAME.
_REFERENCE = LazyPattern(
    r"\$\{\{[^{}]*+\}\}|\$\{[^}]*+\}?|\{(?:env|file):[^{}]*+\}|(?<![\w$])\$[A-Z_][A-Z0-9_]*+(?![a-z$!#])"
)
# "Bearer " and its like, before one word, a <fill in>, or a remark that is not in ASCII.
_AUTH_SCHEME = LazyPattern(
    r"(?:[\w-]{0,20}bearer|basic|token|bot|api-?key) ++(?=\S+$|<|.*[^ -~])", re.IGNORECASE
)
_SETTING = LazyPattern(
    r"true|false|yes|no|on|off|none|null|default|auto|env|required|optional|[01]", re.IGNORECASE
)
# A leading "_" is a reference that `find` has blanked, as in ${HOME}/key.
_PATH = LazyPattern(r"(?:~|\.{1,2}|_+|[A-Za-z]:|\\)?[/\\][^=+]*|[\w./-]+\.(?:json|pem|key|p12|txt|ya?ml|csv)")
_ADDRESS = LazyPattern(r"[a-z][a-z0-9+.:-]*://.*|[a-z0-9.-]+(?:\.[a-z]{2,}|:\d{2,5})(?:/.*)?", re.IGNORECASE)
_URL_HOST = LazyPattern(r"(?<=://)(?:(?P<user>[^\s/:@;]*+)(?::[^\s/]{0,300})?@)?(?P<host>[^\s/?#;]*+)")
_HOME = LazyPattern(
    r"(?:[A-Za-z]:|/mnt/[a-z]|/c)?[/\\]+(?:home|Users|users)[/\\]+(?!Shared\b|Public\b|linuxbrew\b)[^/\\]|/root/"
)
_ABSOLUTE_PATH = LazyPattern(r"""(?<![^\s=,;"'])(?:[A-Za-z]:)?[/\\][^:,;"']*+""")
# As in a list of paths, or after a scheme: /a:/home/jo/b, sqlite:////home/jo/a.db
_HOME_AFTER_A_COLON = LazyPattern(
    r"""(?<=[:/])(?:[A-Za-z]:)?/(?:home|Users)/(?!Shared\b|linuxbrew\b)[^\s:,;"']++"""
)
_LOGIN_AT_AN_ALIAS = LazyPattern(r"\w++/([^\s/@]++)@[\w./:-]++")  # Oracle's scott/tiger@ORCL
_TAKES_A_KEY_IN_ITS_PATH = LazyPattern(r"hook|/(?:mcp|sse)\b", re.IGNORECASE)
_WORD = LazyPattern(r"""[^\s/\\,;:=?"'(){}\[\]]++""")
_MAX_DEPTH = 3  # of named values inside named values
_NO_CONTEXT = Context()


def classify(name: str, value: str, context: Context = _NO_CONTEXT) -> Kind:
    """The kind of `value`, which is the greatest kind among its parts."""
    return max((finding.kind for finding in find(name, value, context)), default=Kind.PLAIN)


def find(name: str, value: str, context: Context = _NO_CONTEXT) -> list[Finding]:
    """The parts of `value` that are not plain, in order and without overlap."""
    known = [Finding(*span, Kind.SECRET, name) for span in shapes.known_spans(value, context.secrets)]
    known += [
        Finding(*it.span(), Kind.FILL_IN, name) for it in STAND_IN.finditer(value) if it[1] == "fill_in"
    ]
    findings = []
    # Stand-ins are blanked, or their names alone could make them secrets.
    value = STAND_IN.sub(lambda match: "_" * len(match[0]), value)
    for match in _REFERENCE.finditer(value):
        variable, _, default = match[0].strip("${ }").partition(":-")
        # People put the secret itself in ${NAME:-default}, and even in place of NAME.
        parts = (*_scan(name, default, context, depth=1), *_scan("", variable, context, depth=_MAX_DEPTH))
        holds_a_secret = any(part.kind is Kind.SECRET for part in parts)
        findings.append(Finding(*match.span(), Kind.SECRET if holds_a_secret else Kind.REFERENCE, name))
    # Underscores are evidence of nothing, and keep the positions of what is around them.
    without_references = _REFERENCE.sub(lambda match: "_" * len(match[0]), value)
    findings += _scan(name, without_references, context, depth=0)
    # What is known comes last, so that a password which the value itself shows to be one goes by that name.
    return _merged([*findings, *known])


def _scan(name: str, text: str, context: Context, depth: int) -> Iterator[Finding]:
    """The findings in one value, judged whole or else by its parts. They may overlap."""
    scheme = _AUTH_SCHEME.match(text)
    start = scheme.end() if scheme else 0
    kind = _judge_whole(Role.SECRET if scheme else role_of(name), text[start:], context)
    if kind is None:
        yield from _marked_parts(name, text, context)
        yield from _other_parts(name, text, context, depth)
    elif kind is not Kind.PLAIN:
        yield Finding(start, len(text), kind, name)


def _judge_whole(role: Role, text: str, context: Context) -> Kind | None:
    """The kind of the whole value, or None if only its parts can tell."""
    if not text.strip("_:/ ") or _SETTING.fullmatch(text) or text.strip().lower() == "bearer":
        return Kind.PLAIN
    is_path = _PATH.fullmatch(text) is not None
    is_location = is_path or _ADDRESS.fullmatch(text) is not None
    is_random = any(shapes.random_spans(text))
    if not is_location and not is_random and is_fill_in(text, for_a_secret=role is Role.SECRET):
        return Kind.FILL_IN
    names_a_file = is_path and not is_random and not shapes.looks_like_a_password(text)
    has_reference = "___" in text  # as `find` blanks it
    if role is Role.SECRET and not names_a_file and not has_reference:
        return Kind.SECRET
    if role is not Role.PLAIN and text.rpartition("\\")[2].lower() in context.accounts:  # or DOMAIN\account
        return Kind.PERSONAL
    if context.is_public or is_location:
        return None
    is_word = _WORD.fullmatch(text) is not None
    is_arbitrary = is_word and len(text) >= 8 and shapes.has_arbitrary_number(text)
    is_login = re.fullmatch(r"[\w.-]+[:/]\S{4,}", text) is not None
    could_be_secret = is_arbitrary or is_login or is_random or shapes.looks_like_a_password(text)
    if role is Role.SENSITIVE and could_be_secret:
        return Kind.SECRET
    is_staff_number = re.fullmatch(r"[A-Za-z]?\d{5,}", text) is not None
    if role is Role.ACCOUNT and is_word and (context.is_header or is_staff_number):
        return Kind.SECRET if is_random else Kind.PERSONAL
    if role is Role.UNKNOWN and context.is_header and is_arbitrary and not is_random:
        return Kind.UNKNOWN
    return None


def _marked_parts(name: str, text: str, context: Context) -> Iterator[Finding]:
    """The parts whose own form says what they are, under any name."""
    yield from (Finding(*span, Kind.SECRET, name) for span in shapes.token_spans(text))
    yield from (Finding(*span, Kind.FILL_IN, name) for span in fill_in_spans(name, text))
    yield from _passwords(name, text, context)
    yield from _personal_parts(name, text, context)


def _passwords(name: str, text: str, context: Context) -> Iterator[Finding]:
    """The passwords in logins: those in a URL, and `user:password` under a name such as `--user`."""
    passwords = list(shapes.password_spans(text))
    is_login = role_of(name) is Role.ACCOUNT or name == "-u"
    if is_login and not context.is_public and (login := re.fullmatch(r"[A-Za-z][\w.@-]*:(?!/)(\S+)", text)):
        passwords.append(login.span(1))
    if not passwords and (login := _LOGIN_AT_AN_ALIAS.fullmatch(text)) and names_a_connection(name):
        passwords.append(login.span(1))
    for start, end in passwords:
        if kind := _judge_whole(Role.SECRET, text[start:end], context):
            yield Finding(start, end, kind, "password")


def _personal_parts(name: str, text: str, context: Context) -> Iterator[Finding]:
    """E-mail addresses, and paths in a home folder or with the writer's account in them."""
    for start, end in shapes.email_spans(text):
        if not text.endswith("/", 0, start):  # as in …/repo@release.candidate, or a URL's user
            yield Finding(start, end, Kind.PERSONAL, name or "email")
    for path in _ABSOLUTE_PATH.finditer(text):
        is_home = _HOME.match(path[0]) and not context.is_in_container
        if is_home or any(folder.lower() in context.accounts for folder in re.split(r"[/\\]", path[0])):
            # In a command line a space ends the path; in a value that is one path, it is part of it.
            end = path.end() if path.start() == 0 else path.start() + len(path[0].split(" ")[0])
            yield Finding(path.start(), end, Kind.PERSONAL, name or "path")
    if not context.is_in_container:
        for path in _HOME_AFTER_A_COLON.finditer(text):
            yield Finding(*path.span(), Kind.PERSONAL, name or "path")


def _other_parts(name: str, text: str, context: Context, depth: int) -> Iterator[Finding]:
    """The users and hosts of URLs, then the named values inside `text`, then the words that are left."""
    unread = list(text)  # each part becomes spaces once it is judged
    for url in _URL_HOST.finditer(text):
        unread[url.start() : url.end()] = " " * len(url[0])  # a cloud's host names would pass for random keys
        yield from _user_and_host(url, context)
    if depth < _MAX_DEPTH:
        inner_context = Context(context.accounts, is_in_container=context.is_in_container)
        for value in named_values("".join(unread)):
            if value.is_exact or not context.is_public:
                unread[value.start : value.end] = " " * (value.end - value.start)
                for found in _scan(value.name, text[value.start : value.end], inner_context, depth + 1):
                    yield found._replace(start=value.start + found.start, end=value.start + found.end)
    rest = "".join(unread)
    yield from _random_strings(name, text, rest, context)
    yield from _remaining_words(name, text, rest, context)


def _user_and_host(url: re.Match[str], context: Context) -> Iterator[Finding]:
    """A URL's user may be a token, an account or a fill-in, and its host a fill-in."""
    if user := url["user"]:
        if any(shapes.random_spans(user)):
            yield Finding(*url.span("user"), Kind.SECRET, "user")
        elif user.lower() in context.accounts:
            yield Finding(*url.span("user"), Kind.PERSONAL, "user")
        elif is_fill_in(user) or user in ("user", "username"):
            yield Finding(*url.span("user"), Kind.FILL_IN, "user")
    host = url["host"].partition(":")[0]
    if not url["host"].isascii() and is_fill_in(host):
        yield Finding(url.start("host"), url.start("host") + len(host), Kind.FILL_IN, "host")


def _random_strings(name: str, text: str, rest: str, context: Context) -> Iterator[Finding]:
    """The keys that only their randomness gives away. `rest` is `text` with spaces for what has been judged."""
    role, is_url = role_of(name), "://" in text
    is_known_to_be_public = not is_url and (context.is_public or role is Role.IDENTIFIER)
    if is_known_to_be_public or _PATH.fullmatch(text):
        return
    is_base64 = re.fullmatch(r"[A-Za-z0-9+][A-Za-z0-9+/]+={0,2}", text) is not None and not text.islower()
    # In any other address, a random part is as likely the id of a document.
    kind_in_url = Kind.SECRET if is_url and _TAKES_A_KEY_IN_ITS_PATH.search(text) else Kind.UNKNOWN
    for start, end in shapes.random_spans(rest):
        if is_base64:  # its slashes do not divide it
            yield Finding(0, len(text), Kind.SECRET, name)
        elif is_url:
            if not _is_known_id(text, start, end):
                yield Finding(start, end, kind_in_url, name or "token")
        elif role is not Role.PLAIN or end - start == len(text):
            yield Finding(start, end, Kind.SECRET, name or "token")


def _is_known_id(url: str, start: int, end: int) -> bool:
    """Whether a random part of a URL stands where a commit's or a document's id does."""
    is_commit = url.startswith("git+") and url.endswith(("@", "#"), 0, start)
    is_document = url.endswith(("/d/", "/folders/", "/pages/", "/file/", "/design/"), 0, start)
    is_titled_page = re.fullmatch(r"(?:[A-Z][\w]*-)(?:\w+-)*[0-9a-f]{32}", url[start:end]) is not None
    return is_commit or is_document or is_titled_page


def _remaining_words(name: str, text: str, rest: str, context: Context) -> Iterator[Finding]:
    """The fill-ins and possible passwords among the words of `rest`."""
    is_url, is_path = "://" in text, _PATH.fullmatch(text) is not None
    may_hold_a_password = (
        role_of(name) in (Role.UNKNOWN, Role.SENSITIVE, Role.SECRET)
        and not context.is_public
        and not is_path
        and not _ADDRESS.fullmatch(text)
        and not any(_passwords(name, text, context))  # in a login, the rest is a user and an address
    )
    previous = ""
    for match in _WORD.finditer(rest):
        word = match[0]
        if not word.isascii() and " " not in text and is_fill_in(word):  # a sentence was judged whole
            span = (0, len(text)) if is_path else match.span()  # the user gives a whole path, not one folder
            yield Finding(*span, Kind.FILL_IN, name)
        elif is_url and role_of(previous) is Role.SECRET and shapes.has_arbitrary_number(word):
            yield Finding(*match.span(), Kind.SECRET, previous)  # https://example.com/token/…
        elif may_hold_a_password and not _ADDRESS.fullmatch(word) and shapes.looks_like_a_password(word):
            yield Finding(*match.span(), Kind.UNKNOWN, name)
        elif is_url and shapes.UUID.fullmatch(word):  # as often a tenant's id as a key
            yield Finding(*match.span(), Kind.UNKNOWN, name or "id")
        previous = word


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """`findings` in order, with those that overlap as one, of the greatest kind among them."""
    merged: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: (finding.start, -finding.end, -finding.kind)):
        if merged and finding.start < merged[-1].end:
            last = merged[-1]
            merged[-1] = last._replace(end=max(last.end, finding.end), kind=max(last.kind, finding.kind))
        elif finding.end > finding.start:
            merged.append(finding)
    return merged
