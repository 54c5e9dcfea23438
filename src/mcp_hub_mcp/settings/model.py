"""Every setting, with its type and default, and the rules that hold between settings."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    Field,
    FilePath,
    PrivateAttr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from mcp_hub_mcp import NAME
from mcp_hub_mcp.settings import fields
from mcp_hub_mcp.settings.env_file import Variable
from mcp_hub_mcp.urls import is_loopback, parse_url

PREFIX = "MCP_HUB_"
AUTHENTICATION_VARIABLES = ("MCP_HUB_TOKENS", "MCP_HUB_OIDC_ISSUER")
# The settings without which the server is less safe.
SECURITY_VARIABLES = (
    *AUTHENTICATION_VARIABLES,
    "MCP_HUB_OIDC_SCOPES",
    "MCP_HUB_TLS_CERT_FILE",
    "MCP_HUB_ALLOWED_HOSTS",
)


class Settings(BaseSettings):
    """The configuration. A field's variable is `MCP_HUB_` and its name in capitals, unless it has an alias."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="ignore")
    _variables: tuple[Variable, ...] = PrivateAttr(())

    toolsets: fields.Toolsets = ("catalog",)
    cache_dir: fields.Folder = platformdirs.user_cache_path(NAME, appauthor=False)
    embedding_model: Annotated[str | None, fields.NoneTurnsOff] = (
        "ibm-granite/granite-embedding-107m-multilingual"
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], fields.AnyCase] = "info"
    log_format: Annotated[Literal["text", "json"], fields.AnyCase] = "text"

    # Upstreams
    url: Annotated[fields.Url | None, fields.NoneTurnsOff] = "http://localhost:8000"
    web_url: fields.Url | None = None
    api_token: fields.Token | None = None
    registry_url: Annotated[fields.Url | None, fields.HttpsByDefault, fields.NoneTurnsOff] = None
    registry_token: fields.Token | None = None
    refresh_seconds: fields.PositiveSeconds = 300
    timeout_seconds: fields.PositiveSeconds = 8
    ca_file: FilePath | None = None
    verify_tls: bool = True

    # On a user's machine: the company's deployment, which commands then ask in place of the Hub
    server_url: fields.Url | None = None
    server_client_id: str | None = None

    # The catalog's own data, and what it does besides answering
    catalog_dir: fields.Folder = Field(
        platformdirs.user_data_path(NAME, appauthor=False), validation_alias="MCP_HUB_DATA_DIR"
    )
    connect_hosts: fields.HostRules = ()
    usage: bool = False
    usage_days: int = Field(90, ge=1, le=3650)
    serve_registry: bool = False

    # Listening
    host: fields.Host = Field("127.0.0.1", validation_alias="HOST")
    port: int = Field(10004, ge=0, le=65535, validation_alias="PORT")
    public_url: fields.PublicUrl | None = None
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    allowed_hosts: fields.Names = ()
    allowed_origins: fields.Names = ()
    trusted_proxies: fields.IpNetworks = ("127.0.0.1", "::1")
    rate_limit: int = Field(30_000, ge=0)
    max_streams: int = Field(10_000, ge=1)
    drain_seconds: fields.Seconds = 1
    grace_seconds: fields.Seconds = 15
    redis_url: fields.RedisUrl | None = None

    # Authentication
    tokens: fields.NamedTokens = ()
    oidc_issuer: fields.IssuerUrl | None = None
    oidc_token_issuers: fields.Names = ()
    oidc_audience: fields.Phrases = ()
    oidc_scopes: fields.Names = ()
    oidc_roles: fields.Phrases = ()
    oidc_subject_claims: fields.Names = ("sub",)
    oidc_client_id: str | None = None
    oidc_client_secret: fields.Token | None = None
    oidc_group_claims: fields.Names = ("groups", "roles")
    secret_key: fields.SecretKey | None = None
    old_secret_key: fields.SecretKey | None = None

    # Governance
    access_file: fields.Folder | None = None
    admins: fields.Subjects = ()
    webhook_url: fields.SecretUrl | None = None
    webhook_secret: fields.SigningSecret | None = None
    audit_days: int = Field(90, ge=0, le=3650)

    # Gateway
    gateway_writes: bool = True
    gateway_read_only_tools: fields.ToolsOfServers = ()
    gateway_seconds: fields.PositiveSeconds = 50  # many clients give up on a call at 60
    oauth_clients_file: FilePath | None = None

    # Memory
    memory_dir: fields.Folder = Field(
        platformdirs.user_data_path(NAME, appauthor=False), validation_alias="RAG_CONTEXT_DATA_DIR"
    )
    database_url: fields.DatabaseUrl | None = None
    memory_shared: bool = False
    memory_cache_mb: int = Field(512, ge=1)

    # Documents
    data_dir: fields.Folder = Field(Path("data"), validation_alias="DATA_DIR")

    # Agent
    openai_api_key: fields.Token | None = Field(None, validation_alias="OPENAI_API_KEY")
    openai_base_url: fields.UrlWithQuery = Field(
        "https://api.openai.com/v1", validation_alias="OPENAI_BASE_URL"
    )
    llm_model: str = Field("gpt-4o-mini", validation_alias="LLM_MODEL")
    agent_steps: int = Field(8, ge=2, le=50)
    agent_seconds: fields.PositiveSeconds = 50  # many clients give up on a call at 60
    agent_extra_body: fields.ExtraBody = {}

    @field_validator("openai_api_key", "openai_base_url", mode="wrap")
    @classmethod
    def _ignore_unless_the_agent_is_on(
        cls, value: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        """These are often set for other programs, and must not stop a server that has no use for them."""
        if "agent" in info.data.get("toolsets", ()):
            return read(value)
        return cls.model_fields[str(info.field_name)].default

    @property
    def variables(self) -> tuple[Variable, ...]:
        """All that `load_settings` found in `.env` and the environment, settings or not."""
        return self._variables

    def empty_variables(self) -> list[Variable]:
        """The variables that name a setting but leave it unset, as `NAME=$(cat missing-file)` does."""
        unset = {name for name, field in VARIABLES.items() if field not in self.model_fields_set}
        return [variable for variable in self._variables if variable.name.upper() in unset]

    @property
    def authenticates(self) -> bool:
        """Whether callers over HTTP need credentials."""
        return bool(self.tokens or self.oidc_issuer)

    @property
    def exposed(self) -> bool:
        """Whether other machines can call us, directly or through a proxy."""
        hosts = (self.host, parse_url(self.public_url or "").hostname, *self.allowed_hosts)
        return not all(is_loopback(host) for host in hosts if host)

    @property
    def prefix(self) -> str:
        """The path under which a proxy publishes the server, such as `/mcp-hub`. Empty if there is none."""
        return parse_url(self.public_url or "").path

    @model_validator(mode="after")
    def _let_shutdown_wait_for_long_calls(self) -> Self:
        if "grace_seconds" not in self.model_fields_set:
            deadlines = {"agent": self.agent_seconds, "gateway": self.gateway_seconds}
            needed = [seconds + 5 for toolset, seconds in deadlines.items() if toolset in self.toolsets]
            self.grace_seconds = max([self.grace_seconds, *needed])
            self.model_fields_set.remove("grace_seconds")  # it is still a default, and not the operator's
        return self

    @model_validator(mode="after")
    def _check_dependent_settings(self) -> Self:
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("MCP_HUB_TLS_KEY_FILE needs MCP_HUB_TLS_CERT_FILE")
        for field in sorted(self.model_fields_set):
            if field.startswith("oidc_") and getattr(self, field) and not self.oidc_issuer:
                raise ValueError(f"{PREFIX}{field.upper()} needs MCP_HUB_OIDC_ISSUER")
        if self.webhook_secret and not self.webhook_url:
            raise ValueError("MCP_HUB_WEBHOOK_SECRET needs MCP_HUB_WEBHOOK_URL")
        if self.oidc_roles and not self.oidc_scopes:
            raise ValueError("MCP_HUB_OIDC_ROLES needs MCP_HUB_OIDC_SCOPES, for which its roles stand in")
        if self.oidc_issuer and not self.public_url:
            raise ValueError("MCP_HUB_OIDC_ISSUER needs MCP_HUB_PUBLIC_URL, the resource that tokens are for")
        return self


# The name of each setting's variable, mapped to the name of its field.
VARIABLES = {
    str(field.validation_alias or PREFIX + name.upper()): name
    for name, field in Settings.model_fields.items()
}
