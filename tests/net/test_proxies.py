"""Which proxy leads to an address. The decision is inspected, or the proxy is a stand-in on loopback."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse, Response

from mcp_hub_mcp.auth.oidc import OidcVerifier
from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.net.upstream import Upstream
from mcp_hub_mcp.settings import Settings
from mock_hub import running
from tests.net.standins import ARRIVED, hugging_face, model_failure
from tests.support.oidc import Issuer
from tests.support.product import free_port

PROXY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("[::1]", ["[::1]", "localhost", "127.0.0.2"], ["hub.example"]),
        ("*", ["hub.example", "10.1.2.3"], []),
        ("corp.example", ["corp.example", "hub.CORP.example.", "a.b.corp.example:8443"], ["notcorp.example"]),
        (".Corp.example.", ["corp.example", "hub.corp.example"], ["corp.example.org"]),
        ("*.corp.example", ["hub.corp.example"], ["notcorp.example"]),
        (" a.example b.example,,\tc.example ,", ["a.example", "b.example", "c.example"], ["d.example"]),
        (
            "10.0.0.0/8,192.168.1.7/24",
            ["10.200.3.4", "192.168.1.200"],
            ["11.0.0.1", "10.example", "[fd00::1]"],
        ),
        ("10.1.2.3,2.4", ["10.1.2.3:8000"], ["10.1.2.30", "10.1.2.4"]),
        ("fd00::/8", ["[fd12::5]"], ["[fe00::5]", "10.0.0.1"]),
        ("[fd00::]/8", ["[fd12::5]"], ["[fe00::5]"]),
        ("fd00::1,[FD00::2],[fd00::3]:443", ["[fd00:0::1]", "[fd00::2]", "[fd00::3]"], ["[fd00::3]:8443"]),
        ("a.example:8443,b.example:443", ["a.example:8443", "b.example"], ["a.example", "b.example:8443"]),
        ("https://a.example/,http://b.example", ["a.example"], ["b.example"]),
        ("<local>,10.0.0.0/99,[,a:b,.,한글,10.*,a.example", ["a.example"], ["b.example", "10.0.0.1"]),
    ],
)
def test_no_proxy_is_read_as_curl_reads_it(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    chosen = {host: Network().proxy_for(f"https://{host}/path") for host in (*direct, *proxied)}
    assert chosen == dict.fromkeys(direct) | dict.fromkeys(proxied, PROXY)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("[]:/.,*%@ 01afz한"))
def test_no_entry_stops_the_others_from_counting(junk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("https_proxy", PROXY)
        patch.setenv("no_proxy", f"{junk},hub.example,10.0.0.0/8")
        assert [Network().proxy_for(f"https://{host}") for host in ("hub.example", "10.0.0.1")] == [
            None,
            None,
        ]


def test_a_schemes_own_proxy_beats_all_proxy_and_needs_no_scheme_itself(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("ALL_PROXY", "http://other.example")
    assert Network().proxy_for("https://hub.example") == PROXY
    assert Network().proxy_for("http://hub.example") == "http://other.example"


@pytest.mark.parametrize(
    "proxy", ["ftp://me:s3cret@proxy.example", "http://me:s3cret#@proxy.example", "http://["]
)
def test_a_proxy_that_cannot_be_used_is_an_error_only_where_it_is_needed(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    assert Network().proxy_for("http://hub.example") is None
    with pytest.raises(OperatorError) as raised:
        Upstream("hub", "The Hub", "MCP_HUB_URL", "https://hub.example", Settings())
    assert raised.value.message == Message("outbound.bad_proxy", variable="HTTPS_PROXY")


async def test_a_failure_at_the_proxy_is_not_blamed_on_the_service(monkeypatch):
    with running(Response(status_code=407), lifespan="off") as refusing:
        for proxy in (refusing, f"http://127.0.0.1:{free_port()}"):
            monkeypatch.setenv("HTTP_PROXY", proxy)
            async with Upstream("hub", "The Hub", "MCP_HUB_URL", "http://hub.invalid", Settings()) as hub:
                with pytest.raises(UpstreamError, match=r"proxy.*Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"):
                    await hub.read("http://hub.invalid")


async def test_an_issuer_reached_directly_may_keep_its_keys_behind_the_proxy(monkeypatch):
    issuer = Issuer("unused")
    issuer.metadata = {"jwks_uri": "http://keys.invalid/keys"}
    with (
        running(issuer) as issuer.url,
        running(JSONResponse({"keys": [{"kid": "far"}]}), lifespan="off") as proxy,
    ):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "[::1]")
        async with OidcVerifier(issuer.url, Settings()) as verifier:
            assert await verifier.signing_keys() == [{"kid": "far"}]


async def test_a_model_is_downloaded_through_the_proxy(monkeypatch, tmp_path):
    with running(hugging_face, lifespan="off") as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "[::1],fd00::/8")
        monkeypatch.setenv("HF_ENDPOINT", "http://models.invalid")
        assert ARRIVED in await model_failure(tmp_path, Network())
