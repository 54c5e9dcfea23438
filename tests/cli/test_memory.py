"""What the `memory` commands share with the others. tests/memory covers what they export and import."""

import pytest

from tests.support.product import run


@pytest.mark.parametrize("command", ["export", "import"])
def test_a_mistyped_variable_is_named_on_stderr(tmp_path, command):
    ended = run(tmp_path, "memory", command, MCP_HUB_DATABSE_URL="postgresql://s3cret")
    assert ended.stderr.splitlines()[0] == (
        "mcp-hub-mcp: MCP_HUB_DATABSE_URL, in the environment, is not a setting and is ignored. "
        "Did you mean MCP_HUB_DATABASE_URL?"
    )
