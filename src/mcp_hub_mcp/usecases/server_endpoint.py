"""What a listed server's own URL offers a caller, and a call there. All of it is the gateway's work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.access.rules import whom_to_ask
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.gateway.call import Call
from mcp_hub_mcp.gateway.content import Content, read_content
from mcp_hub_mcp.gateway.credentials import CredentialsNeededError
from mcp_hub_mcp.gateway.deadline import Deadline
from mcp_hub_mcp.gateway.pool import ToolList
from mcp_hub_mcp.gateway.results import Answer
from mcp_hub_mcp.gateway.service import Gateway
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import visible
from mcp_hub_mcp.runtime.json_limits import read_object
from mcp_hub_mcp.text import counted
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.toolkit.relayed import text_block
from mcp_hub_mcp.trust.decision import block_notice, label_of, who_can_approve
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.pins.definitions import MAX_NAME_CHARS, Definition, visible_json
from mcp_hub_mcp.usecases.resolve import resolve_approved
from mcp_hub_mcp.usecases.services import Services

CONNECT_TOOL = "connect"  # ours, and the only tool of a user who has yet to give the server their credentials

Render = Callable[[Content, bool], dict[str, Any]]  # makes the reply from a result and whether it is an error


@dataclass(frozen=True, slots=True)
class Offer:
    """The tools, as `tools/list` has them, and the instructions. Nothing that a model reads here is unpinned."""

    tools: list[dict[str, Any]]
    instructions: str = ""


class ServerEndpoints:
    """Each server is named by its `handle`. Every method raises an `ExpectedError` that says why it cannot be used."""

    def __init__(self, services: Services, gateway: Gateway) -> None:
        self._services = services
        self._gateway = gateway

    async def offer(self, handle: str, caller: Caller) -> Offer:
        gateway = self._gateway
        deadline = gateway.start_deadline()
        server = await self._server(handle, deadline)
        try:
            tool_list = await gateway.list_tools(server, caller, deadline)
        except CredentialsNeededError as error:
            return _way_to_connect(error)
        marked = [
            (tool, gateway.rules.is_read_only(server, tool))
            for name, tool in tool_list.tools.items()
            if name not in tool_list.held
        ]
        tools = [
            _listed(tool, read_only) for tool, read_only in marked if read_only or gateway.rules.allows_writes
        ]
        if not tools and (
            reasons := tuple(_why_tools_are_left_out(server, tool_list, has_usable=bool(marked)))
        ):
            raise CallerError("endpoint.no_tools", server=label_of(server), reasons=reasons)
        return Offer(tools, visible(tool_list.instructions.description) if tool_list.instructions else "")

    async def call(
        self, handle: str, tool: str, arguments: dict[str, Any], caller: Caller, render: Render
    ) -> dict[str, Any]:
        """The server's whole result. A notice of ours, which is rare, comes after it.

        A large one is rendered in a thread, and while it still counts against the limit on memory.
        """
        gateway = self._gateway
        deadline = gateway.start_deadline()
        server = await self._server(handle, deadline)
        try:
            call = Call(
                server, tool[: MAX_NAME_CHARS + 1], read_object(arguments), not gateway.rules.allows_writes
            )
        except ValueError as error:
            raise CallerError("endpoint.bad_arguments", reason=str(error)) from None
        if tool == CONNECT_TOOL and (reply := await self._connect(server, caller, deadline)):
            return render(Content([text_block(str(reply))]), False)
        async with gateway.forwarded(call, caller, deadline) as answer:
            return await answer.worked_on(lambda: render(_with_notices(answer), answer.is_error), deadline)

    async def _connect(self, server: Server, caller: Caller, deadline: Deadline) -> Message | None:
        """What our own tool answers. None if the server has a tool of that name."""
        try:
            tool_list = await self._gateway.list_tools(server, caller, deadline)
        except CredentialsNeededError as error:
            return error.message
        is_the_servers = CONNECT_TOOL in tool_list.tools or CONNECT_TOOL in tool_list.left_out
        return None if is_the_servers else Message("endpoint.connected")

    async def _server(self, handle: str, deadline: Deadline) -> Server:
        async with deadline.finding_the_server():
            server = (await resolve_approved(self._services, handle)).server
        if server.handle != handle:  # a Hub server's name could later be another owner's
            raise CallerError("endpoint.use_the_id", handle=server.handle)
        return server


def _with_notices(answer: Answer) -> Content:
    content = read_content(answer.result)
    content.blocks.extend(text_block(str(Message("endpoint.notice", notice=it))) for it in answer.notices)
    return content


def _listed(tool: Definition, read_only: bool) -> dict[str, Any]:
    """A title, icons and `_meta` are not pinned, and so are left out."""
    listed = {
        "name": tool.name,
        "description": visible(tool.description),
        "inputSchema": visible_json(tool.input_schema),
        "annotations": {**tool.hints, "readOnlyHint": read_only},
    }
    return listed | {"outputSchema": visible_json(tool.output_schema)} if tool.output_schema else listed


def _why_tools_are_left_out(server: Server, tool_list: ToolList, *, has_usable: bool) -> Iterator[Message]:
    """For a list with none left. If it `has_usable` ones, they are those that may write."""
    if refusals := tool_list.refusals:
        yield Message("access.tools_left_out", count=len(refusals), ask=whom_to_ask(refusals[0]))
    yield from map(block_notice, server.blocks)
    if held := tool_list.held & tool_list.tools.keys():
        yield Message("gateway.tools_held", tools=counted(len(held), "tool"), advice=who_can_approve(server))
    if has_usable:
        yield Message("endpoint.only_read_only")


def _way_to_connect(error: ExpectedError) -> Offer:
    advice = str(Message("endpoint.connect_first", cause=error.message))
    tool = {
        "name": CONNECT_TOOL,
        "description": advice,
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": True},
    }
    return Offer([tool], advice)
