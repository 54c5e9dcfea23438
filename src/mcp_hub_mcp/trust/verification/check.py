"""One check of one server: a probe, and what its outcome means for the catalog."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.catalog.model import Operation, Parameter, Verification, VerificationState
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE
from mcp_hub_mcp.probe import Cause, Endpoint, Failure, ListedTool, Success, probe
from mcp_hub_mcp.redaction import clean, has_hidden_characters
from mcp_hub_mcp.runtime.phrases import Phrase
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.trust.launch_changes import RemoteAddress

CHECK_SECONDS = 10  # a reason below repeats it: the site translates stored reasons only if they are fixed

_MAX_BYTES = 4 * 2**20  # that a server may send. The largest real lists of tools take a few hundred KB
_MAX_TOOLS = 300
_MAX_PARAMETERS = 50
_DESCRIPTION_CHARS = 500
_PARAMETER_CHARS = 100
_MAX_TOTAL_CHARS = 100_000  # of one server's tools. Past it, only their names are kept

# So that an owner can tell our checks from their users' calls.
_HEADERS = {"user-agent": f"{NAME}/{__version__} (verification)"}
_READING = ThreadPool("reading servers' tools")

# The reasons are our own words. Anyone can list any allowed address, and must not get to read what it answers.
_OUTCOMES: list[tuple[set[Cause], VerificationState, str]] = [
    ({Cause.SIGN_IN_REQUIRED}, "needs_sign_in", Phrase("it asks for an OAuth sign-in")),
    (
        {Cause.CREDENTIAL_MISSING, Cause.CREDENTIAL_REFUSED},
        "needs_sign_in",
        Phrase("it asks for a credential"),
    ),
    ({Cause.FORBIDDEN}, "needs_sign_in", Phrase("it denies access to a caller without a credential")),
    ({Cause.UNKNOWN_HOST}, "unreachable", Phrase("its host name does not resolve")),
    ({Cause.CONNECTION_REFUSED}, "unreachable", Phrase("nothing listens at its address")),
    ({Cause.CONNECTION_FAILED, Cause.PROXY_ERROR}, "unreachable", Phrase("the connection failed")),
    ({Cause.TIMEOUT}, "unreachable", Phrase("it did not answer within 10 s")),
    ({Cause.SERVER_ERROR}, "unreachable", Phrase("it answers with a server error")),
    ({Cause.TLS_EXPIRED}, "unreachable", Phrase("its TLS certificate has expired")),
    (
        {Cause.TLS_UNTRUSTED, Cause.TLS_WRONG_NAME},
        "unreachable",
        Phrase("its TLS certificate cannot be verified"),
    ),
    ({Cause.TLS_FAILED}, "unreachable", Phrase("the TLS handshake failed")),
    ({Cause.WRONG_SCHEME}, "unreachable", Phrase("its address has http for https, or the reverse")),
    ({Cause.NOT_FOUND}, "not_mcp", Phrase("its address is not found on that host")),
    (
        {Cause.WRONG_PATH},
        "not_mcp",
        Phrase("its address is no MCP endpoint, though that host has one at another path"),
    ),
    ({Cause.REDIRECT}, "not_mcp", Phrase("its address redirects to another, which was not followed")),
    ({Cause.BAD_SSE_ENDPOINT}, "not_mcp", Phrase("its SSE stream names no usable address for messages")),
    ({Cause.TOO_MUCH_OUTPUT}, "not_mcp", Phrase("it sends more than any list of tools needs")),
    ({Cause.RATE_LIMITED}, "not_checked", Phrase("it turned the check away with a rate limit")),
    ({Cause.INVALID_URL}, "not_checked", Phrase("its address is not a valid URL")),
]
# How a server may answer a request that lacks a listed header or value. A redirect then leads to a sign-in page.
_REFUSALS = (Cause.HTTP_ERROR, Cause.PROTOCOL_ERROR, Cause.REDIRECT)
_OTHER_OUTCOME: tuple[VerificationState, str] = ("not_mcp", Phrase("what answers there does not speak MCP"))


class Outcome(NamedTuple):
    """`detail` may quote the server, so it is for the operator alone."""

    verification: Verification
    detail: str = ""


def url_without_credentials(url: str) -> str | None:
    """A listed URL less its login and the parameters that users fill in. None if it is no address without them."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    query = "&".join(pair for pair in parts.query.split("&") if not PLACEHOLDER.search(pair))
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="").geturl()
    return None if PLACEHOLDER.search(bare) else bare


async def check(address: RemoteAddress, url: str, transport: httpx2.AsyncBaseTransport) -> Outcome:
    """Connects to `url`, which is `address` without credentials, first over the transport that is listed."""

    async def attempt(over: str) -> Success | Failure:
        endpoint = Endpoint(
            url, "sse" if over == SSE else "streamable-http" if over == HTTP else "auto", _HEADERS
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
        return Outcome(replace(result, state=state, reason=reason), clean(found.message, 400))
    return Outcome(await _READING.run(_working, result, found))


def _meaning_of(failure: Failure, address: RemoteAddress) -> tuple[VerificationState, str]:
    cause, launch = failure.cause, address.launch
    if (launch.inputs or launch.headers) and cause in _REFUSALS:
        return "not_checked", Phrase(
            "it refused the check, perhaps for want of the values that its users supply"
        )
    if failure.speaks_mcp:
        return "not_mcp", Phrase("it does the handshake, but gives no valid list of tools")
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
        if not (name := " ".join(clean(tool.name, 128).split())):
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
        description, type_name = (
            clean(facts.get("description"), _PARAMETER_CHARS),
            clean(facts.get("type"), 40),
        )
        is_required = isinstance(required, list) and name in required
        parameters.append(Parameter(clean(name, 64), description, type_name, is_required))
    return tuple(sorted(parameters, key=lambda parameter: (not parameter.required, parameter.name)))
