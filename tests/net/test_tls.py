"""One trust setting for every outgoing connection. `.ci/tls-on-image-python` runs these on the image's Python."""

import asyncio

import httpx2
import pytest
from starlette.responses import JSONResponse

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.net.upstream import Upstream
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.sse.relay import Replicas
from mock_hub import MockHub, running
from tests.agent.scripted import KEY
from tests.net.standins import ARRIVED, OldAuthority, hugging_face, model_failure
from tests.support.messages import says
from tests.support.oidc import Issuer
from tests.support.product import PATIENCE, eventually, run
from tests.support.redis import Redis


@pytest.fixture
def authority(tmp_path):
    return OldAuthority(tmp_path / "old-ca.pem")


def serving(app, certificate):
    return running(app, ssl_certfile=certificate, lifespan="off")


async def read(url, **settings):
    async with Upstream(
        "hub", "The Hub", "MCP_HUB_URL", url, Settings(timeout_seconds=PATIENCE, **settings)
    ) as hub:
        return await hub.read(url)


def test_every_service_is_reached_under_a_ca_with_no_key_usage(authority, tmp_path):
    certificate, issuer = authority.issue(), Issuer("unused")
    with (
        serving(MockHub(), certificate) as hub,
        serving(issuer, certificate) as issuer.url,
        serving(hugging_face, certificate) as models,
        serving(JSONResponse({"choices": [{"message": {"content": "OK"}}]}), certificate) as chat,
        Redis(certificate=certificate) as redis,
    ):
        report = run(
            tmp_path,
            "doctor",
            MCP_HUB_CA_FILE=authority.file,
            MCP_HUB_TOOLSETS="catalog,agent",
            MCP_HUB_URL=hub,
            MCP_HUB_REGISTRY_URL=hub,
            MCP_HUB_PUBLIC_URL="https://mcp.example.com",
            MCP_HUB_OIDC_ISSUER=issuer.url,
            MCP_HUB_REDIS_URL=redis.url,
            MCP_HUB_EMBEDDING_MODEL="sample/tiny",
            HF_ENDPOINT=models,
            OPENAI_BASE_URL=chat,
            OPENAI_API_KEY=KEY,
        ).stdout
    passed = {line.split()[1] for line in report.splitlines() if line.startswith("ok")}
    assert passed >= {"Hub", "Registry", "OIDC", "Redis", "Agent"}, report
    assert ARRIVED in report


async def test_an_httpx2_client_can_use_the_same_trust(authority):
    with serving(JSONResponse([1]), authority.issue()) as url:
        async with httpx2.AsyncClient(**Network(authority.file).client_options(url, httpx2.Proxy)) as client:
            assert (await client.get(url, timeout=PATIENCE)).json() == [1]


async def test_an_intermediate_ca_can_be_trusted_by_itself_and_as_windows_saves_it(authority, tmp_path):
    issuing = OldAuthority(tmp_path / "issuing.pem", authority)
    issuing.file.write_bytes(b"\xef\xbb\xbf" + issuing.file.read_bytes().replace(b"\n", b"\r\n"))
    with serving(JSONResponse([1]), issuing.issue()) as url:
        assert await read(url, ca_file=issuing.file) == [1]


async def test_a_proxy_that_speaks_tls_is_verified_with_the_same_trust(authority, monkeypatch):
    with serving(JSONResponse(["proxied"]), authority.issue()) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy)
        assert await read("http://hub.invalid", ca_file=authority.file) == ["proxied"]


async def test_the_advice_fits_what_is_wrong_with_the_certificate(authority, tmp_path):
    for certificate, advice in (
        (OldAuthority(tmp_path / "other.pem").issue(), "tls.add_to_ca_file"),
        (authority.issue(days=-1), "tls.renew"),
        (authority.issue("127.0.0.9"), "tls.use_listed_name"),
    ):
        with serving(JSONResponse([]), certificate) as url, pytest.raises(UpstreamError) as raised:
            await read(url, ca_file=authority.file)
        assert says(raised.value, advice)


async def test_a_model_download_is_verified(authority, tmp_path, monkeypatch):
    with serving(hugging_face, authority.issue()) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        assert "set MCP_HUB_CA_FILE" in await model_failure(tmp_path, Network())


async def test_redis_is_verified_unless_the_setting_or_its_url_says_otherwise(authority):
    async def expect(url, network, check):
        async with Replicas(url, network) as replicas, asyncio.timeout(PATIENCE):
            while not check(replicas):
                await asyncio.sleep(0.02)

    with Redis(certificate=authority.issue()) as redis:
        await expect(redis.url, Network(), lambda it: "set MCP_HUB_CA_FILE" in str(it.problem))
        await expect(redis.url, Network(verify_tls=False), lambda it: it.connected)
        await expect(f"{redis.url}?ssl_ca_certs={authority.file}", Network(), lambda it: it.connected)
    with Redis(certificate=authority.issue("127.0.0.9")) as redis:
        await expect(
            redis.url, Network(authority.file), lambda it: "a name that its certificate" in str(it.problem)
        )


def test_a_serving_replica_reaches_redis_under_the_ca(authority, serve):
    with Redis(certificate=authority.issue()) as redis:
        product = serve("--toolsets", "utility", MCP_HUB_REDIS_URL=redis.url, MCP_HUB_CA_FILE=authority.file)
        eventually(lambda: product.get("/ready").json()["redis"] == "ok")
