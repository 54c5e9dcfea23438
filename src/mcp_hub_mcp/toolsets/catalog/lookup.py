"""The arguments that tools share (`server_id`, `name`, `client`, `os`), and a lookup's outcomes other than `found`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mcp_hub_mcp.install.clients import CLIENTS, System, client_called
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import inline, shortened
from mcp_hub_mcp.toolkit import Arguments, Result
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, Mention
from mcp_hub_mcp.trust.model import Server, ServerDetails
from mcp_hub_mcp.usecases import resolve
from mcp_hub_mcp.usecases.services import Services

_MAX_CANDIDATES = 20

_SYSTEM_NAMES = {"mac": "macos", "darwin": "macos", "osx": "macos", "win32": "windows", "win": "windows"}


class ServerArguments(Arguments):
    """Which server a call is about."""

    aliases: ClassVar[Mapping[str, str]] = {"id": "server_id", "serverId": "server_id", "server_name": "name"}

    server_id: int | None = Field(None, ge=1, lt=2**31, description="The id from a search or list")
    name: str = Field("", max_length=resolve.MAX_NAME_CHARS, description="The exact name, if there is no id")

    @property
    def wanted(self) -> int | str:
        return self.server_id or self.name

    @model_validator(mode="before")
    @classmethod
    def _move_name_out_of_id(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Accepts a registry name as `server_id`, since it is the only id that its server has."""
        server_id = given.get("server_id")
        # Azure API Center's names are numbers, far longer than any id.
        if isinstance(server_id, str) and ("/" in server_id or re.fullmatch(r"\d{15,}", server_id)):
            return given | {"server_id": None, "name": server_id}
        return given

    @model_validator(mode="before")
    @classmethod
    def _ignore_zero_id(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A model that must fill in every field sends 0 beside the name."""
        if given.get("server_id") == 0 and given.get("name"):
            return given | {"server_id": None}
        return given

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        """Requires an id or a name. A subclass with other ways to name a server overrides it."""
        if self.server_id is None and not self.name.strip():
            raise ValueError(Message("argument.no_server"))
        return self


class UnapprovedResult(Result):
    """The server exists, but only its status may be shown."""

    outcome: Literal["unapproved"]
    id: int | None = None
    status: str

    def render(self) -> str:
        return str(Message("result.unapproved", id=self.id, status=inline(self.status)))


class Candidate(Mention):
    description: str


class AmbiguousResult(Result):
    """Several servers have the name, and the caller must choose."""

    outcome: Literal["ambiguous"]
    candidates: tuple[Candidate, ...]

    def render(self) -> str:
        items = "\n".join(it.item(f'"{inline(it.description)}"') for it in self.candidates)
        return f"{Message('result.ambiguous')}\n\n{items}\n\n{UNTRUSTED}"


async def look_up(
    services: Services, wanted: int | str
) -> ServerDetails | UnapprovedResult | AmbiguousResult:
    """An approved server, or the result to give instead."""
    found = await resolve.resolve(services, wanted)
    if isinstance(found, resolve.Ambiguous):
        return _ambiguous(found.candidates)
    if isinstance(found, resolve.Unapproved):
        return UnapprovedResult(outcome="unapproved", id=found.id, status=found.status, notices=found.notices)
    return found


def _ambiguous(servers: list[Server]) -> AmbiguousResult:
    candidates = tuple(
        Candidate.of(server, description=shortened(server.description, 200))
        for server in servers[:_MAX_CANDIDATES]
    )
    cut = Message("result.candidates_cut", shown=_MAX_CANDIDATES, total=len(servers))
    return AmbiguousResult(
        outcome="ambiguous", candidates=candidates, notices=(cut,) if len(servers) > _MAX_CANDIDATES else ()
    )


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
