"""What a probe is given, and what it returns. A result holds no secret, not in a message's parameters either."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from mcp_hub_mcp.messages import Message

HttpTransport = Literal["streamable-http", "sse"]
Transport = Literal["stdio"] | HttpTransport


@dataclass(frozen=True, repr=False)  # any field may hold a secret
class Command:
    """A server to start and talk to over stdio. `env` is the process's whole environment, PATH included."""

    command: str
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    revision: str = ""  # of MCP, to offer in place of the latest


@dataclass(frozen=True, repr=False)
class Endpoint:
    """A server to reach over HTTP. "auto" stands for a client that tries Streamable HTTP and then SSE."""

    url: str
    transport: HttpTransport | Literal["auto"] = "auto"
    headers: Mapping[str, str] = field(default_factory=dict)
    revision: str = ""


@dataclass(frozen=True)
class ListedTool:
    """A tool as the server describes it. `read_only` is the server's own hint, or None if it gives none."""

    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    read_only: bool | None


@dataclass(frozen=True)
class Success:
    """A server that answered. `tools_complete` is false if its list was cut short; a warning says why."""

    server_name: str
    server_version: str
    protocol_version: str
    transport: Transport
    tools: tuple[ListedTool, ...]
    tools_complete: bool
    warnings: tuple[Message, ...]
    seconds: float
    null_fields: tuple[
        str, ...
    ] = ()  # those in its list of tools that are null where they should be left out


class Cause(StrEnum):
    """Why a probe failed. Scripts match on these codes, so they never change."""

    INVALID_COMMAND = "invalid_command"
    COMMAND_NOT_FOUND = "command_not_found"
    NOT_EXECUTABLE = "not_executable"
    CWD_NOT_FOUND = "cwd_not_found"
    EXITED = "exited"
    STRAY_OUTPUT = "stray_output"
    NOT_STDIO = "not_stdio"

    INVALID_URL = "invalid_url"
    INVALID_HEADER = "invalid_header"
    UNKNOWN_HOST = "unknown_host"
    CONNECTION_REFUSED = "connection_refused"
    CONNECTION_FAILED = "connection_failed"
    PROXY_ERROR = "proxy_error"
    TLS_UNTRUSTED = "tls_untrusted"
    TLS_WRONG_NAME = "tls_wrong_name"
    TLS_EXPIRED = "tls_expired"
    TLS_FAILED = "tls_failed"
    WRONG_SCHEME = "wrong_scheme"
    CREDENTIAL_MISSING = "credential_missing"
    CREDENTIAL_REFUSED = "credential_refused"
    SIGN_IN_REQUIRED = "sign_in_required"
    FORBIDDEN = "forbidden"
    WRONG_TRANSPORT = "wrong_transport"
    WRONG_PATH = "wrong_path"
    NOT_FOUND = "not_found"
    REDIRECT = "redirect"
    BAD_SSE_ENDPOINT = "bad_sse_endpoint"
    NOT_MCP = "not_mcp"
    RATE_LIMITED = "rate_limited"
    HTTP_ERROR = "http_error"
    SERVER_ERROR = "server_error"

    PROTOCOL_ERROR = "protocol_error"
    TOO_MUCH_OUTPUT = "too_much_output"
    TIMEOUT = "timeout"


@dataclass(frozen=True)
class Failure:
    """A server that did not work. `output` is the end of what its process printed, if anything."""

    cause: Cause
    message: Message
    fix: Message
    output: str = ""
    speaks_mcp: bool = False  # with `PROTOCOL_ERROR`: it did the handshake, and only its list of tools failed
