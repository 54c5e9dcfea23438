"""The list_catalog_changes tool: what is new in the catalog."""

from pydantic import Field, field_validator

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.text import counted, read_moment
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolsets.catalog.evidence import ChangeItem
from mcp_hub_mcp.toolsets.catalog.summary import NamedServer, next_offset, page_text
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.usecases.visibility import visible_changes


class ChangesArguments(Arguments):
    since: str = Field("", max_length=40, description="An ISO date or time, or an age such as 7d")
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0)

    @field_validator("since")
    @classmethod
    def _is_a_moment(cls, since: str) -> str:
        try:
            read_moment(since)
        except ValueError:
            raise ValueError(Message("argument.not_a_moment")) from None
        return since


class ServerChange(ChangeItem, NamedServer):
    pass


class ListedChanges(Result):
    changes: tuple[ServerChange, ...]
    total: int
    next_offset: int | None

    def render(self) -> str:
        heading = (
            f"{counted(self.total, 'change')}, dated when we noticed them." if self.total else "No changes."
        )
        return page_text(heading, [change.line(change.label) for change in self.changes], self.next_offset)


@tool(
    "Catalog changes",
    "What's new in the catalog, newest first: servers added or withdrawn, announcements, "
    "changed addresses or commands, tools added or removed.",
)
async def list_catalog_changes(
    services: Services, arguments: ChangesArguments, caller: Caller
) -> ListedChanges:
    changes, notices = await services.catalog.changes(read_moment(arguments.since))
    changes = visible_changes(services, caller, changes)
    page = [
        ServerChange.of(change, id=change.server_id, name=change.server_name)
        for change in changes[arguments.offset : arguments.offset + arguments.limit]
    ]

    def page_of(count: int) -> ListedChanges:
        following = next_offset(arguments.offset, count, len(changes))
        return ListedChanges(
            changes=tuple(page[:count]), total=len(changes), next_offset=following, notices=notices
        )

    return fit(page_of, len(page))
