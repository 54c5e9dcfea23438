"""A mock Hub to which a test adds servers, and the gateway's users."""

import itertools
import re
import socket
from contextlib import ExitStack, contextmanager

from starlette.responses import JSONResponse

from mock_hub import MockHub, running
from mock_hub.state import register
from tests.gateway.upstream import Upstream
from tests.support.product import Product, free_port

SETTINGS = {
    "MCP_HUB_TOOLSETS": "catalog,gateway",
    "MCP_HUB_CONNECT_HOSTS": "127.0.0.1",
    "MCP_HUB_SECRET_KEY": "a-key-for-these-tests-only-0123456789",
}
TOKENS = {"ada": "ada-5c1f09d2e7", "bob": "bob-88a3b6e410"}
EVENTS = "text/event-stream"
OWNERS_KEY = "Zq81xK0pW3vB7nR5tY2mL9cD4hF6jS8a"


def listing(name, url, transport="streamable-http", headers=None, **fields):
    """A Hub's record of a remote server."""
    entry = {"type": transport, "url": url} | ({"headers": headers} if headers else {})
    return {"name": name, "protocol": transport, "config": {"mcpServers": {name: entry}}, **fields}


class Listings:
    """A mock Hub. Each test runs servers of its own, so that all can share one product.

    A product can call only what was listed at its last refresh. So servers are listed in advance, on ports that
    are kept free for them.
    """

    def __init__(self, stack):
        self.hub = MockHub(
            [{"name": "local-notes", "config": {"command": "npx", "args": ["-y", "local-notes"]}}]
        )
        self.settings = SETTINGS | {"MCP_HUB_URL": stack.enter_context(running(self.hub))}
        self._stack = stack
        self._ids = itertools.count(100)
        self.add(listing("survey-elsewhere", "https://survey.example.invalid/mcp"))
        counts = {  # by the listed transport, the path, and whether the listing holds a key
            ("streamable-http", "mcp", False): 220,
            ("sse", "sse", False): 45,
            ("streamable-http", "sse", False): 2,
            ("sse", "mcp", False): 1,
            ("streamable-http", "mcp", True): 6,
        }
        self._unused = {
            shape: [self._list_in_advance(*shape) for _ in range(n)] for shape, n in counts.items()
        }

    def add(self, record):
        """Lists a server, or replaces the one with the record's id. Returns the id."""
        record = {"id": next(self._ids), **record}
        self.hub.servers.update(register([record]).servers)
        return record["id"]

    @contextmanager
    def serving(self, kind="streamed", listed_as=None, *, with_key=False, verified=False):
        """A running, listed server with no tools yet. `with_key` leaves `OWNERS_KEY` in its listing.

        Verification comes when it likes, so it is turned away unless `verified`: a test sees only its own requests.
        """
        transport, path = ("sse", "sse") if kind == "sse" else ("streamable-http", "mcp")
        server_id, reservation = self._unused[listed_as or transport, path, with_key].pop()
        upstream = Upstream(kind, reservation.getsockname()[1])
        upstream.id, upstream.name = server_id, self.hub.servers[server_id]["name"]
        upstream.admits_verification = verified
        reservation.close()
        try:
            yield upstream.start()
        finally:
            upstream.stop()

    def _list_in_advance(self, transport, path, with_key):
        reservation = self._stack.enter_context(socket.socket())
        reservation.bind(("127.0.0.1", port := free_port()))
        headers = {"X-API-Key": OWNERS_KEY} if with_key else None
        return self.add(
            listing(f"server-{port}", f"http://127.0.0.1:{port}/{path}", transport, headers)
        ), reservation


@contextmanager
def gateways(count, folder, hub, **settings):
    """Replicas that share one store, and know the users in `TOKENS`."""
    tokens = ",".join(f"{name}:{token}" for name, token in TOKENS.items())
    settings = hub.settings | {"MCP_HUB_TOKENS": tokens, "MCP_HUB_LOG_FORMAT": "json"} | settings
    with ExitStack() as stack:
        yield [stack.enter_context(Product(folder, **settings)).until_indexed() for _ in range(count)]


class User:
    """A caller of one replica. Results are in the wire's shape."""

    def __init__(self, product, name):
        self.product = product
        self.headers = {"authorization": f"Bearer {TOKENS[name]}", "mcp-protocol-version": "2025-11-25"}

    def call(self, our_tool, /, **arguments):
        return self.product.call(our_tool, self.headers, **arguments)

    def tools(self, upstream, **arguments):
        return self.call("get_server_tools", server_id=upstream.id, **arguments)

    def read(self, upstream, tool, /, **arguments):
        return self.call("call_read_only_tool", server_id=upstream.id, tool=tool, arguments=arguments)

    def write(self, upstream, tool, /, **arguments):
        return self.call("call_server_tool", server_id=upstream.id, tool=tool, arguments=arguments)


def on(method, respond):
    """An `intercept` that answers each message of one method with `respond(message)`."""
    return lambda request, message: respond(message) if message.get("method") == method else None


def calls_sent(upstream):
    return sum(method == "tools/call" for _, method, _ in upstream.requests)


def answer(result):
    """The text that a listed server answered with."""
    assert not result["isError"], result
    return "".join(block["text"] for block in result["content"][1:])


def error(result):
    assert result["isError"], result
    return "\n".join(block["text"] for block in result["content"])


def continuation(result):
    found = re.search(r'continuation="(\S+)"', result["content"][-1].get("text", ""))
    return found and found[1]


def pages_read(user, result):
    """A result and those that follow from it."""
    results = [result]
    while following := continuation(results[-1]):
        results.append(user.call("call_read_only_tool", continuation=following))
    return results


def passed_on(results):
    """The server's own blocks in a series of results."""
    return [block for it in results for block in it["content"][1 : -1 if continuation(it) else None]]


def reply(message, status=200, headers=None, **fields):
    """A response with a JSON-RPC answer to `message`."""
    return JSONResponse({"jsonrpc": "2.0", "id": message.get("id"), **fields}, status, headers)
