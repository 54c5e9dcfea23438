"""Probes a server at a URL and, if MCP is not spoken there, looks for the mistake in the address."""

import ssl
import time
from dataclasses import replace

import anyio
import httpx2

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.probe.http_attempt import NETWORK_ERRORS, HttpAttempt, Route
from mcp_hub_mcp.probe.model import Cause, Endpoint, Failure, HttpTransport, Success
from mcp_hub_mcp.probe.network import PROXY_FIX, checked_url, encode_headers, explain_network_error
from mcp_hub_mcp.probe.quoting import Quoter

_SEARCH_SECONDS = 5
_NAMES = {"streamable-http": "Streamable HTTP", "sse": "SSE"}
_USUAL_PATHS: dict[str, HttpTransport] = {"mcp": "streamable-http", "sse": "sse"}

# An HTTP server answered, but not as an MCP endpoint of this transport would.
_MISMATCHES = {Cause.NOT_FOUND, Cause.NOT_MCP, Cause.HTTP_ERROR, Cause.BAD_SSE_ENDPOINT}
# Some servers and gateways meet a method that they do not expect with these instead.
_POSSIBLE_MISMATCHES = _MISMATCHES | {Cause.SERVER_ERROR, Cause.FORBIDDEN, Cause.REDIRECT}
_CERTIFICATE_FAULTS = {Cause.TLS_UNTRUSTED, Cause.TLS_WRONG_NAME, Cause.TLS_EXPIRED}


async def probe_endpoint(
    target: Endpoint,
    seconds: float,
    quote: Quoter,
    ssl_context: ssl.SSLContext | None,
    network: httpx2.AsyncBaseTransport | None,
    max_bytes: int,
) -> Success | Failure:
    url = checked_url(target.url, quote)
    if isinstance(url, Failure):
        return url
    headers = encode_headers(target.headers, quote)
    if isinstance(headers, Failure):
        return headers
    if network is not None:
        return await _probe(
            Route(network, False, headers, quote, max_bytes, target.revision), url, target, seconds
        )

    try:
        options = Network().client_options(str(url), httpx2.Proxy)
        options["verify"] = ssl_context or options["verify"]
        network = httpx2.AsyncHTTPTransport(**options)
    except (OperatorError, ValueError, httpx2.InvalidURL):
        return Failure(Cause.PROXY_ERROR, Message("probe.bad_proxy"), PROXY_FIX)
    async with network:
        return await _probe(
            Route(network, options["proxy"] is not None, headers, quote, max_bytes, target.revision),
            url,
            target,
            seconds,
        )


async def _probe(route: Route, url: httpx2.URL, target: Endpoint, seconds: float) -> Success | Failure:
    started = time.monotonic()
    transport: HttpTransport = "sse" if target.transport == "sse" else "streamable-http"
    attempt = HttpAttempt(route, url, transport, seconds)
    outcome = await attempt.run()
    if isinstance(outcome, Success) or attempt.passed_handshake:
        return outcome

    if target.transport == "auto" and outcome.cause in _POSSIBLE_MISMATCHES:
        attempt = HttpAttempt(route, url, "sse", round(max(0, started + seconds - time.monotonic()), 1))
        fallback = await attempt.run()
        if isinstance(fallback, Success):
            return replace(fallback, seconds=time.monotonic() - started)
        if attempt.passed_handshake:
            return fallback
        if outcome.cause in _MISMATCHES and _is_more_telling(fallback, outcome):
            outcome = fallback

    seconds = min(seconds, _SEARCH_SECONDS)
    may_be_tls = url.scheme == "http" and outcome.cause in (Cause.CONNECTION_FAILED, Cause.HTTP_ERROR)
    if may_be_tls and await _speaks_tls(route, url, seconds):
        message = Message("probe.expects_tls", host=route.quote.line(url.netloc.decode()))
        return Failure(Cause.WRONG_SCHEME, message, Message("probe.expects_tls_fix"))

    candidates: list[tuple[httpx2.URL, HttpTransport]] = []
    if target.transport != "auto" and outcome.cause in _POSSIBLE_MISMATCHES:
        candidates.append((url, "streamable-http" if transport == "sse" else "sse"))
    if outcome.cause in _MISMATCHES:
        candidates += _siblings(url)
    if found := await _first_that_works(route, candidates, seconds):
        suggestion = _suggest(url, target, *found, route.quote)
        if outcome.cause == Cause.HTTP_ERROR and suggestion.cause == Cause.WRONG_PATH:
            # The server may have said what it lacks, such as a header, and the path may be right after all.
            both = Message(
                "probe.wrong_path_with_reply", suggestion=suggestion.message, reply=outcome.message
            )
            return replace(suggestion, message=both)
        return suggestion
    return outcome


def _is_more_telling(fallback: Failure, first: Failure) -> bool:
    """Whether SSE's failure is the one to report, after Streamable HTTP found no endpoint at the URL."""
    if fallback.cause in (Cause.NOT_FOUND, Cause.HTTP_ERROR, Cause.TIMEOUT):
        return False
    if fallback.cause == Cause.NOT_MCP:
        return first.cause == Cause.HTTP_ERROR  # "a web page" is clearer than "405"
    return True


async def _speaks_tls(route: Route, url: httpx2.URL, seconds: float) -> bool:
    if url.port is None:
        return False
    # This is another origin, so the request has none of the endpoint's headers, path or query.
    request = httpx2.Request("HEAD", httpx2.URL(scheme="https", host=url.host, port=url.port))
    with anyio.move_on_after(seconds):
        try:
            response = await route.network.handle_async_request(request)
        except NETWORK_ERRORS as error:
            failure = explain_network_error(error, url, route.via_proxy, route.quote)
            return failure.cause in _CERTIFICATE_FAULTS
        await response.aclose()
        return True
    return False


def _siblings(url: httpx2.URL) -> list[tuple[httpx2.URL, HttpTransport]]:
    """The usual endpoints below and beside `url`, and `url` with or without a last slash."""
    path, mark, query = url.raw_path.decode().partition("?")
    bare = path.rstrip("/")
    parent, _, last = bare.rpartition("/")
    paths: dict[str, HttpTransport] = {}
    if last in _USUAL_PATHS:
        paths[bare + "/" if path == bare else bare] = _USUAL_PATHS[last]
    for folder in [parent] if last in _USUAL_PATHS else [bare, parent]:
        paths.update({f"{folder}/{name}": transport for name, transport in _USUAL_PATHS.items()})
    paths.pop(path, None)
    return [(url.copy_with(raw_path=f"{each}{mark}{query}".encode()), paths[each]) for each in paths]


async def _first_that_works(
    route: Route, candidates: list[tuple[httpx2.URL, HttpTransport]], seconds: float
) -> tuple[httpx2.URL, Success] | None:
    """Tries all at once, so that one which hangs does not use up the others' time."""
    outcomes: dict[int, Success | Failure] = {}

    async def attempt(index: int) -> None:
        outcomes[index] = await HttpAttempt(route, *candidates[index], seconds).run()

    async with anyio.create_task_group() as tasks:
        for index in range(len(candidates)):
            tasks.start_soon(attempt, index)
    for index, (url, _) in enumerate(candidates):
        if isinstance(outcome := outcomes[index], Success):
            return url, outcome
    return None


def _suggest(
    url: httpx2.URL, target: Endpoint, working: httpx2.URL, server: Success, quote: Quoter
) -> Failure:
    name = _NAMES[server.transport]
    if working == url:
        message = Message("probe.wrong_transport", url=quote.url(url), transport=name)
        return Failure(Cause.WRONG_TRANSPORT, message, Message("probe.wrong_transport_fix", transport=name))

    # A neighbouring path may be another server, or the same one with more rights, so the user must judge.
    fix = Message("probe.wrong_path_fix")
    if target.transport not in ("auto", server.transport):
        fix = Message("probe.wrong_path_and_transport_fix", transport=name)
    message = Message(
        "probe.wrong_path", url=quote.url(url), server=server.server_name, working=quote.url(working)
    )
    return Failure(Cause.WRONG_PATH, message, fix)
