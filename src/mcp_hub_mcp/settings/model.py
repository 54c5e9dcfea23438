"""Every setting, with its type and default, and the rules that hold between settings."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    PrivateAttr,
    SecretStr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from mcp_hub_mcp import NAME
from mcp_hub_mcp.settings.env_file import Variable
from mcp_hub_mcp.settings.fields import (
    Folder,
    Names,
    Phrases,
    Seconds,
    Token,
    Url,
    _database_url,
    _host,
    _https_by_default,
    _issuer,
    _items,
    _named_tokens,
    _network,
    _none,
    _public_url,
    _redis_url,
    _request_fields,
    _toolsets,
    _url_with_query,
    is_loopback,
)

PREFIX = "MCP_HUB_"
AUTHENTICATION = ("MCP_HUB_TOKENS", "MCP_HUB_OIDC_ISSUER")
# The settings without which the server is less safe.
PROTECTIONS = (*AUTHENTICATION, "MCP_HUB_OIDC_SCOPES", "MCP_HUB_TLS_CERT_FILE", "MCP_HUB_ALLOWED_HOSTS")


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
