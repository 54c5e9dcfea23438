"""Carries MCP messages over stdio, Streamable HTTP and SSE.

    stdio.py            one client on stdin and stdout
    listener.py         the listening socket
    http.py             the ASGI app: its routes and its middleware
    streamable.py       /mcp
    sse/                /sse and /messages
    sdk_adapter.py      all that depends on the MCP SDK's internals
    uvicorn_adapter.py  all that depends on uvicorn

A stdio server loads only `stdio`, `sdk_adapter` and `asgi`, so those import nothing that the SDK does not.
"""

MAX_MESSAGE_BYTES = 4 * 2**20  # on every transport
