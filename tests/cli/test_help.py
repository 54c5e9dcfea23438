"""What `--help` shows."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from mcp_hub_mcp.cli import cli


def command_paths(command, path=()):
    yield path
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_paths(subcommand, (*path, name))


@pytest.mark.parametrize("path", list(command_paths(get_command(cli))), ids=" ".join)
def test_no_flag_seems_to_take_a_value(path):
    shown = CliRunner().invoke(cli, [*path, "--help"])
    assert shown.exit_code == 0
    assert "Show this message" in shown.output
    assert "<bool>" not in shown.output
