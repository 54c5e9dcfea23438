"""The outbound policy. Names are resolved from a table and connections only recorded, so nothing leaves the test."""

import socket
import ssl

import httpx2
import pytest
import trustme
from pydantic import ValidationError

from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.net.outbound import GuardedTransport, NotAllowedError, OutboundPolicy
from mcp_hub_mcp.probe import Cause, Endpoint, probe
from mcp_hub_mcp.settings import Settings
from tests.probe.samples import Reply, scripted

NAMES = {
    "wiki.corp.example": ["10.1.2.3"],
    "dual.corp.example": ["fd12::5", "10.1.2.4"],
    "wiki.corp.example.evil.example": ["203.0.113.9"],
    "public.example": ["203.0.113.7"],
    "split.example": ["203.0.113.7", "10.9.9.9"],
    "rebound.corp.example": ["10.1.2.3", "169.254.10.10"],
    "self.corp.example": ["127.0.0.1"],
    "localhost": ["::1", "127.0.0.1"],
    "2130706433": ["127.0.0.1"],
}


class Recorder:
    """A transport under a policy, which notes each name that it resolves and each address that it would contact."""

    def __init__(self, hosts, answer=lambda request: httpx2.Response(204)):
        self.resolved, self.contacted, self.names = [], [], dict(NAMES)

        def record(request):
            self.contacted.append(request.url.host)
            return answer(request)

        rules = Settings(_env_file=None, connect_hosts=hosts or ()).connect_hosts
        policy = OutboundPolicy(rules, self._resolve)
        self.transport = GuardedTransport(policy, Network(), lambda url: httpx2.MockTransport(record))

    async def _resolve(self, host):
        self.resolved.append(host)
        if host not in self.names:
            raise socket.gaierror("unknown")
        return self.names[host]

    async def get(self, host):
        return await httpx2.AsyncClient(transport=self.transport).get(f"http://{host}/mcp")


@pytest.mark.parametrize(
    ("hosts", "host", "address"),
    [
        ("*.corp.example", "wiki.corp.example", "10.1.2.3"),
        ("WIKI.corp.example.", "Wiki.Corp.Example", "10.1.2.3"),
        ("10.0.0.0/8", "wiki.corp.example", "10.1.2.3"),
        ("10.0.0.0/8", "split.example", "10.9.9.9"),
        ("fd00::/8, 192.168.0.0/16", "dual.corp.example", "fd12::5"),
        ("100.64.0.1", "100.64.0.1", "100.64.0.1"),
        ("*", "public.example", "203.0.113.7"),
        ("127.0.0.1", "localhost", "127.0.0.1"),
        ("[::1]", "[::1]", "::1"),
        ("*.corp.example,127.0.0.0/8", "self.corp.example", "127.0.0.1"),
    ],
)
async def test_an_allowed_host_is_reached_at_a_checked_address(hosts, host, address):
    recorder = Recorder(hosts)
    reply = await recorder.get(host)
    assert recorder.contacted == [address]
    assert reply.request.headers["host"] == host.lower()


@pytest.mark.parametrize(
    ("hosts", "host", "reason"),
    [
        ("", "wiki.corp.example", "outbound.not_listed"),
        ("", "10.1.2.3", "outbound.not_listed"),
        ("*.corp.example", "wiki.corp.example.evil.example", "outbound.not_listed"),
        ("*.corp.example", "10.1.2.3", "outbound.not_listed"),
        ("10.0.0.0/8", "public.example", "outbound.not_listed"),
        ("*.corp.example", "rebound.corp.example", "outbound.reserved_address"),
        ("*,0.0.0.0/0,169.254.10.10", "169.254.10.10", "outbound.reserved_address"),
        ("*,::/0", "[fe80::1]", "outbound.reserved_address"),
        ("*,::/0", "[::ffff:169.254.10.10]", "outbound.reserved_address"),
        ("*,::/0", "[64:ff9b::a9fe:a0a]", "outbound.reserved_address"),
        ("*,0.0.0.0/0", "0.0.0.0", "outbound.reserved_address"),
        ("*,0.0.0.0/0", "224.0.0.1", "outbound.reserved_address"),
        ("*,0.0.0.0/0", "127.0.0.1", "outbound.own_machine"),
        ("*,::/0", "[::ffff:127.0.0.1]", "outbound.own_machine"),
        ("localhost", "localhost", "outbound.own_machine"),
        ("*", "2130706433", "outbound.own_machine"),
        ("*.corp.example", "self.corp.example", "outbound.own_machine"),
        ("127.0.0.1", "127.0.0.2", "outbound.own_machine"),
    ],
)
async def test_a_refused_host_is_never_contacted(hosts, host, reason):
    recorder = Recorder(hosts)
    with pytest.raises(NotAllowedError) as raised:
        await recorder.get(host)
    assert (raised.value.message.code, recorder.contacted) == (reason, [])


@pytest.mark.parametrize("hosts", ["", "*.corp.example", "127.0.0.1"])
async def test_a_name_that_cannot_be_allowed_is_not_even_resolved(hosts):
    recorder = Recorder(hosts)
    with pytest.raises(NotAllowedError):
        await recorder.get("public.example")
    assert recorder.resolved == []


async def test_a_name_that_changes_its_address_is_checked_again_before_the_new_one_is_used(monkeypatch):
    monkeypatch.setattr("mcp_hub_mcp.net.outbound._ADDRESS_TTL_SECONDS", 0)
    recorder = Recorder("*.corp.example")
    await recorder.get("wiki.corp.example")
    recorder.names["wiki.corp.example"] = ["169.254.10.10"]
    with pytest.raises(NotAllowedError):
        await recorder.get("wiki.corp.example")
    assert recorder.contacted == ["10.1.2.3"]


async def test_the_next_address_is_tried_only_if_nothing_was_sent():
    def only_ipv4(request):
        if ":" in request.url.host:
            raise failure
        return httpx2.Response(204)

    failure = httpx2.ConnectError("no route")
    recorder = Recorder("*.corp.example", only_ipv4)
    await recorder.get("dual.corp.example")
    await recorder.get("dual.corp.example")
    assert recorder.contacted == ["fd12::5", "10.1.2.4", "10.1.2.4"]

    failure = httpx2.ReadError("reset")
    with pytest.raises(httpx2.ReadError):
        await Recorder("*.corp.example", only_ipv4).get("dual.corp.example")


@pytest.mark.parametrize("elsewhere", ["http://dual.corp.example/mcp", "http://wiki.corp.example:81/mcp"])
async def test_a_redirect_off_the_origin_is_not_followed_even_to_an_allowed_host(elsewhere):
    recorder = Recorder(
        "*.corp.example", lambda request: httpx2.Response(307, headers={"location": elsewhere})
    )
    endpoint = Endpoint("http://wiki.corp.example/mcp")
    outcome = await probe(endpoint, timeout=30, hide=str, http_transport=recorder.transport)
    assert outcome.cause == Cause.REDIRECT
    assert set(recorder.contacted) == {"10.1.2.3"}


async def test_the_certificate_is_checked_against_the_name_and_not_the_address(tmp_path):
    async def on_loopback(host):
        return ["127.0.0.1"]

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("wiki.corp.example").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    policy = OutboundPolicy(["*.corp.example", "127.0.0.1/32"], on_loopback)
    with scripted(Reply(204), tls) as server, pytest.MonkeyPatch.context() as environment:
        environment.setenv("no_proxy", "*")
        async with httpx2.AsyncClient(
            transport=GuardedTransport(policy, Network(tmp_path / "ca.pem"))
        ) as client:
            assert (await client.get(f"https://wiki.corp.example:{server.server_port}")).status_code == 204
            with pytest.raises(httpx2.ConnectError, match="mismatch"):
                await client.get(f"https://other.corp.example:{server.server_port}")


async def test_a_proxy_is_asked_for_the_checked_address_so_that_it_resolves_nothing(monkeypatch):
    async def resolve(host):
        return NAMES[host]

    with scripted(Reply(403)) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "elsewhere.example")
        transport = GuardedTransport(OutboundPolicy(["*.corp.example"], resolve), Network())
        async with httpx2.AsyncClient(transport=transport) as client:
            with pytest.raises(httpx2.ProxyError):
                await client.get("https://wiki.corp.example/mcp")
    assert [(request.command, request.path) for request in proxy.requests] == [("CONNECT", "10.1.2.3:443")]


@pytest.mark.parametrize(
    ("hosts", "advice"),
    [
        ("https://wiki.corp.example", "no scheme, port or path"),
        ("wiki.corp.example:443", "no scheme, port or path"),
        ("10.*", "such as 10.0.0.0/8"),
        ("10.0.0.0/33", "such as 10.0.0.0/8"),
    ],
)
def test_an_entry_that_would_not_mean_what_it_seems_to_is_refused(hosts, advice):
    with pytest.raises(ValidationError, match=advice):
        Settings(_env_file=None, connect_hosts=hosts)


async def test_a_connection_that_is_reset_as_it_opens_counts_as_not_made():
    def lose_the_socket(request):
        None.getpeername()  # as anyio then does on uvloop

    recorder = Recorder("*.corp.example", lose_the_socket)
    with pytest.raises(httpx2.ConnectError, match="reset"):
        await recorder.get("dual.corp.example")
    assert recorder.contacted == ["fd12::5", "10.1.2.4"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "app.localhost"])
def test_where_users_are_on_other_machines_localhost_is_theirs(host):
    rules = ["*", "127.0.0.1/32"]
    assert OutboundPolicy(rules).may_allow(host)
    assert OutboundPolicy(rules, exposed=True).why_not(host).code == "outbound.users_machine"
    assert OutboundPolicy(rules, exposed=True).may_allow("localhost.corp.example")
