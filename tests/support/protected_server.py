"""An MCP server that wants each user's own credentials: an API key, or a token from its OAuth issuer."""

from contextlib import contextmanager

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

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
        server = MCPServer("protected", log_level="CRITICAL")

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def whoami(context: Context) -> str:
            """Names the caller, and carelessly repeats their credential."""
            credential = _credential(context.request_context.request)
            return f"{self._user(credential)} with {credential}"

        self._app = server.streamable_http_app(stateless_http=True, json_response=True)

    async def __call__(self, scope, receive, send):
        reply = self._refusal_or_metadata(Request(scope)) if scope["type"] == "http" else None
        await (reply or self._app)(scope, receive, send)

    def _user(self, credential):
        return KEYS.get(credential) or self.issuer.access_tokens.get(credential, {}).get("user")

    def _refusal_or_metadata(self, request):
        self.requests.append(request.headers)
        if request.url.path.startswith(_METADATA):
            metadata = {"resource": f"{self.url}/mcp", "authorization_servers": [self.issuer_url]}
            return JSONResponse(metadata | {"scopes_supported": ["mcp"]})
        credential = _credential(request)
        if "x-api-key" in request.headers and credential not in KEYS:
            return Response(status_code=403)
        if not self._user(credential):
            challenge = f'Bearer resource_metadata="{self.url}{_METADATA}/mcp"'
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
def protected_server():
    issuer = LoginIssuer()
    with running(issuer) as issuer.url:
        server = ProtectedServer(issuer)
        with running(server, lifespan="on") as server.url:
            yield server


def hub_listing(server):
    """A Hub that lists `server` twice: as 1, with nothing about credentials, and as 2, with its owner's key."""
    state = hub_state()
    url, sample = f"{server.url}/mcp", state["servers"][1]
    common = sample | {"protocol": "http", "server_url": url, "announcement": None, "tools": []}
    config = {"type": "http", "url": url}
    state["servers"] = [
        common | {"id": 1, "name": "Calendar", "config": config},
        common | {"id": 2, "name": "Team <Wiki>", "config": config | {"headers": {"X-Api-Key": OWNERS_KEY}}},
    ]
    return MockHub(state | {"favorites": [], "comments": []})
