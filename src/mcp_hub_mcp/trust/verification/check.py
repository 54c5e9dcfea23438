"""One check of one server: a probe, and what its outcome means for the catalog."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

import httpx2

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.catalog.model import Operation, Parameter
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, Launch
from mcp_hub_mcp.launch.remote import RemoteAddress, headers_to_send
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe import Cause, Endpoint, Failure, ListedTool, Success, probe
from mcp_hub_mcp.redaction import clean, has_hidden_characters
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.trust.model import Verification, VerificationState
from mcp_hub_mcp.urls import parse_url

CHECK_SECONDS = 10  # the words of "verification.timeout" repeat it

_MAX_BYTES = 4 * 2**20  # that a server may send. The largest real lists of tools take a few hundred KB
_MAX_TOOLS = 300
_MAX_PARAMETERS = 50
_DESCRIPTION_CHARS = 500
_PARAMETER_CHARS = 100
_MAX_TOTAL_CHARS = 100_000  # of one server's tools. Past it, only their names are kept

# So that an owner can tell our checks from their users' calls.
_USER_AGENT = f"{NAME}/{__version__} (verification)"
_READING = ThreadPool("reading servers' tools")

# The reasons are our own words. Anyone can list any allowed address, and must not get to read what it answers.
_OUTCOMES: list[tuple[set[Cause], VerificationState, Message]] = [
    ({Cause.SIGN_IN_REQUIRED}, "needs_sign_in", Message("verification.wants_oauth")),
    (
        {Cause.CREDENTIAL_MISSING, Cause.CREDENTIAL_REFUSED},
        "needs_sign_in",
        Message("verification.wants_credential"),
    ),
    ({Cause.FORBIDDEN}, "needs_sign_in", Message("verification.forbidden")),
    ({Cause.UNKNOWN_HOST}, "unreachable", Message("verification.unknown_host")),
    ({Cause.CONNECTION_REFUSED}, "unreachable", Message("verification.connection_refused")),
    ({Cause.CONNECTION_FAILED, Cause.PROXY_ERROR}, "unreachable", Message("verification.connection_failed")),
    ({Cause.TIMEOUT}, "unreachable", Message("verification.timeout")),
    ({Cause.SERVER_ERROR}, "unreachable", Message("verification.server_error")),
    ({Cause.TLS_EXPIRED}, "unreachable", Message("verification.tls_expired")),
    ({Cause.TLS_UNTRUSTED, Cause.TLS_WRONG_NAME}, "unreachable", Message("verification.tls_untrusted")),
    ({Cause.TLS_FAILED}, "unreachable", Message("verification.tls_failed")),
    ({Cause.WRONG_SCHEME}, "unreachable", Message("verification.wrong_scheme")),
    ({Cause.NOT_FOUND}, "not_mcp", Message("verification.not_found")),
    ({Cause.WRONG_PATH}, "not_mcp", Message("verification.wrong_path")),
    ({Cause.REDIRECT}, "not_mcp", Message("verification.redirect")),
    ({Cause.BAD_SSE_ENDPOINT}, "not_mcp", Message("verification.bad_sse_endpoint")),
    ({Cause.TOO_MUCH_OUTPUT}, "not_mcp", Message("verification.too_much_output")),
    ({Cause.INVALID_HEADER}, "not_mcp", Message("verification.invalid_header")),
    ({Cause.RATE_LIMITED}, "not_checked", Message("verification.rate_limited")),
    ({Cause.INVALID_URL}, "not_checked", Message("verification.invalid_url")),
]
# How a server may answer a request that lacks a listed header or value. A redirect then leads to a sign-in page.
_REFUSALS = (Cause.HTTP_ERROR, Cause.PROTOCOL_ERROR, Cause.REDIRECT)
_OTHER_OUTCOME: tuple[VerificationState, Message] = ("not_mcp", Message("verification.not_mcp"))


class CheckResult(NamedTuple):
    """`detail` may quote the server, so it is for the operator alone."""

    verification: Verification
    detail: str = ""


def url_without_credentials(url: str) -> str | None:
    """A listed URL less its login and the parameters that users fill in. None if it is no address without them."""
    parts = parse_url(url)
    query = "&".join(pair for pair in parts.query.split("&") if not PLACEHOLDER.search(pair))
    bare = str(parts.without_secrets()._replace(query=query))
    return None if PLACEHOLDER.search(bare) else bare


async def check(address: RemoteAddress, url: str, transport: httpx2.AsyncBaseTransport) -> CheckResult:
    """Connects to `url`, which is `address` without credentials, first over the transport that is listed."""

    async def attempt(over: str) -> Success | Failure:
        endpoint = Endpoint(
            url,
            "sse" if over == SSE else "streamable-http" if over == HTTP else "auto",
            _headers(address.launch),
        )
        # Nothing is cleaned yet: only what is kept is worth that, and it is done off the event loop.
        return await probe(
            endpoint,
            timeout=CHECK_SECONDS,
            hide=str,
            http_transport=transport,
            max_bytes=_MAX_BYTES,
            raw_tools=True,
        )

    found = await attempt(address.transport)
    if isinstance(found, Failure) and found.cause == Cause.WRONG_TRANSPORT:
        found = await attempt(HTTP if address.transport == SSE else SSE)

    result = Verification(checked_at=datetime.now(UTC), url=address.url)
    if isinstance(found, Failure):
        state, reason = _meaning_of(found, address)
        return CheckResult(replace(result, state=state, reason=reason), clean(str(found.message), 400))
    return CheckResult(await _READING.run(_working, result, found))


def _headers(launch: Launch) -> dict[str, str]:
    """What the gateway sends, less the headers that hold a user's value."""
    listed = {name.lower(): it for name, it in headers_to_send(launch).items() if not PLACEHOLDER.search(it)}
    return {"user-agent": _USER_AGENT} | listed


def _meaning_of(failure: Failure, address: RemoteAddress) -> tuple[VerificationState, Message]:
    cause, launch = failure.cause, address.launch
    lacked_something = launch.inputs or headers_to_send(launch) != launch.headers
    if lacked_something and cause in _REFUSALS:
        return "not_checked", Message("verification.refused_without_values")
    if failure.speaks_mcp:
        return "not_mcp", Message("verification.no_tool_list")
    return next(((state, reason) for causes, state, reason in _OUTCOMES if cause in causes), _OTHER_OUTCOME)


def _working(result: Verification, found: Success) -> Verification:
    tools = found.tools[:_MAX_TOOLS]
    return replace(
        result,
        state="working",
        transport=found.transport,
        tools=_as_operations(tools),
        tools_complete=found.tools_complete and len(found.tools) <= _MAX_TOOLS,
        has_hidden_characters=any(has_hidden_characters(text) for tool in tools for text in _texts_of(tool)),
    )


def _texts_of(tool: ListedTool) -> Iterator[str]:
    """What a model reads of a tool."""
    yield tool.name
    yield tool.description
    properties = tool.input_schema.get("properties")
    for name, facts in islice(properties.items() if isinstance(properties, dict) else (), _MAX_PARAMETERS):
        yield name
        if isinstance(facts, dict) and isinstance(description := facts.get("description"), str):
            yield description


def _as_operations(tools: Sequence[ListedTool]) -> tuple[Operation, ...]:
    """A server's tools in the catalog's model: masked, capped and sorted, as those of a listing are."""
    operations: dict[str, Operation] = {}
    chars_left = _MAX_TOTAL_CHARS
    for tool in tools:
        if not (name := _name(tool.name, 128)):
            continue
        operation = Operation(name)
        if chars_left > 0:
            operation = Operation(
                name, clean(tool.description, _DESCRIPTION_CHARS), _parameters(tool.input_schema)
            )
        chars_left -= len(operation.description)
        chars_left -= sum(len(it.name) + len(it.description) + len(it.type) for it in operation.parameters)
        operations.setdefault(name, operation)
    return tuple(operations[name] for name in sorted(operations))


def _parameters(schema: dict[str, Any]) -> tuple[Parameter, ...]:
    """A tool's parameters, or none if it has too many: a part of them would read as all."""
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict) or len(properties) > _MAX_PARAMETERS:
        return ()
    parameters = []
    for name, given in properties.items():
        facts = given if isinstance(given, dict) else {}
        description = clean(facts.get("description"), _PARAMETER_CHARS)
        type_name = _name(facts.get("type"), 40)
        is_required = isinstance(required, list) and name in required
        parameters.append(Parameter(_name(name, 64), description, type_name, is_required))
    return tuple(sorted(parameters, key=lambda parameter: (not parameter.required, parameter.name)))


def _name(text: object, limit: int) -> str:
    """Cleaned, and on one line."""
    return " ".join(clean(text, limit).split())
