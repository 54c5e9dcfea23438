"""What the tools that take `server_id` or `name` share: the arguments, and the outcomes other than `found`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from mcp_hub_mcp.toolkit import Arguments, Result
from mcp_hub_mcp.toolkit.text import inline, shortened
from mcp_hub_mcp.toolsets.catalog.summary import UNTRUSTED, Named

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.details import Entry
    from mcp_hub_mcp.catalog.service import Catalog

_MOST_CANDIDATES = 20


class ServerArguments(Arguments):
    aliases: ClassVar[Mapping[str, str]] = {"id": "server_id", "serverId": "server_id", "server_name": "name"}

    server_id: int | None = Field(None, ge=1, lt=2**31, description="The id from a search or list")
    name: str = Field("", max_length=300, description="The exact name, if there is no id")

    @staticmethod
    def of(key: str) -> ServerArguments:
        """For an id or a name in one string."""
        is_id = key.isascii() and key.isdecimal() and len(key) < 10 and int(key) > 0
        return ServerArguments(server_id=int(key)) if is_id else ServerArguments(name=key)

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A registry name is the only id its server has, and a model that must fill in every field sends 0."""
        server_id = given.get("server_id")
        # Azure API Center's names are numbers, far longer than any id.
        if isinstance(server_id, str) and ("/" in server_id or re.fullmatch(r"\d{15,}", server_id)):
            return given | {"server_id": None, "name": server_id}
        return given | {"server_id": None} if server_id == 0 and given.get("name") else given

    @model_validator(mode="after")
    def _names_a_server(self) -> Self:
        if self.server_id is None and not self.name.strip():
            raise ValueError("Missing argument server_id or name. search_mcp_servers finds both")
        return self


class Unapproved(Result):
    outcome: Literal["unapproved"]
    id: int | None = None
    status: str

    def render(self) -> str:
        return (
            f"Server {self.id} is not approved: its status is {inline(self.status)}. Nothing more is shown for it. "
            "Use search_mcp_servers to find an approved one."
        )


class Candidate(Named):
    description: str


class Ambiguous(Result):
    outcome: Literal["ambiguous"]
    candidates: tuple[Candidate, ...]

    def render(self) -> str:
        items = "\n".join(f'- {item.label}: "{inline(item.description)}"' for item in self.candidates)
        problem = "Several servers have that name. Call again with the server_id or exact name of one."
        return f"{problem}\n\n{items}\n\n{UNTRUSTED}"


async def look_up(catalog: Catalog, arguments: ServerArguments) -> Entry | Unapproved | Ambiguous:
    """An approved server, or the result to give instead."""
    found = await (
        catalog.by_id(arguments.server_id) if arguments.server_id else catalog.by_name(arguments.name)
    )
    if isinstance(found, list):
        candidates = [
            Candidate(id=server.id, name=server.name, description=shortened(server.description, 200))
            for server in found[:_MOST_CANDIDATES]
        ]
        cut = f"Only {_MOST_CANDIDATES} of {len(found)} are shown; search_mcp_servers pages through them all."
        return Ambiguous(
            outcome="ambiguous", candidates=tuple(candidates), notices=(cut,) * (len(found) > len(candidates))
        )
    if not found.server.approved:
        return Unapproved(
            outcome="unapproved", id=found.server.id, status=found.server.status, notices=found.notices
        )
    return found
