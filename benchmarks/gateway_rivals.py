"""The proxies that benchmarks/gateway.py compares us with: gateway_rivals.py KIND PORT UPSTREAM_URL CLIENT_MODE

Each is served as in proxy_rivals.py, and offers the upstream's tools under their own names.
Imports are inside the functions because FastMCP runs in an environment of its own.
"""

import os
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
import uvloop


@asynccontextmanager
async def fastmcp_as_shipped(url: str, mode: str) -> AsyncIterator[Any]:
    from fastmcp.server import create_proxy

    yield create_proxy(url).http_app(stateless_http=True, json_response=True)


@asynccontextmanager
async def fastmcp_shared_tls(url: str, mode: str) -> AsyncIterator[Any]:
    """It still connects anew for each call, but does not load the trusted roots each time."""
    from fastmcp.client.transports import StreamableHttpTransport
    from fastmcp.server import create_proxy

    transport = StreamableHttpTransport(url, verify=ssl.create_default_context())
    yield create_proxy(transport).http_app(stateless_http=True, json_response=True)


@asynccontextmanager
async def fastmcp_one_client(url: str, mode: str) -> AsyncIterator[Any]:
    """Its cheapest set-up, in which all callers share one session."""
    from fastmcp import Client
    from fastmcp.server import create_proxy

    async with Client(url, mode=mode) as client:
        yield create_proxy(client).http_app(stateless_http=True, json_response=True)


@asynccontextmanager
async def pooled_sdk_client(url: str, mode: str) -> AsyncIterator[Any]:
    """The SDK's low-level server in front of one connected client of the SDK. It checks nothing."""
    from mcp import Client
    from mcp.server import Server

    async def call_tool(context: Any, params: Any) -> Any:
        return await client.call_tool(params.name, params.arguments)

    async with Client(url, mode=mode, validate_tool_results=False) as client:
        server = Server("plain", on_call_tool=call_tool, get_tool_input_schema=lambda name: None)
        yield server.streamable_http_app(stateless_http=True, json_response=True)


async def main(kind: str, port: str, url: str, mode: str) -> None:
    async with globals()[kind](url, mode) as app:
        config = uvicorn.Config(
            app,
            port=int(port),
            http="httptools",
            access_log=False,
            log_level="critical",
            timeout_graceful_shutdown=1,
        )
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    os.environ["FASTMCP_LOG_LEVEL"] = "ERROR"  # or it would log a line for each call
    uvloop.run(main(*sys.argv[1:]))
