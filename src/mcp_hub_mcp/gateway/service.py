"""The gateway as its tools see it: list a server's live tools, call one, and read on in a long result."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self

import httpx2

from mcp_hub_mcp.access.audit import AuditTrail, Entry
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.gateway.availability import Availability
from mcp_hub_mcp.gateway.call import Call
from mcp_hub_mcp.gateway.content import is_error
from mcp_hub_mcp.gateway.credentials import Credentials, CredentialsNeededError
from mcp_hub_mcp.gateway.deadline import Deadline
from mcp_hub_mcp.gateway.errors import DeadlineError
from mcp_hub_mcp.gateway.handshake import try_handshake
from mcp_hub_mcp.gateway.limits import CallLimits
from mcp_hub_mcp.gateway.pool import IDLE_SECONDS, Pool, PooledSession, ToolList
from mcp_hub_mcp.gateway.records import CallRecord
from mcp_hub_mcp.gateway.repeats import Repeats, digest_of
from mcp_hub_mcp.gateway.results import Answer, Origin, Results
from mcp_hub_mcp.gateway.routes import launch_to_call
from mcp_hub_mcp.gateway.rules import Rules
from mcp_hub_mcp.gateway.stored_pages import StoredPages
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.gateway.upstream.errors import SessionLostError
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.outbound import OutboundPolicy
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.toolkit.relayed import Relayed
from mcp_hub_mcp.trust.decision import label_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.pins.definitions import is_plain_name
from mcp_hub_mcp.trust.pins.service import Pins
from mcp_hub_mcp.trust.service import AssessedCatalog
from mcp_hub_mcp.trust.verification.verifier import Verifier

# How old a list of tools may be when a call is judged by it. Calls in quick succession share one.
TOOL_LIST_SECONDS = 2
_TIDY_SECONDS = 60
_GOODBYE_SECONDS = 1  # at shutdown, for ending the sessions


def require_authentication(settings: Settings) -> None:
    """Refuses to listen where strangers could call listed servers, or where nobody has said who may call which."""
    if settings.exposed and not settings.authenticates:
        raise OperatorError("gateway.needs_authentication")
    if settings.exposed and not settings.access_file:
        raise OperatorError("access.needs_file")


class Gateway:
    """Calls the catalog's remote servers. `transport` must be the one that `policy` guards."""

    def __init__(
        self,
        catalog: AssessedCatalog,
        pins: Pins,
        store: Store,
        policy: OutboundPolicy,
        transport: httpx2.AsyncBaseTransport,
        credentials: Credentials,
        verifier: Verifier | None,
        access: Access,
        audit: AuditTrail,
        settings: Settings,
    ) -> None:
        self._background = Background()
        self._catalog = catalog
        self._store = store
        self.rules = Rules(settings, access)
        self._audit = audit
        self._stored_pages = StoredPages(store)
        self._repeats = Repeats(store)
        self.results = Results(self._stored_pages)
        self.availability = Availability(policy, credentials, verifier, access, self._background)
        self._policy = policy
        self.credentials = credentials
        self.handshake = partial(try_handshake, transport, self._background)
        self._seconds = settings.gateway_seconds
        self._limits = CallLimits()
        self._pool = Pool(transport, pins, self._background)

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        self._background.keep_running("tidying the gateway", self._keep_tidy)
        self._background.keep_running("resealing credentials", self.credentials.keep_resealing)
        self._background.keep_running("following the pins", self._pool.pins.keep_in_step)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._pool.close(_GOODBYE_SECONDS)
        await self._background.__aexit__()

    def end_sessions_of(self, owners: Collection[str]) -> None:
        self._pool.close_those_of(owners)

    async def launch_of(self, server: Server) -> Launch:
        """The launch at which a server is called. Raises an `ExpectedError` that says why there is none."""
        return launch_to_call(await self._catalog.with_decision(server), self._policy)

    def start_deadline(self) -> Deadline:
        """The deadline of a request that has just come. All its steps share it."""
        return Deadline(self._seconds, self._store)

    def require_permitted(self, event: str, caller: Caller, server: Server, tool: str | None = None) -> None:
        """For a request that forwards no call. A refusal goes in the audit trail as `event`."""
        try:
            self.rules.require_permitted(caller, server, tool)
        except ExpectedError as error:
            name = _recordable(tool) if tool else ""
            self._audit.note(
                Entry.now(event, caller, server.handle, name, error.outcome, server_name=server.name)
            )
            raise

    async def list_tools(self, server: Server, caller: Caller, deadline: Deadline) -> ToolList:
        """The tools that a server offers this caller now, as far as they may use them."""
        self.require_permitted("list_tools", caller, server)
        now = time.monotonic()
        try:
            async with deadline.covering(lambda: _late(deadline, Delivery())):
                server = await self._catalog.with_decision(server)
                launch = launch_to_call(server, self._policy)
                async with self._connection(server, caller) as connection:
                    access = await self.credentials.access_for(caller.owner, server, launch)
                    tool_list = await connection.tool_list(launch, access, since=now)
        except UpstreamError as error:
            self.availability.note_failure(server, caller.owner, was_sent=False)
            error.add_context("gateway.listing_failed", server=label_of(server))
            raise
        self.availability.note_answer(server, caller.owner)
        return self.rules.permitted(caller, server, tool_list)

    async def call(self, call: Call, caller: Caller, deadline: Deadline) -> Relayed:
        """Forwards a call, and gives the first page of its result."""
        title = f"The result of {call.tool} from the server {label_of(call.server)}"
        origin = Origin(call.server.ref, call.tool)
        async with self.forwarded(call, caller, deadline) as answer:
            return await self.results.first_page(title, answer, caller.owner, origin, deadline)

    @asynccontextmanager
    async def forwarded(self, call: Call, caller: Caller, deadline: Deadline) -> AsyncIterator[Answer]:
        """The one path of a call, which yields the server's whole answer. An error says if the tool may have run.

        A large answer counts against the limit on memory until the block ends.
        """
        delivery = Delivery(caller.progress if caller.wants_progress else None)
        with delivery.memory:
            try:
                result = await self._recorded(call, caller, deadline, delivery)
            except UpstreamError as error:
                if delivery.said is None:
                    raise
                answer = Answer(delivery.said, delivery.size, (*delivery.notices, error.message), True)
            else:
                answer = Answer(result, delivery.size, tuple(delivery.notices), is_error(result))
            if not answer.is_error:  # an error may be the server's refusal of the credentials
                await self.credentials.note_success(caller.owner, call.server)
            yield answer

    async def _recorded(
        self, call: Call, caller: Caller, deadline: Deadline, delivery: Delivery
    ) -> dict[str, Any]:
        record = CallRecord(caller, call.server, _recordable(call.tool), delivery)
        try:
            self.rules.require_permitted(caller, call.server, call.tool)
            if caller.request_key and not call.read_only:
                result = await self._forward_unless_repeated(call, caller, deadline, record)
            else:
                result = await self._forward(call, caller, deadline, record)
            record.outcome = "tool_error" if is_error(result) else "ok"
            self.availability.note_answer(call.server, caller.owner)
        except ExpectedError as error:
            record.outcome = error.outcome
            if isinstance(error, UpstreamError):
                self.availability.note_failure(call.server, caller.owner, was_sent=record.was_sent)
            if record.was_sent or isinstance(error, UpstreamError | OperatorError):
                error.add_context(
                    "gateway.call_failed", server=label_of(call.server), fate=_fate(call, record)
                )
            raise
        except Exception:
            record.outcome = "internal_error"
            raise
        finally:
            record.write(self._audit)
        return result

    @asynccontextmanager
    async def _connection(self, server: Server, caller: Caller) -> AsyncIterator[PooledSession]:
        """The caller's connection to a server, once there is a place for one more call."""
        try:
            async with self._limits.place(caller.owner, server.ref):
                with self._pool.connection(caller.owner, server.ref) as connection:
                    yield connection
        except CredentialsNeededError as error:
            await self.credentials.note_refusal(caller.owner, server, error)
            raise

    async def _forward_unless_repeated(
        self, call: Call, caller: Caller, deadline: Deadline, record: CallRecord
    ) -> dict[str, Any]:
        digest = digest_of(caller, call.server.ref, call.tool, call.arguments)
        async with deadline.covering(deadline.store_error):
            await self._repeats.claim(digest)
        try:
            return await self._forward(call, caller, deadline, record)
        except ExpectedError:
            if not record.was_sent:
                deadline.allow_last_step()
                with suppress(ExpectedError):  # the caller must hear of the first failure
                    async with deadline.covering(deadline.store_error):
                        await self._repeats.release(digest)
            raise

    async def _forward(
        self, call: Call, caller: Caller, deadline: Deadline, record: CallRecord
    ) -> dict[str, Any]:
        async with deadline.covering(lambda: _late(deadline, record.delivery)):
            # A server that was found before the history had been read does not have its blocks yet.
            if (server := await self._catalog.with_decision(call.server)) is not call.server:
                call = replace(call, server=server)
            launch = launch_to_call(server, self._policy)
            record.has_route = True
            async with self._connection(call.server, caller) as connection:
                try:
                    return await self._attempt(call, caller, launch, connection, record)
                except SessionLostError:  # so the tool did not run. The new session's tools are judged anew
                    return await self._attempt(call, caller, launch, connection, record)

    async def _attempt(
        self, call: Call, caller: Caller, launch: Launch, connection: PooledSession, record: CallRecord
    ) -> dict[str, Any]:
        now = time.monotonic()
        access = await self.credentials.access_for(caller.owner, call.server, launch)
        tool_list = await connection.tool_list(launch, access, since=now - TOOL_LIST_SECONDS)
        if call.tool not in tool_list.tools or call.tool in tool_list.held:  # a refusal rests on the present
            tool_list = await connection.tool_list(launch, access, since=now)
        if call.tool in tool_list.tools:
            record.tool = call.tool
        tool = self.rules.accepted_tool(caller, call.server, tool_list, call.tool)
        self.rules.check_call(call.server, tool, call.arguments, read_only=call.read_only)
        return await tool_list.session.call_tool(tool, call.arguments, record.delivery)

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            self._pool.close_idle(IDLE_SECONDS)
            with suppress(ExpectedError):  # the store's faults reach those who call
                await self._stored_pages.drop_expired()
                await self._repeats.drop_expired()


def _recordable(tool: str) -> str:
    """An odd name is a caller's own text, which stays out of the records unless the server is seen to have it."""
    return tool if is_plain_name(tool) else "unknown"


def _late(deadline: Deadline, delivery: Delivery) -> ExpectedError:
    """What the time went on."""
    if not delivery.may_have_run:
        return deadline.unless_the_store(DeadlineError("gateway.deadline", seconds=deadline.seconds))
    code = "gateway.deadline_after_202" if delivery.is_awaited_on_stream else "gateway.deadline"
    return DeadlineError(code, seconds=deadline.seconds)


def _fate(call: Call, record: CallRecord) -> Message:
    """What a caller must know before trying again."""
    if not record.was_sent:
        return Message("gateway.did_not_run")
    return Message("gateway.not_sent_again" if call.read_only else "gateway.may_have_run")
