"""The `client` and `os` arguments, which the tools that write and check configs share."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from mcp_hub_mcp.install.clients import CLIENTS, System, client_called
from mcp_hub_mcp.messages import Message

_SYSTEM_NAMES = {"mac": "macos", "darwin": "macos", "osx": "macos", "win32": "windows", "win": "windows"}


def _client_id(name: str | None) -> str:
    if client := client_called(name or ""):
        return client.id
    raise ValueError(Message("argument.not_one_of", known=", ".join(CLIENTS)))


ClientArgument = Annotated[
    str | None,
    AfterValidator(_client_id),
    Field(description="Default: the calling client", json_schema_extra={"enum": list(CLIENTS)}),
]
SystemArgument = Annotated[System | None, BeforeValidator(lambda value: _SYSTEM_NAMES.get(str(value), value))]
