"""Makes a stranger's free text fit to show. Hiding a word here breaks nothing, so it hides generously."""

import re
from collections.abc import Collection, Iterator

from mcp_hub_mcp.redaction import shapes
from mcp_hub_mcp.redaction.fill_ins import is_fill_in
from mcp_hub_mcp.redaction.names import Role, role_of
from mcp_hub_mcp.redaction.shapes import Span
from mcp_hub_mcp.redaction.text import visible, without_leading_blanks
from mcp_hub_mcp.redaction.values import Kind, find, named_values

MASK = "[hidden]"

_LOOKAHEAD = 4096  # read this far past a cut, so that a secret lying across it is still recognised
_REACH = 200  # how many characters after a label its secret may stand, as in the rows of a table

_PASSWORD_LABEL = r"pass(?:word|wd|phrase|code)?|pwd?|비밀번호|패스워드|비번|암호|パスワード|密码|口令"
_OTHER_LABEL = (
    r"token|secret|key|credential|bearer|basic|login|account|cookie|auth|토큰|키|시크릿|계정|인증"
    r"|トークン|キー|シークレット|アカウント|認証|密钥|秘钥|令牌|账号|账户|凭证"
)
_LABEL = re.compile(
    rf"(?:(?P<password>{_PASSWORD_LABEL})|{_OTHER_LABEL})s?(?![a-z])"
    r"(?P<link>[*`\"' ]{0,4}(?:is |[은는は是为:：=])[*`\"'\s]{0,6}| [`\"'])?"
    r"|(?<!\S)(?:(?:-[auw]|--user)(?= )|-p)",  # the options with which well-known programs take a password
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z0-9!#$%^&*+@_.~-]++")
_LOCATION = re.compile(r"(?<![\w+.-])[a-z][a-z0-9+.-]*+://[!-~]*+|(?<![^\s`\"'(=])[~.]{0,2}/[\w./-]++")
_CODE = re.compile(r"[\w.]+[(\[]|process\.env|(?:self|this|args|config|settings)\.")


def clean(text: object, limit: int, *, secrets: Collection[str] = ()) -> str:
    """`text` without invisible characters, secrets or e-mail addresses, in at most `limit` characters."""
    if not isinstance(text, str) or limit < 1:
        return ""
    whole = visible(without_leading_blanks(text), limit + _LOOKAHEAD).rstrip()
    spans = [*shapes.known_spans(whole, secrets), *_private_spans(whole)]
    if not spans and len(whole) <= limit:
        return whole

    pieces, position = [], 0
    for start, end in sorted(spans):
        if position <= start < limit:
            pieces += [whole[position:start], MASK]
        if start < max(limit, position):
            position = max(position, end)
    shown = "".join([*pieces, whole[position:limit]])
    if len(shown) > limit or len(whole) > max(limit, position):
        return shown[: limit - 1].rstrip() + "…"
    return shown


def _private_spans(text: str) -> Iterator[Span]:
    if len(text) < 6:
        return
    yield from shapes.token_spans(text)
    yield from shapes.email_spans(text)
    yield from shapes.random_spans(text)
    for start, end in shapes.password_spans(text):
        if not is_fill_in(text[start:end], for_a_secret=True) and not text.startswith("${", start):
            yield start, end
    yield from _assigned_spans(text)
    yield from _labelled_spans(text)


def _assigned_spans(text: str) -> Iterator[Span]:
    """Secrets in what is written like a config, judged as they would be in one."""
    for name, start, end, is_exact in named_values(text):
        value = text[start:end].rstrip(".,:)]}")
        if role_of(name) not in (Role.SECRET, Role.SENSITIVE):
            if "=" in value:  # a connection string
                yield from _secrets_in(name, value, start)
        elif not _CODE.match(value) and (is_exact or _is_no_word(value)):
            yield from _secrets_in(name, re.split(r"(?<=[!-~])[^ -~]", value)[0], start)


def _secrets_in(name: str, value: str, offset: int) -> Iterator[Span]:
    for finding in find(name, value):
        if finding.kind is Kind.SECRET:
            yield offset + finding.start, offset + finding.end


def _labelled_spans(text: str) -> Iterator[Span]:
    """What looks like a password and stands soon after a word for one, in any of our languages."""
    labels = list(_LABEL.finditer(text))
    if not labels:
        return
    text = _LOCATION.sub(lambda location: " " * len(location[0]), text)
    read_to = 0
    for label in labels:
        if label["link"] and (word := _WORD.match(text, label.end(), label.end() + _REACH)):
            value = word[0].rstrip(".*")
            ends_the_line = text[word.end() : word.end() + 1] in ("", "\n") and word[0][-1] != "."
            is_password = label["password"] and len(value) >= 4 and (ends_the_line or value.isdigit())
            if is_password or (_is_no_word(value) and not value.isdigit()):
                yield from _secrets_in("password", value, word.start())
        for word in _words_starting_in(text, max(read_to, label.end()), label.end() + _REACH):
            value, read_to = word[0].strip(".*"), word.end()
            if shapes.looks_like_a_password(value) and not is_fill_in(value, for_a_secret=True):
                start = word.start() + word[0].index(value)
                yield start, start + len(value)
        read_to = max(read_to, min(len(text), label.end() + _REACH))


def _words_starting_in(text: str, first: int, last: int) -> Iterator[re.Match[str]]:
    """The words that start between two positions, each to its end. The search goes no further than it must."""
    for beginning in _WORD.finditer(text, first, last + 1):
        yield _WORD.match(text, beginning.start()) or beginning


def _is_no_word(value: str) -> bool:
    """Tells `token: a81f3c` from `token: the one you were given`."""
    has_number = len(value) >= 6 and re.search(r"\d", value) and "://" not in value
    return bool(has_number) or shapes.looks_like_a_password(value)
