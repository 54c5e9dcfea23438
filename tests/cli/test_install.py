"""`mcp-hub-mcp config` and `mcp-hub-mcp check`."""

import json

import pytest

from tests.support.product import run

SOUND = '{"mcpServers": {"위키": {"type": "sse", "url": "https://example.com/sse"}}}'


def test_what_config_prints_passes_check(tmp_path, shared_hub):
    config = run(tmp_path, "config", 6, "--client", "codex", "--json", MCP_HUB_URL=shared_hub)
    checked = run(tmp_path, "check", "-", input=json.loads(config.stdout)["snippet"], MCP_HUB_URL=shared_hub)
    assert (config.returncode, checked.returncode) == (0, 0)
    assert checked.stdout.startswith("No problems found for Codex.")


@pytest.mark.parametrize(("server", "words"), [("Empty Shell", "has no config"), (26, "not approved")])
def test_config_fails_when_there_is_none(tmp_path, shared_hub, server, words):
    done = run(tmp_path, "config", server, "--client", "roo", MCP_HUB_URL=shared_hub)
    assert (done.returncode, words in done.stdout) == (1, True)


def test_check_knows_the_client_by_the_files_place_and_fails_on_a_problem(tmp_path):
    (tmp_path / ".roo").mkdir()
    (tmp_path / ".roo/mcp.json").write_text(SOUND.replace('"sse"', '"http"'), encoding="utf-8")
    done = run(tmp_path, "check", ".roo/mcp.json", PYTHONUTF8=0, PYTHONIOENCODING="ascii")
    assert done.returncode == 1
    assert "2 problems found for Roo Code" in done.stdout
    assert '"위키"' in done.stdout


@pytest.mark.parametrize(
    ("encoding", "words"), [("utf-16", "UTF-16"), ("cp949", "not UTF-8"), (None, "Cannot read")]
)
def test_a_file_that_cannot_be_read_gets_one_line(tmp_path, encoding, words):
    if encoding:
        (tmp_path / "mcp.json").write_text(SOUND, encoding=encoding)
    done = run(tmp_path, "check", "mcp.json", "--client", "roo")
    assert (done.returncode, words in done.stderr, done.stderr.count("\n")) == (1, True, 1)
