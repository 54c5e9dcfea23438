"""The servers that benchmarks/proxy.py compares us with: proxy_rivals.py KIND sse|mcp PORT HUB_URL

Each gets its fastest ordinary set-up: uvloop, httptools, no access log, a pooled client, stateless JSON replies.
Imports are inside the functions because FastMCP runs in an environment of its own.
"""

import json
import sys
from typing import Any

import uvicorn

TOOL = "get_mcp_server_details"


def fastmcp(transport: str, hub: str) -> Any:
    """FastMCP's own proxy, generated from an OpenAPI document of the one route."""
    import httpx2
    from fastmcp import FastMCP

    # No response schema, which spares it the validation that the Hub's full OpenAPI document would cost.
    operation = {
        "operationId": TOOL,
        "parameters": [{"name": "server_id", "in": "path", "required": True, "schema": {"type": "integer"}}],
        "responses": {"200": {"description": "The server"}},
    }
    document = {
        "openapi": "3.1.0",
        "info": {"title": "MCP Hub", "version": "1"},
        "paths": {"/api/v1/mcp-servers/{server_id}": {"get": operation}},
    }
    server = FastMCP.from_openapi(document, client=httpx2.AsyncClient(base_url=hub, trust_env=False))
    if transport == "sse":
        return server.http_app(transport="sse")
    return server.http_app(stateless_http=True, json_response=True)


def plain(transport: str, hub: str) -> Any:
    """The SDK's high-level server, with one tool that returns the Hub's reply as text."""
    import httpx
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("plain", log_level="WARNING")
    client = httpx.AsyncClient(base_url=hub, trust_env=False)

    @server.tool(name=TOOL, structured_output=False)
    async def details(server_id: int) -> str:
        return (await client.get(f"/api/v1/mcp-servers/{server_id}")).raise_for_status().text

    if transport == "sse":
        return server.sse_app()
    return server.streamable_http_app(stateless_http=True, json_response=True)


def floor(transport: str, hub: str) -> Any:
    """No MCP at all: it parses the request, and answers with a record that it read once."""
    import httpx
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    record = httpx.get(f"{hub}/api/v1/mcp-servers/2", trust_env=False).json()
    result = {
        "content": [{"type": "text", "text": json.dumps(record, ensure_ascii=False)}],
        "structuredContent": record,
    }

    async def answer(request: Any) -> JSONResponse:
        return JSONResponse({"jsonrpc": "2.0", "id": (await request.json())["id"], "result": result})

    return Starlette(routes=[Route("/mcp", answer, methods=["POST"])])


if __name__ == "__main__":
    kind, transport, port, hub = sys.argv[1:]
    app = {"fastmcp": fastmcp, "plain": plain, "floor": floor}[kind](transport, hub)
    uvicorn.run(
        app,
        port=int(port),
        loop="uvloop",
        http="httptools",
        access_log=False,
        log_level="critical",
        timeout_graceful_shutdown=1,
    )
