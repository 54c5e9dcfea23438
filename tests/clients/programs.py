"""The real clients: where each is installed, and how to make it take one turn with the scripted model.

Nothing here touches the file that holds a client's MCP servers.
"""

import json
import platform
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.product import PATIENCE, unavailable

HERE = Path(__file__).parent
CPU = "arm64" if platform.machine() == "aarch64" else "x64"
MODEL_PORT = 9900
MODEL = f"http://127.0.0.1:{MODEL_PORT}"

# Claude Code and Codex otherwise begin without the tools of a server that is a second or two late.
STARTUP_MS = PATIENCE * 1000


@dataclass(frozen=True)
class Program:
    package: str  # its key in package.json
    path: str  # in node_modules
    turn: str  # a shell script; its arguments are the names of the MCP servers
    env: dict = field(default_factory=dict)  # for the turn only
    project_files: dict = field(default_factory=dict)
    adds_to: str = ""  # the file that its add command writes, where that is not the snippet's

    def installed(self):
        return installed_package(self.package, self.path)


def installed_package(package, path):
    """A path in node_modules, if the package has its pinned version. A copy elsewhere is never used."""
    pinned = _read(HERE / "package.json")["devDependencies"][package].rpartition("@")[2]  # past an alias
    manifest = HERE / "node_modules" / package / "package.json"
    path = HERE / "node_modules" / path
    if not path.exists() or _read(manifest)["version"] != pinned:
        unavailable(f"{package} {pinned} is not installed: run .ci/install-clients")
    return path


def _read(file):
    return json.loads(file.read_text(encoding="utf-8"))


OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{MODEL}/v1", "apiKey": "unused"},
    "models": {"scripted": {}},
}

PROGRAMS = {
    "claude-code": Program(
        "@anthropic-ai/claude-code",
        f"@anthropic-ai/claude-code-linux-{CPU}/claude",
        turn="claude -p hello --allowedTools $(printf 'mcp__%s ' \"$@\")",
        env={
            "ANTHROPIC_BASE_URL": MODEL,
            "ANTHROPIC_API_KEY": "unused",
            "ENABLE_TOOL_SEARCH": "false",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": str(STARTUP_MS),
        },
        adds_to="~/.claude.json",
    ),
    "codex": Program(
        "@openai/codex",
        ".bin/codex",
        turn=(
            "codex exec --skip-git-repo-check -c model=scripted -c model_provider=test"
            f""" -c 'model_providers.test={{name="test", base_url="{MODEL}/v1", wire_api="responses"}}'"""
            " --disable plugins -c analytics.enabled=false"  # it would wait for the internet
            f" -c mcp_optional_startup_grace_ms={STARTUP_MS} hello"
        ),
    ),
    "cline": Program(
        "cline",
        f"@cline/cli-linux-{CPU}/bin/cline",
        turn=(
            f"cline auth -p openai-compatible -k unused -m scripted -b {MODEL}/v1"
            " && cline --act --auto-approve true 'say hello'"
        ),
    ),
    "gemini": Program(
        "@google/gemini-cli",
        ".bin/gemini",
        turn="gemini -m scripted --approval-mode yolo -p hello",
        env={
            "GOOGLE_GEMINI_BASE_URL": MODEL,
            "GEMINI_API_KEY": "unused",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",  # in a folder that it does not trust, it starts no server
        },
        project_files={".gemini/settings.json": {"security": {"auth": {"selectedType": "gemini-api-key"}}}},
    ),
    "copilot-cli": Program(
        "@github/copilot",
        f"@github/copilot-linux-{CPU}/copilot",
        turn="copilot -p hello --allow-all-tools",
        env={
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{MODEL}/v1",
            "COPILOT_MODEL": "scripted",
        },
    ),
    "opencode": Program(
        "opencode-ai",
        f"opencode-linux-{CPU}/bin/opencode",
        turn="opencode run -m test/scripted hello",
        env={"OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"test": OPENCODE_PROVIDER}})},
        adds_to="~/.config/opencode/opencode.jsonc",
    ),
    "kilo": Program(
        "@kilocode/cli",
        f"@kilocode/cli-linux-{CPU}/bin/kilo",
        turn="kilo run --auto -m test/scripted hello",
        env={"KILO_CONFIG_CONTENT": json.dumps({"provider": {"test": OPENCODE_PROVIDER}})},
    ),
}
