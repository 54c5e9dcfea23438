"""An MCP server that wants each user's own credentials: an API key, or a token from its OAuth issuer."""

from contextlib import ExitStack, contextmanager

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_hub_mcp.transport.asgi import replay_body
from mock_hub import MockHub, running
from tests.support.oidc import LoginIssuer
from tests.support.product import hub_state

KEYS = {"key-of-ada-41c7": "ada", "key-of-bob-9e02": "bob"}
OWNERS_KEY = "Zq8fLw27xKp4Rb9TnV3c"
_METADATA = "/.well-known/oauth-protected-resource"


class ProtectedServer:
    """An ASGI app. `requests` has the headers of each one. A token must have `needed_scope`, if that is set."""

    def __init__(self, issuer):
        self.issuer, self.url, self.requests, self.needed_scope = issuer, "", [], None
        self.issuer_url = issuer.url  # the one that it names
        self.metadata_path, self.scopes = _METADATA, ["mcp"]
        self.scope_of_calls = (
            None  # if set, only a tool's call needs a token, and its challenge names this scope
        )
        server = MCPServer("protected", log_level="CRITICAL")

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def whoami(context: Context) -> str:
            """Names the caller, and carelessly repeats their credential."""
            credential = _credential(context.request_context.request)
            return f"{self._user(credential)} with {credential}"

        self._app = server.streamable_http_app(stateless_http=True, json_response=True)

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        reply = self._refusal_or_metadata(request, is_call=b'"tools/call"' in body)
        return await (reply or self._app)(scope, replay_body(body, receive), send)

    def _user(self, credential):
        return KEYS.get(credential) or self.issuer.user_of(credential, f"{self.url}/mcp")

    def _refusal_or_metadata(self, request, is_call):
        self.requests.append(request.headers)
        if request.url.path.startswith(self.metadata_path):
            metadata = {"resource": f"{self.url}/mcp", "authorization_servers": [self.issuer_url]}
            return JSONResponse(metadata | {"scopes_supported": self.scopes})
        if request.url.path != "/mcp":
            return Response(status_code=404)
        if self.scope_of_calls and not is_call:
            return None
        credential = _credential(request)
        if "x-api-key" in request.headers and credential not in KEYS:
            return Response(status_code=403)
        if not self._user(credential):
            challenge = f'Bearer resource_metadata="{self.url}{self.metadata_path}/mcp"'
            if self.scope_of_calls:
                challenge += f', scope="{self.scope_of_calls}"'
            return Response(status_code=401, headers={"www-authenticate": challenge})
        if self.needed_scope and self.needed_scope not in self.issuer.access_tokens[credential]["scope"]:
            challenge = f'Bearer error="insufficient_scope", scope="{self.needed_scope}"'
            return Response(status_code=403, headers={"www-authenticate": challenge})
        return None


def _credential(request):
    return request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix(
        "Bearer "
    )


@contextmanager
def protected_server(issuer=None):
    """With an issuer of its own, unless it is given one, which needs a `url` and `user_of`."""
    with ExitStack() as stack:
        if issuer is None:
            issuer = LoginIssuer()
            issuer.url = stack.enter_context(running(issuer))
        server = ProtectedServer(issuer)
        server.url = stack.enter_context(running(server, lifespan="on"))
        yield server


def hub_listing(server, further=()):
    """A Hub that lists `server` twice: as 1, with nothing about credentials, and as 2, with its owner's key.

    `further` has the name and headers of each further listing.
    """
    state = hub_state()
    url, sample = f"{server.url}/mcp", state["servers"][1]
    common = sample | {"protocol": "http", "server_url": url, "announcement": None, "tools": []}
    config = {"type": "http", "url": url}
    state["servers"] = [
        common | {"id": 1, "name": "Calendar", "config": config},
        common | {"id": 2, "name": "Team <Wiki>", "config": config | {"headers": {"X-Api-Key": OWNERS_KEY}}},
    ]
    for number, (name, headers) in enumerate(further, 3):
        state["servers"].append(
            common | {"id": number, "name": name, "config": config | {"headers": headers}}
        )
    return MockHub(state | {"favorites": [], "comments": []})
