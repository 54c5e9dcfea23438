"""What a signal does to one process."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mock_hub import Fault
from tests.support.messages import says
from tests.support.nginx import Certificate
from tests.support.product import (
    COMMAND,
    PATIENCE,
    call_message,
    environment,
    eventually,
    is_listening,
    process,
)
from tests.support.wire import PING, SERVER_2, http, name_in, stream

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PATIENT = {"MCP_HUB_TIMEOUT_SECONDS": 600, "MCP_HUB_GRACE_SECONDS": 600}


def stalled(hub, server_id):
    """A call that waits until the Hub's faults are cleared. Its server is in no snapshot that could answer."""
    hub.servers[server_id] = hub.servers[2] | {"id": server_id}
    hub.faults.append(Fault(path=f"/{server_id}$", delay=600))
    return call_message("get_mcp_server_details", server_id=server_id)


def until_asked(hub, *ids):
    eventually(lambda: all(f"GET /api/v1/mcp-servers/{it}" in hub.requests for it in ids))


def test_sigterm_turns_ready_off_finishes_calls_on_every_transport_and_exits(hub, serve, tmp_path):
    certificate = Certificate.issue(tmp_path)
    tls = {"MCP_HUB_TLS_CERT_FILE": certificate.cert, "MCP_HUB_TLS_KEY_FILE": certificate.key}
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_DRAIN_SECONDS=3, **PATIENT, **tls)
    with (
        http(product.url, verify=certificate.trust) as web,
        http(product.url, verify=certificate.trust) as lingering,
        stream(web) as busy,
        stream(web) as idle,
        ThreadPoolExecutor() as threads,
    ):
        eventually(lambda: not lingering.get("/ready").json()["indexing"])  # and its connection stays open
        old, new = stalled(hub, 901), stalled(hub, 902)
        new["params"]["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        modern = {
            "mcp-protocol-version": "2026-07-28",
            "mcp-method": "tools/call",
            "mcp-name": new["params"]["name"],
        }
        posts = [
            threads.submit(web.post, "/mcp", json=old),
            threads.submit(web.post, "/mcp", json=new, headers=modern),
        ]
        (watched := stalled(hub, 903))["params"]["_meta"] = {"progressToken": 1}
        streamed = threads.submit(
            web.post, "/mcp", json=watched, headers={"accept": "application/json, text/event-stream"}
        )
        web.post(busy.address, json=stalled(hub, 900))
        until_asked(hub, 900, 901, 902, 903)

        product.process.terminate()
        eventually(lambda: web.get("/ready").status_code == 503)
        assert web.get("/health").status_code == 200
        assert web.post("/mcp", json=PING).json()["result"] == {}

        # The idle stream does not wait for the others' calls, and is told when to come back.
        assert [line for line in idle.lines if line][-1].startswith("retry: ")
        assert not is_listening(product.port)
        hub.faults.clear()
        replies = [busy.receive(), *(post.result().json() for post in posts)]
        replies.append(json.loads(streamed.result().text.partition("data: ")[2]))
        assert [name_in(reply) for reply in replies] == [SERVER_2] * 4
        assert product.process.wait(20) == 0  # a TLS farewell would be awaited for 30 s
    warnings = [line for line in product.log.splitlines() if "WARNING" in line and "baseline" not in line]
    assert [
        line for line in warnings if not says(line, "alert.secret_in_listing")
    ] == []  # the samples have some


@pytest.mark.parametrize(
    ("signals", "grace"),
    [([signal.SIGTERM], 1), ([signal.SIGINT], 1), ([signal.SIGTERM, signal.SIGINT], 600)],
)
def test_calls_that_outlast_the_grace_period_or_a_second_signal_are_cut(hub, serve, signals, grace):
    product = serve(MCP_HUB_URL=hub.url, **PATIENT | {"MCP_HUB_GRACE_SECONDS": grace}).until_indexed()
    with http(product.url) as web, stream(web) as opened, ThreadPoolExecutor() as threads:
        web.post(opened.address, json=stalled(hub, 900))
        post = threads.submit(web.post, "/mcp", json=stalled(hub, 901))
        until_asked(hub, 900, 901)
        for number in signals:
            product.process.send_signal(number)
            eventually(lambda: "Stopping" in product.log)
        assert product.process.wait(PATIENCE) == 0
        assert isinstance(post.exception(), httpx.TransportError)
    assert "requests unfinished" in product.log


@pytest.mark.parametrize(("drain", "grace"), [(0.3, 5.5), (0, 0)])
def test_an_idle_server_stops_quietly_with_fractions_of_a_second_or_no_time(serve, drain, grace):
    product = serve("--toolsets", "utility", MCP_HUB_DRAIN_SECONDS=drain, MCP_HUB_GRACE_SECONDS=grace)
    with http(product.url) as web:
        assert web.post("/mcp", json=PING).json()["result"] == {}  # and its connection stays open
        assert product.stop() == 0
    assert [level for level in ("WARNING", "ERROR") if level in product.log] == []


def test_sigterm_finishes_a_call_on_stdio(hub, tmp_path):
    env, pipes = environment(tmp_path, MCP_HUB_URL=hub.url, **PATIENT), subprocess.PIPE
    with process([*COMMAND, "--stdio"], env=env, stdin=pipes, stdout=pipes, stderr=pipes) as server:

        def send(*messages):
            server.stdin.writelines(json.dumps(message).encode() + b"\n" for message in messages)
            server.stdin.flush()

        send({"jsonrpc": "2.0", "method": "notifications/initialized"}, call_message("list_mcp_servers"))
        assert not json.loads(server.stdout.readline())["result"]["isError"]
        send(stalled(hub, 900))
        until_asked(hub, 900)
        server.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.wait(0.5)
        hub.faults.clear()
        assert name_in(json.loads(server.stdout.readline())) == SERVER_2
        assert server.wait(PATIENCE) == 0
        assert b"Traceback" not in server.stderr.read()
