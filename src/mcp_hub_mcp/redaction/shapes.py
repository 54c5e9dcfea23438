"""What secrets and e-mail addresses look like, whatever they are called."""

import re
from collections.abc import Collection, Iterator

from mcp_hub_mcp.runtime.patterns import LazyPattern

Span = tuple[int, int]  # the start and end of a part of a text

_EMAIL = LazyPattern(
    # The local part, in ASCII or wholly outside it. The user of a URL or of git@host is none.
    r"(?:(?<![\w.%+-])(?<!://)(?!git@)(?:[\w.+-]|%(?!40))++|(?<![^\x00-\x7f])[^\x00-\x7f\s]++)(?:@|%40)"
    # The domain. Not the version in pkg@1.2.x, the scale in icon@2x.png, or the host in user@host:folder/.
    r"(?!v?\d+\.[\dx]+\b|\dx\.)(?:[a-z0-9-]{1,63}+\.){1,8}[a-z]{2,24}+(?!:[\w.~-]*+/)",
    re.ASCII | re.IGNORECASE,
)
_ISSUED_TOKEN = LazyPattern(
    r"(?<![A-Za-z0-9_-])(?:"
    r"(?:gh[pousr]_|hf_|npm_|gsk_|r8_|ntn_|secret_|lin_api_|dop_v1_|shp(?:at|ss)_|sbp_|whsec_|pplx-|xai-"
    r"|[sr]k_(?:live|test)_)[A-Za-z0-9]{16,}+"
    # Ordinary names start like these too, so a digit or a capital must follow.
    r"|(?:sk-|tvly-|fc-|figd_|sntry[su]_|pypi-)(?=[\w-]{0,200}?[0-9A-Z])[\w-]{20,}+"
    r"|(?:github_pat_|glpat-|xox[a-z]-|xapp-|AIza|ya29\.|ATATT|GOCSPX-)[\w=-]{10,}+"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b"  # AWS
    r"|SG\.[\w-]{16,}+\.[\w-]{16,}+"  # SendGrid
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"  # a JSON Web Token
    r"|(?<=hooks\.slack\.com/services/)[\w/]{20,}+|(?<=\.com/api/webhooks/)[\w/-]{20,}+"  # webhooks
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[^-]++|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,50}-----)?"
    r")",
    re.ASCII,
)
# A password may hold an unescaped "@", so it runs to the last one before the host. In a web address,
# digits after the colon are a port, and an "@" after a "/" belongs to the path. The first
# alternative is for web addresses, and the second for every other scheme, such as a database's.
_URL_PASSWORD = LazyPattern(
    r"""(?:https?|wss?)://[^\s/:?#"'<>]*+:(?!\d{1,5}[/?])([^\s"]{1,256}?(?:@[^\s/?@]{0,99}){0,4})@"""
    r"""|(?<!http)(?<!https)(?<!ws)(?<!wss)://[^\s/:?#;"'<>]*+:(?!\d{1,5}(?:[?;]|/[\w-]*+[?;]))"""
    r"""([^\s"]{1,256}?(?:@[^\s"',;?@]{0,99}){0,4})@"""
)
# As MySQL's and Oracle's drivers take a login: root:password@tcp(db), scott/password@db:1521
_BARE_LOGIN = LazyPattern(
    r"(?<![\w@/.-])[A-Za-z][\w.-]*+[:/](?P<password>[^\s/:@]{1,99}+)@(?!sha\d)"
    r"(?:(?P<server>tcp\(|/{0,2}[\w.-]++:\d)|(?!latest)[a-z])"
)
UUID = LazyPattern(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_LONG_RUN = LazyPattern(r"[A-Za-z0-9+/_-]{16,}+")
_BETWEEN_SLASHES = LazyPattern(r"[^/]{16,}+")
_PART_OF_A_NAME = LazyPattern(r"[A-Za-z0-9_-]")
_SEGMENT = LazyPattern(r"[A-Za-z0-9]++")
_CASED_WORD = LazyPattern(r"(?<![A-Z])[A-Z]{4,}+(?![a-z])|[A-Z][a-z]{2,}+|[a-z]{3,}+")
_UNPRONOUNCEABLE = LazyPattern(r"^[^aeiouy]*$|[^aeiouy]{5}|q[^ul]", re.IGNORECASE)
# Numbers that the names of products, encodings and ciphers hold: neo4j, base64url, ed25519.
_TECHNICAL_NUMBER = LazyPattern(r"(?<!\d)(?:\d|16|32|64|128|256|365|384|512|2048|4096|25519)(?!\d)")
# How the text ends that stands before a digest or an id: "sha256:", "commit ", "github.com/org/repo@".
_BEFORE_A_DIGEST = LazyPattern(
    r"(?i:sha-?\d*|md5|commit|digest|checksum|hash|rev|ref|blob|tree|(?<![a-z])id|(?-i:Id))\W{1,4}(?:is )?$"
    r"|(?:(?:github|gitlab)[.:]\S*|\.git)[@#]$"
)


def token_spans(text: str) -> Iterator[Span]:
    """Tokens and private keys in the formats of well-known issuers."""
    return (match.span() for match in _ISSUED_TOKEN.finditer(text))


def password_spans(text: str) -> Iterator[Span]:
    """The password in `scheme://user:password@host`, and in such a login with no scheme."""
    if "@" in text:
        yield from (match.span(1 if match[1] else 2) for match in _URL_PASSWORD.finditer(text))
        for login in _BARE_LOGIN.finditer(text):
            if login["server"] or looks_like_a_password(login["password"]):
                yield login.span("password")


def email_spans(text: str) -> Iterator[Span]:
    """E-mail addresses, also with the "@" percent-encoded."""
    if "@" in text or "%40" in text:
        password_ends = {end for _, end in password_spans(text)}  # password@host is no address
        for match in _EMAIL.finditer(text):
            if text.find("@", *match.span()) not in password_ends:
                yield match.span()


def random_spans(text: str) -> Iterator[Span]:
    """Long strings that a machine made up. UUIDs, digests and commit ids are as random, but are no keys."""
    for run in _LONG_RUN.finditer(text):
        if _is_letters_of_one_case(run[0].replace("_", "").replace("-", "")):
            continue
        is_in_path = text.endswith((".", "/"), 0, run.start()) or run[0].startswith("/")
        if not is_in_path and _is_base64(run[0]):
            spans = [run.span()]
        else:
            parts = _BETWEEN_SLASHES.finditer(text, *run.span())
            spans = [part.span() for part in parts if _gibberish_length(part[0]) >= 16]
        for start, end in spans:
            if not _BEFORE_A_DIGEST.search(text[max(0, start - 100) : start]):
                yield start, end


def known_spans(text: str, secrets: Collection[str]) -> Iterator[Span]:
    """Where `text` repeats a value that is known to be a secret."""
    for secret in secrets:
        if len(secret) < 4 or secret not in text:
            continue
        # A short secret, or a plain word or number, is also a part of some ordinary name.
        is_common = len(secret) < 8 or (len(secret) < 16 and (secret.isalpha() or secret.isdigit()))
        start = text.find(secret)
        while start >= 0:
            end = start + len(secret)
            neighbours = text[max(0, start - 1) : start] + text[end : end + 1]
            if is_common and _PART_OF_A_NAME.search(neighbours):
                start = text.find(secret, start + 1)
            else:
                yield start, end
                start = text.find(secret, end)


def looks_like_a_password(word: str) -> bool:
    """True of `hunter22`, `Passw0rd` and `Open!Sesame`, and not of `python3.12`, `gpt-4o-mini` and `Office365`."""
    if len(word) < 8 or not word.isascii() or not re.search(r"[A-Za-z]", word):
        return False
    has_both_cases = not word.islower() and not word.isupper()
    has_symbol = re.search(r"\w[!#$%^&*]|[a-zA-Z]@(?!v?\d+\.|latest)", word)
    if has_symbol and (has_both_cases or re.search(r"\d", word)):
        return True
    for segment in _SEGMENT.findall(word):
        if len(segment) >= 8 and not segment.isdigit():
            digit_for_letter = re.search(r"[A-Z]", segment) and re.search(r"[A-Za-z]\d[a-z]{2}", segment)
            if digit_for_letter or has_arbitrary_number(segment):
                return True
    return False


def has_arbitrary_number(word: str) -> bool:
    """Whether it holds a number other than those that technical names have, or more numbers than any name does."""
    rest, technical = _TECHNICAL_NUMBER.subn("", word)
    return technical > 4 or re.search(r"\d", rest) is not None


def _is_base64(run: str) -> bool:
    """Whether it has the even mix of cases of Base64, in which "/", "+", "-" and "_" separate nothing."""
    capitals, small = sum(map(str.isupper, run)), sum(map(str.islower, run))
    return min(capitals, small) >= len(run) / 5 and _share_of_words(run) < 0.4


def _gibberish_length(run: str) -> int:
    """How many of its characters are in segments that are neither words, numbers nor a UUID."""
    return sum(len(segment) for segment in _SEGMENT.findall(UUID.sub("", run)) if _is_gibberish(segment))


def _is_gibberish(segment: str) -> bool:
    if len(segment) < 4 or segment.isdigit() or _is_letters_of_one_case(segment):
        return False
    numbers = len(re.findall(r"\d++", segment))
    if numbers >= 4 or (numbers and re.fullmatch(r"[0-9a-f]+|[0-9A-F]+", segment)):
        return True
    if re.fullmatch(r"\d++T\d++Z?", segment):  # a timestamp
        return False
    return _share_of_words(segment) < 0.5


def _is_letters_of_one_case(text: str) -> bool:
    return text.isalpha() and (text.islower() or text.isupper())


def _share_of_words(text: str) -> float:
    """The fraction of its characters that are in words which someone could pronounce."""
    words = [word for word in _CASED_WORD.findall(text) if not _UNPRONOUNCEABLE.search(word)]
    return sum(map(len, words)) / len(text)
