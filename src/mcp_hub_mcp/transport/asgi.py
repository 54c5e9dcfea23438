"""Helpers for the three parts of an ASGI call: `scope`, `receive` and `send`.

Our layers add these keys to a request's scope:

    user          the SDK's `AuthenticatedUser`, if the request has a good token or session
    identity      the caller's `Identity`, likewise
    session       the browser's `BrowserSession`, if its cookie is what identified it
    asked_path    the path that was asked for, where the sign-in page is shown in its place
    request_id    the id that its log lines carry, if logs are JSON
    client_name   the id of the MCP client that sent it to /mcp, or ""
"""

from starlette.types import Message, Receive, Scope, Send

from mcp_hub_mcp.access.identity import Identity

_LOCAL_CALLER = Identity()


def is_authenticated(scope: Scope) -> bool:
    return "user" in scope


def identity_of(scope: Scope) -> Identity:
    """Who is calling, by the token or the session of this very request."""
    identity: Identity = scope.get("identity", _LOCAL_CALLER)
    return identity


def owner_of(scope: Scope) -> str:
    """The caller's identity: `token:NAME`, `oidc:ISSUER:SUBJECT`, or `local` without authentication."""
    return identity_of(scope).owner


def proxy_id_of(scope: Scope) -> str:
    """The request's `X-Request-ID`, which stays the same if a proxy sends it again. Empty if it has none."""
    return next((value.decode("latin-1") for name, value in scope["headers"] if name == b"x-request-id"), "")


def with_proxy_id(scope: Scope, proxy_id: str) -> Scope:
    """A copy of `scope` that has this `X-Request-ID` in place of its own."""
    others = [header for header in scope["headers"] if header[0] != b"x-request-id"]
    return {**scope, "headers": [*others, (b"x-request-id", proxy_id.encode("latin-1"))]}


def replay_body(body: bytes, receive: Receive) -> Receive:
    """A `receive` that first gives a body which has already been read, and then the connection's next events."""
    pending = [body]

    async def receive_again() -> Message:
        if pending:
            return {"type": "http.request", "body": pending.pop()}
        return await receive()

    return receive_again


def with_header(send: Send, name: str, value: str) -> Send:
    """A `send` that adds a header to the response."""

    async def send_with_header(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (name.encode(), value.encode())]
        await send(message)

    return send_with_header
