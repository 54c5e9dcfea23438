"""`doctor`, run as an operator runs it."""

import hashlib
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from mock_hub import Fault, MockHub, running
from tests.agent.scripted import says, scripted
from tests.support.models import SMALL, model_env
from tests.support.oidc import Issuer
from tests.support.product import PATIENCE, environment, eventually, free_port, process, program, run

SECRET = "hunter2-9f8e7d"


@pytest.fixture
def doctor(tmp_path):
    """Runs it, and returns each check's verdict and words by title."""

    def examine(*args, **settings):
        done = run(tmp_path, *(args or ["doctor"]), **settings)
        assert "Traceback" not in done.stderr
        assert SECRET not in done.stdout + done.stderr
        rows = re.findall(r"^(ok|warn|FAIL) +(\w+) +(.*)", done.stdout, re.MULTILINE)
        assert done.returncode == any(verdict == "FAIL" for verdict, _, _ in rows), done.stderr
        return {title: f"{verdict} {words}" for verdict, title, words in rows}

    return examine


def issuer_with(keys):
    async def metadata(request):
        origin = str(request.base_url).rstrip("/")
        return JSONResponse({"issuer": origin, "jwks_uri": f"{origin}/keys"})

    routes = [
        Route("/.well-known/openid-configuration", metadata),
        Route("/keys", JSONResponse({"keys": keys})),
    ]
    return running(Starlette(routes=routes))


def certificate(folder, days):
    ends = datetime.now(UTC) + timedelta(days=days)
    issued = trustme.CA().issue_cert("localhost", not_after=ends)
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
    return folder / "own.pem"


def test_a_full_deployment_passes_and_names_the_base_it_found(doctor, tmp_path, shared_hub):
    port = free_port()
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--requirepass", SECRET]
    with (
        running(MockHub(behind_nginx=True, token=SECRET)) as hub,
        issuer_with([{"kty": "EC", "kid": "1"}]) as issuer,
        process([*redis, "--logfile", "redis.log"], cwd=tmp_path, stdout=subprocess.DEVNULL),
    ):
        log = tmp_path / "redis.log"
        eventually(lambda: log.exists() and b"Ready to accept" in log.read_bytes())
        found = doctor(
            MCP_HUB_URL=hub,
            MCP_HUB_API_TOKEN=SECRET,
            MCP_HUB_REGISTRY_URL=shared_hub.replace("://", f"://me:{SECRET}@"),
            MCP_HUB_TLS_CERT_FILE=certificate(tmp_path, 90),
            MCP_HUB_PUBLIC_URL="https://mcp.example.com",
            MCP_HUB_OIDC_ISSUER=issuer,
            MCP_HUB_REDIS_URL=f"redis://:{SECRET}@127.0.0.1:{port}",
            **model_env(SMALL, tmp_path / "cache"),
        )
    assert {"Settings", "TLS", "Certificate", "Hub", "Registry", "OIDC", "Redis", "Cache"} < found.keys()
    assert all(words.startswith("ok") for words in found.values()), found
    assert found["Hub"] == f"ok The API is at {hub}/api."
    assert found["Model"] == f"ok {SMALL} loads and runs."


def test_every_failure_is_reported_in_one_run_with_its_fix(doctor, tmp_path, shared_hub):
    (tmp_path / "file").write_text("not a folder", encoding="utf-8")
    closed = f"127.0.0.1:{free_port()}"
    with issuer_with([]) as issuer:
        found = doctor(
            MCP_HUB_URL=f"http://me:{SECRET}@{closed}",
            MCP_HUB_REGISTRY_URL=f"{shared_hub}/elsewhere",
            MCP_HUB_TLS_CERT_FILE=certificate(tmp_path, -1),
            MCP_HUB_PUBLIC_URL="https://mcp.example.com",
            MCP_HUB_OIDC_ISSUER=issuer,
            MCP_HUB_REDIS_URL=f"redis://:{SECRET}@{closed}",
            MCP_HUB_CACHE_DIR=tmp_path / "file" / "cache",
            MCP_HUB_EMBEDDING_MODEL=tmp_path / "no-model",
        )
    fixes = {
        "Hub": "MCP_HUB_URL",
        "Registry": "MCP_HUB_REGISTRY_URL",
        "Certificate": "Renew",
        "OIDC": "MCP_HUB_OIDC_ISSUER",
        "Redis": "MCP_HUB_REDIS_URL",
        "Cache": "MCP_HUB_CACHE_DIR",
        "Model": "MCP_HUB_EMBEDDING_MODEL",
    }
    for title, fix in fixes.items():
        assert re.match(f"FAIL .*{fix}", found[title])


def test_a_private_ca_is_diagnosed_and_the_advice_works(doctor, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "hub.pem")
    with running(MockHub(), ssl_certfile=tmp_path / "hub.pem") as url:
        assert re.match(r"FAIL .*certificate.*MCP_HUB_CA_FILE", doctor(MCP_HUB_URL=url)["Hub"])
        found = doctor(MCP_HUB_URL=url, MCP_HUB_CA_FILE=tmp_path / "ca.pem")
    assert found["Hub"] == f"ok The API is at {url}/api/v1."


def test_files_that_are_not_pem_and_a_catalog_with_no_source_fail(doctor, tmp_path):
    (junk := tmp_path / "junk.pem").write_text(SECRET, encoding="utf-8")
    found = doctor(MCP_HUB_CA_FILE=junk, MCP_HUB_TLS_CERT_FILE=junk)
    assert re.match(r"FAIL .*MCP_HUB_CA_FILE", found["TLS"])
    assert re.match(r"FAIL .*MCP_HUB_TLS_KEY_FILE", found["Certificate"])
    assert re.match(r"FAIL .*MCP_HUB_URL or MCP_HUB_REGISTRY_URL", found["Settings"])


def test_a_bad_setting_is_named_without_its_value(doctor):
    found = doctor(MCP_HUB_TOKENS=SECRET)
    assert list(found) == ["Settings"]
    assert found["Settings"].startswith("FAIL Bad setting MCP_HUB_TOKENS: expected name:token")


@pytest.mark.parametrize("args", [("doctor", "--demo"), ("--demo", "doctor")])
def test_the_demo_needs_no_hub_and_warnings_do_not_fail(doctor, tmp_path, args):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        found = doctor(
            *args,
            MCP_HUB_URL=f"http://127.0.0.1:{free_port()}",
            PORT=busy.getsockname()[1],
            MCP_HUB_VERIFY_TLS="false",
            MCP_HUB_TLS_CERT_FILE=certificate(tmp_path, 3),
        )
    assert found["Hub"].startswith("ok The bundled mock Hub")
    assert {title for title, words in found.items() if words.startswith("warn")} == {
        "Address",
        "TLS",
        "Certificate",
    }


def test_it_fails_where_a_service_answers_but_serving_would_not_work(doctor, hub):
    hub.faults.append(Fault(r"/mcp-servers/$", status=403))
    issuer = Issuer("unused")
    issuer.metadata = {"access_token_issuer": "http://adfs.example/adfs/services/trust"}
    with (
        running(issuer) as issuer.url,
        running(JSONResponse({"servers": [{"server": {"name": "a b"}}]}), lifespan="off") as other,
    ):
        found = doctor(
            MCP_HUB_TOOLSETS="catalog,agent",
            MCP_HUB_OIDC_SCOPE=SECRET,
            PORT=other.rpartition(":")[2],
            MCP_HUB_URL=hub.url,
            MCP_HUB_REGISTRY_URL=other,
            MCP_HUB_PUBLIC_URL="https://mcp.example.com",
            MCP_HUB_OIDC_ISSUER=issuer.url,
            OPENAI_BASE_URL=f"http://127.0.0.1:{free_port()}/v1",
            OPENAI_API_KEY=SECRET,
        )
    causes = {
        "Settings": "Did you mean MCP_HUB_OIDC_SCOPES",
        "Address": "in use by another program",
        "Hub": "refused access",
        "Registry": "no readable server",
        "OIDC": "adfs/services/trust.*MCP_HUB_OIDC_TOKEN_ISSUERS",
        "Agent": "cannot be reached.*OPENAI_BASE_URL",
    }
    for title, cause in causes.items():
        assert re.match(f"FAIL .*{cause}", found[title])


def test_it_passes_beside_the_running_server_and_with_a_model_that_answers(doctor, shared_product):
    with scripted(says("OK")) as model:
        found = doctor(MCP_HUB_TOOLSETS="agent", PORT=shared_product.port, **model.settings)
    assert found["Agent"] == "ok scripted answers a request that offers tools."
    assert model.requests[0]["tools"]
    assert found["Address"].startswith("warn Port")


def test_documents_that_are_ignored_are_named_without_a_warning(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("notes.md", ".draft.md"):
        (tmp_path / "data" / name).write_text("The lease ends in May.", encoding="utf-8")
    report = run(tmp_path, "doctor", MCP_HUB_TOOLSETS="docs").stdout
    assert re.search(
        r"(?m)^ok +Documents +1 file in .* can be searched\.\n +Ignored \.draft\.md: .+\.$", report
    )


TROUBLED_CHECKS = """
import asyncio, time
from mcp_hub_mcp.cli import main
from mcp_hub_mcp.cli.doctor import checks
from mcp_hub_mcp.cli.doctor.checks import Check
from mcp_hub_mcp.messages import Message

async def blocks(setup, stack): time.sleep(3600)
async def waits_for_a_thread(setup, stack): await asyncio.to_thread(time.sleep, 3600)
async def crashes(setup, stack): raise RuntimeError("s3cret")
async def works(setup, stack): return Message("doctor.redis")

checks.CHECKS = (
    Check("Blocks", blocks, "A", 0.2), Check("Waits", waits_for_a_thread, "B", 0.2),
    Check("Crashes", crashes, "C"), Check("Works", works, "D"),
)
main()
"""


def test_a_check_that_hangs_or_crashes_fails_and_the_rest_go_on(tmp_path):
    command = [sys.executable, "-c", TROUBLED_CHECKS, "doctor"]
    done = subprocess.run(
        command,
        env=environment(tmp_path),
        cwd=tmp_path,
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines() == [
        "FAIL  Blocks       No result within 0.2 s. Check A.",
        "FAIL  Waits        No result within 0.2 s. Check B.",
        "FAIL  Crashes      Unexpected RuntimeError. Check C; MCP_HUB_LOG_LEVEL=debug shows more.",
        "ok    Works        Connected.",
        "",
        "3 of 4 checks failed.",
    ]


def test_it_prints_the_redirect_uris_to_register_and_what_would_stop_a_sign_in(tmp_path):
    file = tmp_path / "clients.toml"
    file.write_text(
        '[[client]]\nservers = [12]\nissuer = "https://login.example/realms/staff"\n'
        f'client_id = "gateway"\nclient_secret = "{SECRET}"\n',
        encoding="utf-8",
    )
    issuer = Issuer("api://app")
    with running(issuer) as issuer.url:
        printed = run(
            tmp_path,
            "doctor",
            MCP_HUB_TOOLSETS="catalog,gateway",
            MCP_HUB_PUBLIC_URL="https://tools.example/hub",
            MCP_HUB_CONNECT_HOSTS="wiki.example",
            MCP_HUB_OAUTH_CLIENTS_FILE=file,
            MCP_HUB_OIDC_ISSUER=issuer.url,
            MCP_HUB_OIDC_CLIENT_ID="site",
            MCP_HUB_OIDC_SCOPES="api://app/use",
        ).stdout
    issuer_hash = hashlib.sha256(b"https://login.example/realms/staff").hexdigest()[:32]
    assert f"https://tools.example/hub/connections/oauth/{issuer_hash}/callback" in printed
    assert "https://tools.example/hub/sign-in/callback" in printed
    assert "MCP_HUB_OIDC_SCOPES=https://tools.example/hub/mcp/use" in printed
    assert "login.example until MCP_HUB_CONNECT_HOSTS lists it" in printed
    assert SECRET not in printed
