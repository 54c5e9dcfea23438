"""The types of the settings' fields: how each is read from a variable's text, and checked."""

import ipaddress
import json
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
)
from pydantic_settings import NoDecode

TOOLSETS = ("catalog", "memory", "docs", "utility", "agent")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _items(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _names(value: Any) -> Any:
    """None of these holds a space, and OAuth itself separates scopes with one."""
    if not isinstance(value, str):
        return value
    if not (names := value.replace(",", " ").split()):
        raise ValueError("expected a list separated by commas, but it holds nothing")
    return names


def _none(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip().lower() == "none" else value


def _url(value: str) -> str:
    try:
        parts = urlsplit(value.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s?#]", value.strip()):
        raise ValueError("expected a URL such as https://host:port/path, with no query")
    return parts.geturl().rstrip("/")


def _url_with_query(value: str) -> str:
    address, _, query = value.strip().partition("?")
    if re.search(r"[\s#]", query):
        raise ValueError("expected a URL such as https://host/path?name=value")
    return f"{_url(address)}?{query}" if query else _url(address)


def _https_by_default(value: Any) -> Any:
    """Azure shows a registry's address with no scheme."""
    if isinstance(value, str) and re.match(r"[\w.-]+(:\d+)?(/|$)", value.strip()):
        return f"https://{value.strip()}"
    return value


def _public_url(value: str) -> str:
    try:
        AnyHttpUrl(value)  # the SDK makes one of it, and is stricter than `_url`
    except ValidationError:
        raise ValueError("its host is not a valid name or address") from None
    return value


def _issuer(value: str) -> str:
    """Unlike a `Url` it keeps a trailing slash, since it must equal the `iss` claim."""
    parts = urlsplit(_url(value))
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("expected an https:// URL")
    return value.strip()


def _host(value: str) -> str:
    if not (host := value.strip().strip("[]")):  # to a socket, an empty host means every address
        raise ValueError("expected an address such as 127.0.0.1 or 0.0.0.0")
    return host


def _request_fields(value: Any) -> Any:
    try:
        fields = json.loads(value) if isinstance(value, str) else value
        json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise ValueError('expected a JSON object such as {"reasoning_effort": "none"}')
    if taken := sorted(fields.keys() & {"model", "messages", "tools", "tool_choice", "stream"}):
        raise ValueError(f"the agent itself decides {', '.join(taken)}")
    return fields


def _toolsets(value: Any) -> tuple[str, ...]:
    names = {name.lower() for name in _items(value)}
    if not names or names - {*TOOLSETS, "all"}:
        raise ValueError(f"expected any of {','.join(TOOLSETS)}, or all")
    return tuple(name for name in TOOLSETS if name in names or "all" in names)


def _token(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token := value.get_secret_value().strip()):
        raise ValueError("a token is printable ASCII with no spaces")
    return SecretStr(token)


def _named_tokens(value: Any) -> list[tuple[str, str]]:
    pairs = [item.partition(":")[::2] if isinstance(item, str) else item for item in _items(value)]
    if (value and not pairs) or not all(re.fullmatch(r"[\w.@-]+", name) and token for name, token in pairs):
        raise ValueError("expected name:token,name:token")
    if len({token for _, token in pairs}) < len(pairs):
        raise ValueError("the same token is listed twice")
    return pairs


def _network(value: str) -> str:
    return value if value == "*" else str(ipaddress.ip_network(value, strict=False))


def _redis_url(value: SecretStr) -> SecretStr:
    if not value.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("expected a URL such as redis://host:6379/0")
    return value


def _database_url(value: SecretStr) -> SecretStr:
    if not value.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL such as postgresql://user:password@host:5432/database")
    return value


def _folder(value: Path) -> Path:
    try:
        return value.expanduser()
    except RuntimeError:
        raise ValueError("the home folder after its ~ is unknown. Write ~/name, or a full path") from None


Url = Annotated[str, AfterValidator(_url)]
Token = Annotated[SecretStr, AfterValidator(_token)]
Folder = Annotated[Path, AfterValidator(_folder)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
Phrases = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_items)]  # an item may hold a space
