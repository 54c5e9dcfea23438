"""Reading single settings, and refusing bad ones."""

from unittest.mock import ANY

import pytest

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings, load_settings
from tests.support.product import ROOT


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PORT", "http"),
        ("PORT", "70000"),
        ("MCP_HUB_URL", "hub.example.com"),
        ("MCP_HUB_URL", "https://me:s3cret@hub:port"),
        ("MCP_HUB_URL", "https://hub:0"),
        ("MCP_HUB_URL", "https://hub:65536"),
        ("MCP_HUB_URL", "https:///hub"),
        ("MCP_HUB_URL", "https://[::1"),
        ("MCP_HUB_URL", "https://[::1]8000"),
        ("MCP_HUB_URL", "https://[hub]"),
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
    with pytest.raises(
        OperatorError, check=lambda it: it.message == Message("settings.bad", name="--host", reason=ANY)
    ):
        load_settings(dotenv=False, host="")


def test_every_setting_is_documented():
    names = {
        str(field.validation_alias or f"MCP_HUB_{name.upper()}")
        for name, field in Settings.model_fields.items()
    }
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert {name for name in names if f"`{name}`" not in page} == set()
