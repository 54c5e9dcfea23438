"""`MCP_HUB_OAUTH_CLIENTS_FILE`: the OAuth clients that the operator has registered by hand, and whom each serves."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from mcp.client.oauth import RegisteredClient, ServerSettings
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StrictInt,
    ValidationError,
    field_validator,
    model_validator,
)

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.urls import parse_url

_Word = Annotated[str, Field(pattern=r"^\S+$")]


class ClientEntry(BaseModel):
    """One `[[client]]`. Without a `client_id` it only makes an exception for the issuer."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    servers: list[StrictInt | _Word] = Field(min_length=1)
    issuer: _Word
    client_id: _Word | None = None
    client_secret: SecretStr | None = Field(None, min_length=1)
    auth_method: Literal["client_secret_basic", "client_secret_post"] | None = None
    scopes: list[_Word] | None = None
    resource: _Word | Literal[False] | None = None
    registration: Literal["auto", "dynamic"] = "auto"
    skip_issuer_check: bool = False

    @field_validator("servers")
    @classmethod
    def _refuse_patterns(cls, servers: list[int | str]) -> list[int | str]:
        for server in map(str, servers):
            if "*" in server or not (server.partition("@")[0].isdecimal() or "/" in server):
                # Owners edit names, and whoever can match an entry can ask users for its client's tokens.
                raise ValueError(f"{server!r} is neither a Hub id nor a registry name")
        return servers

    @field_validator("issuer")
    @classmethod
    def _require_https(cls, issuer: str) -> str:
        url = parse_url(issuer)
        if url.scheme not in ("http", "https") or not url.host or url.login or url.is_unencrypted:
            raise ValueError("it must be an https:// address")
        return issuer

    @model_validator(mode="after")
    def _check_dependent_keys(self) -> Self:
        if self.client_secret and not self.client_id:
            raise ValueError("client_secret needs client_id")
        if self.auth_method and not self.client_secret:
            raise ValueError("auth_method needs client_secret")
        if self.client_id and self.registration != "auto":
            raise ValueError("registration is only for an entry with no client_id")
        self.server_settings()  # the SDK has checks of its own
        return self

    def server_settings(self) -> ServerSettings:
        """The entry as the SDK takes it."""
        client = None
        if self.client_id:
            client = RegisteredClient(
                issuer=self.issuer,
                client_id=self.client_id,
                client_secret=self.client_secret.get_secret_value() if self.client_secret else None,
                token_endpoint_auth_method=self.auth_method,
            )
        # Entra ID takes the audience from such a scope, and refuses a `resource` that says otherwise.
        is_entra_id = any(scope.startswith("api://") for scope in self.scopes or ())
        omits_resource = self.resource is False or (self.resource is None and is_entra_id)
        omitted: dict[str, str | None] = {"resource": None} if omits_resource else {}
        return ServerSettings(
            issuer=self.issuer,
            client=client,
            client_registration=self.registration,
            scopes=self.scopes,
            resource=self.resource or None,
            authorization_params=omitted,
            token_params=omitted,
            assume_pkce_support=True,  # Entra ID has it, and does not say so in its metadata
            skip_issuer_metadata_validation=self.skip_issuer_check,
        )


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    client: list[ClientEntry] = []


def name_in_file(server_ref: str) -> str:
    """What `servers` calls a listing: `12` for `hub:12`. A later server under the same id is `12@…`."""
    return server_ref.partition(":")[2]


def read_clients(file: Path | None) -> list[ClientEntry]:
    """The file's entries. Raises `OperatorError`, which names the mistake's place and quotes no secret."""
    if file is None:
        return []
    try:
        entries = _File.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig"))).client
    except OSError as error:
        raise OperatorError("oauth.bad_file", file=file, problem=error.strerror) from None
    except UnicodeError:
        raise OperatorError("oauth.file_not_utf8", file=file) from None
    except tomllib.TOMLDecodeError as error:
        raise OperatorError("oauth.bad_file", file=file, problem=str(error)) from None
    except ValidationError as error:
        mistake = error.errors()[0]
        place = " ".join(str(part + 1) if isinstance(part, int) else part for part in mistake["loc"][:3])
        cause = mistake.get("ctx", {}).get("error") or mistake["msg"]
        raise OperatorError("oauth.bad_file", file=file, problem=f"{place}: {cause}") from None

    named: set[str] = set()
    for entry in entries:
        servers = set(map(str, entry.servers))
        if twice := named & servers:
            raise OperatorError("oauth.server_named_twice", file=file, server=min(twice))
        named |= servers
    return entries
