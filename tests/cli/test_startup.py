import json
import re
import socket

import pytest

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.settings import Settings, load_settings
from tests.support.product import ROOT, free_port, run


def test_the_demo_prints_its_urls_a_roo_config_and_that_it_is_a_sample(serve):
    product = serve("--demo").until_indexed()
    config = json.loads(re.search(r"(?ms)^\{.*^\}", product.log)[0])
    assert config == {"mcpServers": {"mcp-hub": {"type": "sse", "url": f"{product.url}/sse"}}}
    assert all(words in product.log for words in (f"{product.url}/mcp", "sample", "HOST=0.0.0.0"))
    assert product.call("get_catalog_overview")["structuredContent"]["total_servers"] > 30
    assert product.stop() == 0
    assert not list(product.folder.glob("cache/snapshots/*"))


def test_a_flag_beats_the_environment_which_beats_dotenv(tmp_path, serve, shared_hub):
    dotenv = (
        f"\ufeffMCP_HUB_URL={shared_hub}/api/\r\nOTHER=1\r\nMCP_HUB_EMBEDDING_MODEL=/nowhere\r\nPORT=1\r\n"
    )
    (tmp_path / ".env").write_text(dotenv, encoding="utf-8")
    port = free_port()
    product = serve("--port", str(port), PORT=2, MCP_HUB_URL=None).until_indexed()
    ready = product.get("/ready").json()
    assert (product.port, ready["sources"]["hub"]["servers"], ready["embeddings"]["state"]) == (
        port,
        25,
        "off",
    )


def one_line(done):
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def test_a_busy_port_stops_start_up_with_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert re.search(f"{port}.*in use.*PORT", one_line(run(tmp_path, PORT=port)))


def test_a_bad_setting_stops_start_up_with_one_line(tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate", encoding="utf-8")
    assert "--toolsets" in one_line(run(tmp_path, "--toolsets", "catalogue"))
    assert "MCP_HUB_CA_FILE" in one_line(run(tmp_path, "--demo", MCP_HUB_CA_FILE="ca.pem"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PORT", "http"),
        ("PORT", "70000"),
        ("MCP_HUB_URL", "hub.example.com"),
        ("MCP_HUB_URL", "https://me:s3cret@hub:port"),
        ("MCP_HUB_URL", "https://hub/?key=s3cret"),
        ("MCP_HUB_TOOLSETS", ","),
        ("MCP_HUB_REFRESH_SECONDS", "0"),
        ("MCP_HUB_REFRESH_SECONDS", "nan"),
        ("MCP_HUB_VERIFY_TLS", "maybe"),
        ("MCP_HUB_CA_FILE", "missing.pem"),
        ("DATA_DIR", "~no-such-user/docs"),
        ("MCP_HUB_API_TOKEN", "s3cret with spaces"),
        ("MCP_HUB_TOKENS", "s3cret"),
        ("MCP_HUB_TOKENS", "a:s3cret,b:s3cret"),
        ("MCP_HUB_RATE_LIMIT", "-1"),
        ("MCP_HUB_TRUSTED_PROXIES", "nginx"),
        ("MCP_HUB_REDIS_URL", "s3cret@redis:6379"),
        ("MCP_HUB_OIDC_ISSUER", "https://login.example.com"),
        ("MCP_HUB_OIDC_ISSUER", "http://localhost:s3cret@login.example.com"),
        ("MCP_HUB_OIDC_SCOPES", ","),
        ("MCP_HUB_OIDC_TOKEN_ISSUERS", "https://login.example.com"),
        ("MCP_HUB_ALLOWED_HOSTS", " "),
        ("MCP_HUB_MEMORY_SHARED", "flase"),
        ("MCP_HUB_TOKENS", " "),
        ("MCP_HUB_PUBLIC_URL", "https://mcp<corp>.example"),
        ("HOST", "[]"),
        ("MCP_HUB_AGENT_EXTRA_BODY", "{reasoning_effort: s3cret}"),
        ("MCP_HUB_AGENT_EXTRA_BODY", '{"stream": true}'),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(OperatorError, match=rf"\b{name}\b") as raised:
        load_settings(dotenv=False)
    assert "s3cret" not in str(raised.value)


def test_an_empty_host_flag_does_not_mean_every_address():
    with pytest.raises(OperatorError, match="Bad setting --host"):
        load_settings(dotenv=False, host="")


def test_a_misquoted_dotenv_line_stops_start_up_with_one_line(tmp_path):
    (tmp_path / ".env").write_text('PORT=0\nMCP_HUB_TOKENS="a:s3cret","b:s3cret2"\n', encoding="utf-8")
    assert one_line(run(tmp_path)) == (
        "mcp-hub-mcp: Cannot read line 2 of .env: expected NAME=value, with any quotes around the whole value."
    )


def test_empty_tokens_stop_a_server_that_others_can_reach(tmp_path):
    ended = run(tmp_path, MCP_HUB_TOKENS="", MCP_HUB_PUBLIC_URL="https://mcp.example.com")
    assert "Bad setting MCP_HUB_TOKENS, in the environment: it is empty" in one_line(ended)


def test_a_near_miss_is_logged_with_the_nearest_setting(serve):
    log = serve("--toolsets", "utility", MCP_HUB_TOKEN="ada:s3cret").log
    assert re.search(r"WARNING MCP_HUB_TOKEN, in the environment, .* Did you mean MCP_HUB_TOKENS\?", log)
    assert "s3cret" not in log


def test_every_setting_is_documented():
    names = {
        str(field.validation_alias or f"MCP_HUB_{name.upper()}")
        for name, field in Settings.model_fields.items()
    }
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert {name for name in names if f"`{name}`" not in page} == set()


OPTIONAL = re.compile(
    r"mcp_hub_mcp\.(tools\.)?(memory|documents|docs|utility|calculator|agent)\b"
    r"|(langgraph|langsmith|langchain_core|psycopg|redis|bs4|lxml|mammoth|markdownify|pypdfium2|chardet)\b"
)


def imported(product):
    return set(re.findall(r"(?m)^import time:.*\| +(\S+)$", product.log))


def test_a_toolset_that_is_off_is_never_imported(serve, shared_hub):
    default = serve(MCP_HUB_URL=shared_hub, PYTHONPROFILEIMPORTTIME=1).until_indexed()
    assert not default.call("search_mcp_servers", query="jira")["isError"]
    assert default.get("/").is_success
    assert "mcp_hub_mcp.catalog.service" in imported(default)
    assert list(filter(OPTIONAL.match, imported(default))) == []

    utility = imported(serve("--toolsets", "utility", PYTHONPROFILEIMPORTTIME=1))
    assert "mcp_hub_mcp.toolsets.utility.calculator" in utility
    assert not utility & {
        "mcp_hub_mcp.toolsets.catalog",
        "mcp_hub_mcp.catalog.service",
        "mcp_hub_mcp.search",
        "numpy",
    }
