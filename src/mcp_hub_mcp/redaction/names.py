"""What the name of a variable, header, flag or parameter says about its value."""

from enum import Enum, auto
from functools import lru_cache

from mcp_hub_mcp.runtime.patterns import LazyPattern

MAX_NAME_CHARS = 80  # only the end of a longer name is read

_WORD = LazyPattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Each of these matches one whole word of a name, except _ACCOUNT, which matches all of them, joined by spaces.
_SECRET = LazyPattern(
    r"\w*(?:token|secret|passw(?:or)?d|passphrase|credential|cookie)|secrets|credentials|cookies|creds"
    r"|(?:api|access|secret|private|app|auth|license)keys?|(?:db|pg|ssh)?(?:pass|pwd?)"
    r"|pat|authorization|bearer|jwt|j?sessionid|pin|mnemonic|passcode"
)
_SENSITIVE = LazyPattern(r"keys?|tokens|auth|session|sid|sig|signature|salt|code|ticket|login|license")
_ACCOUNT = LazyPattern(r"(?:.* )?(?:user|employee|emp|staff|login)(?: ?(?:id|name|no|number))?")
_IDENTIFIER = LazyPattern(
    r"ids?|uuid|guid|sha|commit|rev|revision|ref|hash|digest|checksum|fingerprint|tag"
    r"|folder|sheet|page"
)
_PLAIN = LazyPattern(
    r"url|uri|endpoint|hosts?|hostname|port|domain|proxy|region|zone|file|path|dirs?|directory|root|home"
    r"|type|mode|method|level|format|encoding|charset|algorithm|scheme|provider|source|transport|version|model"
    r"|name|prefix|scopes?|env|environment|profile|project|org|organization|workspace|namespace|bucket|database"
    r"|db|schema|table|index|collection|cluster|context|tenant|team|channel|space|branch|repo|deployment|agent"
    r"|limit|size|ttl|timeout|ms|seconds|tools|toolsets|accept"
)
# What a secret may be for. After one, such a word is often no head: PASSWORD_DB is the database's password.
_OWNER = LazyPattern(
    r"db|database|user|root|proxy|hosts?|domain|env|project|org|organization|workspace|cluster|tenant|team|repo|agent"
    r"|channel|space|bucket|index|deployment"
)
# An address with a login in it, or one that is itself the key. Matched at the end of a name's words, joined by spaces.
_CONNECTION = LazyPattern(
    r"\b(?:dsn|conn(?:ection)? ?(?:string|str|ur[il])"
    r"|(?:\w*(?:db|sql)|database|postgres|pg|mongo|redis|amqp|broker|webhook) ur[il])$"
)
# Words before "key" that make it no secret, and words that make a name an on/off switch or a limit.
_KEY_OF_DATA = LazyPattern(r"sort|primary|foreign|partition|project|issue|space|cache|routing|object|public")
_SWITCH = LazyPattern(r"no|use|skip|disable|enable|require|allow|ask|max|min")


class Role(Enum):
    """What a name says that its value is."""

    SECRET = auto()  # API_KEY, --password: whatever it holds is a secret
    SENSITIVE = auto()  # --auth, TOKEN_PROD: it holds a secret or a setting, and the value tells which
    ACCOUNT = auto()  # DB_USER, X-Employee-No
    IDENTIFIER = auto()  # TENANT_ID, --commit: it may look random and still be public
    PLAIN = auto()  # MODEL, TOKEN_URL
    UNKNOWN = auto()


def words(name: str) -> list[str]:
    """The lower-case words of `X-API-Key`, `apiKey` or `API_KEY`."""
    return [word.lower() for word in _WORD.findall(name)]


def names_a_secret(name: str) -> bool:
    return role_of(name) is Role.SECRET


def asks_for_a_secret(name: str, hint: str = "") -> bool:
    """Whether what a user will give for `name` may hold a secret. `hint` is what stands in its place meanwhile.

    There is no value to judge yet, and hiding one that is no secret breaks nothing. So this takes less evidence.
    """
    role = role_of(name)
    if role in (Role.SECRET, Role.SENSITIVE) or (role is Role.UNKNOWN and names_a_secret(hint)):
        return True
    return names_a_connection(name) or names_a_connection(hint)


def names_a_connection(name: str) -> bool:
    return _CONNECTION.search(" ".join(words(name[-MAX_NAME_CHARS:]))) is not None


def role_of(name: str) -> Role:
    return _role_of(name[-MAX_NAME_CHARS:])


@lru_cache(maxsize=4096)
def _role_of(name: str) -> Role:
    """The role by the last word, the head, which says what an English compound is: a TOKEN_URL is a URL."""
    parts = words(name)
    head = parts[-1] if parts else ""
    qualifier = parts[-2] if len(parts) > 1 else ""
    if _SWITCH.fullmatch(qualifier) or parts[:1] == ["no"]:  # --no-auth is followed by something else
        return Role.UNKNOWN
    if head == "key" and qualifier:
        return Role.PLAIN if _KEY_OF_DATA.fullmatch(qualifier) else Role.SECRET
    if _SECRET.fullmatch(head):
        return Role.SECRET
    if (
        _OWNER.fullmatch(head)
        and qualifier not in ("secret", "secrets")
        and names_a_secret(" ".join(parts[:-1]))
    ):
        return Role.SENSITIVE
    if _ACCOUNT.fullmatch(" ".join(parts)):
        return Role.ACCOUNT
    if _IDENTIFIER.fullmatch(head):
        return Role.SENSITIVE if _is_about_secrets(qualifier) else Role.IDENTIFIER
    if _PLAIN.fullmatch(head):
        return Role.PLAIN
    return Role.SENSITIVE if any(map(_is_about_secrets, parts)) else Role.UNKNOWN


def _is_about_secrets(word: str) -> bool:
    return bool(_SECRET.fullmatch(word) or _SENSITIVE.fullmatch(word))
