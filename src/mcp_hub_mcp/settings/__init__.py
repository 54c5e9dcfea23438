"""Every setting, read from flags, then the environment, then `.env`. docs/settings.md describes them."""

import ipaddress
import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BeforeValidator,
    Field,
    FilePath,
    PrivateAttr,
    SecretStr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.settings.env_file import Variable, read_env_file

TOOLSETS = ("catalog", "memory", "docs", "utility", "agent")
PREFIX = "MCP_HUB_"
AUTHENTICATION = ("MCP_HUB_TOKENS", "MCP_HUB_OIDC_ISSUER")
# The settings without which the server is less safe.
PROTECTIONS = (*AUTHENTICATION, "MCP_HUB_OIDC_SCOPES", "MCP_HUB_TLS_CERT_FILE", "MCP_HUB_ALLOWED_HOSTS")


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


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="ignore")
    _variables: tuple[Variable, ...] = PrivateAttr(())

    toolsets: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_toolsets)] = ("catalog",)
    cache_dir: Folder = platformdirs.user_cache_path(NAME, appauthor=False)
    embedding_model: Annotated[str | None, BeforeValidator(_none)] = (
        "ibm-granite/granite-embedding-107m-multilingual"
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"

    # Upstreams
    url: Annotated[Url | None, BeforeValidator(_none)] = "http://localhost:8000"
    api_token: Token | None = None
    registry_url: Annotated[Url | None, BeforeValidator(_https_by_default), BeforeValidator(_none)] = None
    registry_token: Token | None = None
    refresh_seconds: Annotated[Seconds, Field(gt=0)] = 300
    timeout_seconds: Annotated[Seconds, Field(gt=0)] = 8
    ca_file: FilePath | None = None
    verify_tls: bool = True

    # Listening
    host: Annotated[str, AfterValidator(_host)] = Field("127.0.0.1", validation_alias="HOST")
    port: int = Field(10004, ge=0, le=65535, validation_alias="PORT")
    public_url: Annotated[Url, AfterValidator(_public_url)] | None = None
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    allowed_hosts: Names = ()
    allowed_origins: Names = ()
    trusted_proxies: Annotated[
        tuple[Annotated[str, AfterValidator(_network)], ...], NoDecode, BeforeValidator(_items)
    ] = ("127.0.0.1", "::1")
    rate_limit: int = Field(30_000, ge=0)
    max_streams: int = Field(10_000, ge=1)
    drain_seconds: Seconds = 1
    grace_seconds: Seconds = 15
    redis_url: Annotated[SecretStr, AfterValidator(_redis_url)] | None = None

    # Auth
    tokens: Annotated[tuple[tuple[str, Token], ...], NoDecode, BeforeValidator(_named_tokens)] = ()
    oidc_issuer: Annotated[str, AfterValidator(_issuer)] | None = None
    oidc_token_issuers: Names = ()
    oidc_audience: Phrases = ()
    oidc_scopes: Names = ()
    oidc_roles: Phrases = ()
    oidc_subject_claims: Names = ("sub",)

    # Memory
    memory_dir: Folder = Field(
        platformdirs.user_data_path(NAME, appauthor=False), validation_alias="RAG_CONTEXT_DATA_DIR"
    )
    database_url: Annotated[SecretStr, AfterValidator(_database_url)] | None = None
    memory_shared: bool = False
    memory_cache_mb: int = Field(512, ge=1)

    # Documents
    data_dir: Folder = Field(Path("data"), validation_alias="DATA_DIR")

    # Agent
    openai_api_key: Token | None = Field(None, validation_alias="OPENAI_API_KEY")
    openai_base_url: Annotated[str, AfterValidator(_url_with_query)] = Field(
        "https://api.openai.com/v1", validation_alias="OPENAI_BASE_URL"
    )
    llm_model: str = Field("gpt-4o-mini", validation_alias="LLM_MODEL")
    agent_steps: int = Field(8, ge=2, le=50)
    agent_seconds: Annotated[Seconds, Field(gt=0)] = 50  # many clients give up on a call at 60
    agent_extra_body: Annotated[dict[str, Any], NoDecode, BeforeValidator(_request_fields)] = {}

    @field_validator("openai_api_key", "openai_base_url", mode="wrap")
    @classmethod
    def _only_for_the_agent(cls, value: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """These are often set for other programs, and must not stop a server that has no use for them."""
        if "agent" in info.data.get("toolsets", ()):
            return read(value)
        return cls.model_fields[str(info.field_name)].default

    @property
    def variables(self) -> tuple[Variable, ...]:
        """All that `load_settings` found in `.env` and the environment, settings or not."""
        return self._variables

    def empty_variables(self) -> list[Variable]:
        """Those that name a setting and leave it unset, as `NAME=$(cat missing-file)` does."""
        unset = {name for name, field in VARIABLES.items() if field not in self.model_fields_set}
        return [variable for variable in self._variables if variable.name.upper() in unset]

    @property
    def authenticates(self) -> bool:
        return bool(self.tokens or self.oidc_issuer)

    @property
    def exposed(self) -> bool:
        """Whether other machines can call us, directly or through a proxy."""
        names = (self.host, urlsplit(self.public_url or "").hostname, *self.allowed_hosts)
        return not all(is_loopback(name) for name in names if name)

    @property
    def prefix(self) -> str:
        return urlsplit(self.public_url or "").path

    @model_validator(mode="after")
    def _time_for_the_agent(self) -> Self:
        if "agent" in self.toolsets and "grace_seconds" not in self.model_fields_set:
            self.grace_seconds = max(self.grace_seconds, self.agent_seconds + 5)
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("MCP_HUB_TLS_KEY_FILE needs MCP_HUB_TLS_CERT_FILE")
        for field in sorted(self.model_fields_set):
            if field.startswith("oidc_") and getattr(self, field) and not self.oidc_issuer:
                raise ValueError(f"{PREFIX}{field.upper()} needs MCP_HUB_OIDC_ISSUER")
        if self.oidc_roles and not self.oidc_scopes:
            raise ValueError("MCP_HUB_OIDC_ROLES needs MCP_HUB_OIDC_SCOPES, for which its roles stand in")
        if self.oidc_issuer and not self.public_url:
            raise ValueError("MCP_HUB_OIDC_ISSUER needs MCP_HUB_PUBLIC_URL, the resource that tokens are for")
        return self


# Each setting's variable, and the name of its field.
VARIABLES = {
    str(field.validation_alias or PREFIX + name.upper()): name
    for name, field in Settings.model_fields.items()
}


def load_settings(*, dotenv: bool = True, **flags: str | None) -> Settings:
    """`flags` are by field name; one that is None was not given."""
    in_file = read_env_file(Path(".env")) if dotenv else []
    in_environment = [Variable(name, value) for name, value in os.environ.items()]
    from_flags = {_keyword(field): value for field, value in flags.items() if value is not None}
    given: dict[str, Any] = _from_file(in_file, in_environment) | from_flags
    try:
        settings = Settings(**given)
    except ValidationError as error:
        # The value is not repeated: it may be a token, or a URL with a password in it.
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise OperatorError(f"{reason}.") from None
        name = key = str(problem["loc"][0])
        if key in from_flags:
            name = f"--{key.lower()}"
        elif key in Settings.model_fields:
            name = PREFIX + key.upper()
        raise OperatorError(f"Bad setting {name}: {reason[0].lower()}{reason[1:]}.") from None
    settings._variables = (*in_file, *in_environment)
    return settings


def check_authentication(settings: Settings) -> None:
    """Stops a server that others can reach from running open because a secret never arrived."""
    if settings.authenticates or not settings.exposed:
        return
    for variable in settings.empty_variables():
        if variable.name.upper() in AUTHENTICATION:
            raise OperatorError(
                f"Bad setting {variable.name}, in {variable.origin}: it is empty, and other machines can reach "
                "this server. Set MCP_HUB_TOKENS or MCP_HUB_OIDC_ISSUER, or remove both to serve with no "
                "authentication."
            )


def _from_file(in_file: list[Variable], in_environment: list[Variable]) -> dict[str, str]:
    """The settings in `.env` that the environment does not override, as keywords for `Settings`."""
    overridden = {variable.name.upper() for variable in in_environment if variable.value}
    defined = {variable.name for variable in (*in_file, *in_environment) if variable.value}
    given = {}
    for variable in in_file:
        name = variable.name.upper()
        if name not in VARIABLES or name in overridden:
            continue
        if name in PROTECTIONS and not defined.issuperset(variable.required_references):
            raise OperatorError(
                f"Bad setting {name}, in {variable.origin}: a ${{NAME}} in it refers to a variable that is not set."
            )
        if variable.value:
            given[_keyword(VARIABLES[name])] = variable.value
    return given


def _keyword(field: str) -> str:
    return str(Settings.model_fields[field].validation_alias or field)
