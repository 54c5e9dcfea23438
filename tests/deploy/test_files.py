"""The compose file and the systemd unit, as far as they can be checked with no Docker engine and no systemd."""

import json
import os
import re
import subprocess
import sys

import pytest

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.settings import Settings, check_authentication, load_settings
from tests.support.nginx import CONFIG
from tests.support.product import ROOT, program

COMPOSE = ROOT / "deploy/docker-compose.yml"
UNIT = ROOT / "deploy/mcp-hub-mcp@.service"
SLOWEST = Settings(toolsets="all", _env_file=None)
STOP_SECONDS = SLOWEST.drain_seconds + SLOWEST.grace_seconds


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def compose_services(**settings):
    required = re.findall(r"\$\{(\w+):\?", COMPOSE.read_text(encoding="utf-8"))
    command = (
        program("docker-compose"),
        "--file",
        COMPOSE,
        "--env-file",
        os.devnull,
        "config",
        "--format",
        "json",
    )
    env = {"PATH": os.environ["PATH"]} | dict.fromkeys(required, "given")
    return json.loads(output_of(*command, env=env | settings).stdout)["services"]


def test_compose_takes_tokens_or_oidc_and_never_serves_with_neither(monkeypatch):
    def start_replica(**settings):
        services = compose_services(MCP_HUB_URL="none", MCP_HUB_PUBLIC_URL="https://mcp.example", **settings)
        for name, value in services["replica-1"]["environment"].items():
            monkeypatch.setenv(name, value)
        check_authentication(loaded := load_settings(dotenv=False))
        return loaded

    assert start_replica(MCP_HUB_OIDC_ISSUER="https://login.example").oidc_issuer == "https://login.example"
    assert start_replica(MCP_HUB_TOKENS="ada:s3cret").authenticates
    with pytest.raises(OperatorError, check=lambda it: it.message.code == "settings.empty_authentication"):
        start_replica()


def test_compose_wires_nginx_to_two_replicas_that_trust_it_and_share_redis():
    services = compose_services()

    def address(service):
        return service["networks"]["default"]["ipv4_address"]

    replicas = [services["replica-1"], services["replica-2"]]
    substitutions = re.findall(r"-e (s/\S+/)", services["nginx"]["command"][-1])
    config = output_of("sed", *(f"-e{it}" for it in substitutions), CONFIG).stdout
    assert re.findall(r"server (\S+) max_fails", config) == [
        f"{address(replica)}:{replica['environment']['PORT']}" for replica in replicas
    ]
    assert [name for name, service in services.items() if "ports" in service] == ["nginx"]
    for replica in replicas:
        assert replica["environment"]["MCP_HUB_TRUSTED_PROXIES"] == address(services["nginx"])
        assert replica["environment"]["MCP_HUB_REDIS_URL"] == "redis://redis:6379/0"
        minutes, seconds = re.fullmatch(r"(?:(\d+)m)?(\d+)s", replica["stop_grace_period"]).groups(0)
        assert 60 * int(minutes) + int(seconds) > STOP_SECONDS


def test_a_stop_leaves_the_agent_time_to_finish_unless_told_otherwise():
    assert SLOWEST.grace_seconds > SLOWEST.agent_seconds
    assert Settings(toolsets="all", grace_seconds=3, _env_file=None).grace_seconds == 3


def test_systemd_accepts_the_unit(tmp_path):
    text = UNIT.read_text(encoding="utf-8")
    assert int(re.search(r"TimeoutStopSec=(\d+)", text)[1]) > STOP_SECONDS
    (unit := tmp_path / UNIT.name).write_text(
        text.replace("/opt/mcp-hub-mcp/", f"{sys.prefix}/"), encoding="utf-8"
    )
    checked = output_of(program("systemd-analyze"), "verify", unit)
    assert (checked.returncode, UNIT.name.partition("@")[0] in checked.stderr) == (0, False), checked.stderr
