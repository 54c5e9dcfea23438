"""The demo's in-house servers, run for real on loopback.

Meeting rooms   works as it is listed
Team wiki       asks for a token
Build farm      is down
Feature flags   works, over SSE, and has a tool that its listing does not name
"""

import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager

from starlette.applications import Starlette
from starlette.routing import Mount

from mock_hub.app import MockHub
from mock_hub.servers import flags, rooms, wiki
from mock_hub.serving import running


@contextmanager
def sample_servers(hub: MockHub) -> Iterator[None]:
    """Runs the servers, and points the demo catalog's listings in `hub` at them."""
    with ExitStack() as stack:
        origin = stack.enter_context(running(_app()))
        unanswered = stack.enter_context(socket.socket())
        unanswered.bind(("127.0.0.1", 0))  # it never listens, but keeps other programs off the port
        addresses = {
            "https://rooms.example.com": f"{origin}/rooms",
            "https://wiki.example.com": f"{origin}/wiki",
            "https://flags.example.com": f"{origin}/flags",
            "https://builds.example.com": f"http://127.0.0.1:{unanswered.getsockname()[1]}",
        }
        for server in hub.servers.values():
            listed, _, path = (server["server_url"] or "").rpartition("/")
            if listed in addresses:
                server["server_url"] = server["config"]["url"] = f"{addresses[listed]}/{path}"
        yield


def _app() -> Starlette:
    # The SDK's server sets up the process's logging as it is made, unless that has been done.
    logging.basicConfig()
    rooms_server, wiki_server = rooms.server(), wiki.server()

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with rooms_server.session_manager.run(), wiki_server.session_manager.run():
            yield

    routes = [
        Mount("/rooms", rooms_server.streamable_http_app(stateless_http=True, json_response=True)),
        Mount(
            "/wiki",
            wiki.RequireToken(wiki_server.streamable_http_app(stateless_http=True, json_response=True)),
        ),
        Mount("/flags", flags.server().sse_app()),
    ]
    return Starlette(routes=routes, lifespan=lifespan)
