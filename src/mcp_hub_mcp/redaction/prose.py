"""Makes a stranger's free text fit to show. In doubt it masks, since a masked word breaks nothing."""

import re
from collections.abc import Collection, Iterator

from mcp_hub_mcp.redaction import shapes
from mcp_hub_mcp.redaction.assignments import named_values
from mcp_hub_mcp.redaction.fill_ins import is_fill_in
from mcp_hub_mcp.redaction.invisible import visible, without_leading_blanks
from mcp_hub_mcp.redaction.names import Role, role_of
from mcp_hub_mcp.redaction.shapes import Span
from mcp_hub_mcp.redaction.values import Kind, find
from mcp_hub_mcp.runtime.memo import memoized
from mcp_hub_mcp.runtime.patterns import LazyPattern

MASK = "[hidden]"

_LOOKAHEAD = 4096  # read this far past a cut, so that a secret lying across it is still recognised
_REACH = 200  # how many characters after a label its secret may stand, as in the rows of a table
_SHORTEST_PRIVATE_TEXT = 6  # a@b.co

# A label is a word that announces a secret. Its `link` is what ties it to the next word: ":", "=", "is".
_PASSWORD_LABEL = r"pass(?:word|wd|phrase|code)?|pwd?|비밀번호|패스워드|비번|암호|パスワード|密码|口令"
_OTHER_LABEL = (
    r"token|secret|key|credential|bearer|basic|login|account|cookie|auth|토큰|키|시크릿|계정|인증"
    r"|トークン|キー|シークレット|アカウント|認証|密钥|秘钥|令牌|账号|账户|凭证"
)
# For text in lower case. `re` skips ahead quickly only if no case is ignored and every branch starts with a letter
# of its own, which is why the options' dash stands among the words.
_LABEL = LazyPattern(
    rf"(?:{_PASSWORD_LABEL}|{_OTHER_LABEL}|-)(?:"
    r"(?<!-)s?(?![a-z])(?P<link>[*`\"' ]{0,4}(?:is |[은는は是为:：=])[*`\"'\s]{0,6}| [`\"'])?"
    r"|(?<=-)(?<!\S-)(?:(?:[auw]|-user)(?= )|p))"  # the options with which well-known programs take a password
)
_A_PASSWORD_LABEL = LazyPattern(_PASSWORD_LABEL)
_DIGIT_OR_SYMBOL = LazyPattern(r"[0-9!#$%^&*@]")
_WORD = LazyPattern(r"[A-Za-z0-9!#$%^&*+@_.~-]++")
_SYMBOL_IN_A_WORD = LazyPattern(r"[A-Za-z0-9][!#$][A-Za-z0-9]")
_QUOTED = LazyPattern(r"""(?<=["'])[^"'\n]{4,80}(?=["'])""")
_URL_OR_PATH = LazyPattern(r"(?<![\w+.-])[a-z][a-z0-9+.-]*+://[!-~]*+|(?<![^\s`\"'(=])[~.]{0,2}/[\w./-]++")
# An expression that fetches a secret, such as `os.getenv(`, and so is none.
_CODE = LazyPattern(r"[\w.]+[(\[]|process\.env|(?:self|this|args|config|settings)\.")


def clean(text: object, limit: int, *, secrets: Collection[str] = ()) -> str:
    """`text` without invisible characters, secrets or e-mail addresses, in at most `limit` characters.

    `secrets` are values known from elsewhere, which are masked too. Anything but a string gives "".
    """
    if not isinstance(text, str) or limit < 1:
        return ""
    return _cleaned(text, limit, frozenset(secrets))


@memoized  # a catalog repeats the names, types and descriptions of parameters many times
def _cleaned(text: str, limit: int, secrets: frozenset[str]) -> str:
    readable = visible(without_leading_blanks(text), limit + _LOOKAHEAD).rstrip()
    spans = [*shapes.known_spans(readable, secrets), *_private_spans(readable)]
    return _masked_and_cut(readable, spans, limit)


def masked(text: str, secrets: Collection[str]) -> str:
    """`text` with a mask for each of these `secrets`, and otherwise as it is."""
    spans = list(shapes.known_spans(text, secrets))
    return _masked_and_cut(text, spans, len(text) + len(spans) * len(MASK)) if spans else text


def _masked_and_cut(text: str, spans: list[Span], limit: int) -> str:
    """The start of `text` with one mask for each group of overlapping spans, and "…" if any of it is left out."""
    if not spans and len(text) <= limit:
        return text
    pieces = []
    position = 0  # all before it has been copied or masked
    for start, end in sorted(spans):
        if start < position:
            position = max(position, end)
        elif start < limit:
            pieces += [text[position:start], MASK]
            position = end
    shown = "".join([*pieces, text[position:limit]])
    if len(shown) > limit or len(text) > max(limit, position):
        return shown[: limit - 1].rstrip() + "…"
    return shown


def _private_spans(text: str) -> Iterator[Span]:
    """Every secret and e-mail address that the text itself gives away. The spans may overlap."""
    if len(text) < _SHORTEST_PRIVATE_TEXT:
        return
    yield from shapes.token_spans(text)
    yield from shapes.email_spans(text)
    yield from shapes.random_spans(text)
    for start, end in shapes.password_spans(text):
        if not is_fill_in(text[start:end], for_a_secret=True) and not text.startswith("${", start):
            yield start, end
    yield from _assigned_spans(text)
    yield from _labelled_spans(text)
    yield from _unmistakable_passwords(text)


def _assigned_spans(text: str) -> Iterator[Span]:
    """Secrets in what is written like a config, judged as they would be in one."""
    for name, start, end, is_exact in named_values(text):
        value = text[start:end].rstrip(".,:)]}")
        if role_of(name) not in (Role.SECRET, Role.SENSITIVE):
            if "=" in value:  # a connection string
                yield from _secrets_in(name, value, start)
        elif not _CODE.match(value) and (is_exact or _looks_made_up(value)):
            # Korean and Japanese go on after a value without a space.
            ascii_part = re.split(r"(?<=[!-~])[^ -~]", value)[0]
            yield from _secrets_in(name, ascii_part, start)


def _secrets_in(name: str, value: str, offset: int) -> Iterator[Span]:
    """The secrets in a value, as spans of the text in which it starts at `offset`."""
    for finding in find(name, value):
        if finding.kind is Kind.SECRET:
            yield offset + finding.start, offset + finding.end


def _unmistakable_passwords(text: str) -> Iterator[Span]:
    """Words with both cases, a digit and a symbol, as password rules demand and nothing else has."""
    if not ("!" in text or "#" in text or "$" in text) or not _SYMBOL_IN_A_WORD.search(text):
        return
    for word in _WORD.finditer(_URL_OR_PATH.sub(lambda location: " " * len(location[0]), text)):
        has_all = all(
            re.search(kind, word[0]) for kind in (_SYMBOL_IN_A_WORD.pattern, "[a-z]", "[A-Z]", r"\d")
        )
        if has_all and shapes.looks_like_a_password(word[0]):
            yield word.start(), word.start() + len(word[0].rstrip("."))


def _labelled_spans(text: str) -> Iterator[Span]:
    """What looks like a password and stands soon after a word for one, in any of our languages."""
    lower = _in_lower_case(text)
    # After any other label, only a word with a digit or a symbol counts. Labels are slow to look for.
    if not _DIGIT_OR_SYMBOL.search(text) and not _A_PASSWORD_LABEL.search(lower):
        return
    labels = list(_LABEL.finditer(lower))
    if not labels:
        return
    text = _URL_OR_PATH.sub(lambda location: " " * len(location[0]), text)
    read_to = 0  # labels may stand close together, and each word is judged once
    for label in labels:
        if label["link"]:
            yield from _linked_spans(text, label)
        reach = label.end() + _REACH
        for word in _words_starting_in(text, max(read_to, label.end()), reach):
            read_to = word.end()
            value = word[0].strip(".*")  # a full stop, or Markdown's emphasis
            if shapes.looks_like_a_password(value) and not is_fill_in(value, for_a_secret=True):
                start = word.start() + word[0].index(value)
                yield start, start + len(value)
        read_to = max(read_to, reach)


def _in_lower_case(text: str) -> str:
    """With each character in its place. Turkish's two other i's and the long s become the letters they pass for."""
    return text.replace("\u0130", "i").lower().replace("\u0131", "i").replace("\u017f", "s")


def _linked_spans(text: str, label: re.Match[str]) -> Iterator[Span]:
    """The word straight after `password:` or `the token is`, which needs less evidence than one further on."""
    names_a_password = _A_PASSWORD_LABEL.match(label[0])
    # True of `password: "…"` and `password is "…"`, and not of `password "…"`.
    is_stated = names_a_password and label["link"].strip(" \"'`")
    if is_stated and (quoted := _QUOTED.match(text, label.end())):
        yield from _secrets_in("password", quoted[0], quoted.start())
    word = _WORD.match(text, label.end(), label.end() + _REACH)
    if not word:
        return
    value = word[0].rstrip(".*")
    ends_there = text[word.end() : word.end() + 1] in ("", "\n") and not word[0].endswith(".")
    ends_there = ends_there or text.startswith((" 입니다", "입니다", " です", "です"), word.end())  # "it is"
    is_password = names_a_password and len(value) >= 4 and (ends_there or value.isdigit())
    if is_password or (_looks_made_up(value) and not value.isdigit()):
        yield from _secrets_in("password", value, word.start())


def _words_starting_in(text: str, first: int, last: int) -> Iterator[re.Match[str]]:
    """The words that start between two positions, each to its end. The search goes no further than it must."""
    for beginning in _WORD.finditer(text, first, last + 1):
        yield _WORD.match(text, beginning.start()) or beginning


def _looks_made_up(value: str) -> bool:
    """Whether it is no ordinary word: true of `token: a81f3c`, and not of `token: the one you were given`."""
    has_number = len(value) >= 6 and re.search(r"\d", value) and "://" not in value
    return bool(has_number) or shapes.looks_like_a_password(value)
