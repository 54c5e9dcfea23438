"""What the gateway's tools share: the arguments of a call, its path, and the answer for a server that is not remote."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator
from pydantic_core import from_json

from mcp_hub_mcp.catalog.model import Server, ServerDetails
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.gateway.errors import NotRemoteError, label_of
from mcp_hub_mcp.install import client_called
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.toolkit.relayed import Relayed
from mcp_hub_mcp.toolsets.catalog.get_install_config import InstallArguments, get_install_config
from mcp_hub_mcp.toolsets.catalog.lookup import ServerArguments, look_up
from mcp_hub_mcp.trust.pins.definitions import MAX_NAME_CHARS
from mcp_hub_mcp.trust.view import folded

if TYPE_CHECKING:
    from mcp_hub_mcp.gateway.service import Gateway


class CallArguments(ServerArguments):
    aliases: ClassVar[Mapping[str, str]] = {
        **ServerArguments.aliases,
        "tool_name": "tool",
        "args": "arguments",
    }

    tool: str = Field("", max_length=MAX_NAME_CHARS, description="The tool's name, from get_server_tools")
    arguments: dict[str, Any] = Field(default_factory=dict, description="As the tool's input schema asks")
    continuation: str = Field("", max_length=100, description="From a result that was cut, to read on")

    @field_validator("arguments", mode="before")
    @classmethod
    def _read_json(cls, arguments: Any) -> Any:
        """Models send the object as a string too."""
        if not isinstance(arguments, str):
            return arguments
        try:
            return from_json(arguments, allow_inf_nan=False)
        except ValueError:
            raise ValueError("it should be a JSON object") from None

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        if self.continuation:
            return self
        if self.server_id is None and not self.name.strip():
            raise ValueError("Missing argument server_id or name. search_mcp_servers finds both")
        if not self.tool:
            raise ValueError("Missing argument tool. get_server_tools lists the server's tools")
        return self

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> tuple[Self, list[str]]:
        """Refuses an unknown argument. It is probably meant for the tool, which would run without it."""
        arguments, unknown = super().read(given)
        if unknown:
            raise CallerError(
                f"Unknown argument {unknown[0][:80]!r}, so nothing was run. The tool's own arguments go inside "
                f"`arguments`. This tool takes: {', '.join(cls.model_fields)}."
            )
        return arguments, unknown


async def forward(gateway: Gateway, arguments: CallArguments, caller: Caller, *, read_only: bool) -> Relayed:
    """Runs a listed server's tool or, given a continuation, runs nothing and reads on."""
    if arguments.continuation:
        return await gateway.results.later_page(arguments.continuation, caller.owner)
    found = await look_up(gateway.catalog, arguments)
    if not isinstance(found, ServerDetails):
        raise CallerError(found.text)
    # A user who is asked to allow the call goes by the name, so the id must not lead elsewhere.
    if arguments.server_id and folded(arguments.name) not in ("", folded(found.server.name)):
        raise CallerError(
            f"server_id is that of {label_of(found.server)}, and name is another, so nothing was run. "
            "Give only one of the two."
        )
    try:
        return await gateway.call(
            found.server, arguments.tool, arguments.arguments, caller, read_only=read_only
        )
    except NotRemoteError as error:
        raise await with_install_config(error, gateway, found.server, caller) from None


async def with_install_config(
    error: NotRemoteError, gateway: Gateway, server: Server, caller: Caller
) -> CallerError:
    """The refusal to call a server that its users run themselves, with the config that they need for that."""
    client = client_called(caller.client)
    wanted = {"server_id": server.id, "name": server.name, "client": client.id if client else "generic"}
    config = await get_install_config.handler(gateway.catalog, InstallArguments.read(wanted)[0], caller)
    return CallerError(f"{error} The user can install it instead.\n\n{config.text}")
