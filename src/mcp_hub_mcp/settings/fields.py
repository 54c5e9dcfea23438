"""The types of the settings' fields. Each says how a variable's text is read and checked.

A validator's message completes "Bad setting NAME: …". It never repeats the value, which may be a secret.
"""

import base64
import ipaddress
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AnyHttpUrl, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import NoDecode

from mcp_hub_mcp.urls import is_loopback, parse_url

TOOLSETS = ("catalog", "gateway", "memory", "docs", "utility", "agent")
# The gateway is on only by name: it would widen what callers can do, and stop a server with no authentication.
_ALL_TOOLSETS = frozenset(TOOLSETS) - {"gateway"}

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
PositiveSeconds = Annotated[Seconds, Field(gt=0)]


def _none_as_unset(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() == "none":
        return None
    return value


NoneTurnsOff = BeforeValidator(_none_as_unset)  # for a setting that the word "none" turns off
AnyCase = BeforeValidator(str.lower)


def _expand_home(folder: Path) -> Path:
    try:
        return folder.expanduser()
    except RuntimeError:
        raise ValueError("the home folder after its ~ is unknown. Write ~/name, or a full path") from None


Folder = Annotated[Path, AfterValidator(_expand_home)]


# Lists. `NoDecode` keeps pydantic-settings from reading them as JSON.


def _split_at_commas(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


def _split_at_commas_and_spaces(value: Any) -> Any:
    """For items that never hold a space. OAuth itself separates scopes with one."""
    if not isinstance(value, str):
        return value
    names = value.replace(",", " ").split()
    if not names:
        raise ValueError("expected a list separated by commas, but it holds nothing")
    return names


def _read_toolsets(value: Any) -> tuple[str, ...]:
    """The chosen toolsets, always in the order of `TOOLSETS`."""
    names = {name.lower() for name in _split_at_commas(value)}
    if not names or names - {*TOOLSETS, "all"}:
        raise ValueError(f"expected any of {','.join(TOOLSETS)}, or all")
    if "all" in names:
        names |= _ALL_TOOLSETS
    if "gateway" in names and "catalog" not in names:
        raise ValueError("gateway calls the catalog's servers, so write catalog,gateway")
    return tuple(name for name in TOOLSETS if name in names)


def _check_tool_of_server(value: str) -> str:
    server, _, tool = value.partition(":")
    if not (server and tool):
        raise ValueError("expected SERVER:TOOL,SERVER:TOOL, where SERVER is an id or an exact name")
    return value


def _check_subject(value: str) -> str:
    if not re.fullmatch(r"local|(?:group|token|user):.+", value):
        raise ValueError("expected a list of group:NAME, token:NAME and user:SUBJECT")
    return value


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_at_commas_and_spaces)]
Phrases = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_at_commas)]  # an item may hold a space
ToolOfServer = Annotated[str, AfterValidator(_check_tool_of_server)]
ToolsOfServers = Annotated[tuple[ToolOfServer, ...], NoDecode, BeforeValidator(_split_at_commas)]
Subject = Annotated[str, AfterValidator(_check_subject)]
Subjects = Annotated[tuple[Subject, ...], NoDecode, BeforeValidator(_split_at_commas)]
Toolsets = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_read_toolsets)]


# Hosts and URLs


def _read_host(value: str) -> str:
    host = value.strip().strip("[]")
    if not host:  # to a socket, an empty host means every address
        raise ValueError("expected an address such as 127.0.0.1 or 0.0.0.0")
    return host


def _read_ip_network(value: str) -> str:
    return value if value == "*" else str(ipaddress.ip_network(value, strict=False))


def _read_host_rule(value: str) -> str:
    """An address or a network in its usual spelling, or else a host name in which `*` is a wildcard."""
    with suppress(ValueError):
        return str(ipaddress.ip_network(re.sub(r"[\[\]]", "", value), strict=False))
    name = value.lower().rstrip(".")
    if name != "*" and re.fullmatch(r"[\d.*/]+", name):  # as a name, 10.* would also match 10.example.com
        raise ValueError("write a range of addresses as a network, such as 10.0.0.0/8")
    if not re.fullmatch(r"[\w*-]+(\.[\w*-]+)*", name):
        raise ValueError(
            "expected host names such as *.corp.example, addresses or networks, with no scheme, port or path"
        )
    try:
        return name.encode("idna").decode()
    except UnicodeError:
        raise ValueError("a host name in it is too long, or not a valid name") from None


def _read_url(value: str) -> str:
    """An http or https URL with no query, returned without a trailing slash."""
    text = value.strip()
    url = parse_url(text)
    has_host = re.fullmatch(r"[^\[\]]+|\[[0-9a-fA-F.]*:[\w:.%]+\]", url.host) and url.path[:1] in ("", "/")
    has_valid_port = not url.port or (re.fullmatch("[0-9]{1,5}", url.port) and 0 < int(url.port) < 2**16)
    if url.scheme not in ("http", "https") or not (has_host and has_valid_port) or re.search(r"[\s?#]", text):
        raise ValueError("expected a URL such as https://host:port/path, with no query")
    return str(url).rstrip("/")


def _read_url_with_query(value: str) -> str:
    address, _, query = value.strip().partition("?")
    if re.search(r"[\s#]", query):
        raise ValueError("expected a URL such as https://host/path?name=value")
    return f"{_read_url(address)}?{query}" if query else _read_url(address)


def _add_missing_https(value: Any) -> Any:
    """Azure shows a registry's address with no scheme."""
    if isinstance(value, str) and re.match(r"[\w.-]+(:\d+)?(/|$)", value.strip()):
        return f"https://{value.strip()}"
    return value


def _check_public_url(value: str) -> str:
    try:
        AnyHttpUrl(value)  # the SDK makes one of it, and that is stricter than `_read_url`
    except ValidationError:
        raise ValueError("its host is not a valid name or address") from None
    return value


def _read_issuer(value: str) -> str:
    """Unlike a `Url` it keeps a trailing slash, since it must equal the `iss` claim."""
    url = parse_url(_read_url(value))
    if url.scheme != "https" and not is_loopback(url.hostname):
        raise ValueError("expected an https:// URL")
    return value.strip()


Host = Annotated[str, AfterValidator(_read_host)]
IpNetwork = Annotated[str, AfterValidator(_read_ip_network)]
IpNetworks = Annotated[tuple[IpNetwork, ...], NoDecode, BeforeValidator(_split_at_commas)]
HostRule = Annotated[str, AfterValidator(_read_host_rule)]
HostRules = Annotated[tuple[HostRule, ...], NoDecode, BeforeValidator(_split_at_commas_and_spaces)]
Url = Annotated[str, AfterValidator(_read_url)]
UrlWithQuery = Annotated[str, AfterValidator(_read_url_with_query)]
PublicUrl = Annotated[Url, AfterValidator(_check_public_url)]
IssuerUrl = Annotated[str, AfterValidator(_read_issuer)]
HttpsByDefault = BeforeValidator(_add_missing_https)


# Secrets


def _read_token(value: SecretStr) -> SecretStr:
    token = value.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError("a token is printable ASCII with no spaces")
    return SecretStr(token)


def _check_secret_key(value: SecretStr) -> SecretStr:
    if len(value.get_secret_value()) < 32:
        raise ValueError("expected at least 32 characters. `openssl rand -hex 32` makes a key")
    return value


def _read_named_tokens(value: Any) -> list[tuple[str, str]]:
    """`name:token,name:token` as pairs."""
    pairs = []
    for item in _split_at_commas(value):
        if isinstance(item, str):
            name, _, token = item.partition(":")
        else:
            name, token = item
        pairs.append((name, token))
    is_only_separators = bool(value) and not pairs
    if is_only_separators or not all(re.fullmatch(r"[\w.@-]+", name) and token for name, token in pairs):
        raise ValueError("expected name:token,name:token")
    if len({token for _, token in pairs}) < len(pairs):
        raise ValueError("the same token is listed twice")
    return pairs


def _check_secret_url(value: SecretStr) -> SecretStr:
    """It is kept as it was written, since a receiver may mind a missing slash."""
    _read_url_with_query(value.get_secret_value())
    return SecretStr(value.get_secret_value().strip())


def signing_key(secret: SecretStr) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and its base64. Any other text is itself the key."""
    text = secret.get_secret_value()
    if not text.startswith("whsec_"):
        return text.encode()
    if not re.fullmatch(r"whsec_[A-Za-z0-9+/]{16,}={0,2}", text):
        raise ValueError("after whsec_, expected at least 16 characters of base64")
    return base64.b64decode(text.removeprefix("whsec_") + "==")


def _check_signing_secret(value: SecretStr) -> SecretStr:
    signing_key(value)
    return value


def _check_redis_url(value: SecretStr) -> SecretStr:
    if not value.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("expected a URL such as redis://host:6379/0")
    return value


def _check_database_url(value: SecretStr) -> SecretStr:
    if not value.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL such as postgresql://user:password@host:5432/database")
    return value


Token = Annotated[SecretStr, AfterValidator(_read_token)]
SecretKey = Annotated[Token, AfterValidator(_check_secret_key)]
NamedTokens = Annotated[tuple[tuple[str, Token], ...], NoDecode, BeforeValidator(_read_named_tokens)]
SecretUrl = Annotated[SecretStr, AfterValidator(_check_secret_url)]
SigningSecret = Annotated[Token, AfterValidator(_check_signing_secret)]
RedisUrl = Annotated[SecretStr, AfterValidator(_check_redis_url)]
DatabaseUrl = Annotated[SecretStr, AfterValidator(_check_database_url)]


# The agent


def _read_extra_body(value: Any) -> Any:
    """A JSON object whose fields are added to each request to the language model."""
    try:
        fields = json.loads(value) if isinstance(value, str) else value
        json.dumps(fields, allow_nan=False)  # Python reads NaN, but it could not be sent
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise ValueError('expected a JSON object such as {"reasoning_effort": "none"}')
    if reserved := sorted(fields.keys() & {"model", "messages", "tools", "tool_choice", "stream"}):
        raise ValueError(f"the agent itself decides {', '.join(reserved)}")
    return fields


ExtraBody = Annotated[dict[str, Any], NoDecode, BeforeValidator(_read_extra_body)]
