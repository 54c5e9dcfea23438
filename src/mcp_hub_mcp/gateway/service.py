"""The gateway as its tools see it: list a server's live tools, call one, and read on in a long result."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import httpx2

from mcp_hub_mcp.access.audit import AuditTrail, Entry
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.gateway.availability import Availability
from mcp_hub_mcp.gateway.credentials import Credentials, CredentialsNeededError
from mcp_hub_mcp.gateway.errors import DeadlineError
from mcp_hub_mcp.gateway.handshake import try_handshake
from mcp_hub_mcp.gateway.limits import CallLimits
from mcp_hub_mcp.gateway.pool import IDLE_SECONDS, Pool, PooledSession, ToolList
from mcp_hub_mcp.gateway.records import CallRecord
from mcp_hub_mcp.gateway.repeats import Repeats, digest_of
from mcp_hub_mcp.gateway.results import Origin, Results
from mcp_hub_mcp.gateway.routes import launch_to_call
from mcp_hub_mcp.gateway.rules import Rules
from mcp_hub_mcp.gateway.stored_pages import StoredPages
from mcp_hub_mcp.gateway.upstream.errors import NotRunError, RpcError, SessionLostError
from mcp_hub_mcp.gateway.upstream.session import Answer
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


@dataclass(frozen=True, slots=True)
class _Call:
    """A call to forward."""

    server: Server
    tool: str
    arguments: dict[str, Any]
    read_only: bool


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
        self._background.keep_running("following the pins", self._pool.pins.keep_in_step)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._pool.close(_GOODBYE_SECONDS)
        await self._background.__aexit__()

    async def launch_of(self, server: Server) -> Launch:
        """The launch at which a server is called. Raises an `ExpectedError` that says why there is none."""
        return launch_to_call(await self._catalog.with_decision(server), self._policy)

    async def list_tools(self, server: Server, caller: Caller) -> ToolList:
        """The tools that a server offers this caller now, as far as they may use them."""
        try:
            self.rules.require_permitted(caller, server)
        except ExpectedError as error:
            self._audit.note(
                Entry.now("list_tools", caller, server.handle, "", error.outcome, server_name=server.name)
            )
            raise
        launch, now = await self.launch_of(server), time.monotonic()
        try:
            async with self._connection(server, caller) as connection:
                access = await self.credentials.access_for(caller.owner, server, launch)
                tool_list = await connection.tool_list(launch, access, since=now)
        except UpstreamError as error:
            self.availability.note_failure(server, caller.owner, was_sent=False)
            error.add_context("gateway.listing_failed", server=label_of(server))
            raise
        self.availability.note_answer(server, caller.owner)
        return self.rules.permitted(caller, server, tool_list)

    async def call(
        self, server: Server, tool: str, arguments: dict[str, Any], caller: Caller, *, read_only: bool
    ) -> Relayed:
        """Forwards a call. With `read_only` any other kind of tool is refused. An error says if it may have run."""
        answer = await self._recorded(_Call(server, tool, arguments, read_only), caller)
        await self.credentials.note_success(caller.owner, server)
        title = f"The result of {tool} from the server {label_of(server)}"
        relayed = await self.results.first_page(
            title, answer.result, caller.owner, Origin(server.handle, tool)
        )
        if answer.met_a_question:
            return relayed.noting(Message("gateway.unanswered_question"))
        return relayed

    async def _recorded(self, call: _Call, caller: Caller) -> Answer:
        # An odd name is a caller's own text, which stays out of the log unless the server is seen to have it.
        record = CallRecord(caller, call.server, call.tool if is_plain_name(call.tool) else "unknown")
        try:
            self.rules.require_permitted(caller, call.server, call.tool)
            if caller.request_key and not call.read_only:
                answer = await self._forward_unless_repeated(call, caller, record)
            else:
                answer = await self._forward(call, caller, record)
            record.outcome = "tool_error" if answer.result.get("isError") is True else "ok"
            self.availability.note_answer(call.server, caller.owner)
        except Exception as error:
            record.outcome = error.outcome if isinstance(error, ExpectedError) else "internal_error"
            if isinstance(error, UpstreamError):
                self.availability.note_failure(call.server, caller.owner, was_sent=record.was_sent)
                error.add_context(
                    "gateway.call_failed", server=label_of(call.server), fate=_fate(call, record)
                )
            raise
        finally:
            record.write(self._audit)
        return answer

    @asynccontextmanager
    async def _connection(self, server: Server, caller: Caller) -> AsyncIterator[PooledSession]:
        """The caller's connection to a server, for as long as the deadline allows."""
        try:
            async with asyncio.timeout(self._seconds), self._limits.place(caller.owner, server.ref):
                with self._pool.connection(caller.owner, server.ref) as connection:
                    yield connection
        except TimeoutError:
            raise DeadlineError("gateway.deadline", seconds=self._seconds) from None
        except CredentialsNeededError as error:
            await self.credentials.note_refusal(caller.owner, server, error)
            raise

    async def _forward_unless_repeated(self, call: _Call, caller: Caller, record: CallRecord) -> Answer:
        digest = digest_of(caller, call.server.ref, call.tool, call.arguments)
        await self._repeats.claim(digest)
        try:
            return await self._forward(call, caller, record)
        except ExpectedError:
            if not record.was_sent:
                with suppress(ExpectedError):  # the caller must hear of the first failure
                    await self._repeats.release(digest)
            raise

    async def _forward(self, call: _Call, caller: Caller, record: CallRecord) -> Answer:
        launch = await self.launch_of(call.server)
        record.has_route = True
        async with self._connection(call.server, caller) as connection:
            try:
                return await self._attempt(call, caller, launch, connection, record)
            except SessionLostError:  # so the tool did not run. The new session's tools are judged anew
                return await self._attempt(call, caller, launch, connection, record)

    async def _attempt(
        self, call: _Call, caller: Caller, launch: Launch, connection: PooledSession, record: CallRecord
    ) -> Answer:
        now = time.monotonic()
        access = await self.credentials.access_for(caller.owner, call.server, launch)
        tool_list = await connection.tool_list(launch, access, since=now - TOOL_LIST_SECONDS)
        if call.tool not in tool_list.tools or call.tool in tool_list.held:  # a refusal rests on the present
            tool_list = await connection.tool_list(launch, access, since=now)
        if call.tool in tool_list.tools:
            record.tool = call.tool
        tool = self.rules.accepted_tool(caller, call.server, tool_list, call.tool)
        self.rules.check_call(call.server, tool, call.arguments, read_only=call.read_only)

        record.was_sent = True
        try:
            progress = caller.progress if caller.wants_progress else None
            return await tool_list.session.call_tool(tool, call.arguments, progress)
        except RpcError as error:
            return Answer(error.as_tool_result())
        except ExpectedError as error:
            # The other errors of ours are the policy's and the credentials', which come before a request is taken.
            record.was_sent = isinstance(error, UpstreamError) and not isinstance(error, NotRunError)
            raise

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            self._pool.close_idle(IDLE_SECONDS)
            with suppress(ExpectedError):  # the store's faults reach those who call
                await self._stored_pages.drop_expired()
                await self._repeats.drop_expired()


def _fate(call: _Call, record: CallRecord) -> Message:
    """What a caller must know before trying again."""
    if not record.was_sent:
        return Message("gateway.did_not_run")
    return Message("gateway.not_sent_again" if call.read_only else "gateway.may_have_run")
